//! Typed access to records, and news of their changes.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use quick_cache::sync::Cache;
use tokio::sync::broadcast;

use super::{Binding, Operation, Record, Subject, keys};
use crate::{
    Fault, Service,
    osb::LastOperation,
    store::{Change, Plain, Selection, StoreError, Vault, Versioned},
};

const CACHED_SERVICES: usize = 256;
const CACHED_POLLS: usize = 4096;
const REWATCH_DELAY: Duration = Duration::from_secs(1);
/// How long a waiter trusts the watch before it looks for itself.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) type Stored<T> = Versioned<Record<T>>;

/// The report of an operation that has ended, which never changes again.
pub(crate) struct FinalPoll {
    pub(crate) token: String,
    pub(crate) owner: String,
    pub(crate) report: LastOperation,
}

pub(crate) struct Records {
    pub(crate) vault: Vault,
    /// One for each record. Only the record's deletion makes it untrue.
    pub(crate) final_polls: Cache<String, Arc<FinalPoll>>,
    /// Keys that were deleted lately.
    pub(crate) deleted: Cache<String, ()>,
    services: Cache<String, Arc<Service>>,
    changes: broadcast::Sender<Arc<str>>,
}

/// Tells of changes made after it was taken.
pub(crate) struct News(broadcast::Receiver<Arc<str>>);

impl News {
    /// Waits until a key that starts with `prefix` may have changed.
    pub(crate) async fn of(&mut self, prefix: &str) {
        let relevant = async { while self.0.recv().await.is_ok_and(|key| !key.starts_with(prefix)) {} };
        tokio::time::timeout(LONGEST_WAIT, relevant).await.ok();
    }
}

impl Records {
    pub(crate) fn new(vault: Vault) -> Self {
        Self {
            vault,
            final_polls: Cache::new(CACHED_POLLS),
            deleted: Cache::new(CACHED_POLLS),
            services: Cache::new(CACHED_SERVICES),
            changes: broadcast::Sender::new(1024),
        }
    }

    pub(crate) async fn get<T: Subject>(&self, key: &str) -> Result<Option<Stored<T>>, Fault> {
        self.vault.get(key).await
    }

    pub(crate) async fn bindings_of(&self, instance_id: &str) -> Result<Vec<Stored<Binding>>, Fault> {
        self.vault.list(Selection::Prefix(&keys::bindings_of(instance_id))).await?.iter().map(Plain::parse).collect()
    }

    /// Writes `record` in place of `previous`, or as a new one.
    pub(crate) async fn put<T: Subject>(
        &self,
        record: Record<T>,
        previous: Option<&Stored<T>>,
    ) -> Result<Stored<T>, StoreError> {
        let (key, replaces) = (T::key(&record), previous.map(|previous| previous.version.clone()));
        let version = self.vault.put(&key, &record, record.is_unfinished(), replaces).await?;
        self.note(Change::Written(key));
        Ok(Stored { value: record, version })
    }

    pub(crate) async fn delete<T: Subject>(&self, stored: &Stored<T>) -> Result<(), StoreError> {
        let key = T::key(&stored.value);
        self.vault.store().delete(&key, &stored.version).await?;
        self.note(Change::Deleted(key));
        Ok(())
    }

    /// Applies `change` to the latest record until the write holds, starting from `known` if it is
    /// given. Returns `None` if the record is gone or `change` declines by returning `None`.
    pub(crate) async fn modify<T: Subject>(
        &self,
        key: &str,
        mut known: Option<Stored<T>>,
        mut change: impl FnMut(&mut Record<T>) -> Option<()> + Send,
    ) -> Result<Option<Stored<T>>, Fault> {
        loop {
            let current = match known.take() {
                Some(known) => Some(known),
                None => self.get(key).await?,
            };
            let Some(current) = current else { return Ok(None) };
            let mut record = current.value.clone();
            if change(&mut record).is_none() {
                return Ok(None);
            }
            match self.put(record, Some(&current)).await {
                Ok(stored) => return Ok(Some(stored)),
                Err(StoreError::Conflict) => {}
                Err(StoreError::Fault(fault)) => return Err(fault),
            }
        }
    }

    pub(crate) async fn service(&self, digest: &str) -> Result<Arc<Service>, Fault> {
        let load = async {
            let stored = self.vault.get(&keys::service(digest)).await?;
            stored.map(|stored| stored.value).ok_or_else(|| Fault(format!("stored service {digest} is missing")))
        };
        self.services.get_or_insert_async(digest, load).await
    }

    /// Stores a service, once, before any record points at it.
    pub(crate) async fn keep_service(&self, digest: &str, service: &Arc<Service>) -> Result<(), Fault> {
        let store = async {
            match self.vault.put(&keys::service(digest), service, false, None).await {
                Ok(_) | Err(StoreError::Conflict) => Ok(service.clone()),
                Err(StoreError::Fault(fault)) => Err(fault),
            }
        };
        self.services.get_or_insert_async(digest, store).await.map(drop)
    }

    /// Lets later polls of an operation that has ended be answered from memory.
    pub(crate) fn remember_ending<T: Subject>(&self, record: &Record<T>, operation: &Operation) {
        let known = FinalPoll { token: operation.token(), owner: record.owner.clone(), report: operation.report() };
        self.final_polls.insert(T::key(record), Arc::new(known));
    }

    pub(crate) fn news(&self) -> News {
        News(self.changes.subscribe())
    }

    fn note(&self, change: Change) {
        let (Change::Written(key) | Change::Deleted(key)) = &change;
        if matches!(change, Change::Deleted(_)) {
            self.final_polls.remove(key);
            self.deleted.insert(key.clone(), ());
        }
        self.changes.send(key.as_str().into()).ok();
    }

    /// Follows other replicas' writes. Only speed depends on it: no decision does.
    pub(crate) async fn follow_store(&self) {
        loop {
            match self.vault.store().watch().await {
                Ok(mut changes) => {
                    self.final_polls.clear();
                    while let Some(change) = changes.next().await {
                        self.note(change);
                    }
                }
                Err(fault) => tracing::debug!(%fault, "cannot watch the store"),
            }
            tokio::time::sleep(REWATCH_DELAY).await;
        }
    }
}
