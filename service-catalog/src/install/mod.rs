//! What the catalog needs in a cluster: its kinds, its admission and its roles.

mod authority;
mod definitions;
mod guards;
mod release;
mod schemas;
mod webhooks;

use std::time::Duration;

pub(crate) use authority::Authority;
use broker_core::{During, Fault};
use client_kubernetes::Cluster;
use format_json::items;
use k8s_openapi::api::core::v1::ConfigMap;
pub use release::release;
use serde_json::{Value, json};
pub(crate) use webhooks::{announce, keep_announced};

use crate::{
    Settings,
    api::{Family, Key, Kind},
    runtime::Objects,
};

const USER_ROLES: &str = include_str!("../../manifests/user-roles.yaml");
const STEP: &str = "installing the catalog";
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);

/// The resource definitions and admission policies. A running controller adds its webhooks.
pub fn manifests() -> Vec<Value> {
    guards::all().into_iter().chain(Kind::DEFINED.map(definitions::definition)).collect()
}

/// Makes the controller's namespace, and applies admission, [`manifests`] and the roles for users. It can be repeated.
pub async fn install(cluster: &Cluster, settings: &Settings) -> Result<(), Fault> {
    let objects = Objects::new(cluster.clone());
    make_namespace(&objects, &settings.namespace).await?;
    // Admission comes first, so that no object ever gets in unchecked. A running controller's address is left alone.
    if objects.get_path::<Value>(webhooks::PATH).await.during(STEP)?.is_none() {
        let authority = Authority::open(&objects, &settings.namespace).await?;
        objects.apply(&webhooks::configuration(settings, &authority)).await.during(STEP)?;
    }
    for manifest in manifests() {
        objects.apply(&manifest).await.during(STEP)?;
    }
    for text in USER_ROLES.split("\n---\n") {
        match objects.apply(&format_yaml::parse(text).during(STEP)?.to_json()).await {
            Err(error) if error.has_code(403) => tracing::warn!(%error, "a role for users was not installed"),
            applied => applied.during(STEP)?,
        }
    }
    let deadline = tokio::time::Instant::now() + ESTABLISH_TIMEOUT;
    while check(&objects).await.is_err() && tokio::time::Instant::now() < deadline {
        tokio::time::sleep(PAUSE).await;
    }
    check(&objects).await
}

async fn make_namespace(objects: &Objects, name: &str) -> Result<(), Fault> {
    let key = Key::new(Family::Namespace, None, name);
    if objects.get::<Value>(&key).await.during(STEP)?.is_none() {
        objects.create(&key, &json!({"metadata": {"name": name}})).await.during(STEP)?;
    }
    Ok(())
}

/// Another program's definitions would drop the status fields that keep a call from being made twice.
pub(crate) async fn check(objects: &Objects) -> Result<(), Fault> {
    for kind in Kind::DEFINED {
        let definition: Value =
            objects.get_path(&kind.definition_path()).await.during("finding the catalog")?.unwrap_or_default();
        let mut conditions = definition["status"]["conditions"].as_array().into_iter().flatten();
        let is_served = conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True");
        if !is_served || definition["metadata"]["labels"][definitions::LABEL].is_null() {
            let name = kind.definition_name();
            return Err(Fault::new(format!("Chandler's definition of {name} is not installed; run with --install")));
        }
    }
    Ok(())
}

/// A controller that was upgraded without an install has no right to mend its definitions.
pub(crate) async fn warn_of_category(objects: &Objects) {
    let definition = objects.get_path::<Value>(&Family::Instance.namespaced().definition_path()).await;
    let definition = definition.ok().flatten().unwrap_or_default();
    if items(&definition["spec"]["names"]["categories"]).iter().any(|category| category == "all") {
        tracing::warn!("`kubectl delete all` deletes brokers and instances; run `chandler controller --install-only`");
    }
}

/// The id that the original told brokers of, or else one that every replica arrives at.
pub(crate) async fn cluster_id(objects: &Objects) -> Result<String, Fault> {
    const STEP: &str = "finding the cluster's id";
    let map: Option<ConfigMap> =
        objects.get_path("/api/v1/namespaces/default/configmaps/cluster-info").await.during(STEP)?;
    match map.and_then(|map| map.data?.remove("id")).filter(|id| !id.is_empty()) {
        Some(id) => Ok(id),
        None => Ok(objects.namespace("kube-system").await.during(STEP)?.uid.unwrap_or_default()),
    }
}
