//! The service catalog, and the listener for its admission.

use std::{
    io::Write,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use anyhow::Context;
use broker_http::{Identity, Tls};
use client_kubernetes::Cluster;
use ordering::shop::{Kind, Shop};
use service_catalog::{CatalogShop, Controller, Settings, Webhook};
use tokio::net::{TcpListener, UdpSocket};
use tokio_util::sync::CancellationToken;

use crate::commands::controller::Arguments;

const PORT: u16 = 9443;

pub(crate) async fn run(arguments: Arguments, stop: CancellationToken) -> anyhow::Result<()> {
    if arguments.print_manifests {
        let list = serde_json::json!({"apiVersion": "v1", "kind": "List", "items": service_catalog::manifests()});
        return Ok(writeln!(std::io::stdout(), "{list:#}")?);
    }
    if arguments.install_only || arguments.release {
        return stop.run_until_cancelled(run_once(arguments)).await.context("interrupted")?;
    }
    let Some(started) = stop.run_until_cancelled(start(arguments)).await else { return Ok(()) };
    let (controller, listener) = started?;
    let (certificate, key) = controller.certificate();
    let tls = Tls::new(Identity::Pem { certificate, key }, Vec::new())?;
    let work = async {
        let _stop_serving = stop.clone().drop_guard();
        controller.run(stop.clone()).await
    };
    Ok(tokio::join!(work, broker_http::serve(listener, tls, controller.router(), stop.clone())).0?)
}

pub(crate) async fn shop(place: ordering::Place) -> anyhow::Result<Box<dyn Shop>> {
    let cluster = Cluster::connect_as_user(place.context).await;
    let cluster = cluster.map_err(|error| {
        Kind::Invalid.because(format!("{error}\nTo call a broker and no cluster, give --broker URL."))
    })?;
    Ok(Box::new(CatalogShop::open(cluster, place.namespace).await?))
}

/// The cluster, and the controller's namespace in it.
async fn find_cluster(namespace: Option<String>) -> anyhow::Result<(kube::Config, String)> {
    // A kubeconfig comes first, so that a CI pod installs into the cluster that it names and not into its own.
    let config = kube::Config::infer().await.context("finding the cluster")?;
    let pod = kube::Config::incluster().ok().filter(|pod| pod.cluster_url == config.cluster_url);
    let own_namespace = pod.map_or(Settings::DEFAULT_NAMESPACE.to_owned(), |pod| pod.default_namespace);
    Ok((config, namespace.unwrap_or(own_namespace)))
}

async fn run_once(arguments: Arguments) -> anyhow::Result<()> {
    let webhook = given_webhook(&arguments).unwrap_or(Webhook::Service("chandler-controller".to_owned()));
    let (config, namespace) = find_cluster(arguments.namespace).await?;
    let cluster = Cluster::with_config(config)?;
    cluster.whoami().await?;
    if arguments.release {
        return Ok(service_catalog::release(&cluster, &namespace).await?);
    }
    let settings = Settings { namespace, ..Settings::new("installer", webhook) };
    Ok(service_catalog::install(&cluster, &settings).await?)
}

async fn start(arguments: Arguments) -> anyhow::Result<(Controller, TcpListener)> {
    let mut broker_authorities = Vec::new();
    for file in &arguments.broker_ca {
        broker_authorities.extend(std::fs::read(file).with_context(|| format!("reading {}", file.display()))?);
        broker_authorities.push(b'\n');
    }
    let (config, namespace) = find_cluster(arguments.namespace.clone()).await?;
    let local = local_address(&config).await;
    let cluster = Cluster::with_config(config)?;
    cluster.whoami().await?;
    let (listener, webhook) = listen(&arguments, local).await?;
    // Having the port proves that no living replica has this name.
    let replica = format!("{}/{}", gethostname::gethostname().to_string_lossy(), listener.local_addr()?);
    let defaults = Settings::new(replica, webhook);
    let settings = Settings {
        namespace,
        cluster_id: arguments.cluster_id,
        allowed_broker_hosts: arguments.allow_broker_host,
        broker_authorities,
        broker_timeout: arguments.broker_timeout.unwrap_or(defaults.broker_timeout),
        operation_timeout: arguments.operation_timeout.unwrap_or(defaults.operation_timeout),
        relist_interval: arguments.relist_interval.unwrap_or(defaults.relist_interval),
        ..defaults
    };
    if arguments.install {
        service_catalog::install(&cluster, &settings).await?;
    }
    Ok((Controller::prepare(cluster, settings).await?, listener))
}

/// The address from which this machine reaches the API server. Connecting a UDP socket sends nothing.
async fn local_address(config: &kube::Config) -> Option<IpAddr> {
    let host = config.cluster_url.host()?.trim_matches(['[', ']']);
    for server in tokio::net::lookup_host((host, config.cluster_url.port_u16().unwrap_or(443))).await.ok()? {
        if let Ok(socket) = UdpSocket::bind((any_address(server.ip()), 0)).await
            && socket.connect(server).await.is_ok()
        {
            return Some(socket.local_addr().ok()?.ip());
        }
    }
    None
}

fn any_address(like: IpAddr) -> IpAddr {
    if like.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

fn given_webhook(arguments: &Arguments) -> Option<Webhook> {
    arguments.webhook_url.clone().map(Webhook::Url).or(arguments.webhook_service.clone().map(Webhook::Service))
}

async fn listen(arguments: &Arguments, local: Option<IpAddr>) -> anyhow::Result<(TcpListener, Webhook)> {
    let bind =
        async |address: SocketAddr| TcpListener::bind(address).await.with_context(|| format!("listening on {address}"));
    if let Some(webhook) = given_webhook(arguments) {
        let port = arguments.webhook_url.as_ref().and_then(|url| url.port()).unwrap_or(PORT);
        let everywhere = (local.map_or(Ipv4Addr::UNSPECIFIED.into(), any_address), port).into();
        return Ok((bind(arguments.listen.unwrap_or(everywhere)).await?, webhook));
    }
    let own = arguments.listen.map(|address| address.ip()).filter(|address| !address.is_unspecified()).or(local);
    let own = own.context("cannot tell which local address reaches the API server; give --webhook-url")?;
    let listener = match arguments.listen {
        Some(address) => bind(address).await?,
        None => match bind((own, PORT).into()).await {
            Ok(listener) => listener,
            Err(_) => bind((own, 0).into()).await?,
        },
    };
    let url = format!("https://{}", SocketAddr::new(own, listener.local_addr()?.port())).parse()?;
    Ok((listener, Webhook::Url(url)))
}
