//! Offerings and plans.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Json, Schema};

/// A service as the catalog lists it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offering {
    /// Unique, and stable between fetches.
    pub id: String,
    /// Unique in the catalog.
    pub name: String,
    /// One line for people.
    pub description: String,
    /// Whether instances take bindings, unless a plan says otherwise.
    pub bindable: bool,
    /// Words to search by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// An object that the platform may display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// Whether instances can be fetched.
    pub instances_retrievable: bool,
    /// Whether bindings can be fetched.
    pub bindings_retrievable: bool,
    /// Whether an update may change the context alone.
    pub allow_context_updates: bool,
    /// Whether instances can change plan, unless a plan says otherwise.
    pub plan_updateable: bool,
    /// One or more plans.
    pub plans: Vec<Plan>,
}

/// A variant of an offering.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// Unique, and stable between fetches.
    pub id: String,
    /// Unique within the offering.
    pub name: String,
    /// One line for people.
    pub description: String,
    /// Whether it costs nothing. Platforms read an absent value as true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub free: Option<bool>,
    /// Overrides the offering's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bindable: Option<bool>,
    /// Overrides the offering's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_updateable: Option<bool>,
    /// The names of the plans that an instance may move to. Empty means any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub updates_to: Vec<String>,
    /// Whether a binding can have a successor.
    pub binding_rotatable: bool,
    /// The version that new instances get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance_info: Option<MaintenanceInfo>,
    /// An object that the platform may display.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    /// The parameters that each call takes.
    pub schemas: Schemas,
}

/// The version of what a plan runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MaintenanceInfo {
    /// A semantic version.
    pub version: String,
    /// What an upgrade to it brings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// A plan's schemas.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schemas {
    /// For provision and update.
    pub service_instance: InstanceSchemas,
    /// For bind.
    pub service_binding: BindingSchemas,
}

/// The schemas of an instance's parameters.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceSchemas {
    /// All parameters.
    pub create: InputSchema,
    /// Those that may change.
    pub update: InputSchema,
}

/// The schema of a binding's parameters.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BindingSchemas {
    /// All parameters.
    pub create: InputSchema,
}

/// The schema of one call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputSchema {
    /// What `parameters` must satisfy.
    pub parameters: Schema,
}

impl Plan {
    /// A plan that takes no parameters.
    pub fn new(id: impl Into<String>, name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), description: description.into(), ..Self::default() }
    }

    /// Sets the schema of the provision parameters.
    pub fn with_parameters(mut self, schema: Value) -> Self {
        self.schemas.service_instance.create.parameters = Schema::new(schema);
        self
    }

    /// The schema of a provision's parameters.
    pub fn create_schema(&self) -> &Schema {
        &self.schemas.service_instance.create.parameters
    }

    /// The schema of an update's parameters.
    pub fn update_schema(&self) -> &Schema {
        &self.schemas.service_instance.update.parameters
    }

    /// The schema of a bind's parameters.
    pub fn bind_schema(&self) -> &Schema {
        &self.schemas.service_binding.create.parameters
    }
}
