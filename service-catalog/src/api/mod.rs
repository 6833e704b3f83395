//! The resource types. The cluster-wide and the namespaced kind of a family share one Rust type.
//!
//! The definitions are derived from the specs, so the comments on their fields are what `kubectl explain` shows.

mod binding;
mod broker;
pub(crate) mod digest;
mod entries;
mod instance;
mod kind;
pub(crate) mod names;
pub(crate) mod options;
mod policy;
mod reason;
pub(crate) mod shapes;
mod status;

pub(crate) use binding::{Binding, BindingDetails, BindingSpec, BoundInstance, RefusedRotation, Retired, Transform};
pub(crate) use broker::{Broker, BrokerDetails, BrokerSpec};
pub(crate) use entries::{Class, ClassSpec, Entry, EntryDetails, EntrySpec, Plan, PlanSpec};
pub(crate) use instance::{Choice, Instance, InstanceDetails, InstanceSpec, ReferenceStyle, SpentUpgrade};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
pub(crate) use kind::{CATALOG_GROUP, Family, Key, Kind};
pub(crate) use policy::{Policy, PolicySpec};
pub(crate) use reason::Reason;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
pub(crate) use status::{Cleanup, Condition, Deletion, Operation, Pause, Properties, Service, Status, Tracked, User};

/// `svcat --abandon` removes exactly this one.
pub(crate) const FINALIZER: &str = "kubernetes-incubator/service-catalog";

/// The clients that mean it when they drop the finalizer. `svcat` has no name. Any other is applying a manifest,
/// whose own list of finalizers replaces the stored one.
pub(crate) const FINALIZER_EDITORS: [&str; 3] = ["", "kubectl-patch", "kubectl-edit"];

/// The name of a class that admission always refuses, by which a controller learns that the API server reaches it.
pub(crate) const PROBE: &str = "chandler-admission-probe";

/// The spec of one family of kinds.
pub(crate) trait Spec {
    const FAMILY: Family;
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Object<S: Default, D: Default> {
    pub(crate) metadata: ObjectMeta,
    pub(crate) spec: S,
    pub(crate) status: Status<D>,
}

impl<S: Spec + Default, D: Default> Object<S, D> {
    pub(crate) fn key(&self) -> Key {
        Key::new(S::FAMILY, self.namespace(), self.name())
    }

    /// The owner reference with which another object goes when this one does.
    pub(crate) fn as_owner(&self) -> serde_json::Value {
        let resource = self.key().kind().resource();
        serde_json::json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": self.name(), "uid": self.uid()})
    }
}

impl<S: Default, D: Default> Object<S, D> {
    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref().filter(|name| !name.is_empty())
    }

    pub(crate) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_flagged(&self, annotation: &str) -> bool {
        self.annotation(annotation).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
    }

    /// The annotations by which a user asks for something.
    pub(crate) fn options(&self) -> Vec<(&String, &String)> {
        let annotations = self.metadata.annotations.iter().flatten();
        annotations.filter(|(name, _)| name.starts_with("chandler.io/") && *name != options::CURRENT_ID).collect()
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name == FINALIZER)
    }
}

/// The name of another object. `namespace` counts only where the API gives it a meaning.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reference {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) key: String,
}

impl Reference {
    /// The Secret that this names. An object that has a namespace never reaches outside it.
    pub(crate) fn secret(&self, own_namespace: Option<&str>) -> Key {
        Key::new(Family::Secret, own_namespace.or(Some(&self.namespace)), &self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["secretRef"]))]
pub(crate) struct SecretSource {
    /// The Secret.
    #[schemars(with = "shapes::SecretName")]
    pub(crate) secret_ref: Reference,
}

/// What instances and bindings have in common.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Order {
    /// The OSB id. Generated if left out.
    #[serde(rename = "externalID")]
    pub(crate) external_id: String,
    /// Parameters for the broker. Put secret ones in parametersFrom.
    #[schemars(with = "shapes::FreeForm")]
    pub(crate) parameters: serde_json::Value,
    /// More parameters. No name may occur twice.
    #[schemars(length(max = 32))]
    pub(crate) parameters_from: Vec<ParameterSource>,
    /// Who last changed the spec. Set by admission.
    pub(crate) user_info: Option<User>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "One source.", extend("required" = ["secretKeyRef"]))]
pub(crate) struct ParameterSource {
    /// A key of a Secret.
    #[schemars(with = "shapes::SecretKey")]
    pub(crate) secret_key_ref: Reference,
}

impl Order {
    pub(crate) fn groups(&self) -> &[String] {
        self.user_info.as_ref().map_or(&[], |user| &user.groups)
    }

    pub(crate) fn secrets(&self, namespace: Option<&str>) -> Vec<Key> {
        self.parameters_from.iter().map(|source| source.secret_key_ref.secret(namespace)).collect()
    }
}

/// Go writes an empty list or map as null.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
