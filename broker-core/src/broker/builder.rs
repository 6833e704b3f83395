//! Putting a broker together and starting it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::Broker;
use crate::{
    Authorizer, Fault, Limits, Observer, Runner, Source, catalog::Catalog, engine::Engine, ids, record::Records,
    store::Vault,
};

const HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

/// The parts of a [`Broker`].
pub struct Builder {
    vault: Vault,
    sources: Vec<Arc<dyn Source>>,
    required_sources: Vec<String>,
    source_settings: String,
    runners: HashMap<String, Arc<dyn Runner>>,
    authorizer: Option<Arc<dyn Authorizer>>,
    observer: Option<Arc<dyn Observer>>,
    limits: Limits,
    replica_name: Option<String>,
    refresh_interval: Option<Duration>,
    waits_for_sources: bool,
}

impl Builder {
    pub(super) fn new(vault: Vault) -> Self {
        Self {
            vault,
            sources: Vec::new(),
            required_sources: Vec::new(),
            source_settings: String::new(),
            runners: HashMap::new(),
            authorizer: None,
            observer: None,
            limits: Limits::default(),
            replica_name: None,
            refresh_interval: None,
            waits_for_sources: true,
        }
    }

    /// The [id](Vault::broker_id) of the broker that it builds.
    pub fn broker_id(&self) -> &str {
        self.vault.broker_id()
    }

    /// Adds a source. When two services have one name or id, the earlier source's is listed.
    pub fn source(mut self, source: impl Source + 'static) -> Self {
        self.sources.push(Arc::new(source));
        self
    }

    /// Makes [`start`](Self::start) fail if the first load of this source does. Other replicas then keep their catalog.
    pub fn require_source(mut self, name: impl Into<String>) -> Self {
        self.required_sources.push(name.into());
        self
    }

    /// Describes, in any words, how the sources are set up. While replicas differ in that or in their sources' names,
    /// as in a rolling upgrade, all serve the catalog of those that came last. Only a digest of it is stored.
    pub fn source_settings(mut self, settings: impl Into<String>) -> Self {
        self.source_settings = settings.into();
        self
    }

    /// Sets the runner for services of `kind`.
    pub fn runner(mut self, kind: &str, runner: impl Runner + 'static) -> Self {
        self.runners.insert(kind.to_owned(), Arc::new(runner));
        self
    }

    /// Turns on the user check.
    pub fn authorizer(mut self, authorizer: Arc<dyn Authorizer>) -> Self {
        self.authorizer = Some(authorizer);
        self
    }

    /// Reports each finished operation to `observer`.
    pub fn observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Names this replica. After a restart under the same name it resumes its work without delay.
    pub fn replica_name(mut self, name: impl Into<String>) -> Self {
        self.replica_name = Some(name.into());
        self
    }

    /// Loads the sources again after each `interval`.
    pub fn refresh_every(mut self, interval: Duration) -> Self {
        self.refresh_interval = Some(interval);
        self
    }

    /// Makes [`start`](Self::start) wait only for the sources that have no stored catalog.
    pub fn serve_stored_catalog_at_once(mut self) -> Self {
        self.waits_for_sources = false;
        self
    }

    /// Resumes unfinished operations and loads the catalog. Needs a tokio runtime.
    pub async fn start(self) -> Result<Broker, Fault> {
        let records = Arc::new(Records::new(self.vault));
        let replica = ids::random();
        let catalog =
            Arc::new(Catalog::open(records.clone(), self.sources, &self.source_settings, replica.clone()).await?);
        let name = self.replica_name.unwrap_or_else(ids::random);
        let engine = Engine::start(records.clone(), self.runners, self.limits, self.observer, replica, name).await;
        let spawn = |task| engine.spawn(task);
        let started = catalog.start(spawn, self.refresh_interval, self.waits_for_sources, &self.required_sources);
        if let Err(fault) = started.await {
            tokio::time::timeout(HANDOVER_TIMEOUT, engine.shut_down()).await.ok();
            return Err(fault);
        }
        Ok(Broker { records, catalog, engine, authorizer: self.authorizer })
    }
}
