//! Encryption around any store.

use std::sync::{Arc, Mutex};

use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Entry, Keyring, Keys, MAX_VALUE_BYTES, Selection, Store, StoreError, Unreadable, Version, Write, any_entry,
    damage::Cause, entries, keys::Opened, rotation::Rings,
};
use crate::{During, Fault, SharedReads, lock};

/// A value with the version that a write must name to replace it.
#[derive(Debug, Clone)]
pub(crate) struct Versioned<T> {
    pub(crate) value: T,
    pub(crate) version: Version,
}

/// A decrypted entry.
pub(crate) struct Plain {
    pub(crate) key: String,
    pub(crate) json: Vec<u8>,
    pub(crate) unfinished: bool,
    pub(crate) version: Version,
    pub(crate) key_number: u32,
}

impl Plain {
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<Versioned<T>, Fault> {
        // Serde's message could quote a secret.
        let value = serde_json::from_slice(&self.json)
            .map_err(|error| Fault::new(format!("record {} cannot be read at byte {}", self.key, error.column())))?;
        Ok(Versioned { value, version: self.version.clone() })
    }
}

/// A store in which every value is encrypted.
pub struct Vault {
    store: Arc<dyn Store>,
    pub(super) keys: Keys,
    pub(super) rings: Mutex<Rings>,
    reads: SharedReads<Result<Option<Entry>, Fault>>,
    broker_id: String,
}

impl Vault {
    /// Opens a store, making the first key if the store is new.
    ///
    /// It fails, and changes nothing, if the key is missing or wrong or the format is newer.
    pub async fn open(store: Arc<dyn Store>, keys: Keys) -> Result<Self, Fault> {
        // Read in this order, a record implies that its key was there to be loaded.
        let sample = any_entry(&*store).await?;
        let rings = Mutex::new(Rings::first(&keys, sample.is_none()).await?);
        let mut vault = Self { store, keys, rings, reads: SharedReads::default(), broker_id: String::new() };
        vault.broker_id = vault.identify(sample).await?;
        Ok(vault)
    }

    /// An id that all replicas on this store share, and no other broker has.
    pub fn broker_id(&self) -> &str {
        &self.broker_id
    }

    /// The keys as last loaded.
    pub fn ring(&self) -> Arc<Keyring> {
        lock(&self.rings).current.clone()
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.store
    }

    /// The outer error is the keys'; the inner one is this record's alone.
    pub(crate) async fn examine(&self, entry: Entry) -> Result<Result<Plain, Unreadable>, Fault> {
        let mut opened = self.ring().open(&entry.key, &entry.value);
        if opened.as_ref().is_err_and(|unreadable| unreadable.cause == Cause::KeyMissing) {
            self.reload_keys().await?;
            opened = self.ring().open(&entry.key, &entry.value);
        }
        let Entry { key, version, .. } = entry;
        Ok(opened.map(|Opened { json, unfinished, key_number }| Plain { key, json, unfinished, version, key_number }))
    }

    pub(crate) async fn unseal(&self, entry: Entry) -> Result<Plain, Fault> {
        Ok(self.examine(entry).await??)
    }

    pub(crate) async fn get_sealed(&self, key: &str) -> Result<Option<Entry>, Fault> {
        match self.store.is_shared() {
            true => self.reads.get(key, || self.store.get(key)).await,
            false => self.store.get(key).await,
        }
    }

    pub(crate) async fn get_plain(&self, key: &str) -> Result<Option<Plain>, Fault> {
        let Some(entry) = self.get_sealed(key).await? else { return Ok(None) };
        self.unseal(entry).await.map(Some)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Versioned<T>>, Fault> {
        self.get_plain(key).await?.map(|plain| plain.parse()).transpose()
    }

    /// Reads a record that can be made again, so a damaged one counts as none. The version is the one to replace.
    pub(crate) async fn get_intact(&self, key: &str) -> Result<(Option<Plain>, Option<Version>), Fault> {
        let Some(entry) = self.get_sealed(key).await? else { return Ok((None, None)) };
        let version = Some(entry.version.clone());
        Ok((self.unless_damaged(entry).await?, version))
    }

    pub(crate) async fn unless_damaged(&self, entry: Entry) -> Result<Option<Plain>, Fault> {
        self.examine(entry).await?.map(Some).or_else(|unreadable| unreadable.pass_over().map(|()| None))
    }

    /// The selected entries. The outer error ends the listing; the inner one is a single record's.
    pub(crate) fn scan<'a>(
        &'a self,
        selection: Selection<'a>,
    ) -> impl Stream<Item = Result<Result<Plain, Unreadable>, Fault>> + Send + 'a {
        let examine = move |entry: Entry| async move {
            match self.examine(entry).await? {
                // A store may list unfinished records from copies, and only the copy may be damaged.
                Err(unreadable) if unreadable.is_damage() && !matches!(selection, Selection::Prefix(_)) => {
                    match self.get_sealed(&unreadable.key).await? {
                        Some(original) => self.examine(original).await,
                        None => Ok(Err(unreadable)),
                    }
                }
                examined => Ok(examined),
            }
        };
        entries(self.store(), selection).and_then(examine).boxed()
    }

    /// Every selected record that is not damaged.
    pub(crate) async fn list(&self, selection: Selection<'_>) -> Result<Vec<Plain>, Fault> {
        let intact = |examined: Result<Plain, Unreadable>| {
            std::future::ready(examined.map(Some).or_else(|unreadable| unreadable.pass_over().map(|()| None)))
        };
        self.scan(selection).try_filter_map(intact).try_collect().await
    }

    pub(crate) async fn put(
        &self,
        key: &str,
        value: &(impl Serialize + Sync),
        unfinished: bool,
        replaces: Option<Version>,
    ) -> Result<Version, StoreError> {
        let json = serde_json::to_vec(value).during(format_args!("encoding record {key}"))?;
        self.put_json(key, &json, unfinished, replaces).await
    }

    pub(crate) async fn put_json(
        &self,
        key: &str,
        json: &[u8],
        unfinished: bool,
        mut replaces: Option<Version>,
    ) -> Result<Version, StoreError> {
        let mut written = None;
        loop {
            let permit = self.permit_to_seal().await?;
            let value = permit.ring.seal(key, json, unfinished)?;
            if value.len() > MAX_VALUE_BYTES {
                return Err(
                    Fault::new(format!("record {key} would be larger than {} KiB", MAX_VALUE_BYTES >> 10)).into()
                );
            }
            let version =
                match (self.store.put(Write { key: key.to_owned(), value, unfinished, replaces }).await, written) {
                    (Err(StoreError::Conflict), Some(version)) => return Ok(version),
                    (result, _) => result?,
                };
            if !self.has_outlived(&permit).await? {
                return Ok(version);
            }
            (replaces, written) = (Some(version.clone()), Some(version));
        }
    }

    /// Deletes a key, whatever it holds.
    pub(crate) async fn discard(&self, key: &str) -> Result<(), Fault> {
        while let Some(entry) = self.store.get(key).await? {
            match self.store.delete(key, &entry.version).await {
                Ok(()) => break,
                Err(StoreError::Conflict) => {}
                Err(StoreError::Fault(fault)) => return Err(fault),
            }
        }
        Ok(())
    }
}

/// For a write that another writer may as well have made.
pub(crate) fn unless_raced<T>(written: Result<T, StoreError>) -> Result<Option<T>, Fault> {
    match written {
        Ok(written) => Ok(Some(written)),
        Err(StoreError::Conflict) => Ok(None),
        Err(StoreError::Fault(fault)) => Err(fault),
    }
}
