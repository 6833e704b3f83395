//! Choosing the one replica that reconciles.
//!
//! Clocks of different machines are never compared: a lease has run out when this replica has seen
//! it unchanged for its whole duration.

use std::time::Duration;

use client_kubernetes::{Cluster, Error, Step};
use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1 as coordination, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, api::PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::MANAGER;

const DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops this long after its last renewal, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_INTERVAL: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Lease {
    api: Api<coordination::Lease>,
    replica: String,
}

/// Another replica's lease, by resource version, and when it was first seen so.
type Seen = Option<(Option<String>, Instant)>;

impl Lease {
    pub(crate) fn new(cluster: &Cluster, namespace: &str, replica: &str) -> Self {
        Self { api: cluster.within(namespace), replica: replica.to_owned() }
    }

    /// Returns the time from which the lease counts.
    pub(crate) async fn acquire(&self) -> Instant {
        let mut seen = None;
        loop {
            let started = Instant::now();
            match self.take(&mut seen).await {
                Ok(true) => return started,
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "cannot take the lease"),
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// Renews the lease, and returns when it can no longer be counted on.
    pub(crate) async fn hold(&self, mut renewed: Instant) {
        let renew = async || {
            sleep(RENEW_INTERVAL).await;
            (Instant::now(), self.take(&mut None).await)
        };
        loop {
            match timeout_at(renewed + RENEW_DEADLINE, renew()).await {
                Ok((started, Ok(true))) => renewed = started,
                Ok((_, Err(error))) => tracing::warn!(%error, "cannot renew the lease"),
                Ok((_, Ok(false))) | Err(_) => return,
            }
        }
    }

    /// Lets another replica lead without waiting.
    pub(crate) async fn release(&self) {
        let release = async {
            let mut lease = self.api.get(MANAGER).await.ok()?;
            lease.spec.as_mut()?.holder_identity.take().filter(|holder| *holder == self.replica)?;
            self.api.replace(MANAGER, &PostParams::default(), &lease).await.ok()
        };
        timeout(RELEASE_TIMEOUT, release).await.ok();
    }

    async fn take(&self, seen: &mut Seen) -> Result<bool, Error> {
        let mut lease = self.api.get_opt(MANAGER).await.step("reading the lease")?.unwrap_or_default();
        let version = lease.metadata.resource_version.clone();
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.replica) {
            seen.take_if(|(known, _)| *known != version);
            let (_, since) = seen.get_or_insert((version.clone(), Instant::now()));
            if spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty()) && since.elapsed() < DURATION {
                return Ok(false);
            }
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
            spec.holder_identity = Some(self.replica.clone());
            spec.acquire_time = now.clone();
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        lease.metadata.name = Some(MANAGER.to_owned());
        let written = match version {
            Some(_) => self.api.replace(MANAGER, &PostParams::default(), &lease).await,
            None => self.api.create(&PostParams::default(), &lease).await,
        };
        match written.step("writing the lease") {
            Err(error) if error.has_code(409) => Ok(false),
            written => written.map(|_| true),
        }
    }
}
