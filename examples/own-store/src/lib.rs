//! A broker that keeps its records in SQLite, and runs a registry's bundles as pods.

mod store;

use std::{path::Path, sync::Arc};

use broker_core::{
    Broker, Filter, Publisher,
    store::{Keys, Vault},
};
use client_kubernetes::Cluster;
use client_registry::RegistrySource;
use cluster_k8s::{ClusterAuthorizer, ClusterSecrets, PodRunner, Settings, Site};
use cluster_k8s_hack::Kubernetes;
use kind_support::CONTAINER;
pub use store::SqliteStore;

/// Starts a broker for the repositories of `registry` whose names end in `-apb`. Its key is a Secret in `namespace`.
pub async fn start(cluster: Cluster, namespace: &str, database: &Path, registry: &str) -> anyhow::Result<Broker> {
    let keys = Keys::new(Arc::new(ClusterSecrets::new(&cluster, namespace)), "own-store-keys");
    let vault = Vault::open(Arc::new(SqliteStore::open(database)?), keys).await?;

    let filter = Filter::new(&["-apb$".to_owned()], &[])?;
    let images = client_registry::Settings { filter, ..client_registry::Settings::new(registry.parse()?) };
    let source = RegistrySource::new(images, Publisher::new("own").with_kind(kind_bundle::BundleImages))?;

    let distribution = Arc::new(Kubernetes::new(cluster.clone(), Default::default()));
    let site = Site::new(cluster, distribution, Settings::new(namespace), vault.broker_id()).await?;
    let builder = Broker::builder(vault).source(source).authorizer(Arc::new(ClusterAuthorizer::new(site.clone())));
    Ok(builder.runner(CONTAINER, PodRunner::new(site, kind_bundle::BundlePods)).start().await?)
}
