//! `chandler serve`.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use broker_core::{Broker, Builder, Limits};
use broker_http::{Api, Identity, Metrics, Tls, WANTED_OPEN_FILES};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::{
    accounts,
    backends::Backends,
    config::{Config, ConfigArgument, Registry},
    runtime::Threads,
    trial::Trial,
};

const REDIRECTOR_PORT: u16 = 1337;
/// The source name of `--bundles`.
pub(crate) const FOLDER_SOURCE: &str = "local";
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
    /// Run the bundles in this folder as local processes; needs no configuration
    #[arg(long, value_name = "FOLDER")]
    bundles: Option<PathBuf>,
    /// The address and port to listen on [default: 0.0.0.0:1338, or 127.0.0.1:1338 without a configuration]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    pub(crate) threads: Threads,
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let is_trial = arguments.bundles.is_some() && !arguments.config.is_given();
    let mut config = if is_trial { Config::of_trial() } else { arguments.config.load()? };
    let trial = is_trial.then(|| Trial::prepare(&mut config)).transpose()?;
    config.registry.extend(arguments.bundles.map(|folder| Registry::folder(FOLDER_SOURCE, folder)));
    config.broker.listen = arguments.listen.or(config.broker.listen);
    crate::logging::start(&config.log);
    config.notices().iter().for_each(|notice| tracing::warn!("{notice}"));

    allow_more_open_files();
    let stop = stop_on_signal()?;
    let redirects = match config.broker.redirector_url() {
        Some(_) => Some(listen(config.broker.dashboard_listen, REDIRECTOR_PORT).await?),
        None => None,
    };
    let Some(started) = stop.run_until_cancelled(start(&config)).await else { return Ok(()) };
    let (broker, api, listener, tls) = started?;
    let ready = announce(&broker, listener.local_addr()?, trial);
    if ready.is_err() {
        stop.cancel();
    }
    let hand_over = async {
        stop.cancelled().await;
        tokio::time::timeout(HANDOVER_TIMEOUT, broker.shut_down()).await.ok();
    };
    let router = config
        .broker
        .prefix()
        .iter()
        .fold(broker_console::router(&api), |router, prefix| router.merge(api.osb_under(prefix)));
    let redirect = async {
        if let Some(listener) = redirects {
            broker_http::serve(listener, None, broker_http::redirector(broker.clone()), stop.clone()).await;
        }
    };
    tokio::join!(broker_http::serve(listener, tls, router, stop.clone()), redirect, hand_over);
    ready
}

/// The usual soft limit leaves room for few connections.
pub(super) fn allow_more_open_files() {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED_OPEN_FILES) {
        let current = Some(limit.maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}

pub(super) fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}

async fn listen(address: Option<SocketAddr>, default_port: u16) -> anyhow::Result<TcpListener> {
    let address = address.unwrap_or((Ipv4Addr::UNSPECIFIED, default_port).into());
    TcpListener::bind(address).await.with_context(|| format!("listening on {address}"))
}

async fn start(config: &Config) -> anyhow::Result<(Broker, Api, TcpListener, Tls)> {
    let backends = Backends::new(config);
    let vault = backends.vault().await?;
    let platform = backends.platform(vault.broker_id()).await?;
    if !broker_core::import::is_recorded(&vault).await? && backends.finds_old_instances().await? {
        anyhow::bail!(
            "the Automation Broker's instances are here, and this broker would say that they do not exist; stop it and run `chandler import`"
        );
    }
    let accounts = accounts::build(config, platform.as_ref())?;
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let tls = Tls::new(identity(config, &host)?, accounts.client_authorities());
    let tls = tls.map_err(|fault| config.mistake("broker.ssl_cert", fault))?;
    let metrics = Arc::new(Metrics::default());
    let builder =
        backends.add_sources(tune(Broker::builder(vault), config).observer(metrics.clone()), platform.as_ref()).await?;

    // The port is taken first: having it proves that no living replica has this name.
    let listener = listen(config.broker.listen, crate::config::DEFAULT_PORT).await?;
    let broker = builder.replica_name(format!("{host}/{}", listener.local_addr()?)).start().await?;
    Ok((broker.clone(), Api::new(broker, accounts).with_metrics(metrics), listener, tls))
}

pub(super) fn identity(config: &Config, host: &str) -> anyhow::Result<Identity> {
    if let Some((certificate, key)) = config.broker.ssl_cert.clone().zip(config.broker.ssl_cert_key.clone()) {
        return Ok(Identity::Files { certificate, key });
    }
    let names = ["localhost", "127.0.0.1", host].into_iter().filter(|name| name.is_ascii());
    let (certificate, key) = Identity::self_signed(names.map(String::from).collect())?;
    Ok(Identity::Pem { certificate, key })
}

fn tune(mut builder: Builder, config: &Config) -> Builder {
    let (sandbox, defaults) = (&config.sandbox, Limits::default());
    if let Some(interval) = config.broker.refresh_interval {
        builder = builder.refresh_every(interval);
    }
    for entry in config.registry.iter().filter(|entry| entry.fail_on_error) {
        builder = builder.require_source(&entry.name);
    }
    // A folder loads in a moment, and its stored catalog may be one edit behind.
    if !config.registry.iter().any(|entry| entry.fail_on_error || entry.path.is_some()) {
        builder = builder.serve_stored_catalog_at_once();
    }
    builder.limits(Limits {
        max_runs: sandbox.max_runs.map_or(defaults.max_runs, usize::from),
        max_queued: sandbox.max_queued.map_or(defaults.max_queued, usize::from),
        sweep_interval: sandbox.sweep_interval.unwrap_or(defaults.sweep_interval),
    })
}

fn announce(broker: &Broker, address: SocketAddr, trial: Option<Trial>) -> anyhow::Result<()> {
    tracing::info!(%address, "listening");
    trial.map_or(Ok(()), |trial| trial.greet(broker, address))
}
