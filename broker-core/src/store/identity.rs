//! The record that names the broker, and that proves the key and the format at start-up. It is kept twice.

use std::pin::pin;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{Entry, Selection, Unreadable, Vault, damage::Cause, unless_raced};
use crate::{Fault, ids};

/// The last record to get a new key, so that no start succeeds without an old key that is still needed.
pub(crate) const IDENTITY: &str = "broker";
/// The first record to get a new key, so that whoever can read it has that key.
pub(crate) const COPY: &str = "broker-copy";
/// A key that fails on this many records and opens none is wrong.
const MOST_MISMATCHES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Identity {
    id: String,
    /// The key with which every record has been sealed, or 0 if that is not known.
    sealed_with: u32,
}

impl Vault {
    /// The broker's id. `sample` is any record of the store. Only a store that has never had an id is written to.
    pub(super) async fn identify(&self, sample: Option<Entry>) -> Result<String, Fault> {
        let mut doubt = None;
        if let Some(sample) = &sample {
            doubt = self.examine(sample.clone()).await?.err();
        }
        if let Some(newer) = doubt.take_if(|doubt| doubt.is_newer()) {
            return Err(newer.into());
        }
        loop {
            let (mut id, mut remains) = (None, None);
            for key in [COPY, IDENTITY] {
                let Some(entry) = self.store().get(key).await? else { continue };
                remains = Some(ids::digest(&entry.value));
                match self.examine(entry).await? {
                    Ok(plain) => id = Some(plain.parse::<Identity>()?.value.id),
                    Err(unreadable) => self.blame_record(unreadable).await?,
                }
            }
            if id.is_none() && remains.is_some() {
                tracing::error!("the broker's id is lost, so what earlier runs left in a cluster will not be swept");
            }
            // An id that is lost is made from what is left of it, so that all replicas agree.
            if let Some(id) = id.or(remains) {
                return Ok(id);
            }
            if let Some(doubt) = doubt.take() {
                self.blame_record(doubt).await?;
            }
            let sealed_with = self.ring().newest().filter(|_| sample.is_none()).unwrap_or_default();
            unless_raced(self.put(IDENTITY, &Identity { id: ids::random(), sealed_with }, false, None).await)?;
        }
    }

    /// Fails unless another record shows that the fault is this record's, and not the key's.
    async fn blame_record(&self, unreadable: Unreadable) -> Result<(), Fault> {
        let (mut others, mut mismatches) = (pin!(self.scan(Selection::Prefix(""))), 0);
        while unreadable.is_damage()
            && mismatches < MOST_MISMATCHES
            && let Some(other) = others.try_next().await?
        {
            match other {
                Ok(other) if [Cause::Damaged, Cause::Mismatch(other.key_number)].contains(&unreadable.cause) => {
                    return unreadable.pass_over();
                }
                Err(other) if other.cause == unreadable.cause => mismatches += 1,
                _ => {}
            }
        }
        Err(Fault::new(unreadable.to_string()))
    }

    fn identity(&self, sealed_with: u32) -> Identity {
        Identity { id: self.broker_id().to_owned(), sealed_with }
    }

    /// Writes again whichever of the two is damaged or missing, and gives the copy the newest key.
    /// Returns that key's number, and that of the key with which every record has been sealed.
    pub(crate) async fn keep_identity(&self) -> Result<(u32, u32), Fault> {
        let newest = loop {
            let ((copy, version), newest) = (self.get_intact(COPY).await?, self.ring().newest().unwrap_or_default());
            if copy.is_some_and(|copy| copy.key_number >= newest)
                || unless_raced(self.put(COPY, &self.identity(0), false, version).await)?.is_some()
            {
                break newest;
            }
        };
        match self.get_intact(IDENTITY).await? {
            (Some(plain), _) => Ok((newest, plain.parse::<Identity>()?.value.sealed_with)),
            (None, version) => {
                unless_raced(self.put(IDENTITY, &self.identity(0), false, version).await).map(|_| (newest, 0))
            }
        }
    }

    pub(super) async fn note_sealed_with(&self, key: u32) -> Result<(), Fault> {
        loop {
            let (_, version) = self.get_intact(IDENTITY).await?;
            if unless_raced(self.put(IDENTITY, &self.identity(key), false, version).await)?.is_some() {
                return Ok(());
            }
        }
    }

    /// Whether the store takes writes. It creates a key that exists, which changes nothing and which a full etcd
    /// refuses like any other write.
    pub(crate) async fn check_writable(&self) -> Result<(), Fault> {
        unless_raced(self.put(IDENTITY, &self.identity(0), false, None).await).map(drop)
    }
}
