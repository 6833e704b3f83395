//! The broker's API: each request is decided, written, and only then acknowledged.

mod abandon;
mod bindings;
mod builder;
mod dashboards;
mod instances;
mod listings;
mod permission;
mod polls;
mod request;
mod views;

use std::sync::Arc;

pub use builder::Builder;
pub use views::{BindingView, InstanceView, OperationView};

use crate::{
    AUDIT_TARGET, Authorizer, Caller, Fault, Load, Matches, Refusal, Rendered, Service, SourceStatus, catalog::Catalog,
    engine::Engine, record::Records, store::Vault,
};

/// One replica of a broker. Clones share it.
#[derive(Clone)]
pub struct Broker {
    records: Arc<Records>,
    catalog: Arc<Catalog>,
    engine: Arc<Engine>,
    authorizer: Option<Arc<dyn Authorizer>>,
}

impl Broker {
    /// Starts to describe a broker that keeps its records in `vault`.
    pub fn builder(vault: Vault) -> Builder {
        Builder::new(vault)
    }

    /// Takes in what other replicas have changed in the catalog. That happens by itself within about a second; call
    /// this first so that [`catalog`](Self::catalog), [`search`](Self::search) and [`service`](Self::service) are no
    /// older than any replica's answer. Orders need no such call.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        Ok(self.catalog.catch_up().await?)
    }

    /// The catalog that `caller` may see.
    pub fn catalog(&self, caller: &Caller) -> Result<Rendered, Refusal> {
        self.catalog.render(&caller.account)
    }

    /// The services that `caller` may see and that have every word of `query`, from the one at `start`.
    /// Those with the words in their name come first, and then the order is by name.
    pub fn search(&self, caller: &Caller, query: &str, start: usize, limit: usize) -> Result<Matches, Refusal> {
        self.catalog.search(&caller.account, query, start, limit)
    }

    /// The listed service with this id, if `caller` may see it.
    pub fn service(&self, caller: &Caller, id: &str) -> Result<Option<Arc<Service>>, Refusal> {
        self.catalog.listed(&caller.account, id)
    }

    /// Asks every replica to load every source again. Await the result to wait for that, for at most 30 s, or drop it.
    pub fn refresh_catalog(&self, caller: &Caller) -> impl Future<Output = ()> + use<> {
        tracing::info!(target: AUDIT_TARGET, account = caller.account.name, action = "refresh", "request");
        let (catalog, (done, finished)) = (self.catalog.clone(), tokio::sync::oneshot::channel());
        self.engine.spawn(async move {
            catalog.refresh().await;
            done.send(()).ok();
        });
        async { finished.await.unwrap_or_default() }
    }

    /// The state of each source.
    pub fn sources(&self) -> Vec<SourceStatus> {
        self.catalog.statuses()
    }

    /// How many operations this replica holds.
    pub fn load(&self) -> Load {
        self.engine.load()
    }

    /// Whether this replica can serve, as of its last look at the store.
    pub fn readiness(&self) -> Result<(), Fault> {
        self.engine.readiness()
    }

    /// Stops all work and hands it to the other replicas. Runs go on, and are rejoined.
    pub async fn shut_down(&self) {
        self.engine.shut_down().await;
    }
}
