//! One replica: it always admits, and reconciles while it leads.

mod queue;
mod watch;

use std::sync::Arc;

use axum::Router;
use broker_core::{During, Fault};
use client_kubernetes::Cluster;
use client_tls::Trust;
use tokio_util::sync::CancellationToken;

use crate::{
    Settings, admission,
    install::{self, Authority},
    runtime::{Context, Lease, Objects},
};

/// The service catalog of one cluster.
pub struct Controller {
    context: Arc<Context>,
    authority: Authority,
    certificate: (String, String),
}

impl Controller {
    /// Checks that the catalog is installed, and finds or makes the authority that its replicas share.
    pub async fn prepare(cluster: Cluster, settings: Settings) -> Result<Self, Fault> {
        Trust::nobody().and_pem(&settings.broker_authorities).during("reading the brokers' authorities")?;
        let objects = Objects::new(cluster);
        install::check(&objects).await?;
        install::warn_of_category(&objects).await;
        let authority = Authority::open(&objects, &settings.namespace).await?;
        let certificate = authority.issue(&settings)?;
        let cluster_id = match settings.cluster_id.clone() {
            Some(id) => id,
            None => install::cluster_id(&objects).await?,
        };
        let context = Context::new(objects, settings, cluster_id, authority.token("parameters"));
        Ok(Self { context: Arc::new(context), authority, certificate })
    }

    /// The admission webhooks, and `/healthz`.
    pub fn router(&self) -> Router {
        admission::router(self.context.clone(), self.authority.clone())
    }

    /// The certificate and key, in PEM, with which to serve the router.
    pub fn certificate(&self) -> (String, String) {
        self.certificate.clone()
    }

    /// Runs until `stop` is cancelled. Fails if the API server cannot reach the router.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Fault> {
        let settings = &self.context.settings;
        let lease = Lease::new(&self.context.objects.cluster, &settings.namespace, &settings.replica);
        let result = tokio::select! {
            () = stop.cancelled() => Ok(()),
            () = watch::run(&self.context) => Ok(()),
            fault = self.campaign(&lease) => Err(fault),
            fault = self.authority.replaced(&self.context.objects, &self.context.settings.namespace) => Err(fault),
        };
        lease.release().await;
        result
    }

    async fn campaign(&self, lease: &Lease) -> Fault {
        self.context.graph.complete().await;
        loop {
            tracing::info!(replica = self.context.settings.replica, "waiting for the lease");
            let since = lease.acquire().await;
            // A replica that wakes from a pause must see that its lease ran out before it does anything else.
            tokio::select! {
                biased;
                () = lease.hold(since) => tracing::warn!("lost the lease"),
                Err(fault) = self.lead() => return fault,
            }
        }
    }

    async fn lead(&self) -> Result<(), Fault> {
        install::announce(&self.context, &self.authority).await?;
        tracing::info!("ready");
        tokio::join!(queue::run(&self.context), install::keep_announced(&self.context, &self.authority));
        Ok(())
    }
}
