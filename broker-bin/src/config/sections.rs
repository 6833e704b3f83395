//! The sections of the file, other than its lists of registries and accounts.

use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroUsize, path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};

use super::AccountEntry;

/// Far below what a clock can add.
const LONGEST: Duration = Duration::from_hours(100 * 366 * 24);

/// A duration such as `600s` or `1h30m`. Empty text or zero means none.
fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "" => Ok(None),
        text => match humantime::parse_duration(text) {
            Ok(duration) if duration > LONGEST => Err(D::Error::custom("expected at most 100 years")),
            Ok(duration) => Ok(Some(duration).filter(|duration| !duration.is_zero())),
            Err(_) => Err(D::Error::custom("expected a duration such as 600s or 1h30m")),
        },
    }
}

/// Files made from templates hold empty values for what is not set.
pub(super) fn optional<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?).filter(|text| !text.is_empty()).map(T::from))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dao {
    #[serde(rename = "type")]
    pub(crate) kind: DaoType,
    #[serde(deserialize_with = "optional")]
    pub(crate) name: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub(crate) directory: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) key_secret: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub(crate) key_directory: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_host: Option<String>,
    pub(crate) etcd_port: Option<u16>,
    pub(crate) etcd_endpoints: Vec<String>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_ca_file: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_client_cert: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_client_key: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_user: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub(crate) etcd_password_file: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) postgres_url: Option<String>,
    #[serde(deserialize_with = "optional")]
    pub(crate) postgres_password_file: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) postgres_ca_file: Option<PathBuf>,
}

impl Dao {
    /// Brokers with different names share nothing, even in one etcd or namespace.
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("chandler")
    }
}

#[derive(Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DaoType {
    #[default]
    Etcd,
    Crd,
    Embedded,
    Postgres,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Log {
    pub(crate) stdout: bool,
    pub(crate) level: LogLevel,
    pub(crate) format: Option<LogFormat>,
    pub(super) logfile: Option<String>,
    pub(super) color: Option<String>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogLevel {
    Panic,
    Fatal,
    Critical,
    Error,
    Warn,
    Warning,
    #[default]
    Info,
    Notice,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LogFormat {
    Json,
    Text,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OpenShift {
    #[serde(deserialize_with = "optional")]
    pub(crate) namespace: Option<String>,
    pub(crate) image_pull_policy: Option<PullPolicy>,
    #[serde(deserialize_with = "optional")]
    pub(crate) sandbox_role: Option<String>,
    pub(crate) keep_namespace: bool,
    pub(crate) keep_namespace_on_error: bool,
    pub(super) host: Option<String>,
    pub(super) ca_file: Option<String>,
    pub(super) bearer_token_file: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Broker {
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) launch_apb_on_bind: bool,
    pub(super) bootstrap_on_startup: Option<bool>,
    #[serde(deserialize_with = "duration")]
    pub(crate) refresh_interval: Option<Duration>,
    #[serde(deserialize_with = "optional")]
    pub(crate) ssl_cert: Option<PathBuf>,
    #[serde(deserialize_with = "optional")]
    pub(crate) ssl_cert_key: Option<PathBuf>,
    pub(crate) auto_escalate: bool,
    #[serde(deserialize_with = "optional")]
    pub(crate) user_auth_rule: Option<String>,
    pub(crate) auth: Vec<AccountEntry>,
    pub(super) recovery: Option<bool>,
    pub(super) dev_broker: bool,
    pub(super) output_request: bool,
    #[serde(deserialize_with = "optional")]
    dashboard_redirector: Option<String>,
    pub(crate) dashboard_listen: Option<SocketAddr>,
    #[serde(deserialize_with = "optional")]
    pub(super) cluster_url: Option<String>,
}

impl Broker {
    pub(crate) fn redirector_url(&self) -> Option<String> {
        let address = self.dashboard_redirector.as_ref()?.trim_end_matches('/');
        Some(if address.contains("://") { address.to_owned() } else { format!("http://{address}") })
    }

    /// `cluster_url` as a path, unless it is none or is served anyway.
    pub(crate) fn prefix(&self) -> Option<String> {
        let path = self.cluster_url.as_deref().unwrap_or("ansible-service-broker").trim_matches('/');
        let is_segment = |segment: &str| {
            !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        (path.split('/').all(is_segment) && !path.starts_with("v2") && path.split('/').next() != Some("osb"))
            .then(|| format!("/{path}"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretRule {
    #[serde(default, rename = "title")]
    _title: String,
    pub(super) apb_name: String,
    pub(super) secret: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Sandbox {
    pub(crate) max_runs: Option<NonZeroUsize>,
    pub(crate) max_queued: Option<NonZeroUsize>,
    #[serde(deserialize_with = "duration")]
    pub(super) deadline: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub(crate) sweep_interval: Option<Duration>,
    pub(crate) requests: BTreeMap<String, String>,
    pub(crate) limits: BTreeMap<String, String>,
    pub(crate) node_selector: BTreeMap<String, String>,
    pub(crate) pull_secrets: Vec<String>,
    pub(crate) roles: BTreeMap<String, String>,
    pub(crate) allow_system_namespaces: Vec<String>,
}

impl Sandbox {
    pub(crate) fn deadline(&self) -> Duration {
        self.deadline.unwrap_or(Duration::from_secs(3600))
    }
}
