//! What lets every replica give a poll the same answer, and most of them without reading the store.
//!
//! Only a record's removal changes the report of an operation that has ended. So a replica answers from memory for a
//! short lease, and takes none on a record that is being deleted; and a removal waits for leases to run out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use quick_cache::sync::Cache;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{Operation, Record, Records, Status, Subject, keys};
use crate::{
    Account, Fault, ids,
    osb::LastOperation,
    store::{Plain, unless_raced},
};

const LEASE: Duration = Duration::from_millis(50);
const LEASES: usize = 4096;
/// Removals are remembered in 256 lists, by the start of their key's digest.
const REMOVALS_IN_A_LIST: usize = 32;

struct Lease {
    token: String,
    owner: String,
    report: LastOperation,
    until: Instant,
    is_being_renewed: AtomicBool,
}

pub(super) struct Leases {
    by_key: Cache<String, Arc<Lease>>,
    /// When this replica had stored each delete. Only speed depends on it.
    closed: Cache<String, Instant>,
}

impl Default for Leases {
    fn default() -> Self {
        Self { by_key: Cache::new(LEASES), closed: Cache::new(LEASES) }
    }
}

fn may_lease<T>(record: &Record<T>) -> bool {
    record.status == Status::Ready && !record.is_closing() && !record.operations.is_empty()
}

impl Leases {
    pub(super) fn end(&self, key: &str) {
        self.by_key.remove(key);
    }

    pub(super) fn note_written<T>(&self, record: &Record<T>) {
        if let Some(delete) = record.pending().filter(|it| it.action.deletes() && !self.closed.contains_key(&it.id)) {
            self.closed.insert(delete.id.clone(), Instant::now());
        }
    }

    /// When the last lease on a record that is being deleted ends.
    pub(super) fn end_before_removal<T>(&self, record: &Record<T>) -> Option<Instant> {
        let delete = record.operations.last().filter(|_| record.is_closing())?;
        Some(self.closed.remove(&delete.id).map_or_else(Instant::now, |(_, at)| at) + LEASE)
    }

    /// When the last lease on a record that was just removed with no warning ends.
    pub(super) fn end_after_removal<T>(record: &Record<T>) -> Option<Instant> {
        may_lease(record).then(|| Instant::now() + LEASE)
    }
}

fn list_of(digest: &str) -> String {
    format!("{}{}", keys::DELETED, &digest[..2])
}

/// The list for a delete's report, and its name there.
fn reports_of(key: &str, token: &str) -> (String, String) {
    let digest = ids::digest(format!("{key}\n{token}"));
    (format!("{}reports-{}", keys::DELETED, &digest[..1]), digest)
}

fn listed<T: DeserializeOwned>(list: Option<Plain>) -> Result<Vec<T>, Fault> {
    list.map_or(Ok(Vec::new()), |list| Ok(list.parse()?.value))
}

impl Records {
    pub(crate) fn leased_report(&self, account: &Account, key: &str, token: &str) -> Option<LastOperation> {
        let lease = self.leases.by_key.get(key)?;
        let left = lease.until.saturating_duration_since(Instant::now());
        let holds = lease.token == token && !left.is_zero() && account.sees_records_of(&lease.owner);
        // One caller reads early, so that the others never have to.
        let must_renew = || left < LEASE / 2 && !lease.is_being_renewed.swap(true, Ordering::Relaxed);
        (holds && !must_renew()).then(|| lease.report.clone())
    }

    /// `read_at` is when the read of `record` began. Only the newest operation is leased, since older ones are forgotten.
    pub(crate) fn lease_report<T: Subject>(&self, record: &Record<T>, operation: &Operation, read_at: Instant) {
        let is_newest = record.operations.last().is_some_and(|last| last.id == operation.id);
        if may_lease(record) && is_newest && operation.ending.is_some() {
            let (token, owner, report) = (operation.token(), record.owner.clone(), operation.report());
            let lease = Lease { token, owner, report, until: read_at + LEASE, is_being_renewed: false.into() };
            self.leases.by_key.insert(T::key(record), Arc::new(lease));
        }
    }

    /// Whether a record of this key is among the last few thousand that an operation removed.
    pub(crate) async fn was_removed(&self, key: &str) -> Result<bool, Fault> {
        let digest = ids::digest(key);
        Ok(listed::<String>(self.vault.get_intact(&list_of(&digest)).await?.0)?.contains(&digest))
    }

    pub(super) async fn note_removal(&self, key: &str) -> Result<(), Fault> {
        let digest = ids::digest(key);
        self.put_in_front(&list_of(&digest), digest).await
    }

    /// What a delete had to say of a record that is gone. Only its own token, which cannot be guessed, finds that.
    pub(crate) async fn parting_report(&self, key: &str, token: &str) -> Result<Option<LastOperation>, Fault> {
        let (list_key, digest) = reports_of(key, token);
        let reports: Vec<(String, LastOperation)> = listed(self.vault.get_intact(&list_key).await?.0)?;
        Ok(reports.into_iter().find(|(of, _)| *of == digest).map(|(_, report)| report))
    }

    pub(super) async fn keep_parting_report<T>(&self, key: &str, record: &Record<T>) -> Result<(), Fault> {
        let last = record.operations.last().map(|operation| (operation.token(), operation.report()));
        let Some((token, report)) = last.filter(|(_, report)| report.noteworthy) else { return Ok(()) };
        let (list_key, digest) = reports_of(key, &token);
        self.put_in_front(&list_key, (digest, report)).await
    }

    async fn put_in_front<T>(&self, list_key: &str, item: T) -> Result<(), Fault>
    where
        T: Clone + PartialEq + Serialize + DeserializeOwned + Sync,
    {
        loop {
            let (list, version) = self.vault.get_intact(list_key).await?;
            let mut list: Vec<T> = listed(list)?;
            list.retain(|other| *other != item);
            list.truncate(REMOVALS_IN_A_LIST - 1);
            list.insert(0, item.clone());
            if unless_raced(self.vault.put(list_key, &list, false, version).await)?.is_some() {
                return Ok(());
            }
        }
    }
}
