//! The configuration file: the Automation Broker's format, extended.
#![cfg_attr(
    not(all(
        feature = "local",
        feature = "registry",
        feature = "etcd",
        feature = "postgres",
        feature = "kubernetes",
        feature = "openshift"
    )),
    allow(dead_code, reason = "every build reads the whole format")
)]

mod accounts;
mod checks;
pub(crate) mod cluster;
mod notices;
mod registries;
mod sections;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub(crate) use accounts::{AccountEntry, AccountType};
use anyhow::{Context, anyhow};
pub(crate) use cluster::{ClusterFlags, ClusterSettings, DistributionName};
use format_yaml::Node;
#[cfg(feature = "registry")]
pub(crate) use registries::AuthType;
pub(crate) use registries::{Registry, RegistryType};
pub(crate) use sections::{DaoType, Log, LogFormat, LogLevel};
use serde::Deserialize;

pub(crate) const DEFAULT_PORT: u16 = 1338;
const DEFAULT_PATH: &str = "/etc/ansible-service-broker/config.yaml";
const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) registry: Vec<Registry>,
    pub(crate) dao: sections::Dao,
    pub(crate) log: Log,
    pub(crate) openshift: sections::OpenShift,
    pub(crate) cluster: ClusterSettings,
    pub(crate) broker: sections::Broker,
    pub(crate) secrets: Vec<sections::SecretRule>,
    pub(crate) sandbox: sections::Sandbox,
    /// The file and its tree, to place mistakes that show only later.
    #[serde(skip)]
    origin: Option<(PathBuf, Node)>,
}

/// Which file to read.
#[derive(clap::Args)]
pub(crate) struct ConfigArgument {
    /// The configuration file [default: /etc/ansible-service-broker/config.yaml]
    #[arg(short, long, value_name = "FILE", env = "BROKER_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigArgument {
    pub(crate) fn is_given(&self) -> bool {
        self.config.is_some()
    }

    pub(crate) fn load(&self) -> anyhow::Result<Config> {
        Config::read(self.config.as_deref().unwrap_or(Path::new(DEFAULT_PATH)))
    }

    /// With no file anywhere, the store is that of `serve --bundles`.
    pub(crate) fn load_or_trial(&self) -> anyhow::Result<Config> {
        if self.is_given() || Path::new(DEFAULT_PATH).exists() { self.load() } else { Ok(Config::of_trial()) }
    }
}

impl Config {
    /// That of `serve --bundles`: the embedded store, on loopback.
    pub(crate) fn of_trial() -> Self {
        let mut config = Self::default();
        config.dao.kind = DaoType::Embedded;
        config.broker.listen = Some((std::net::Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
        config
    }

    /// Whether the cluster's tokens are accounts, as they are when no other is enabled.
    pub(crate) fn has_bearer_accounts(&self) -> bool {
        let mut enabled = self.broker.auth.iter().filter(|entry| entry.is_enabled()).peekable();
        enabled.peek().is_none() || enabled.any(|entry| entry.kind == AccountType::Bearer)
    }

    fn read(path: &Path) -> anyhow::Result<Self> {
        let config = Self::read_old(path)?;
        config.check().map(|()| config)
    }

    /// Reads a file without asking whether its sources could be served.
    pub(crate) fn read_old(path: &Path) -> anyhow::Result<Self> {
        let file = std::fs::File::open(path).with_context(|| format!("reading {}", path.display()))?;
        let located = |error| anyhow!("{}, {error}", path.display());
        let text = format_yaml::read_text(file, "a configuration", MAX_FILE_BYTES);
        let tree = text.and_then(|text| format_yaml::parse(&text)).map_err(located)?;
        if let Some(slip) = tree.slips().into_iter().next() {
            return Err(located(slip));
        }
        Ok(Self { origin: Some((path.to_owned(), tree.clone())), ..tree.deserialize().map_err(located)? })
    }

    pub(crate) fn with_cluster(cluster: ClusterSettings) -> Self {
        Self { cluster, ..Self::default() }
    }

    /// An error that names the file, the line and the key.
    pub(crate) fn mistake(&self, key: &str, cause: impl std::fmt::Display) -> anyhow::Error {
        match &self.origin {
            Some((path, tree)) => {
                anyhow!("{}, {}", path.display(), tree.mistake(key, format!("{cause:#}")))
            }
            None => anyhow!("{cause:#}"),
        }
    }

    /// The name of the account that imported records belong to.
    pub(crate) fn first_account(&self) -> &str {
        self.broker.auth.iter().find(|entry| entry.is_enabled()).map_or("bearer", AccountEntry::name)
    }

    /// Where the embedded store, its keys and local runs live.
    pub(crate) fn data_folder(&self) -> anyhow::Result<PathBuf> {
        let data_home = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let data_home = data_home.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        let folder = self.dao.directory.clone().or(data_home.map(|home| home.join("chandler")));
        Ok(std::path::absolute(folder.context("there is no home folder; set XDG_DATA_HOME or dao.directory")?)?)
    }

    /// The names of each service's associated secrets. Every rule for a service applies.
    pub(crate) fn associated_secrets(&self) -> BTreeMap<String, Vec<String>> {
        let mut by_service = BTreeMap::<_, Vec<_>>::new();
        for rule in &self.secrets {
            let names = by_service.entry(rule.apb_name.clone()).or_default();
            if !names.contains(&rule.secret) {
                names.push(rule.secret.clone());
            }
        }
        by_service
    }
}
