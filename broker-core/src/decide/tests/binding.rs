//! Bind, rotate and unbind.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    Answer, TEMPLATE,
    case::{Case, NOW, binding, during, failed, ready, request, ruled},
    check, describe, values,
};
use crate::{
    Action::{Bind, Deprovision, Provision, Unbind, Update},
    Refusal,
    decide::{
        Decision,
        binding::{Surroundings, bind, unbind},
    },
    record::{Binding, Record},
};

type Stored = Option<Record<Binding>>;

fn usual(changes: Value) -> Value {
    request(json!({"service_id": "db", "plan_id": "small"}), changes)
}

fn rotation(changes: Value) -> Value {
    request(json!({"predecessor_binding_id": "old"}), changes)
}

fn role(role: &str) -> Value {
    json!({"parameters": {"role": role}})
}

/// One whose bindings show the instance's credentials.
fn sharing() -> Case {
    ready().own(|it| it.runs_on_bind = false)
}

impl Case {
    fn decide_bind(&self, id: &str, body: Value, existing: Stored, old: Stored) -> Result<Decision<Binding>, Refusal> {
        let (existing, predecessor) = (existing.as_ref(), old.as_ref());
        let around = Surroundings { instance: &self.instance, service: ruled(&self.own), existing, predecessor };
        bind(id, &serde_json::from_value(body).unwrap(), &around, self.operation(Bind))
    }

    fn bind_as(self, id: &str, body: Value) -> Answer {
        Ok(describe(self.decide_bind(id, usual(body), None, None)?, Record::work))
    }

    fn bind(self, body: Value) -> Answer {
        self.bind_as("b", body)
    }

    fn rotate(self, old: Stored, body: Value) -> Answer {
        Ok(describe(self.decide_bind("b", rotation(body), None, old)?, Record::work))
    }

    fn bind_again(self, existing: Record<Binding>, body: Value) -> Answer {
        Ok(describe(self.decide_bind("b", body, Some(existing), None)?, Record::work))
    }

    fn new_binding(self, body: Value, old: Stored) -> Record<Binding> {
        let Ok(Decision::Write(record)) = self.decide_bind("b", body, None, old) else { panic!("nothing is written") };
        *record
    }

    fn unbind(self, binding: Record<Binding>) -> Answer {
        Ok(describe(unbind(&binding, &self.instance, ruled(&self.own), self.operation(Unbind))?, Record::work))
    }
}

#[test]
fn a_bind_is_checked() {
    let unbindable = || ready().own(|it| it.offering.bindable = false);
    check([
        (ready().bind(json!({})), "Creating, run bind"),
        (ready().bind(json!({"service_id": null})), "Invalid: are required"),
        (ready().bind(json!({"plan_id": null})), "Invalid: are required"),
        (ready().bind_as("", json!({})), "Invalid: binding ids have 1 to 512 bytes"),
        (ready().bind(json!({"service_id": "queue"})), "Invalid: does not belong to this instance"),
        (ready().bind(json!({"plan_id": "huge"})), "Invalid: does not belong to this instance"),
        (ready().bind(json!({"plan_id": "large"})), "Creating, run bind"),
        (unbindable().bind(json!({})), "Invalid: plan small takes no bindings"),
        (unbindable().plan(|it| it.bindable = Some(true)).bind(json!({})), "Creating, run bind"),
        (ready().plan(|it| it.bindable = Some(false)).bind(json!({})), "Invalid: plan small takes no bindings"),
        (during(Update).bind(json!({})), "Concurrency: this instance is busy"),
        (failed(Provision).bind(json!({})), "Unprocessable: the provision of this instance failed"),
        (failed(Update).bind(json!({})), "Creating, run bind"),
        (ready().bind_as(TEMPLATE, json!({})), "Invalid: the binding id holds a template"),
        (ready().user(TEMPLATE).bind(json!({})), "Invalid: the user name holds a template"),
        (ready().bind(json!({"parameters": {"size": 1}})), "InvalidFields: unknown parameter"),
        (ready().with(|it| it.credentials = None).bind(json!({})), "Creating, run bind"),
        (sharing().user(TEMPLATE).bind_as(TEMPLATE, json!({})), "Ready"),
        (sharing().with(|it| it.credentials = None).bind(json!({})), "Unprocessable: no credentials"),
        (
            sharing().with(|it| it.credentials = Some(values(json!({})))).bind(json!({})),
            "Unprocessable: no credentials",
        ),
    ]);
}

#[test]
fn a_new_binding_belongs_to_its_instance() {
    for (case, is_run) in [(ready(), true), (sharing(), false)] {
        let record = case.new_binding(usual(json!({})), None);
        let Binding { instance_id, instance_uid, passwords, was_run, shares_credentials, .. } = &record.subject;
        assert_eq!([&record.id, instance_id, instance_uid], ["b", "i", "uid"]);
        assert_eq!((&*record.owner, &*record.creator, record.created_at), ("owner", "caller", Some(NOW)));
        assert_eq!([&record.kind, &record.target.namespace], ["kind", "team"]);
        assert_eq!(Vec::from_iter(passwords), ["password1"]);
        assert_eq!((*was_run, *shares_credentials), (is_run, !is_run));
    }
}

#[test]
fn a_binding_has_the_attributes_of_its_request_or_its_predecessor() {
    let old = binding().with(|it| (it.parameters, it.app_guid) = ([("role", "admin")].into(), Some("c".to_owned())));
    for (body, expected) in [
        (usual(json!({})), ("reader", None, None)),
        (usual(role("writer")), ("writer", None, None)),
        (usual(json!({"app_guid": "a"})), ("reader", Some("a"), None)),
        (usual(json!({"app_guid": "a", "bind_resource": {"app_guid": "b"}})), ("reader", Some("b"), None)),
        (rotation(json!({"app_guid": "a"})), ("admin", Some("c"), Some("old"))),
    ] {
        let new = ready().new_binding(body, Some(old.clone())).subject;
        assert_eq!(
            (new.parameters.text("role").unwrap(), new.app_guid.as_deref(), new.predecessor.as_deref()),
            expected
        );
    }
}

#[test]
fn a_repeated_bind_must_be_the_same() {
    let (same, conflict) = (|| usual(json!({})), "Conflict: other attributes");
    let successor = || binding().with(|it| (it.predecessor, it.app_guid) = (Some("old".into()), Some("a".into())));
    check([
        (ready().bind_again(binding(), same()), "unchanged"),
        (during(Update).bind_again(binding(), same()), "unchanged"),
        (ready().bind_again(binding().during(Bind), same()), "join bind"),
        (ready().bind_again(binding().after(Bind, false), same()), "join bind"),
        (ready().bind_again(binding().during(Unbind), same()), "Concurrency: this binding is being deleted"),
        (ready().bind_again(binding().after(Unbind, true), same()), "Concurrency: this binding is being deleted"),
        (ready().bind_again(binding(), usual(json!({"service_id": "queue"}))), conflict),
        (ready().bind_again(binding(), usual(json!({"app_guid": "a"}))), conflict),
        (ready().bind_again(binding(), usual(role("writer"))), conflict),
        (ready().bind_again(binding(), rotation(json!({}))), conflict),
        (ready().bind_again(successor(), rotation(json!({}))), "unchanged"),
        (ready().bind_again(successor(), usual(json!({"app_guid": "a"}))), conflict),
    ]);
}

#[test]
fn a_rotation_needs_a_live_predecessor() {
    let ending_at = |end: Timestamp| Some(binding().with(|it| it.expiry.expires_at = Some(end)));
    let unusable = "Invalid: is no finished binding of this instance";
    check([
        (ready().rotate(Some(binding()), json!({})), "Creating, run bind"),
        (ready().plan(|it| it.binding_rotatable = false).rotate(Some(binding()), json!({})), "Invalid: be rotated"),
        (ready().rotate(None, json!({})), unusable),
        (ready().rotate(Some(binding().during(Bind)), json!({})), unusable),
        (ready().rotate(Some(binding().after(Bind, false)), json!({})), unusable),
        (ready().rotate(Some(binding().with(|it| it.instance_uid = "earlier".to_owned())), json!({})), unusable),
        (ready().rotate(ending_at(NOW), json!({})), "Invalid: the predecessor has expired"),
        (ready().rotate(ending_at(NOW + SignedDuration::from_secs(1)), json!({})), "Creating, run bind"),
        (ready().rotate(Some(binding()), role("reader")), "Creating, run bind"),
        (ready().rotate(Some(binding()), role("writer")), "Invalid: keeps its predecessor's parameters"),
    ]);
}

#[test]
fn an_unbind_starts_unless_the_instance_is_going() {
    check([
        (ready().unbind(binding()), "Ready, run unbind"),
        (during(Update).unbind(binding()), "Ready, run unbind"),
        (ready().unbind(binding().during(Bind)), "Creating, halt bind, run unbind"),
        (ready().unbind(binding().after(Bind, false)), "Failed, run unbind"),
        (ready().user(TEMPLATE).unbind(binding()), "Invalid: the user name holds a template"),
        (during(Deprovision).unbind(binding()), "Concurrency: this instance is being deleted"),
        (during(Deprovision).unbind(binding().during(Unbind)), "join unbind"),
    ]);
}
