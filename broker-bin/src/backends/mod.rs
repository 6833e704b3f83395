//! Chooses among the backends of this build. One that was left out gives an error naming its feature.

#[cfg(feature = "cluster")]
pub(crate) mod cluster;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "kubernetes")]
pub(crate) mod kubernetes;
#[cfg(feature = "local")]
mod local;
#[cfg(feature = "openshift")]
mod openshift;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "registry")]
mod registry;

use std::{path::PathBuf, sync::Arc};

use broker_core::{
    Authorizer, Builder, Publisher, Secrets, Store,
    store::{Keys, Vault},
};
use broker_import::OldRecords;

use crate::{
    config::{Config, DaoType, Registry, RegistryType},
    features::if_built,
    kinds::{self, SourceDownloads},
};

const CLUSTER: &str = "cluster support";
const EMBEDDED_STORE: &str = "the embedded store";

/// The cluster as a place to run services.
pub(crate) struct Platform {
    authorizer: Arc<dyn Authorizer>,
    #[cfg(feature = "cluster")]
    site: Arc<cluster_k8s::Site>,
}

impl Platform {
    pub(crate) fn authorizer(&self) -> Arc<dyn Authorizer> {
        self.authorizer.clone()
    }

    pub(crate) async fn missing_rights(&self, has_cluster_store: bool) -> anyhow::Result<Vec<String>> {
        if_built!("cluster", CLUSTER, Ok(self.site.missing_rights(has_cluster_store).await?))
    }

    pub(crate) fn add_to(&self, builder: Builder, downloads: SourceDownloads) -> anyhow::Result<Builder> {
        let builder = builder.authorizer(self.authorizer());
        if_built!("cluster", CLUSTER, Ok(kinds::run_in_cluster(builder, &self.site, downloads)))
    }
}

/// All that decides what the sources yield. Credentials and certificates decide only whether they can be read.
fn source_settings(config: &Config) -> String {
    let of_source = |entry: &Registry| {
        let Registry { url, path, tag, images, white_list, black_list, org, runner, plans, namespaces, .. } = entry;
        let path = path.as_ref().map(|path| path.to_string_lossy());
        serde_json::json!([
            entry.kind as u8,
            url,
            path,
            tag,
            images,
            white_list,
            black_list,
            org,
            runner,
            plans,
            namespaces
        ])
    };
    let (broker, sources) = (&config.broker, config.registry.iter().map(of_source).collect::<Vec<_>>());
    serde_json::json!([sources, broker.launch_apb_on_bind, broker.redirector_url(), config.associated_secrets()])
        .to_string()
}

/// Opens what a configuration names. The cluster is reached only if something needs it.
pub(crate) struct Backends<'a> {
    config: &'a Config,
    #[cfg(feature = "cluster")]
    connection: tokio::sync::OnceCell<cluster::Connection>,
}

impl<'a> Backends<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        Self {
            config,
            #[cfg(feature = "cluster")]
            connection: Default::default(),
        }
    }

    #[cfg(feature = "cluster")]
    async fn cluster(&self) -> anyhow::Result<&cluster::Connection> {
        self.connection.get_or_try_init(|| cluster::Connection::open(self.config)).await
    }

    /// The Secrets of the broker's namespace.
    pub(crate) async fn secrets(&self) -> anyhow::Result<Arc<dyn Secrets>> {
        if_built!("cluster", CLUSTER, Ok(self.cluster().await?.secrets()))
    }

    /// Replicas must find the same keys, so a shared store keeps them in the cluster if it can.
    pub(crate) async fn keys(&self) -> anyhow::Result<Keys> {
        let (config, dao) = (self.config, &self.config.dao);
        let has_cluster =
            dao.kind == DaoType::Crd || (dao.kind != DaoType::Embedded && config.openshift.namespace.is_some());
        if dao.key_secret.is_some() || (has_cluster && dao.key_directory.is_none()) {
            let secrets = self
                .secrets()
                .await
                .map_err(|error| config.mistake("dao", error.context("the keys are kept in a Secret")))?;
            return Ok(Keys::new(secrets, dao.key_secret.clone().unwrap_or(format!("{}-keys", dao.name()))));
        }
        let folder =
            dao.key_directory.clone().map_or_else(|| config.data_folder().map(|data| data.join("keys")), Ok)?;
        if_built!("local", "keeping keys in a folder", local::keys(&folder))
    }

    pub(crate) async fn store(&self) -> anyhow::Result<Arc<dyn Store>> {
        match self.config.dao.kind {
            DaoType::Embedded => if_built!("local", EMBEDDED_STORE, local::store(self.config)),
            DaoType::Etcd => if_built!("etcd", "the etcd store", etcd::store(self.config).await),
            DaoType::Postgres => if_built!("postgres", "the PostgreSQL store", postgres::store(self.config).await),
            DaoType::Crd => if_built!("cluster", CLUSTER, self.cluster().await?.store(self.config).await),
        }
    }

    /// Rebuilds the embedded store's file if it is damaged. Returns where that went, and how many records are lost.
    pub(crate) fn salvage(&self) -> anyhow::Result<Option<(PathBuf, u64)>> {
        if self.config.dao.kind == DaoType::Embedded {
            if_built!("local", EMBEDDED_STORE, local::salvage(self.config))
        } else {
            Ok(None)
        }
    }

    pub(crate) async fn vault(&self) -> anyhow::Result<Vault> {
        let store = self.store().await.map_err(|error| self.config.mistake("dao.type", error))?;
        Ok(Vault::open(store, self.keys().await?).await?)
    }

    /// The cluster in which bundles run, unless this broker has no use for one.
    pub(crate) async fn platform(&self, broker_id: &str) -> anyhow::Result<Option<Platform>> {
        let config = self.config;
        let has_images = config.registry.iter().any(|registry| registry.kind != RegistryType::Folder);
        // With its last registry removed, a broker still has instances to look after.
        let runs_pods = has_images || config.openshift.namespace.is_some() || config.dao.kind == DaoType::Crd;
        if config.has_bearer_accounts() {
            let why = "accounts are the cluster's bearer tokens unless others are enabled";
            self.secrets().await.map_err(|error| config.mistake("broker.auth", error.context(why)))?;
        } else if !runs_pods {
            return Ok(None);
        } else if !cfg!(feature = "cluster") {
            tracing::warn!("images are listed and cannot run; build with `--features kubernetes`");
            return Ok(None);
        }
        if_built!("cluster", CLUSTER, self.cluster().await?.platform(config, broker_id).await.map(Some))
    }

    /// How a source of that name publishes services. It has no kinds yet.
    pub(crate) async fn publisher(&self, source: &str, has_associated_secrets: bool) -> anyhow::Result<Publisher> {
        let (broker, mut associated) = (&self.config.broker, None);
        if has_associated_secrets && !self.config.secrets.is_empty() {
            associated = Some((self.config.associated_secrets(), self.secrets().await?));
        }
        Ok(Publisher {
            source: source.to_owned(),
            runs_on_bind: broker.launch_apb_on_bind,
            dashboard_redirector: broker.redirector_url(),
            associated,
            ..Default::default()
        })
    }

    async fn add_source(
        &self,
        builder: Builder,
        entry: &Registry,
        publisher: Publisher,
        downloads: &mut SourceDownloads,
    ) -> anyhow::Result<Builder> {
        let publisher = kinds::offer(publisher, entry, self.config, downloads)?;
        match entry.kind {
            RegistryType::Folder | RegistryType::TemplateFolder | RegistryType::DefinitionFolder => {
                if_built!("local", "reading a folder", local::add_source(builder, self.config, entry, publisher))
            }
            kind if kind.is_in_cluster() => {
                if_built!("cluster", CLUSTER, self.cluster().await?.add_source(builder, entry, publisher))
            }
            _ => if_built!("registry", "the registry client", {
                registry::add(builder, downloads, self, entry, publisher).await
            }),
        }
    }

    /// Adds each source, and the runners for them.
    pub(crate) async fn add_sources(
        &self,
        mut builder: Builder,
        platform: Option<&Platform>,
    ) -> anyhow::Result<Builder> {
        let (config, mut downloads) = (self.config, SourceDownloads::new());
        builder = builder.source_settings(source_settings(config));
        #[cfg(feature = "registry")]
        downloads.insert(kind_chart::PUBLISHED_CHARTS.to_owned(), registry::published_charts(self).await?);
        for (index, entry) in config.registry.iter().enumerate() {
            let publisher = self.publisher(&entry.name, entry.kind != RegistryType::Folder).await?;
            let added = self.add_source(builder, entry, publisher, &mut downloads).await;
            builder = added.map_err(|error| config.mistake(&format!("registry.{index}"), error))?;
        }
        match platform {
            Some(platform) => platform.add_to(builder, downloads),
            None => Ok(builder),
        }
    }

    async fn old_keys(&self, folders: &[&str]) -> anyhow::Result<Option<Vec<(String, String)>>> {
        if_built!("etcd", "reading etcd", etcd::old_keys(self.config, folders).await)
    }

    /// Whether the Automation Broker has instances in the etcd or the namespace that this broker uses.
    pub(crate) async fn finds_old_instances(&self) -> anyhow::Result<bool> {
        let in_etcd = self.config.dao.kind == DaoType::Etcd
            && self.old_keys(&OldRecords::ETCD_FOLDERS[..1]).await?.is_some_and(|keys| !keys.is_empty());
        #[cfg(feature = "cluster")]
        if !in_etcd && let Some(cluster) = self.connection.get() {
            return Ok(cluster.predecessor().has_instances().await?);
        }
        Ok(in_etcd)
    }

    /// The records of an Automation Broker with this configuration.
    pub(crate) async fn old_records(&self) -> anyhow::Result<OldRecords> {
        let from_etcd = match self.config.dao.kind {
            DaoType::Etcd => {
                let keys = self.old_keys(&OldRecords::ETCD_FOLDERS).await?;
                Some(OldRecords::from_etcd(keys.ok_or_else(|| {
                    anyhow::anyhow!("this etcd does not serve its v2 keys; start it with --enable-v2")
                })?))
            }
            DaoType::Crd => None,
            DaoType::Embedded | DaoType::Postgres => {
                anyhow::bail!("the Automation Broker had no such store; give its own configuration with --from")
            }
        };
        if_built!("cluster", CLUSTER, Ok(self.cluster().await?.predecessor().read(from_etcd).await?))
    }
}
