//! One of the Automation Broker's instances or bindings, as Chandler imports it.

use broker_core::{
    Publisher, Values,
    import::{OldBinding, OldInstance, PastOperation},
};
use format_json::text;
use kind_chart::{INHERITED_RELEASE, VALUES_PARAMETER};
use serde_json::Value;

use crate::{Conversion, OldRecords, spec};

/// What the user chose, without what the broker added.
fn parameters(old: &Value) -> Result<Values, String> {
    let mut parameters: Values = serde_json::from_value::<Option<_>>(old["parameters"].clone())
        .map_err(|_| "its parameters are not a JSON object")?
        .unwrap_or_default();
    parameters.retain(|name, _| !name.starts_with("_apb_") && name != "namespace" && name != "cluster");
    Ok(parameters)
}

fn operation(job: &Value) -> Option<PastOperation> {
    // The job's own error is left out, because it can quote a secret.
    let (succeeded, description) = match text(&job["state"]) {
        "succeeded" => (true, "it succeeded under the Automation Broker"),
        "failed" => (false, "it failed under the Automation Broker"),
        _ => (false, "the Automation Broker did not finish it"),
    };
    let (id, action) = (text(&job["token"]).to_owned(), serde_json::from_value(job["method"].clone()).ok()?);
    Some(PastOperation { id, action, succeeded, description: description.to_owned() })
}

/// The jobs since the latest create. Only a create that ran to its end leaves credentials, so they outrank a job's
/// state, whose last write was sometimes lost.
fn history(old: &OldRecords, id: &str) -> Vec<PastOperation> {
    let mut history: Vec<_> = old.jobs.get(id).into_iter().flatten().filter_map(operation).collect();
    history.drain(..history.iter().rposition(|operation| operation.action.creates()).unwrap_or_default());
    if let Some(create) = history.first_mut().filter(|first| first.action.creates() && old.credentials.contains_key(id))
    {
        (create.succeeded, create.description) = (true, "it was made under the Automation Broker".to_owned());
    }
    history
}

fn note(id: &str, history: &[PastOperation]) -> Option<String> {
    history.last().filter(|last| !last.succeeded).map(|last| format!("{id}: its last {} did not succeed", last.action))
}

impl Conversion {
    pub(crate) fn add_instance(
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
        let known = service.offering.plans.iter().find(|known| known.name == plan || known.id == plan);
        let plan_id = known.ok_or(format!("its bundle has no plan {plan:?}"))?.id.clone();
        let mut state = old.states.get(id).cloned().unwrap_or_default();
        if text(&record["spec"]["metadata"]["displayName"]).ends_with(" (Helm)") {
            state.insert(INHERITED_RELEASE.to_owned(), format!("helm-{}", &id[..id.floor_char_boundary(8)]).into());
            service.passwords.insert(VALUES_PARAMETER.to_owned());
        }
        let (history, credentials) = (history(old, id), old.credentials.get(id).cloned());
        self.notes.extend(note(id, &history));
        let is_made = history.first().is_none_or(|first| first.succeeded || !first.action.creates());
        if is_made && service.offering.bindable && credentials.is_none() {
            self.doubts.push(format!("{id}: it is bindable, and the Secret with its credentials is missing"));
        }
        self.import.add_instance(OldInstance {
            id: id.to_owned(),
            owner: owner.to_owned(),
            namespace: namespace.to_owned(),
            service,
            plan_id,
            parameters,
            context: Values(record["context"].as_object().cloned().unwrap_or_default()),
            credentials,
            dashboard_url: Some(text(&record["dashboard_url"]).to_owned()).filter(|url| !url.is_empty()),
            state,
            history,
        });
        Ok(())
    }

    pub(crate) fn add_binding(&mut self, old: &OldRecords, id: &str, record: &Value) -> Result<(), String> {
        let (instance_id, history) = (text(&record["service_id"]), history(old, id));
        let note = note(id, &history);
        let binding = OldBinding {
            id: id.to_owned(),
            instance_id: instance_id.to_owned(),
            parameters: parameters(record)?,
            credentials: old.credentials.get(id).cloned(),
            was_run: old.jobs.get(id).into_iter().flatten().any(|job| job["method"] == "bind"),
            history,
        };
        if !self.import.add_binding(binding) {
            return Err(format!("its instance {instance_id} is missing, or is skipped"));
        }
        self.notes.extend(note);
        Ok(())
    }
}
