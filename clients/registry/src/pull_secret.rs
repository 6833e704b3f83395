//! Credentials in the format of `~/.docker/config.json` and of Kubernetes' pull secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use format_json::{entries, text};
use serde_json::Value;
use url::Url;

use crate::Credentials;

/// The host and port of a URL or a bare address, with Docker Hub's several names as one.
fn host_of(address: &str) -> &str {
    let host = address.rsplit("://").next().unwrap_or_default().split('/').next().unwrap_or_default();
    if host.ends_with(".docker.io") { "docker.io" } else { host.trim_end_matches(":443") }
}

impl Credentials {
    /// A pull secret's entry for a registry. The longest that covers `repository` wins, and else the shortest.
    pub fn from_pull_secret(file: &Value, registry: &Url, repository: &str) -> Option<Self> {
        let covers = |address: &str| {
            let path = address.rsplit("://").next().unwrap_or_default().split_once('/').map(|(_, path)| path);
            path.is_some_and(|path| format!("{repository}/").starts_with(&format!("{}/", path.trim_end_matches('/'))))
        };
        let all = entries(file.get("auths").unwrap_or(file));
        let (_, entry) =
            all.filter(|(address, _)| host_of(address) == host_of(registry.as_str())).min_by_key(|(address, _)| {
                (std::cmp::Reverse(if covers(address) { address.len() } else { 0 }), address.len())
            })?;
        let joined = BASE64_STANDARD
            .decode(text(&entry["auth"]))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .unwrap_or_default();
        let (user, password) = joined.split_once(':').unwrap_or((text(&entry["username"]), text(&entry["password"])));
        (!user.is_empty()).then(|| Self::Password(user.to_owned(), password.into()))
    }
}
