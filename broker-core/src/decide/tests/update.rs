//! Update. An answer says whether the new setup is run or only stored, and gives its version, plan and parameters.

use serde_json::{Value, json};

use super::{
    Answer, TEMPLATE,
    case::{Case, during, failed, ready, request, ruled, service},
    check, describe, too_long,
};
use crate::{
    Action::{Deprovision, Provision, Update},
    Refusal, Service,
    decide::{Decision, instance},
    record::{Instance, Record, SavedState, Setup},
};

fn new_setup(record: &Record<Instance>) -> (&str, &Setup) {
    match record.pending() {
        Some(operation) => ("run", operation.change.as_ref().unwrap()),
        None => ("store", &record.subject.setup),
    }
}

impl Case {
    fn decide_update(&self, body: Value) -> Result<Decision<Instance>, Refusal> {
        let (body, listed) = (request(json!({"service_id": "db"}), body), self.listed.as_ref().map(ruled));
        instance::update(&self.instance, ruled(&self.own), listed, &body, self.operation(Update))
    }

    fn update(self, body: Value) -> Answer {
        Ok(describe(self.decide_update(body)?, |record| {
            let (verb, setup) = new_setup(record);
            let version = if setup.service == self.own.digest() { 1 } else { 2 };
            format!("{verb} v{version} {} {}", setup.plan_id, setup.parameters.to_json())
        }))
    }

    fn upgrade(self, body: Value) -> Answer {
        self.update(request(json!({"maintenance_info": {"version": "2"}}), body))
    }

    /// An upgrade to the version that it has.
    fn reapply(self, body: Value) -> Answer {
        let body = request(json!({"maintenance_info": {"version": "1"}}), body);
        Self { listed: Some(service("1")), ..self }.update(body)
    }

    fn written(self, body: Value) -> Record<Instance> {
        let Ok(Decision::Write(record)) = self.decide_update(body) else { panic!("nothing is written") };
        *record
    }
}

fn size(size: u32) -> Value {
    json!({"parameters": {"size": size}})
}

fn plan(id: &str) -> Value {
    json!({"plan_id": id})
}

fn without_small(service: &mut Service) {
    service.offering.plans.remove(0);
}

#[test]
fn only_what_differs_is_run() {
    check([
        (ready().update(json!({})), "unchanged"),
        (ready().update(size(1)), "unchanged"),
        (ready().reapply(json!({})), "unchanged"),
        (ready().update(json!({"context": {"team": "b"}})), r#"store v1 small {"size":1}"#),
        (ready().update(size(2)), r#"run v1 small {"size":2}"#),
        (ready().update(plan("large")), r#"run v1 large {"size":1}"#),
        (ready().upgrade(json!({})), r#"run v2 small {"size":1}"#),
        (failed(Update).update(json!({})), r#"run v1 small {"size":1}"#),
        (failed(Deprovision).update(json!({})), "unchanged"),
        (failed(Deprovision).reapply(json!({})), r#"run v1 small {"size":1}"#),
    ]);
}

#[test]
fn an_update_is_checked() {
    let note = || json!({"size": 1, "note": TEMPLATE});
    let plain = || ready().own(|it| it.evaluates_templates = false);
    check([
        (ready().update(json!({"service_id": "queue"})), "Invalid: not this instance's service"),
        (ready().user(TEMPLATE).update(json!({})), "Invalid: the user name holds a template"),
        (ready().update(json!({"context": {"a": too_long()}})), "Invalid: the context may take at most"),
        // Only a move judges stored values.
        (ready().storing(json!({"size": 50})).update(json!({})), "unchanged"),
        (ready().storing(json!({"size": 50})).update(plan("large")), "InvalidFields: maximum of 10"),
        (ready().storing(json!({"size": 50})).upgrade(json!({})), "InvalidFields: maximum of 10"),
        // Stored text is judged when it first reaches a version that evaluates templates.
        (plain().id(TEMPLATE).upgrade(json!({})), "Invalid: the instance id holds a template"),
        (plain().storing(note()).upgrade(json!({})), r#"InvalidFields: "note" holds a template"#),
        (ready().id(TEMPLATE).storing(note()).update(json!({})), "unchanged"),
    ]);
}

#[test]
fn the_version_and_the_plan_must_be_within_reach() {
    let with_huge = |service: &mut Service| service.offering.plans[1].id = "huge".to_owned();
    let fixed = || ready().own(|it| it.offering.plan_updateable = false);
    let only_to = |name: &str| ready().plan(|it| it.updates_to = vec![name.to_owned()]);
    let (large, cannot) = (r#"run v1 large {"size":1}"#, "Unprocessable: plan small cannot change to plan large");
    check([
        (Case { listed: None, ..ready() }.update(size(2)), r#"run v1 small {"size":2}"#),
        (Case { listed: None, ..ready() }.upgrade(json!({})), "MaintenanceInfoConflict"),
        (ready().listed(|it| it.kind = "other".to_owned()).upgrade(json!({})), "MaintenanceInfoConflict"),
        (ready().update(json!({"maintenance_info": {"version": "3"}})), "MaintenanceInfoConflict"),
        (ready().update(plan("huge")), "Invalid: has no plan"),
        (ready().listed(with_huge).update(plan("huge")), "Unprocessable: needs a newer version"),
        (ready().listed(with_huge).upgrade(plan("huge")), r#"run v2 huge {"size":1}"#),
        (ready().listed(without_small).upgrade(json!({})), "Invalid: has no plan"),
        (ready().listed(without_small).upgrade(plan("large")), r#"run v2 large {"size":1}"#),
        (fixed().update(plan("small")), "unchanged"),
        (fixed().update(plan("large")), cannot),
        (fixed().plan(|it| it.plan_updateable = Some(true)).update(plan("large")), large),
        (ready().plan(|it| it.plan_updateable = Some(false)).update(plan("large")), cannot),
        (only_to("large").update(plan("large")), large),
        (only_to("huge").update(plan("large")), cannot),
        // The new version's word counts, while it still has the old plan.
        (only_to("huge").upgrade(plan("large")), r#"run v2 large {"size":1}"#),
        (only_to("huge").listed(without_small).upgrade(plan("large")), cannot),
    ]);
}

#[test]
fn a_pending_operation_is_joined_only_by_the_same_work() {
    let updating = |body: Value| Case { instance: ready().written(body), ..ready() };
    check([
        (updating(size(2)).update(size(2)), "join new"),
        (updating(size(2)).update(json!({"parameters": {"size": 2}, "context": {"team": "b"}})), "join new"),
        (updating(size(2)).update(size(3)), "Concurrency: busy"),
        (updating(size(2)).upgrade(size(2)), "Concurrency: busy"),
        (updating(plan("large")).update(json!({})), "Concurrency: busy"),
        (during(Provision).update(json!({})), "Concurrency: busy with a provision"),
        (during(Deprovision).update(json!({})), "Concurrency: busy with a deprovision"),
    ]);
}

#[test]
fn what_awaits_removal_takes_a_new_version_without_a_run() {
    let needs_update = |it: &mut Instance| it.state = SavedState::Inline([("needs-update", "")].into());
    let refused = "Unprocessable: the provision failed";
    check([
        (failed(Provision).upgrade(json!({})), r#"store v2 small {"size":1}"#),
        (failed(Provision).upgrade(size(2)), r#"store v2 small {"size":2}"#),
        (failed(Provision).storing(json!({"size": 50})).upgrade(json!({})), r#"store v2 small {"size":50}"#),
        (failed(Provision).with(needs_update).upgrade(json!({})), refused),
        (failed(Provision).reapply(json!({})), "unchanged"),
        (failed(Provision).reapply(size(2)), refused),
        (failed(Provision).update(json!({})), refused),
        (failed(Deprovision).upgrade(json!({})), r#"store v2 small {"size":1}"#),
        (failed(Deprovision).listed(without_small).upgrade(plan("large")), r#"store v2 large {"size":1}"#),
        (failed(Deprovision).upgrade(plan("large")), r#"run v2 large {"size":1}"#),
        (failed(Deprovision).upgrade(size(2)), r#"run v2 small {"size":2}"#),
        (failed(Deprovision).with(needs_update).upgrade(json!({})), r#"run v2 small {"size":1}"#),
    ]);
}

#[test]
fn a_run_leaves_the_stored_setup_until_it_succeeds() {
    assert_eq!(ready().written(size(2)).subject.setup, ready().instance.subject.setup);
}

#[test]
fn a_context_replaces_the_stored_one_unless_it_is_empty() {
    for (context, expected) in [(json!({}), r#"{"team":"a"}"#), (json!({"site": "b"}), r#"{"site":"b"}"#)] {
        let record = ready().written(json!({"plan_id": "large", "context": context}));
        assert_eq!(new_setup(&record).1.context.to_json(), expected);
    }
}

#[test]
fn a_password_of_any_version_stays_one() {
    let record = ready().written(json!({"maintenance_info": {"version": "2"}}));
    assert_eq!(Vec::from_iter(&new_setup(&record).1.passwords), ["password1", "password2"]);
}
