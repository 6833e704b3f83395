//! Classes and plans. What the controller only stores is not kept in memory.

use broker_core::{Values, osb::MaintenanceInfo};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Family, Object, Reference, Spec,
    shapes::{self, Unread},
};

pub(crate) type Class = Object<ClassSpec, EntryDetails>;
pub(crate) type Plan = Object<PlanSpec, EntryDetails>;
/// Either of the two.
pub(crate) type Entry = Object<EntrySpec, EntryDetails>;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EntrySpec {
    /// Its OSB id.
    #[serde(rename = "externalID")]
    #[schemars(length(min = 1))]
    pub(crate) external_id: String,
    /// Its OSB name.
    #[schemars(length(min = 1))]
    pub(crate) external_name: String,
    /// The broker that offers it.
    #[serde(rename = "serviceBrokerName", alias = "clusterServiceBrokerName")]
    pub(crate) broker: String,
    /// Empty for a class.
    #[serde(rename = "serviceClassRef", alias = "clusterServiceClassRef")]
    #[schemars(description = "Its class.", with = "shapes::ObjectName")]
    pub(crate) class: Reference,
    /// Set by an operator, and kept across relists.
    #[schemars(with = "shapes::Document")]
    pub(crate) default_provision_parameters: Values,
    /// What it is.
    #[serde(rename = "description")]
    _description: Unread<String>,
    /// The broker's metadata.
    #[serde(rename = "externalMetadata")]
    _external_metadata: Unread<shapes::Document>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The entry.", extend("required" = ["externalID", "externalName", "serviceBrokerName"]))]
pub(crate) struct ClassSpec {
    #[serde(flatten)]
    pub(crate) entry: EntrySpec,
    /// Whether instances take bindings. A plan's value overrides its class's.
    pub(crate) bindable: bool,
    /// Whether instances can change plan. A plan's value overrides its class's.
    pub(crate) plan_updatable: bool,
    /// Whether the broker shows an instance.
    pub(crate) instances_retrievable: bool,
    /// Whether the broker shows a binding again.
    pub(crate) binding_retrievable: bool,
    /// Words to search by.
    #[serde(rename = "tags")]
    _tags: Unread<Vec<String>>,
    /// Permissions that the service needs on Cloud Foundry.
    #[serde(rename = "requires")]
    _requires: Unread<Vec<String>>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The entry.", extend("required" = ["externalID", "externalName", "serviceBrokerName", "serviceClassRef"]))]
pub(crate) struct PlanSpec {
    #[serde(flatten)]
    pub(crate) entry: EntrySpec,
    /// Whether instances take bindings. A plan's value overrides its class's.
    pub(crate) bindable: Option<bool>,
    /// Whether instances can change plan. A plan's value overrides its class's.
    pub(crate) plan_updatable: Option<bool>,
    /// Whether a binding can have a successor.
    pub(crate) binding_rotatable: bool,
    /// An operation's limit, in seconds.
    #[schemars(range(max = u32::MAX))]
    pub(crate) maximum_polling_duration: Option<u32>,
    /// The version that new instances get.
    #[schemars(with = "shapes::Version")]
    pub(crate) maintenance_info: Option<MaintenanceInfo>,
    /// Whether it costs nothing.
    #[serde(rename = "free")]
    _free: Unread<bool>,
    /// The parameters of a provision.
    #[serde(rename = "instanceCreateParameterSchema")]
    _instance_create_parameter_schema: Unread<shapes::Document>,
    /// The parameters of an update.
    #[serde(rename = "instanceUpdateParameterSchema")]
    _instance_update_parameter_schema: Unread<shapes::Document>,
    /// The parameters of a bind.
    #[serde(rename = "serviceBindingCreateParameterSchema")]
    _service_binding_create_parameter_schema: Unread<shapes::Document>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "Written by the controller.", extend("serverDefault" = {}))]
pub(crate) struct EntryDetails {
    /// The broker no longer lists it.
    #[schemars(extend("serverDefault" = false))]
    pub(crate) removed_from_broker_catalog: bool,
}

impl Spec for ClassSpec {
    const FAMILY: Family = Family::Class;
}

impl Spec for PlanSpec {
    const FAMILY: Family = Family::Plan;
}
