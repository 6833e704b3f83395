//! The catalog. Each replica loads each source by a task of its own, and all serve the one result that is stored.

mod edition;
mod filter;
mod follower;
mod listing;
mod loader;
mod publisher;
mod search;
mod shared;
mod source;
mod stored;

use std::{
    sync::{Arc, Mutex, atomic::AtomicBool},
    time::Duration,
};

pub use filter::Filter;
use futures::future::{BoxFuture, join_all};
use listing::Listing;
pub use listing::{Rendered, render_catalog};
use loader::Loader;
pub use publisher::{Artifact, BackgroundPublisher, Downloads, Image, Kind, Publisher};
pub use search::Matches;
use shared::Shared;
pub use source::{FixedSource, Found, Skipped, Source, SourceStatus};
pub(crate) use stored::{stored_services, sweep};
use tokio::time::timeout;

use crate::{Account, Fault, Refusal, Service, ids, lock, record::Records};

/// Past this, start-up or a caller goes on without a slow source.
const LOAD_PATIENCE: Duration = Duration::from_secs(30);
/// How long an order waits for this replica's folder to be read again.
const ORDER_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Catalog {
    records: Arc<Records>,
    shared: Shared,
    loaders: Vec<Loader>,
    /// A digest of all that decides what this replica's sources yield.
    configuration: String,
    replica: String,
    /// Unset while it starts beside other replicas, whose catalog it must not replace if it then fails to start.
    may_claim: AtomicBool,
    /// The head's count of refreshes, as far as the loaders have been told.
    requests: Mutex<u64>,
}

impl Catalog {
    /// Reads the stored catalog. `settings` is whatever else than their names sets the sources up.
    pub(crate) async fn open(
        records: Arc<Records>,
        sources: Vec<Arc<dyn Source>>,
        settings: &str,
        replica: String,
    ) -> Result<Self, Fault> {
        let names: Vec<_> = sources.iter().map(|source| source.name()).collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            return Err(Fault::new(format!("two sources are called {name}")));
        }
        // Another release may publish the same item differently.
        let configuration = ids::digest(serde_json::json!([env!("CARGO_PKG_VERSION"), names, settings]).to_string());
        let shared = Shared::open(records.clone(), &names).await?;
        let requests = shared.published.borrow().head.requests.into();
        Ok(Self {
            records,
            shared,
            loaders: sources.into_iter().map(Loader::new).collect(),
            configuration,
            replica,
            may_claim: AtomicBool::new(false),
            requests,
        })
    }

    /// Starts its tasks, and waits for the first load of each source, or of those with no stored services.
    /// It fails if a `required` one does.
    pub(crate) async fn start(
        self: &Arc<Self>,
        spawn: impl Fn(BoxFuture<'static, ()>),
        interval: Option<Duration>,
        waits_for_all: bool,
        required: &[String],
    ) -> Result<(), Fault> {
        let is_alone = self.is_alone().await.unwrap_or(false);
        if is_alone {
            self.claim(true).await;
        }
        let is_required = |loader: &Loader| required.iter().any(|name| name == loader.source.name());
        let is_stored = |name: &str| self.shared.published.borrow().held.get(name).is_some_and(|held| held.is_whole);
        let awaited = self
            .loaders
            .iter()
            .filter(|loader| waits_for_all || is_required(loader) || !is_stored(loader.source.name()));
        let loaded = join_all(awaited.map(Loader::answer));
        for index in 0..self.loaders.len() {
            spawn(Box::pin(self.clone().load_forever(index, interval.unwrap_or(Duration::MAX))));
        }
        if self.shared.vault().store().is_shared() {
            spawn(Box::pin(self.clone().follow_forever()));
        }
        timeout(LOAD_PATIENCE, loaded).await.ok();
        for loader in &self.loaders {
            let seen = loader.seen.borrow();
            // One that was loaded has failed only to be stored, which is no fault of its own.
            if let Some(fault) = seen.fault.as_ref().filter(|_| is_required(loader) && seen.loaded_at.is_none()) {
                return Err(Fault::new(format!("cannot load {}: {fault}", loader.source.name())));
            }
        }
        if !is_alone {
            self.claim(false).await;
        }
        Ok(())
    }

    pub(crate) async fn catch_up(&self) -> Result<(), Fault> {
        self.shared.catch_up().await
    }

    /// Has every replica load every source, and waits for that, though not for a slow one.
    pub(crate) async fn refresh(&self) {
        let mut request = None;
        if self.shared.vault().store().is_shared() {
            let counted = self.shared.change(|next| {
                next.head.requests += 1;
                next.head.requests
            });
            request = counted.await.inspect_err(|fault| tracing::warn!(%fault, "cannot pass a refresh on")).ok();
        }
        match request {
            Some(request) => self.note_requests(request),
            None => self.loaders.iter().for_each(Loader::ask),
        }
        let (loaded, mut published) =
            (join_all(self.loaders.iter().map(Loader::answer)), self.shared.published.subscribe());
        let stored = async {
            loaded.await;
            // What this replica loads counts only under its own configuration.
            let is_answered = |it: &shared::Published| {
                it.head.configuration.current == self.configuration
                    || it.head.sources.iter().all(|source| Some(source.answered) >= request)
            };
            published.wait_for(is_answered).await.ok();
        };
        timeout(LOAD_PATIENCE, stored).await.ok();
    }

    fn note_requests(&self, requests: u64) {
        let mut noted = lock(&self.requests);
        if std::mem::replace(&mut *noted, requests) != requests {
            self.loaders.iter().for_each(Loader::ask);
        }
    }

    /// An empty catalog would make platforms retire every service, so until a source loads there is none.
    fn listing(&self) -> Result<Arc<Listing>, Refusal> {
        let published = self.shared.published.borrow();
        if !published.head.sources.is_empty()
            && published.held.values().all(|it| !it.is_whole && it.services.is_empty())
        {
            return Err(Fault::new("no source has loaded yet").into());
        }
        Ok(published.listing.clone())
    }

    pub(crate) fn render(&self, account: &Account) -> Result<Rendered, Refusal> {
        Ok(self.listing()?.render(account))
    }

    pub(crate) fn search(
        &self,
        account: &Account,
        query: &str,
        start: usize,
        limit: usize,
    ) -> Result<Matches, Refusal> {
        Ok(self.listing()?.index().search(account, query, start, limit))
    }

    /// The service as this replica last saw it listed.
    pub(crate) fn listed(&self, account: &Account, id: &str) -> Result<Option<Arc<Service>>, Refusal> {
        Ok(self.listing()?.service(account, id).map(|(_, service)| service.clone()))
    }

    /// The service that is listed now, to be ordered. It is unavailable here if only another replica can run it.
    pub(crate) async fn service(&self, account: &Account, id: &str) -> Result<Option<Arc<Service>>, Refusal> {
        let mut has_looked = false;
        loop {
            self.catch_up().await?;
            let listing = self.listing()?;
            let Some((source, service)) = listing.service(account, id) else { return Ok(None) };
            let loader = self.loaders.iter().find(|loader| loader.source.name() == source);
            match loader {
                Some(loader) if loader.can_run(service) => return Ok(Some(service.clone())),
                Some(loader) if !has_looked => {
                    loader.ask();
                    timeout(ORDER_PATIENCE, loader.answer()).await.ok();
                    has_looked = true;
                }
                _ => {
                    let name = &service.offering.name;
                    return Err(
                        Fault::new(format!("this replica's source {source} does not have the listed {name}")).into()
                    );
                }
            }
        }
    }

    fn status(&self, loader: &Loader) -> SourceStatus {
        let (name, listing) = (loader.source.name(), self.shared.published.borrow().listing.clone());
        let (seen, (services, clashes)) = (loader.seen.borrow(), listing.of_source(name));
        let (fault, skipped) = (seen.fault.clone(), [&seen.skipped, clashes].concat());
        SourceStatus { name: name.to_owned(), services, loaded_at: seen.loaded_at, fault, skipped }
    }

    pub(crate) fn statuses(&self) -> Vec<SourceStatus> {
        self.loaders.iter().map(|loader| self.status(loader)).collect()
    }
}
