//! Chooses among the backends of this build. One that was left out gives an error naming its feature.

#[cfg_attr(not(any(feature = "kubernetes", feature = "openshift")), path = "absent/cluster.rs")]
mod cluster;
#[cfg_attr(not(any(feature = "kubernetes", feature = "openshift")), path = "absent/controller.rs")]
pub(crate) mod controller;
#[cfg_attr(not(feature = "etcd"), path = "absent/etcd.rs")]
mod etcd;
#[cfg(any(feature = "kubernetes", feature = "openshift"))]
#[cfg_attr(not(feature = "kubernetes"), path = "absent/kubernetes.rs")]
mod kubernetes;
#[cfg_attr(not(feature = "local"), path = "absent/local.rs")]
mod local;
#[cfg(any(feature = "kubernetes", feature = "openshift"))]
#[cfg_attr(not(feature = "openshift"), path = "absent/openshift.rs")]
mod openshift;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg_attr(not(feature = "registry"), path = "absent/push.rs")]
pub(crate) mod push;
#[cfg_attr(not(feature = "registry"), path = "absent/registry.rs")]
mod registry;
#[cfg_attr(not(any(feature = "kubernetes", feature = "openshift")), path = "absent/rehearsal_cluster.rs")]
pub(crate) mod rehearsal_cluster;
#[cfg_attr(not(feature = "local"), path = "absent/rehearsal_local.rs")]
pub(crate) mod rehearsal_local;
#[cfg_attr(not(any(feature = "kubernetes", feature = "openshift")), path = "absent/templates.rs")]
pub(crate) mod templates;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use broker_core::{
    Builder, Store,
    bundle::Publisher,
    chart::Charts,
    import::OldRecords,
    store::{Keys, Vault},
};
pub(crate) use cluster::{Connection, Platform};
use tokio::sync::OnceCell;

use crate::config::{Config, DaoType, Registry, RegistryType};

#[cfg(not(all(
    feature = "local",
    feature = "registry",
    feature = "etcd",
    feature = "postgres",
    feature = "kubernetes",
    feature = "openshift"
)))]
fn left_out<T>(what: &str, feature: &str) -> anyhow::Result<T> {
    anyhow::bail!("{what} is not in this build; build with `--features {feature}`")
}

/// What fetches the charts of each source, by its name.
pub(crate) type ChartSources = HashMap<String, Arc<dyn Charts>>;

/// All that decides what the sources yield. Credentials and certificates decide only whether they can be read.
fn source_settings(config: &Config) -> String {
    let of_source = |entry: &Registry| {
        let Registry { url, path, tag, images, white_list, black_list, org, runner, plans, namespaces, .. } = entry;
        format!(
            "{:?}",
            (entry.kind as u8, url, path, tag, images, white_list, black_list, org, runner, plans, namespaces)
        )
    };
    let (broker, sources) = (&config.broker, config.registry.iter().map(of_source).collect::<Vec<_>>());
    format!("{:?}", (sources, broker.launch_apb_on_bind, broker.redirector_url(), config.associated_secrets()))
}

/// Opens what a configuration names. The cluster is reached only if something needs it.
pub(crate) struct Backends<'a> {
    config: &'a Config,
    connection: OnceCell<Connection>,
}

impl<'a> Backends<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        Self { config, connection: OnceCell::new() }
    }

    pub(crate) async fn cluster(&self) -> anyhow::Result<&Connection> {
        self.connection.get_or_try_init(|| Connection::open(self.config)).await
    }

    /// Replicas must find the same keys, so a shared store keeps them in the cluster if it can.
    pub(crate) async fn keys(&self) -> anyhow::Result<Keys> {
        let (config, dao) = (self.config, &self.config.dao);
        let has_cluster =
            dao.kind == DaoType::Crd || (dao.kind != DaoType::Embedded && config.openshift.namespace.is_some());
        if dao.key_secret.is_some() || (has_cluster && dao.key_directory.is_none()) {
            let cluster = self
                .cluster()
                .await
                .map_err(|error| config.mistake("dao", error.context("the keys are kept in a Secret")))?;
            return Ok(Keys::new(cluster.secrets(), dao.key_secret.clone().unwrap_or(format!("{}-keys", dao.name()))));
        }
        local::keys(&dao.key_directory.clone().map_or_else(|| config.data_folder().map(|data| data.join("keys")), Ok)?)
    }

    pub(crate) async fn store(&self) -> anyhow::Result<Arc<dyn Store>> {
        match self.config.dao.kind {
            DaoType::Embedded => local::store(self.config),
            DaoType::Etcd => etcd::store(self.config).await,
            #[cfg(feature = "postgres")]
            DaoType::Postgres => postgres::store(self.config).await,
            #[cfg(not(feature = "postgres"))]
            DaoType::Postgres => left_out("the PostgreSQL store", "postgres"),
            DaoType::Crd => self.cluster().await?.store(self.config).await,
        }
    }

    /// Rebuilds the embedded store's file if it is damaged. Returns where that went, and how many records are lost.
    pub(crate) fn salvage(&self) -> anyhow::Result<Option<(PathBuf, u64)>> {
        if self.config.dao.kind == DaoType::Embedded { local::salvage(self.config) } else { Ok(None) }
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
        if crate::accounts::need_cluster(config) {
            let why = "accounts are the cluster's bearer tokens unless others are enabled";
            self.cluster().await.map_err(|error| config.mistake("broker.auth", error.context(why)))?;
        } else if !runs_pods {
            return Ok(None);
        } else if !cluster::IS_BUILT {
            tracing::warn!("images are listed and cannot run; build with `--features kubernetes`");
            return Ok(None);
        }
        Ok(Some(self.cluster().await?.platform(config, broker_id).await?))
    }

    /// How a source of that name publishes bundles.
    pub(crate) async fn publisher(&self, source: &str, has_associated_secrets: bool) -> anyhow::Result<Publisher> {
        let (broker, mut associated) = (&self.config.broker, None);
        if has_associated_secrets && !self.config.secrets.is_empty() {
            associated = Some((self.config.associated_secrets(), self.cluster().await?.secrets()));
        }
        Ok(Publisher {
            source: source.to_owned(),
            runs_on_bind: broker.launch_apb_on_bind,
            dashboard_redirector: broker.redirector_url(),
            associated,
            ..Default::default()
        })
    }

    /// Adds each source, and the runners for them.
    pub(crate) async fn add_sources(
        &self,
        mut builder: Builder,
        platform: Option<&Platform>,
    ) -> anyhow::Result<Builder> {
        let (config, mut charts) = (self.config, ChartSources::new());
        builder = builder.source_settings(source_settings(config));
        for (index, entry) in config.registry.iter().enumerate() {
            let publisher = self.publisher(&entry.name, entry.kind != RegistryType::Folder).await?;
            let added = match entry.kind {
                RegistryType::Folder => local::add_folder(builder, config, entry, publisher),
                RegistryType::TemplateFolder => local::add_templates(builder, entry, publisher),
                kind if kind.is_in_cluster() => self.cluster().await?.add_source(builder, entry, publisher),
                _ => registry::add(builder, &mut charts, self, entry, publisher).await,
            };
            builder = added.map_err(|error| config.mistake(&format!("registry.{index}"), error))?;
        }
        Ok(match platform {
            Some(platform) => platform.add_to(builder, charts),
            None => builder,
        })
    }

    /// Whether the Automation Broker has instances in the etcd or the namespace that this broker uses.
    pub(crate) async fn finds_old_instances(&self) -> anyhow::Result<bool> {
        let in_etcd = self.config.dao.kind == DaoType::Etcd
            && etcd::old_keys(self.config, &OldRecords::ETCD_FOLDERS[..1]).await?.is_some_and(|keys| !keys.is_empty());
        Ok(in_etcd
            || match self.connection.get() {
                Some(cluster) => cluster.has_old_instances().await?,
                None => false,
            })
    }

    /// The records of an Automation Broker with this configuration.
    pub(crate) async fn old_records(&self) -> anyhow::Result<OldRecords> {
        let from_etcd = match self.config.dao.kind {
            DaoType::Etcd => {
                let keys = etcd::old_keys(self.config, &OldRecords::ETCD_FOLDERS).await?;
                Some(OldRecords::from_etcd(keys.ok_or_else(|| {
                    anyhow::anyhow!("this etcd does not serve its v2 keys; start it with --enable-v2")
                })?))
            }
            DaoType::Crd => None,
            DaoType::Embedded | DaoType::Postgres => {
                anyhow::bail!("the Automation Broker had no such store; give its own configuration with --from")
            }
        };
        self.cluster().await?.old_records(from_etcd).await
    }
}
