//! Typed access to records, and news of their changes.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use quick_cache::sync::Cache;
use tokio::{sync::broadcast, time::Instant};

use super::{Binding, Operation, Record, Status, Subject, keys, polls::Leases, state::SeenSwaps};
use crate::{
    Fault, Service,
    store::{Change, Plain, Selection, StoreError, Vault, Versioned, unless_raced},
};

const CACHED_SERVICES: usize = 256;
const REMEMBERED_ENDINGS: usize = 4096;
const REWATCH_DELAY: Duration = Duration::from_secs(1);
/// How long a waiter trusts the watch before it looks for itself.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub(crate) type Stored<T> = Versioned<Record<T>>;

pub(crate) struct Records {
    pub(crate) vault: Vault,
    pub(super) leases: Leases,
    pub(super) seen_swaps: SeenSwaps,
    /// The ids of the operations that this replica has lately stored as ended.
    ended: Cache<String, ()>,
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
            leases: Leases::default(),
            seen_swaps: SeenSwaps::default(),
            ended: Cache::new(REMEMBERED_ENDINGS),
            services: Cache::new(CACHED_SERVICES),
            changes: broadcast::Sender::new(1024),
        }
    }

    pub(crate) async fn get<T: Subject>(&self, key: &str) -> Result<Option<Stored<T>>, Fault> {
        self.vault.get(key).await
    }

    /// A damaged one is left out, or its instance could not be deleted either.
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
        self.leases.note_written(&record);
        for operation in record.operations.iter().filter(|it| it.ending.is_some() && !it.cleaned) {
            self.ended.insert(operation.id.clone(), ());
        }
        self.note(&key);
        Ok(Stored { value: record, version })
    }

    pub(crate) async fn delete<T: Subject>(&self, stored: &Stored<T>) -> Result<(), StoreError> {
        let (key, record) = (T::key(&stored.value), &stored.value);
        // The only replica of a store ends its own leases.
        let outwait = async |leases_end: Option<Instant>| {
            if let Some(end) = leases_end.filter(|end| self.vault.store().is_shared() && *end > Instant::now()) {
                tokio::time::sleep_until(end).await;
            }
        };
        if record.status == Status::Deleted {
            self.note_removal(&key).await?;
            self.keep_parting_report(&key, record).await?;
        }
        outwait(self.leases.end_before_removal(record)).await;
        self.vault.store().delete(&key, &stored.version).await?;
        self.note(&key);
        outwait(Leases::end_after_removal(record)).await;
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
        let lost = || Fault::new(format!("stored service {digest} is missing or damaged; see `chandler repair-store`"));
        self.intact_service(digest).await?.ok_or_else(lost)
    }

    pub(crate) async fn intact_service(&self, digest: &str) -> Result<Option<Arc<Service>>, Fault> {
        let load = async {
            let (plain, _) = self.vault.get_intact(&keys::service(digest)).await.map_err(Some)?;
            Ok(plain.ok_or(None)?.parse().map_err(Some)?.value)
        };
        self.services
            .get_or_insert_async(digest, load)
            .await
            .map(Some)
            .or_else(|fault: Option<Fault>| fault.map_or(Ok(None), Err))
    }

    /// Stores a service before any record points at it. The store is asked each time: it may have been restored from
    /// a snapshot, or damaged, since this replica last looked.
    pub(crate) async fn keep_service(&self, digest: &str, service: &Arc<Service>) -> Result<(), Fault> {
        let key = keys::service(digest);
        if let (None, damaged) = self.vault.get_intact(&key).await? {
            unless_raced(self.vault.put(&key, service, false, damaged).await)?;
        }
        self.services.insert(digest.to_owned(), service.clone());
        Ok(())
    }

    /// Whether an operation waits though it has ended: the record is stale, or the store has gone back in time.
    pub(crate) fn waits_again(&self, operation: &Operation) -> bool {
        operation.ending.is_none() && operation.checkpoint.is_none() && self.ended.contains_key(&operation.id)
    }

    pub(crate) fn news(&self) -> News {
        News(self.changes.subscribe())
    }

    fn note(&self, key: &str) {
        self.leases.end(key);
        self.changes.send(key.into()).ok();
    }

    /// Follows other replicas' writes. Only speed depends on it: no decision does.
    pub(crate) async fn follow_store(&self) {
        loop {
            match self.vault.store().watch().await {
                Ok(mut changes) => {
                    while let Some(Change::Written(key) | Change::Deleted(key)) = changes.next().await {
                        self.note(&key);
                    }
                }
                Err(fault) => tracing::debug!(%fault, "cannot watch the store"),
            }
            tokio::time::sleep(REWATCH_DELAY).await;
        }
    }
}
