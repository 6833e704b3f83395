//! Updates that mean the same to every broker.
//!
//! The specification does not say whether an update's parameters replace the stored ones or are laid over them, and
//! a broker may refuse to hear of one that is fixed. So all are sent, which is right for both kinds. Only a broker
//! that objects to the unchanged ones is asked again without them.

use format_osb::{MaintenanceInfo, Values};
use serde_json::{Value, json};

use crate::{Client, Error, Reply, Request, Target};

/// cloud-service-broker's whole explanation when an update mentions a fixed parameter. It sends no error code.
const FIXED_PARAMETER: &str = "attempt to update parameter that may result in service instance re-creation";
/// How other brokers say that a parameter is fixed.
const FIXED_PHRASES: [&str; 5] = ["not be updated", "not be changed", "not be modified", "not updatable", "immutable"];

/// What an instance is to become. Its [`Target`] has the plan that it is on.
#[derive(Debug, Clone, Default)]
pub struct Update {
    /// The plan to be on, which may be the same.
    pub plan_id: String,
    /// The version to move to.
    pub upgrade: Option<String>,
    /// The version that it runs.
    pub running: Option<String>,
    /// The `organization_guid` and `space_guid` of its provision.
    pub owner: Option<(String, String)>,
    /// Empty to leave the context as it is.
    pub context: Values,
    /// `None` to leave them as they are.
    pub parameters: Option<ParameterChanges>,
}

/// How parameters differ from those that the broker has.
#[derive(Debug, Clone, Default)]
pub struct ParameterChanges {
    /// Those with a new value, which may be null.
    pub changed: Values,
    /// Those that stay.
    pub unchanged: Values,
    /// Those that are no longer given.
    pub removed: Vec<String>,
}

/// An update that the broker has taken.
#[derive(Debug, Clone)]
pub struct Updated {
    /// Its answer.
    pub reply: Reply,
    /// The parameters that were to go back to their defaults, at a broker that need not do that.
    pub may_remain: Vec<String>,
}

impl Client {
    /// Updates an instance.
    pub async fn update(&self, target: &Target, update: Update) -> Result<Updated, Error> {
        let request = update.request(target);
        let Some(mut parameters) = update.parameters else {
            return Ok(Updated { reply: self.patch(target, &request).await?, may_remain: Vec::new() });
        };
        let nulls = parameters.changed.iter().filter(|(_, value)| value.is_null()).map(|(name, _)| name);
        let mut may_remain: Vec<_> = nulls.chain(&parameters.removed).cloned().collect();
        // Only Chandler's broker is known to take null for the default. Another may refuse it, or store it.
        if !may_remain.is_empty() && self.is_chandler(&target.instance_id).await? {
            parameters.changed.extend(may_remain.drain(..).map(|name| (name, Value::Null)));
        }
        let is_moving = update.plan_id != target.plan_id || update.upgrade.is_some();
        let mut reply = self.patch(target, &Request { parameters: Some(parameters.all()), ..request.clone() }).await;
        while let Err(error @ Error::Status { description, .. }) = &reply
            && error.is_final()
            && !parameters.unchanged.is_empty()
        {
            let is_named = |name: &String| names(description, name);
            if self.is_chandler(&target.instance_id).await? {
                // It keeps what is left out, and refuses what a move has dropped. The rest may be news to it.
                let names_any = parameters.unchanged.keys().any(is_named);
                parameters.unchanged.retain(|name, _| names_any && !is_named(name));
            } else if parameters.is_repeat() || parameters.is_about_mention(error, is_moving) {
                parameters.unchanged.clear();
            } else {
                break;
            }
            // With no parameters at all, even a broker that replaces them keeps what it has.
            let rest = Some(parameters.all()).filter(|all| !all.is_empty() || !parameters.is_repeat());
            reply = self.patch(target, &Request { parameters: rest, ..request.clone() }).await;
        }
        Ok(Updated { reply: reply?, may_remain })
    }
}

impl Update {
    /// cloud-service-broker needs the plan though it stays, and takes the version and its labels from the earlier values.
    fn request(&self, target: &Target) -> Request {
        let mut previous = json!({"service_id": target.service_id, "plan_id": target.plan_id});
        if let Some(version) = &self.running {
            previous["maintenance_info"] = json!({"version": version});
        }
        if let Some((organization, space)) = self.owner.clone() {
            (previous["organization_id"], previous["space_id"]) = (organization.into(), space.into());
        }
        Request {
            service_id: target.service_id.clone(),
            plan_id: Some(self.plan_id.clone()),
            context: self.context.clone(),
            maintenance_info: self.upgrade.clone().map(|version| MaintenanceInfo { version, description: None }),
            previous_values: Some(previous),
            ..Request::default()
        }
    }
}

impl ParameterChanges {
    fn all(&self) -> Values {
        let mut all = self.unchanged.clone();
        all.extend(self.changed.0.clone());
        all
    }

    /// Whether it only says again what the broker was given before.
    fn is_repeat(&self) -> bool {
        self.changed.is_empty() && self.removed.is_empty()
    }

    /// Whether a refusal shows that it is about unchanged parameters being there, and not about a value.
    ///
    /// To ask again after a refused value would get round the refusal, at a broker that replaces all, by losing the rest.
    fn is_about_mention(&self, error: &Error, is_moving: bool) -> bool {
        let Error::Status { status: 400 | 422, description, .. } = error else { return false };
        let is_named = |name: &String| names(description, name);
        // A value that the broker once took can be wrong only on another plan or version, or beside a changed one.
        let is_about_pair = self.changed.keys().chain(&self.removed).any(is_named)
            && !FIXED_PHRASES.iter().any(|phrase| description.to_lowercase().contains(phrase));
        description.contains(FIXED_PARAMETER) || (!is_moving && !is_about_pair && self.unchanged.keys().any(is_named))
    }
}

fn names(description: &str, name: &str) -> bool {
    description.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(|word| word.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_that_objects_to_an_unchanged_parameter_is_asked_again() {
        let changes = ParameterChanges {
            changed: [("min", 9), ("data", 1)].into(),
            unchanged: [("max", 5), ("region", 1)].into(),
            removed: vec!["zone".to_owned()],
        };
        for (status, description, is_moving, expected) in [
            (400, &*format!("{FIXED_PARAMETER} and data loss"), true, true),
            (400, "region cannot be changed", false, true),
            (400, "region cannot be updated; only min can", false, true),
            (400, "total storage exceeds the quota", false, false),
            (400, "", false, false),
            (400, "max is too high for this plan", true, false),
            (400, "min must not be above max", false, false),
            (422, "\"zone\" is required", false, false),
            (500, "region cannot be changed", false, false),
        ] {
            let error = Error::Status {
                status,
                code: String::new(),
                description: description.to_owned(),
                retry_after: None,
                instance_usable: true,
                update_repeatable: true,
            };
            assert_eq!(changes.is_about_mention(&error, is_moving), expected, "{description}");
        }
    }
}
