//! Status: conditions, and the record of what a broker was asked.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
};

use client_kubernetes::Subject;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Family, Key, Reason, is_default, or_default, shapes};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status<D: Default> {
    #[serde(deserialize_with = "or_default")]
    pub(crate) conditions: Vec<Condition>,
    last_condition_state: String,
    pub(crate) observed_generation: i64,
    pub(crate) reconciled_generation: i64,
    #[serde(flatten)]
    details: D,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) status: String,
    last_transition_time: Option<Timestamp>,
    /// Text, since another release or the original controller may have written it.
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl Condition {
    pub(crate) fn known_reason(&self) -> Option<Reason> {
        Reason::named(&self.reason)
    }
}

impl<D: Default> Status<D> {
    pub(crate) fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub(crate) fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition.status == "True")
    }

    /// Returns whether anything changed. A `status` of `None` is `Unknown`.
    pub(crate) fn set(&mut self, kind: &str, status: Option<bool>, reason: Reason, message: &str) -> bool {
        let status = status.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let old = self.condition(kind);
        let since = old.filter(|old| old.status == status).and_then(|old| old.last_transition_time);
        let new = Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            last_transition_time: since.or_else(|| Timestamp::from_second(Timestamp::now().as_second()).ok()),
            reason: reason.name().to_owned(),
            message: message.to_owned(),
        };
        let is_changed = old != Some(&new);
        self.conditions.retain(|condition| condition.kind != kind);
        self.conditions.push(new);
        self.summarise();
        is_changed
    }

    pub(crate) fn clear(&mut self, kind: &str) {
        self.conditions.retain(|condition| condition.kind != kind);
        self.summarise();
    }

    /// Clients show the last condition, so the one that matters most goes there.
    fn summarise(&mut self) {
        self.conditions.sort_by_key(|it| {
            (["Ready", "Failed", "Deleted"].iter().position(|kind| *kind == it.kind), it.kind.clone())
        });
        let state = self.conditions.last().map(|last| if last.status == "True" { &last.kind } else { &last.reason });
        self.last_condition_state = state.cloned().unwrap_or_default();
    }
}

/// What is known of an instance or a binding at its broker.
///
/// Only the controller writes it. It holds all that a deletion needs, so that no later change to
/// the spec or the catalog can strand a deletion or aim it at something else.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tracked<D: Default> {
    /// The id in use. It differs from the spec's after a rotation or an orphan mitigation.
    #[serde(rename = "externalID", skip_serializing_if = "is_default")]
    pub(crate) external_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) service: Option<Service>,
    /// The id was given by a user, and what it names may be older than this object.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) may_predate: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) current_operation: Operation,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) operation_start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) maximum_polling_seconds: Option<u32>,
    pub(crate) async_op_in_progress: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) last_operation: Option<String>,
    pub(crate) orphan_mitigation_in_progress: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_progress_properties: Option<Properties>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) external_properties: Option<Properties>,
    /// A digest of the request that failed for good. Another request starts anew.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failed_request: String,
    /// The exact checksum of the parameters that were found with a checksum of rounded numbers, while they stay.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) inherited_parameters: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) pause: Option<Pause>,
    /// The broker has begun this object's deletion, so no other cluster can want to adopt what is left.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deletion_begun: bool,
    /// Written by admission, which alone sees who deletes.
    #[serde(skip_serializing)]
    pub(crate) deleted_by: Option<Deletion>,
    #[serde(flatten)]
    details: D,
}

impl<D: Default> Tracked<D> {
    pub(crate) fn end_operation(&mut self) {
        self.current_operation = Operation::None;
        self.operation_start_time = None;
        self.stop_polling();
    }

    pub(crate) fn stop_polling(&mut self) {
        self.async_op_in_progress = false;
        self.last_operation = None;
    }

    /// What the broker has accepted, or else what it is being asked.
    pub(crate) fn properties(&self) -> Option<&Properties> {
        self.external_properties.as_ref().or(self.in_progress_properties.as_ref())
    }
}

/// A broker's `Retry-After`. It is stored, so that neither a restart nor an unrelated change cuts it short.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub(crate) until: Timestamp,
    /// A digest of what people had asked for. Asking for something else ends the pause.
    pub(crate) request: String,
}

/// In JSON the details lie beside the common fields, and so they do here.
macro_rules! flatten_details {
    ($($outer:ident),*) => {$(
        impl<D: Default> Deref for $outer<D> {
            type Target = D;

            fn deref(&self) -> &D {
                &self.details
            }
        }

        impl<D: Default> DerefMut for $outer<D> {
            fn deref_mut(&mut self) -> &mut D {
                &mut self.details
            }
        }
    )*};
}
flatten_details!(Status, Tracked);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    Provision,
    Update,
    Deprovision,
    Bind,
    Unbind,
    #[default]
    #[serde(other)]
    None,
}

/// Whether the broker must be told of a deletion.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cleanup {
    /// The original controller gave up for good with `Failed`.
    #[serde(alias = "Failed")]
    Required,
    Succeeded,
    #[default]
    #[serde(other)]
    NotRequired,
}

/// A class and its broker, as they were when the broker was first called.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Service {
    pub(crate) namespaced: bool,
    pub(crate) broker: String,
    pub(crate) class: String,
    pub(crate) external_name: String,
    #[serde(rename = "externalID")]
    pub(crate) external_id: String,
}

impl Service {
    /// An object in the service's scope, as seen from `namespace`.
    pub(crate) fn key(&self, family: Family, namespace: Option<&str>, name: &str) -> Key {
        Key::new(family, namespace.filter(|_| self.namespaced), name)
    }

    pub(crate) fn broker_key(&self, namespace: Option<&str>) -> Key {
        self.key(Family::Broker, namespace, &self.broker)
    }
}

/// What one request asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Properties {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cluster_service_plan_external_name: String,
    #[serde(rename = "clusterServicePlanExternalID", skip_serializing_if = "is_default")]
    pub(crate) cluster_service_plan_external_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) service_plan_external_name: String,
    #[serde(rename = "servicePlanExternalID", skip_serializing_if = "is_default")]
    pub(crate) service_plan_external_id: String,
    /// The plan's object name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) plan: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parameters: Value,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parameter_checksum: String,
    /// A keyed digest of each of an instance's parameters that is not shown, to tell which of them an update changes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) parameter_digests: BTreeMap<String, String>,
    /// The parameters that an update removes, at a broker that may keep them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) may_remain: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) user_info: Option<User>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) maintenance_version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) update_requests: i64,
    /// The value of the annotation that asks for a rotation.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rotation_request: Option<String>,
}

impl Properties {
    pub(crate) fn plan_id(&self) -> &str {
        match self.service_plan_external_id.as_str() {
            "" => &self.cluster_service_plan_external_id,
            id => id,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct User {
    /// The name.
    pub(crate) username: String,
    /// The id.
    pub(crate) uid: String,
    /// The groups.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub(crate) groups: Vec<String>,
    /// What the authenticator added.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, shapes::ExtraValues>")]
    pub(crate) extra: BTreeMap<String, Vec<String>>,
}

impl From<&User> for Subject {
    fn from(user: &User) -> Self {
        let User { username, uid, groups, extra } = user.clone();
        Self { name: username, uid, groups, extra }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Deletion {
    pub(crate) user: User,
    pub(crate) time: Timestamp,
}
