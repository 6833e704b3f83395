//! One of the Automation Broker's instances or bindings, as a record.

use format_json::text;
use jiff::Timestamp;
use serde_json::Value;

use super::{Import, OldRecords, spec};
use crate::{
    Target, Values,
    bundle::Publisher,
    chart::INHERITED_RELEASE,
    ids,
    osb::Expiry,
    record::{Binding, Ending, HISTORY, Instance, Operation, Record, SavedState, Setup, Status},
};

/// What the user chose, without what the broker added.
fn parameters(old: &Value) -> Result<Values, String> {
    let mut parameters: Values = serde_json::from_value::<Option<_>>(old["parameters"].clone())
        .map_err(|_| "its parameters are not a JSON object")?
        .unwrap_or_default();
    parameters.retain(|name, _| !name.starts_with("_apb_") && name != "namespace" && name != "cluster");
    Ok(parameters)
}

fn operation(job: &Value, owner: &str) -> Option<Operation> {
    // The job's own error is left out, because it can quote a secret.
    let (succeeded, description) = match text(&job["state"]) {
        "succeeded" => (true, "it succeeded under the Automation Broker"),
        "failed" => (false, "it failed under the Automation Broker"),
        _ => (false, "the Automation Broker did not finish it"),
    };
    let ending = Ending {
        succeeded,
        description: description.to_owned(),
        log: String::new(),
        never_started: false,
        reason: None,
        at: Timestamp::now(),
    };
    Some(Operation {
        id: text(&job["token"]).to_owned(),
        action: serde_json::from_value(job["method"].clone()).ok()?,
        account: owner.to_owned(),
        user: String::new(),
        accepted_at: ending.at,
        holder: String::new(),
        change: None,
        checkpoint: None,
        progress: None,
        log: String::new(),
        age_seconds: 0,
        halt: false,
        ending: Some(ending),
        cleaned: true,
    })
}

impl Import {
    /// The jobs since the latest create, and what they made of it. Only a create that ran to its end
    /// leaves credentials, so they outrank a job's state, whose last write was sometimes lost.
    fn history(&mut self, old: &OldRecords, id: &str, owner: &str) -> (Status, Vec<Operation>) {
        let mut operations: Vec<_> =
            old.jobs.get(id).into_iter().flatten().filter_map(|job| operation(job, owner)).collect();
        operations.drain(..operations.iter().rposition(|operation| operation.action.creates()).unwrap_or_default());
        if operations.len() > HISTORY {
            operations.drain(1..=operations.len() - HISTORY);
        }
        let has_failed = |operation: &Operation| operation.ending.as_ref().is_some_and(|ending| !ending.succeeded);
        if let Some(ending) = operations
            .first_mut()
            .filter(|first| first.action.creates() && old.credentials.contains_key(id))
            .and_then(|first| first.ending.as_mut())
        {
            (ending.succeeded, ending.description) = (true, "it was made under the Automation Broker".to_owned());
        }
        if let Some(last) = operations.last().filter(|last| has_failed(last)) {
            self.notes.push(format!("{id}: its last {} did not succeed", last.action));
        }
        let is_unmade = operations.first().is_some_and(|first| first.action.creates() && has_failed(first));
        (if is_unmade { Status::Failed } else { Status::Ready }, operations)
    }

    pub(super) fn add_instance(
        &mut self,
        old: &OldRecords,
        id: &str,
        record: &Value,
        publisher: &Publisher,
        owner: &str,
    ) -> Result<(), String> {
        let mut service = spec::service(&record["spec"], publisher)?;
        let (namespace, plan) = (text(&record["context"]["namespace"]), text(&record["parameters"]["_apb_plan_id"]));
        if namespace.is_empty() {
            return Err("it has no namespace".to_owned());
        }
        let parameters = parameters(record)?;
        let plan_id = service
            .offering
            .plans
            .iter()
            .find(|known| known.name == plan || known.id == plan)
            .ok_or(format!("its bundle has no plan {plan:?}"))?
            .id
            .clone();
        let mut state = old.states.get(id).cloned().unwrap_or_default();
        if text(&record["spec"]["metadata"]["displayName"]).ends_with(" (Helm)") {
            state.insert(INHERITED_RELEASE.to_owned(), format!("helm-{}", &id[..id.floor_char_boundary(8)]).into());
            service.passwords.insert("values".to_owned());
        }
        let context = Values(record["context"].as_object().cloned().unwrap_or_default());
        let setup =
            Setup { service: service.digest(), plan_id, parameters, passwords: service.passwords.clone(), context };
        let ((status, operations), credentials) = (self.history(old, id, owner), old.credentials.get(id).cloned());
        if status == Status::Ready && service.offering.bindable && credentials.is_none() {
            self.doubts.push(format!("{id}: it is bindable, and the Secret with its credentials is missing"));
        }
        let dashboard_url = Some(text(&record["dashboard_url"]).to_owned()).filter(|url| !url.is_empty());
        self.instances.push(Record {
            id: id.to_owned(),
            owner: owner.to_owned(),
            creator: owner.to_owned(),
            created_at: None,
            status,
            kind: service.kind.clone(),
            target: Target { namespace: namespace.to_owned(), dedicated: false },
            subject: Instance {
                uid: ids::digest(id),
                setup: setup.clone(),
                credentials,
                dashboard_url,
                state: SavedState::Inline(state),
                merged: Vec::new(),
            },
            operations,
        });
        self.services.insert(setup.service, service.into());
        Ok(())
    }

    pub(super) fn add_binding(&mut self, old: &OldRecords, id: &str, record: &Value) -> Result<(), String> {
        let instance_id = text(&record["service_id"]);
        let found = self.instances.binary_search_by_key(&instance_id, |instance| &instance.id);
        let instance =
            self.instances[found.map_err(|_| format!("its instance {instance_id} is missing, or is skipped"))?].clone();
        let had_a_pod = old.jobs.get(id).into_iter().flatten().any(|job| job["method"] == "bind");
        let was_run =
            had_a_pod || self.services.get(&instance.subject.setup.service).is_some_and(|service| service.runs_on_bind);
        let credentials = old
            .credentials
            .get(id)
            .filter(|own| was_run || Some(*own) != instance.subject.credentials.as_ref())
            .cloned();
        let subject = Binding {
            instance_id: instance.id,
            instance_uid: instance.subject.uid,
            parameters: parameters(record)?,
            passwords: instance.subject.setup.passwords,
            app_guid: None,
            predecessor: None,
            was_run,
            shares_credentials: credentials.is_none(),
            credentials,
            expiry: Expiry::default(),
            state: SavedState::default(),
        };
        let (status, operations) = self.history(old, id, &instance.owner);
        self.bindings.push(Record {
            id: id.to_owned(),
            owner: instance.owner,
            creator: instance.creator,
            created_at: None,
            status,
            kind: instance.kind,
            target: instance.target,
            subject,
            operations,
        });
        Ok(())
    }
}
