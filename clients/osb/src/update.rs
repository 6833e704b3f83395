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
        let mut all = parameters.unchanged.clone();
        all.extend(parameters.changed.0.clone());
        let is_moving = update.plan_id != target.plan_id || update.upgrade.is_some();
        let mut reply = self.patch(target, &Request { parameters: Some(all), ..request.clone() }).await;
        if let Some(error) = reply.as_ref().err().filter(|error| error.is_final() && !parameters.unchanged.is_empty())
            // Chandler's broker keeps what is left out, and refuses what an upgrade has dropped.
            && (parameters.is_about_mention(error, is_moving) || self.is_chandler(&target.instance_id).await?)
        {
            reply = self.patch(target, &Request { parameters: Some(parameters.changed), ..request }).await;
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
    /// Whether a refusal is about unchanged parameters being there, and not about a value.
    ///
    /// To ask again after a refused value would get round the refusal, at a broker that replaces all, by losing the rest.
    fn is_about_mention(&self, error: &Error, is_moving: bool) -> bool {
        let Error::Status { status: 400 | 422, description, .. } = error else { return false };
        let words: Vec<_> = description.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
        let is_named = |name: &String| words.iter().any(|word| word.eq_ignore_ascii_case(name));
        // A value that the broker once took can be wrong only on another plan or version.
        let is_about_value = self.changed.keys().chain(&self.removed).any(is_named)
            || (is_moving && self.unchanged.keys().any(is_named));
        description.contains(FIXED_PARAMETER) || !is_about_value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_that_is_about_no_value_is_asked_again() {
        let changes = ParameterChanges {
            changed: [("min", 9), ("data", 1)].into(),
            unchanged: [("max", 5), ("region", 1)].into(),
            removed: vec!["zone".to_owned()],
        };
        for (status, description, is_moving, expected) in [
            (400, &*format!("{FIXED_PARAMETER} and data loss"), true, true),
            (400, "region cannot be changed", false, true),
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
