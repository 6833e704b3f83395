//! `chandler controller`.

#[cfg(feature = "cluster")]
mod cluster;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use url::Url;

use crate::{
    config::{Log, LogLevel},
    features::if_built,
    runtime::Threads,
};

#[derive(clap::Args)]
#[allow(dead_code, reason = "a build without a cluster reads none of them")]
pub(crate) struct Arguments {
    /// First install or upgrade the resource types, admission policies and roles for users
    #[arg(long, group = "task")]
    pub(crate) install: bool,
    /// Do what --install does, and exit; orders are refused until a controller runs
    #[arg(long, group = "task")]
    pub(crate) install_only: bool,
    /// With the controller stopped, remove its finalizers so that no deletion waits for it, and exit
    #[arg(long, group = "task")]
    pub(crate) release: bool,
    /// Print the resource types and admission policies as JSON, and exit
    #[arg(long, group = "task")]
    pub(crate) print_manifests: bool,
    /// Where to keep the Lease and copies of credentials [default: the pod's own, or chandler-system]
    #[arg(short, long)]
    pub(crate) namespace: Option<String>,
    /// The address and port on which to serve admission [default: from the webhook's address, or port 9443 if free]
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) listen: Option<SocketAddr>,
    /// The URL at which the API server reaches admission [default: the local address that reaches the API server]
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    pub(crate) webhook_url: Option<Url>,
    /// A Service in the controller's namespace whose port 443 leads to admission
    #[arg(long, value_name = "NAME", conflicts_with = "webhook_url")]
    pub(crate) webhook_service: Option<String>,
    /// Let namespaced brokers use this HOST or HOST:PORT, whatever its address; can be repeated
    #[arg(long, value_name = "HOST", value_parser = host)]
    pub(crate) allow_broker_host: Vec<String>,
    /// Also trust these authorities, in PEM, for brokers that give no caBundle; can be repeated
    #[arg(long, value_name = "FILE")]
    pub(crate) broker_ca: Vec<PathBuf>,
    /// The cluster's id for brokers [default: from the ConfigMap default/cluster-info, or the uid of kube-system]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) cluster_id: Option<String>,
    /// The limit of one call to a broker [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) broker_timeout: Option<Duration>,
    /// The limit of an asynchronous operation [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) operation_timeout: Option<Duration>,
    /// The time between fetches of a catalog, for brokers that set none [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) relist_interval: Option<Duration>,
    #[command(flatten)]
    pub(crate) threads: Threads,
    /// Log details too
    #[arg(long)]
    verbose: bool,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut log = Log::default();
    log.level = if arguments.verbose { LogLevel::Debug } else { LogLevel::Info };
    crate::logging::start(&log);
    super::serve::allow_more_open_files();
    if_built!("cluster", "the service catalog", cluster::run(arguments, super::serve::stop_on_signal()?).await)
}

fn webhook_url(text: &str) -> Result<Url, &'static str> {
    let is_bare = |url: &Url| url.scheme() == "https" && url.path() == "/" && url.query().is_none();
    text.parse().ok().filter(is_bare).ok_or("expected https://HOST or https://HOST:PORT")
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_host = !text.is_empty() && !text.contains(['/', '*', ',', ' ']);
    is_host.then(|| text.to_owned()).ok_or("expected one HOST or HOST:PORT, with no scheme, path or wildcard")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let is_usable = |length: &Duration| (Duration::from_secs(1)..Duration::from_hours(24 * 365)).contains(length);
    humantime::parse_duration(text).ok().filter(is_usable).ok_or("expected a second to a year, such as 90s or 12h")
}
