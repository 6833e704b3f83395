//! The HTTP stack under a kube client.
//!
//! kube's own leaves `TCP_NODELAY` off, retries a busy server for many minutes, and refuses a
//! server whose certificate is the kubeconfig's authority itself.

use std::{sync::Arc, time::Duration};

use client_tls::Trust;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{ConfigExt, retry::RetryPolicy},
};
use tower::{BoxError, ServiceBuilder, retry::RetryLayer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Just under the minute after which many load balancers drop an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(55);
const MAX_IDLE_CONNECTIONS: usize = 64;

/// A client that gives up on a server after `patience` of silence.
pub(crate) fn client(mut config: Config, patience: Duration) -> kube::Result<Client> {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    if config.proxy_url.is_some() {
        (config.read_timeout, config.reset_reader_on_write, config.default_retry) = (Some(patience), true, false);
        return Client::try_from(config);
    }
    let mut tls = config.rustls_client_config()?;
    let trust = match (&config.root_cert_file, &config.root_cert) {
        _ if config.accept_invalid_certs => Trust::anyone(),
        (Some(file), _) => Trust::nobody().and_file(file.clone()),
        (None, Some(roots)) => Trust::nobody().and(roots.clone()),
        (None, None) => Trust::system(),
    };
    tls.dangerous().set_certificate_verifier(Arc::new(trust));
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().map_err(|error| kube::Error::Service(Box::new(error)))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(tcp));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector.set_read_timeout(Some(patience));
    connector.set_write_timeout(Some(patience));
    connector.set_reset_reader_on_write(true);
    let mut pool = legacy::Builder::new(TokioExecutor::new());
    pool.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).pool_max_idle_per_host(MAX_IDLE_CONNECTIONS);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(RetryLayer::new(RetryPolicy::default()))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool.build::<_, kube::client::Body>(connector));
    Ok(Client::new(service, config.default_namespace))
}
