//! Where services come from.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Fault, Service};

/// Yields services, such as those in one registry.
#[async_trait]
pub trait Source: Send + Sync {
    /// A name that no other source of the broker has.
    fn name(&self) -> &str;

    /// Everything that the source holds now. After a [`Fault`], its last services stay listed.
    async fn load(&self) -> Result<Vec<Found>, Fault>;

    /// Whether each replica reads a copy of its own, such as a folder on its disk, which may be behind the others'.
    fn is_local(&self) -> bool {
        false
    }
}

/// One item of a source.
#[derive(Debug, Clone)]
pub struct Found {
    /// Where it is, such as an image name. It stays the same when the item changes.
    pub origin: String,
    /// Its service, or why it has none. With a permanent fault it leaves the catalog, and with another its last
    /// service stays listed.
    pub service: Result<Arc<Service>, Fault>,
}

/// How a source is doing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SourceStatus {
    /// Its name.
    pub name: String,
    /// How many of its services are listed.
    pub services: usize,
    /// When this replica last loaded it.
    pub loaded_at: Option<Timestamp>,
    /// Why its latest load failed, if it did.
    pub fault: Option<String>,
    /// Its items that have a problem.
    pub skipped: Vec<Skipped>,
}

/// An item with a problem.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// Where it is.
    pub origin: String,
    /// What is wrong.
    pub reason: String,
}

/// Services that are part of the program.
pub struct FixedSource {
    name: String,
    services: Vec<Arc<Service>>,
}

impl FixedSource {
    /// A source that always yields `services`.
    pub fn new(name: impl Into<String>, services: impl IntoIterator<Item = Service>) -> Self {
        Self { name: name.into(), services: services.into_iter().map(Arc::new).collect() }
    }
}

#[async_trait]
impl Source for FixedSource {
    fn name(&self) -> &str {
        &self.name
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let found =
            |service: &Arc<Service>| Found { origin: service.offering.name.clone(), service: Ok(service.clone()) };
        Ok(self.services.iter().map(found).collect())
    }

    fn is_local(&self) -> bool {
        true
    }
}
