//! What a shop offers.

use serde::Serialize;
use serde_json::Value;

/// A service with its plans.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Service {
    /// What people call it. Two brokers may use one name.
    pub name: String,
    /// What the shop knows it by.
    pub id: String,
    /// Its broker, in a shop that has several.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub broker: String,
    /// Whether that broker belongs to the namespace.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub namespaced: bool,
    /// One line for people.
    pub description: String,
    /// Words to search by.
    pub tags: Vec<String>,
    /// One or more plans.
    pub plans: Vec<Plan>,
}

/// A variant of a service.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Plan {
    /// Unique within the service.
    pub name: String,
    /// What the shop knows it by.
    pub id: String,
    /// One line for people.
    pub description: String,
    /// Whether it costs nothing.
    pub free: bool,
    /// Whether its instances take bindings.
    pub bindable: bool,
    /// The version that new instances get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The JSON Schema of a provision's parameters, or null.
    pub create_schema: Value,
    /// That of an update's.
    pub update_schema: Value,
    /// That of a bind's.
    pub bind_schema: Value,
    /// What the broker gives platforms to display, such as the layout of a form.
    pub metadata: Value,
}
