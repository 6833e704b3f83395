//! ServiceBinding.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cleanup, Family, Key, Object, Order, Reference, SecretSource, Spec, Tracked, is_default, options, shapes};

pub(crate) type Binding = Object<BindingSpec, Tracked<BindingDetails>>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The request. It cannot be changed.", extend("required" = ["instanceRef"]))]
pub(crate) struct BindingSpec {
    #[serde(flatten)]
    pub(crate) order: Order,
    /// The instance.
    #[schemars(with = "shapes::ObjectName")]
    pub(crate) instance_ref: Reference,
    /// The Secret to make. If left out, the binding's name.
    pub(crate) secret_name: String,
    /// Applied in order.
    #[schemars(length(max = 128))]
    pub(crate) secret_transforms: Vec<Transform>,
}

impl Spec for BindingSpec {
    const FAMILY: Family = Family::Binding;
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "One change.")]
pub(crate) struct Transform {
    /// Moves a key.
    pub(crate) rename_key: Option<RenameKey>,
    /// Sets a key.
    pub(crate) add_key: Option<AddKey>,
    /// Copies in every key of a Secret that the user may read.
    pub(crate) add_keys_from: Option<SecretSource>,
    /// Drops a key.
    #[schemars(with = "shapes::KeyName")]
    pub(crate) remove_key: Option<Reference>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct RenameKey {
    /// The old key.
    pub(crate) from: String,
    /// The new key.
    pub(crate) to: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AddKey {
    /// The new key.
    pub(crate) key: String,
    /// A template, such as {.host}:{.port}.
    #[schemars(length(max = 4096))]
    pub(crate) json_path_expression: Option<String>,
    /// Its value as text.
    pub(crate) string_value: Option<String>,
    /// Its value in base64.
    #[schemars(with = "Option<shapes::Base64>")]
    pub(crate) value: Option<ByteString>,
}

impl Transform {
    /// The Secret whose keys it adds. This is the one reference that may name another namespace.
    pub(crate) fn source(&self, own_namespace: Option<&str>) -> Option<Key> {
        let reference = &self.add_keys_from.as_ref()?.secret_ref;
        Some(reference.secret(own_namespace.filter(|_| reference.namespace.is_empty())))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BindingDetails {
    pub(crate) unbind_status: Cleanup,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) instance: Option<BoundInstance>,
    /// The id of the bind that is under way.
    #[serde(rename = "pendingID", skip_serializing_if = "is_default")]
    pub(crate) pending_id: String,
    /// Earlier ids that are still to be unbound. An unbind that is under way is about the first.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) retired: Vec<Retired>,
    /// The spec's id has been bound or given up, and must not be used again.
    #[serde(rename = "firstIDSpent", skip_serializing_if = "is_default")]
    pub(crate) first_id_spent: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) refused_rotation: Option<RefusedRotation>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bound_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) renew_before: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) expires_at: Option<Timestamp>,
    /// `{name}` of the Secret, which makes this a servicebinding.io Provisioned Service.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) binding: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BoundInstance {
    pub(crate) cluster_wide: bool,
    #[serde(rename = "externalID")]
    pub(crate) external_id: String,
    #[serde(rename = "planID")]
    pub(crate) plan_id: String,
    /// The instance's revision when the credentials were read.
    pub(crate) revision: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Retired {
    #[serde(rename = "externalID")]
    pub(crate) external_id: String,
    /// Unset until the Secret holds its successor.
    pub(crate) unbind_at: Option<Timestamp>,
    pub(crate) expires_at: Option<Timestamp>,
    /// It has the credentials in use, which unbinding it might revoke. It stays for as long as they do.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_duplicate: bool,
}

impl Retired {
    pub(crate) fn due_now(external_id: String) -> Self {
        Self { external_id, unbind_at: Some(Timestamp::now()), ..Self::default() }
    }
}

/// A request for which the broker had no new credentials. It is not made again before those in use expire.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RefusedRotation {
    pub(crate) parameter_checksum: String,
    pub(crate) rotation_request: Option<String>,
    pub(crate) message: String,
}

impl Binding {
    pub(crate) fn instance(&self) -> Key {
        let is_asked = || self.annotation(options::INSTANCE_KIND) == Some(Family::Instance.cluster_wide().name());
        let cluster_wide = self.status.instance.as_ref().map_or_else(is_asked, |instance| instance.cluster_wide);
        Key::new(Family::Instance, self.namespace().filter(|_| !cluster_wide), &self.spec.instance_ref.name)
    }

    pub(crate) fn secret(&self) -> Key {
        let name = if self.spec.secret_name.is_empty() { self.name() } else { &self.spec.secret_name };
        Key::new(Family::Secret, self.namespace(), name)
    }

    /// The Secrets that the controller reads for it.
    pub(crate) fn sources(&self) -> Vec<Key> {
        let added = self.spec.secret_transforms.iter().filter_map(|transform| transform.source(self.namespace()));
        added.chain(self.spec.order.secrets(self.namespace())).collect()
    }

    /// Every id that the broker may have.
    pub(crate) fn ids_at_broker(&self) -> Vec<String> {
        let retired = self.status.retired.iter().map(|old| &old.external_id);
        let ids = [&self.status.external_id, &self.status.pending_id].into_iter().chain(retired);
        ids.filter(|id| self.exists_at_broker() && !id.is_empty()).cloned().collect()
    }

    pub(crate) fn is_bound(&self) -> bool {
        !self.status.external_id.is_empty()
    }

    pub(crate) fn exists_at_broker(&self) -> bool {
        self.status.unbind_status == Cleanup::Required
    }
}
