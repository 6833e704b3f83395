//! Request bodies. Unknown fields are ignored, and null counts as absent.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;

use crate::MaintenanceInfo;
use crate::Values;

/// Serde's own message for a wrong type would repeat the value, which may be a password.
fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Values, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(object) => Ok(Values(object)),
        Value::Null => Ok(Values::default()),
        _ => Err(D::Error::custom("parameters and context must be JSON objects")),
    }
}

/// Generated Go clients send an empty object when they mean none.
fn if_versioned<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<MaintenanceInfo>, D::Error> {
    let info = Value::deserialize(deserializer)?;
    let is_absent = (info.is_object() || info.is_null()) && format_json::is_blank(&info["version"]);
    (!is_absent).then(|| serde_json::from_value(info).map_err(D::Error::custom)).transpose()
}

/// The body of a provision.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ProvisionRequest {
    /// The offering.
    pub service_id: String,
    /// One of its plans.
    pub plan_id: String,
    /// Deprecated by the specification, yet required.
    pub organization_guid: String,
    /// Deprecated by the specification, yet required.
    pub space_guid: String,
    /// Where the instance is ordered. Its `namespace` is the target.
    #[serde(default, deserialize_with = "object")]
    pub context: Values,
    /// The user's choices.
    #[serde(default, deserialize_with = "object")]
    pub parameters: Values,
    /// The version that the platform expects.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "if_versioned")]
    pub maintenance_info: Option<MaintenanceInfo>,
}

/// The body of an update.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UpdateRequest {
    /// The instance's offering.
    pub service_id: String,
    /// The plan to move to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    /// The new context.
    #[serde(default, deserialize_with = "object")]
    pub context: Values,
    /// Values to change. Others are kept.
    #[serde(default, deserialize_with = "object")]
    pub parameters: Values,
    /// The version to upgrade to.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "if_versioned")]
    pub maintenance_info: Option<MaintenanceInfo>,
}

/// The body of a bind or a rotation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BindRequest {
    /// The instance's offering. Optional in a rotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_id: Option<String>,
    /// The instance's plan. Optional in a rotation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    /// The user's choices.
    #[serde(default, deserialize_with = "object")]
    pub parameters: Values,
    /// What the binding is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bind_resource: Option<BindResource>,
    /// The older place of `bind_resource.app_guid`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_guid: Option<String>,
    /// The binding that this one succeeds, and whose parameters it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor_binding_id: Option<String>,
}

/// Chandler's extension: the body of a request to forget an instance or a binding.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AbandonRequest {
    /// Why, for the audit log.
    pub reason: String,
}

/// What a binding is for.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct BindResource {
    /// The application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_guid: Option<String>,
}
