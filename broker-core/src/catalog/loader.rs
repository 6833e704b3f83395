//! Loads one source again and again, and publishes what is news.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    Catalog, Found, Skipped, Source,
    listing::restock,
    shared::{Held, Published},
    stored::{self, Services, StoredSource},
};
use crate::{Fault, Service};

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(2))
    .with_max_delay(Duration::from_secs(300))
    .without_max_times();
/// The shortest time between two loads, however often they are asked for.
const PAUSE: Duration = Duration::from_millis(500);

/// What this replica last found in a source.
#[derive(Default)]
pub(super) struct Seen {
    /// Their digest, and the services.
    pub(super) content: Option<(String, Arc<Services>)>,
    /// The latest digest that was both this replica's and the catalog's.
    agreed: Option<String>,
    pub(super) skipped: Vec<Skipped>,
    pub(super) fault: Option<String>,
    pub(super) loaded_at: Option<Timestamp>,
    /// How many loads had been asked for when the latest finished one began.
    answered: u64,
}

pub(super) struct Loader {
    pub(super) source: Arc<dyn Source>,
    pub(super) seen: watch::Sender<Seen>,
    asked: watch::Sender<u64>,
}

impl Loader {
    pub(super) fn new(source: Arc<dyn Source>) -> Self {
        Self { source, seen: watch::Sender::default(), asked: watch::Sender::new(1) }
    }

    pub(super) fn ask(&self) {
        self.asked.send_modify(|count| *count += 1);
    }

    /// Waits for a load that began after all that have been asked for.
    pub(super) fn answer(&self) -> impl Future<Output = ()> + use<> {
        let (asked, mut seen) = (*self.asked.borrow(), self.seen.subscribe());
        async move {
            seen.wait_for(|seen| seen.answered >= asked).await.ok();
        }
    }

    /// A folder's service runs from a copy that this replica made when it loaded that version.
    pub(super) fn can_run(&self, listed: &Arc<Service>) -> bool {
        let is_same = |own: &Arc<Service>| {
            Arc::ptr_eq(own, listed) || (own.offering.id == listed.offering.id && own.digest() == listed.digest())
        };
        let seen = self.seen.borrow();
        !self.source.is_local() || seen.content.as_ref().map_or(seen.answered > 0, |(_, own)| own.values().any(is_same))
    }

    pub(super) fn digest(&self) -> Option<String> {
        self.seen.borrow().content.as_ref().map(|(digest, _)| digest.clone())
    }
}

/// A load, and what the catalog was when it began.
struct Load {
    digest: String,
    services: Arc<Services>,
    loads_before: Option<u64>,
    requests_before: u64,
}

impl Catalog {
    pub(super) async fn load_forever(self: Arc<Self>, index: usize, interval: Duration) {
        let loader = &self.loaders[index];
        let (mut asked, mut delays) = (loader.asked.subscribe(), RETRIES.build());
        loop {
            let request = *asked.borrow_and_update();
            let (name, reported) = (loader.source.name(), self.status(loader).skipped);
            let loaded = self.load(loader).await;
            let delay = match &loaded {
                Ok(true) => {
                    delays = RETRIES.build();
                    interval
                }
                _ => delays.next().unwrap_or(interval).min(interval),
            };
            let status = self.status(loader);
            for Skipped { origin, reason } in status.skipped.iter().filter(|new| !reported.contains(new)) {
                tracing::warn!(source = name, origin, reason, "skipped");
            }
            match &loaded {
                Ok(_) => tracing::info!(source = name, services = status.services, "loaded"),
                Err(fault) => tracing::warn!(source = name, %fault, "cannot load; its last services stay listed"),
            }
            loader.seen.send_modify(|seen| {
                (seen.fault, seen.answered) = (loaded.err().map(|fault| fault.to_string()), request)
            });
            tokio::time::sleep(PAUSE).await;
            tokio::time::timeout(delay.saturating_sub(PAUSE), asked.changed()).await.ok();
        }
    }

    /// Returns whether everything could be read.
    async fn load(&self, loader: &Loader) -> Result<bool, Fault> {
        let name = loader.source.name();
        let unstored = |fault| Fault::new(format!("the catalog cannot be stored: {fault}"));
        loop {
            self.shared.catch_up().await.map_err(unstored)?;
            let before = self.shared.published.borrow().clone();
            let items = loader.source.load().await?;
            let is_unreadable = |item: &Found| item.service.as_ref().is_err_and(|fault| !fault.is_permanent());
            let is_complete = !items.iter().any(is_unreadable);
            let (services, skipped) = restock(before.services(name).map(|last| &**last), items);
            let load = Load {
                digest: stored::digest(&services).await?,
                services: services.into(),
                loads_before: before.head.source(name).map(|source| source.loads),
                requests_before: before.head.requests,
            };
            loader.seen.send_modify(|seen| {
                (seen.skipped, seen.loaded_at) = (skipped, Some(Timestamp::now()));
                seen.content = Some((load.digest.clone(), load.services.clone()));
            });
            let is_alone = self.is_alone().await.map_err(unstored)?;
            if self.shared.change(|next| self.publish(next, loader, &load, is_alone)).await.map_err(unstored)? {
                let is_agreed = self
                    .shared
                    .published
                    .borrow()
                    .head
                    .source(name)
                    .is_some_and(|it| it.content.current == load.digest);
                loader.seen.send_modify(|seen| seen.agreed = is_agreed.then_some(load.digest).or(seen.agreed.take()));
                return Ok(is_complete);
            }
        }
    }

    /// Publishes the loads that ended while another configuration was in force.
    pub(super) fn publish_loaded(&self, next: &mut Published, is_alone: bool) {
        for loader in &self.loaders {
            let Some((digest, services)) = loader.seen.borrow().content.clone() else { continue };
            let loads_before = next.head.source(loader.source.name()).map(|source| source.loads);
            self.publish(next, loader, &Load { digest, services, loads_before, requests_before: 0 }, is_alone);
        }
    }

    /// Returns false if the load is stale, and must be repeated.
    fn publish(&self, next: &mut Published, loader: &Loader, load: &Load, is_alone: bool) -> bool {
        self.claim_if_new(next, is_alone);
        let (name, is_ours) = (loader.source.name(), next.head.configuration.current == self.configuration);
        let Some(StoredSource { loads, answered, content, pages, .. }) = next.head.source_mut(name).filter(|_| is_ours)
        else {
            return true;
        };
        let is_same = content.current == load.digest;
        if !is_same && load.loads_before.unwrap_or_default() != *loads {
            return false;
        }
        // A folder that has gone from the current content to an earlier one was changed back; any other is behind.
        let has_moved = loader.seen.borrow().agreed.as_ref() == Some(&content.current);
        if loader.source.is_local() && content.has_replaced(&load.digest) && !has_moved && !is_alone {
            return true;
        }
        let is_stored = is_same && next.held.get(name).is_some_and(|held| held.is_whole);
        if !is_stored || *answered < load.requests_before {
            (*loads, *answered) = (*loads + 1, load.requests_before.max(*answered));
        }
        if !is_stored {
            content.move_to(&load.digest);
            *pages = None;
        }
        // Even if they are the same, since these share their memory with the source's own.
        next.held.insert(name.to_owned(), Held { services: load.services.clone(), is_whole: true });
        true
    }
}
