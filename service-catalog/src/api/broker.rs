//! ClusterServiceBroker and ServiceBroker.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Family, Key, Object, SecretSource, Spec, is_default, shapes};

pub(crate) type Broker = Object<BrokerSpec, BrokerDetails>;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(description = "The broker.", extend("required" = ["url"]))]
pub(crate) struct BrokerSpec {
    /// The broker's address, without /v2.
    pub(crate) url: String,
    /// How to log in.
    pub(crate) auth_info: Option<AuthInfo>,
    /// Authorities in PEM, which replace the system's.
    #[schemars(with = "shapes::Base64")]
    pub(crate) ca_bundle: ByteString,
    /// Accept any certificate.
    #[serde(rename = "insecureSkipTLSVerify")]
    pub(crate) insecure_skip_tls_verify: bool,
    /// Whether the catalog is fetched on a schedule.
    #[schemars(extend("enum" = ["Duration", "Manual", ""], "serverDefault" = "Duration"))]
    pub(crate) relist_behavior: String,
    /// The time between fetches, such as 15m.
    pub(crate) relist_duration: Option<String>,
    /// Raise it to fetch the catalog now.
    #[schemars(extend("serverDefault" = 0))]
    pub(crate) relist_requests: i64,
    /// Which entries to take.
    pub(crate) catalog_restrictions: CatalogRestrictions,
}

impl Spec for BrokerSpec {
    const FAMILY: Family = Family::Broker;
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct AuthInfo {
    /// A Secret with the keys username and password.
    pub(crate) basic: Option<SecretSource>,
    /// A Secret with the key token.
    pub(crate) bearer: Option<SecretSource>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CatalogRestrictions {
    /// Requirements such as `spec.externalName in (a,b)`.
    pub(crate) service_class: Vec<String>,
    /// Requirements such as `spec.free=true`.
    pub(crate) service_plan: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct BrokerDetails {
    /// The start of the current run of failures.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) operation_start_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) last_catalog_retrieval_time: Option<Timestamp>,
    #[serde(rename = "catalogETag", skip_serializing_if = "is_default")]
    pub(crate) catalog_etag: Option<String>,
    /// The newest OSB version that the broker takes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) osb_version: String,
    /// The resource version of the Secret that the last fetch used.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) secret_version: String,
    /// Classes and plans that left the catalog and are still in use.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) removed_entries: usize,
}

impl Broker {
    pub(crate) fn secret(&self) -> Option<Key> {
        let auth = self.spec.auth_info.as_ref()?;
        Some(auth.basic.as_ref().or(auth.bearer.as_ref())?.secret_ref.secret(self.namespace()))
    }
}
