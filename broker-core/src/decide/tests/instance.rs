//! Provision and deprovision.

use serde_json::{Value, json};

use super::{
    Answer, TEMPLATE,
    case::{Case, NOW, binding, during, failed, ready, request, ruled},
    check, describe, too_long, values,
};
use crate::{
    Account,
    Action::{Bind, Deprovision, Provision, Unbind, Update},
    Refusal,
    decide::instance,
    osb::ProvisionRequest,
    record::{Binding, Instance, Record},
};

fn order(changes: Value) -> ProvisionRequest {
    request(json!({"service_id": "db", "plan_id": "small", "organization_guid": "o", "space_guid": "s"}), changes)
}

impl Case {
    fn new_record(&self, namespace: Option<&str>, body: Value) -> Result<Record<Instance>, Refusal> {
        let (namespace, operation) = (namespace.map(str::to_owned), self.operation(Provision));
        instance::provision(&self.instance.id, &order(body), namespace, ruled(&self.own), operation)
    }

    fn provision(self, body: Value) -> Answer {
        self.new_record(None, body).map(|record| record.work())
    }

    fn repeat_in(self, namespace: Option<&str>, body: Value) -> Answer {
        let decision = instance::provision_again(&self.instance, ruled(&self.own), &order(body), namespace)?;
        Ok(describe(decision, Record::work))
    }

    fn repeat(self, body: Value) -> Answer {
        self.repeat_in(Some("team"), body)
    }

    fn deprovision(self, bindings: &[Record<Binding>]) -> Answer {
        let operation = self.operation(Deprovision);
        Ok(describe(instance::deprovision(&self.instance, ruled(&self.own), bindings.iter(), operation)?, Record::work))
    }
}

#[test]
fn the_namespace_is_the_named_one_or_the_only_one_of_the_account() {
    let namespace = |allowed: Value, context: Value| {
        let account = Account { namespaces: serde_json::from_value(allowed).unwrap(), ..Account::default() };
        instance::requested_namespace(&account, &values(context)).map(|name| name.unwrap_or("none".to_owned()))
    };
    check([
        (namespace(json!(["a"]), json!({"namespace": "b"})), "b"),
        (namespace(json!(null), json!({"namespace": "Not a label"})), "InvalidFields: not the name of a namespace"),
        (namespace(json!(null), json!({"namespace": 7})), "InvalidFields: not the name of a namespace"),
        (namespace(json!(null), json!({"namespace": null})), "none"),
        (namespace(json!(null), json!({})), "none"),
        (namespace(json!(["a"]), json!({})), "a"),
        (namespace(json!(["a*"]), json!({})), "InvalidFields: must name a namespace"),
        (namespace(json!(["a", "b"]), json!({})), "InvalidFields: must name a namespace"),
    ]);
}

#[test]
fn a_provision_is_checked() {
    let version = |version: &str| json!({"maintenance_info": {"version": version}});
    check([
        (ready().id(&"i".repeat(512)).provision(json!({})), "Creating, run provision"),
        (ready().id(&"i".repeat(513)).provision(json!({})), "Invalid: instance ids have 1 to 512 bytes"),
        (ready().id("").provision(json!({})), "Invalid: instance ids have 1 to 512 bytes"),
        (ready().provision(json!({"organization_guid": ""})), "Invalid: must not be empty"),
        (ready().provision(json!({"space_guid": ""})), "Invalid: must not be empty"),
        (ready().provision(json!({"plan_id": "huge"})), "Invalid: has no plan"),
        (ready().provision(version("1")), "Creating, run provision"),
        (ready().provision(version("2")), "MaintenanceInfoConflict"),
        (ready().plan(|it| it.maintenance_info = None).provision(version("1")), "MaintenanceInfoConflict"),
        (ready().id(TEMPLATE).provision(json!({})), "Invalid: the instance id holds a template"),
        (ready().user(TEMPLATE).provision(json!({})), "Invalid: the user name holds a template"),
        (ready().provision(json!({"context": {"a": too_long()}})), "Invalid: the context may take at most"),
        (ready().provision(json!({"parameters": {"size": 11}})), "InvalidFields: maximum of 10"),
    ]);
}

#[test]
fn a_new_instance_records_its_order() {
    let (case, body) = (ready(), json!({"plan_id": "large", "parameters": {"zone": "a"}, "context": {"team": "b"}}));
    let record = case.new_record(None, body).unwrap();
    let Instance { uid, setup, .. } = &record.subject;
    assert_eq!([&record.id, uid, &record.kind, &setup.plan_id], ["i", "new", "kind", "large"]);
    assert_eq!((&*record.owner, &*record.creator, record.created_at), ("caller", "caller", Some(NOW)));
    assert_eq!((&setup.service, &setup.passwords), (&case.own.digest(), &case.own.passwords));
    assert_eq!([setup.parameters.to_json(), setup.context.to_json()], [r#"{"size":1,"zone":"a"}"#, r#"{"team":"b"}"#]);
}

#[test]
fn an_instance_that_names_no_namespace_gets_its_own() {
    for (named, expected) in [(Some("team"), ("team", false)), (None, ("chandler-new", true))] {
        let target = ready().new_record(named, json!({})).unwrap().target;
        assert_eq!((&*target.namespace, target.dedicated), expected);
    }
}

#[test]
fn a_repeated_provision_must_be_the_same() {
    let dedicated = || {
        let mut case = ready();
        case.instance.target.dedicated = true;
        case
    };
    check([
        (ready().repeat(json!({})), "unchanged"),
        (ready().user("bob").repeat(json!({"context": {"team": "b"}, "parameters": {"size": 1}})), "unchanged"),
        (ready().repeat(json!({"service_id": "queue"})), "Conflict: another service"),
        (ready().repeat(json!({"plan_id": "large"})), "Conflict: another plan"),
        (ready().repeat(json!({"parameters": {"size": 2}})), "Conflict: another set of parameters"),
        (ready().repeat_in(Some("other"), json!({})), "Conflict: another namespace"),
        (ready().repeat_in(None, json!({})), "Conflict: another namespace"),
        (dedicated().repeat_in(None, json!({})), "unchanged"),
        (dedicated().repeat_in(Some("team"), json!({})), "Conflict: another namespace"),
        (during(Provision).repeat(json!({})), "join provision"),
        (failed(Provision).repeat(json!({})), "join provision"),
        (during(Update).repeat(json!({})), "unchanged"),
        (during(Deprovision).repeat(json!({})), "Concurrency: this instance is being deleted"),
    ]);
}

#[test]
fn a_deprovision_waits_for_updates_and_bindings() {
    let of_an_earlier_instance = binding().with(|it| it.instance_uid = "earlier".to_owned());
    check([
        (ready().deprovision(&[]), "Ready, run deprovision"),
        (ready().user(TEMPLATE).deprovision(&[]), "Invalid: the user name holds a template"),
        (failed(Deprovision).deprovision(&[]), "Ready, run deprovision"),
        (during(Provision).deprovision(&[]), "Creating, halt provision, run deprovision"),
        (during(Update).deprovision(&[]), "Concurrency: this instance is busy"),
        (during(Deprovision).deprovision(&[binding()]), "join deprovision"),
        (ready().deprovision(&[binding()]), "Unprocessable: still has 1 binding;"),
        (ready().deprovision(&[binding(), binding().during(Bind)]), "Unprocessable: still has 2 bindings;"),
        (ready().deprovision(&[binding().during(Bind)]), "Concurrency: being made or removed"),
        (ready().deprovision(&[binding().after(Bind, false).during(Unbind)]), "Concurrency: being made or removed"),
        (ready().deprovision(&[binding().after(Bind, false)]), "Ready, run deprovision"),
        (ready().deprovision(&[binding().after(Unbind, true)]), "Ready, run deprovision"),
        (ready().deprovision(&[of_an_earlier_instance]), "Ready, run deprovision"),
    ]);
}
