//! The cluster: its store, its Secrets, its user check and its pods.

use std::{collections::BTreeMap, sync::Arc};

use broker_core::{Builder, Publisher, Secrets, Store};
use broker_import::Predecessor;
use client_kubernetes::Cluster;
use cluster_k8s::{
    ClusterAuthorizer, ClusterSecrets, ClusterStore, ConfigMapSource, Distribution, Keep, Settings, Site,
};

use super::Platform;
use crate::{
    config::{ClusterSettings, Config, DistributionName, Registry, RegistryType},
    features::if_built,
};

pub(crate) struct Connection {
    cluster: Cluster,
    namespace: String,
}

impl Connection {
    pub(super) async fn open(config: &Config) -> anyhow::Result<Self> {
        Ok(Self::with(Cluster::connect().await?, config))
    }

    pub(crate) fn with(cluster: Cluster, config: &Config) -> Self {
        let namespace =
            config.openshift.namespace.clone().unwrap_or_else(|| cluster.client().default_namespace().to_owned());
        Self { cluster, namespace }
    }

    pub(super) fn secrets(&self) -> Arc<dyn Secrets> {
        Arc::new(ClusterSecrets::new(&self.cluster, &self.namespace))
    }

    pub(super) async fn store(&self, config: &Config) -> anyhow::Result<Arc<dyn Store>> {
        Ok(Arc::new(ClusterStore::open(&self.cluster, &self.namespace, config.dao.name()).await?))
    }

    pub(super) fn predecessor(&self) -> Predecessor<'_> {
        Predecessor { cluster: &self.cluster, namespace: &self.namespace }
    }

    pub(super) fn add_source(
        &self,
        builder: Builder,
        entry: &Registry,
        publisher: Publisher,
    ) -> anyhow::Result<Builder> {
        let (cluster, namespaces) = (self.cluster.clone(), entry.namespaces_or(&self.namespace));
        match entry.kind {
            RegistryType::TemplateConfigmap | RegistryType::DefinitionConfigmap => {
                let is_one_service = entry.kind == RegistryType::DefinitionConfigmap;
                let label = if is_one_service { "chandler.io/definition" } else { "chandler.io/template" };
                Ok(builder.source(ConfigMapSource { cluster, namespaces, label, is_one_service, publisher }))
            }
            _ => if_built!(
                "openshift",
                "this type of source",
                super::openshift::add_source(builder, cluster, entry, publisher)
            ),
        }
    }

    pub(crate) async fn platform(&self, config: &Config, broker_id: &str) -> anyhow::Result<Platform> {
        let distribution = distribution(&self.cluster, &config.cluster).await?;
        let site = Site::new(self.cluster.clone(), distribution, settings(config, &self.namespace), broker_id).await?;
        Ok(Platform { authorizer: Arc::new(ClusterAuthorizer::new(site.clone())), site })
    }
}

/// The configured distribution, or else the one that discovery shows.
pub(crate) async fn distribution(
    cluster: &Cluster,
    settings: &ClusterSettings,
) -> anyhow::Result<Arc<dyn Distribution>> {
    let is_openshift = match settings.distribution {
        Some(name) => name == DistributionName::Openshift,
        None => cluster_k8s::is_openshift(cluster).await?,
    };
    if is_openshift {
        if_built!("openshift", "support for this cluster, which is OpenShift,", super::openshift::distribution(cluster))
    } else {
        if_built!("kubernetes", "support for this cluster, which is plain Kubernetes,", {
            super::kubernetes::distribution(cluster, settings)
        })
    }
}

fn settings(config: &Config, namespace: &str) -> Settings {
    let (openshift, sandbox, defaults) = (&config.openshift, &config.sandbox, Settings::new(namespace));
    Settings {
        role: openshift.sandbox_role.clone().unwrap_or(defaults.role),
        roles: sandbox.roles.clone(),
        associated_secrets: config.associated_secrets(),
        pull_secrets: sandbox.pull_secrets.clone(),
        pull_policy: openshift.image_pull_policy.map_or(defaults.pull_policy, |policy| format!("{policy:?}")),
        requests: defaults.requests.into_iter().chain(sandbox.requests.clone()).collect(),
        limits: sandbox.limits.clone(),
        node_selector: sandbox.node_selector.clone(),
        deadline: sandbox.deadline(),
        environment: proxy_settings(),
        keep: match (openshift.keep_namespace, openshift.keep_namespace_on_error) {
            (true, _) => Keep::Always,
            (false, true) => Keep::OnError,
            (false, false) => Keep::Never,
        },
        access_rule: config.broker.user_auth_rule.clone().unwrap_or(defaults.access_rule),
        allowed_system_namespaces: sandbox.allow_system_namespaces.clone(),
        namespace: defaults.namespace,
    }
}

/// The broker's own three proxy variables, in both cases, or none if it has no proxy.
fn proxy_settings() -> BTreeMap<String, String> {
    let read = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).unwrap_or_default();
    let settings = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].map(|name| (name, read(name)));
    if settings[..2].iter().all(|(_, value)| value.is_empty()) {
        return BTreeMap::new();
    }
    settings
        .into_iter()
        .flat_map(|(name, value)| [(name.to_lowercase(), value.clone()), (name.to_owned(), value)])
        .collect()
}
