//! Chandler's extension for listing instances and bindings. Nothing here holds a parameter or a credential.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Action;
use crate::{MaintenanceInfo, State};

/// An instance in any state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceSummary {
    /// The platform's id for it.
    pub id: String,
    /// Its offering.
    pub service_id: String,
    /// Its plan.
    pub plan_id: String,
    /// The namespace that it was ordered for, if one was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The `platform` of its context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// The `instance_name` of its context.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The version that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maintenance_info: Option<MaintenanceInfo>,
    /// When it was ordered, unless it was imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// Its latest operation.
    pub last_operation: OperationSummary,
}

/// A binding in any state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BindingSummary {
    /// The platform's id for it.
    pub id: String,
    /// When it was asked for, unless it was imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    /// When its credentials stop working.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Its latest operation.
    pub last_operation: OperationSummary,
}

/// What an operation does, and how far it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperationSummary {
    /// What it does.
    pub action: Action,
    /// How far it is.
    pub state: State,
    /// Its progress, or the cause of its failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// One page of instances.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstancePage {
    /// They can be few, or none, though more follow.
    pub instances: Vec<InstanceSummary>,
    /// The `after` of the next page, if there may be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One page of an instance's bindings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BindingPage {
    /// They can be few, or none, though more follow.
    pub bindings: Vec<BindingSummary>,
    /// The `after` of the next page, if there may be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}
