//! Encryption around any store.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Entry, Keyring, Keys, MAX_VALUE_BYTES, Selection, Store, StoreError, Version, Write, any_entry, entries,
    keys::Envelope,
};
use crate::{During, Fault, SharedReads, ids, lock};

/// The record that names the broker, and that proves the key and the format at start-up.
const IDENTITY_KEY: &str = "broker";

#[derive(Serialize, Deserialize)]
struct Identity {
    id: String,
    /// The key with which every record has been sealed.
    sealed_with: u32,
}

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
}

impl Plain {
    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<Versioned<T>, Fault> {
        // Serde's message could quote a secret.
        let value = serde_json::from_slice(&self.json)
            .map_err(|error| Fault(format!("record {} cannot be read at byte {}", self.key, error.column())))?;
        Ok(Versioned { value, version: self.version.clone() })
    }
}

/// A store in which every value is encrypted.
pub struct Vault {
    store: Arc<dyn Store>,
    keys: Keys,
    ring: Mutex<Arc<Keyring>>,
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
        let mut ring = keys.load().await?;
        match sample {
            Some(entry) => drop(ring.open(&entry.key, &Envelope::read(&entry.key, &entry.value)?)?),
            None if ring.newest().is_none() => ring = keys.add_after(&ring).await?,
            None => {}
        }
        let fresh = Identity { id: ids::random(), sealed_with: ring.newest().unwrap_or_default() };
        let ring = Mutex::new(Arc::new(ring));
        let mut vault = Self { store, keys, ring, reads: SharedReads::default(), broker_id: String::new() };
        loop {
            if let Some(identity) = vault.get::<Identity>(IDENTITY_KEY).await? {
                vault.broker_id = identity.value.id;
                return Ok(vault);
            }
            if let Err(StoreError::Fault(fault)) = vault.put(IDENTITY_KEY, &fresh, false, None).await {
                return Err(fault);
            }
        }
    }

    /// An id that all replicas on this store share, and no other broker has.
    pub fn broker_id(&self) -> &str {
        &self.broker_id
    }

    /// The keys as last loaded.
    pub fn ring(&self) -> Arc<Keyring> {
        lock(&self.ring).clone()
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.store
    }

    async fn reload_keys(&self) -> Result<Arc<Keyring>, Fault> {
        let loaded = Arc::new(self.keys.load().await?);
        let mut ring = lock(&self.ring);
        // If the secret is deleted or replaced, carrying on with the known keys loses nothing.
        if !loaded.extends(&ring) {
            return Err(Fault(
                "the encryption key in use is gone from its secret; put it back before a restart".into(),
            ));
        }
        *ring = loaded.clone();
        Ok(loaded)
    }

    pub(crate) async fn unseal(&self, entry: Entry) -> Result<Plain, Fault> {
        let envelope = Envelope::read(&entry.key, &entry.value)?;
        let mut ring = self.ring();
        if !ring.has(envelope.key_number) {
            ring = self.reload_keys().await?;
        }
        let (json, unfinished) = (ring.open(&entry.key, &envelope)?, envelope.unfinished);
        Ok(Plain { key: entry.key, json, unfinished, version: entry.version })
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

    /// The selected entries. The outer error ends the listing; the inner one is a single record's.
    pub(crate) fn scan<'a>(
        &'a self,
        selection: Selection<'a>,
    ) -> impl Stream<Item = Result<Result<Plain, Fault>, Fault>> + Send + 'a {
        entries(self.store(), selection).and_then(move |entry| async move { Ok(self.unseal(entry).await) }).boxed()
    }

    /// Every record under a prefix, or the first failure.
    pub(crate) async fn list(&self, selection: Selection<'_>) -> Result<Vec<Plain>, Fault> {
        self.scan(selection).map(Result::flatten).try_collect().await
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
        replaces: Option<Version>,
    ) -> Result<Version, StoreError> {
        let value = self.ring().seal(key, json, unfinished)?;
        if value.len() > MAX_VALUE_BYTES {
            return Err(Fault(format!("record {key} would be larger than {} KiB", MAX_VALUE_BYTES >> 10)).into());
        }
        self.store.put(Write { key: key.to_owned(), value, unfinished, replaces }).await
    }

    /// Whether a key was added since all records were last sealed.
    pub(crate) async fn needs_resealing(&self) -> Result<bool, Fault> {
        let newest = self.reload_keys().await?.newest();
        Ok(self.get::<Identity>(IDENTITY_KEY).await?.is_some_and(|identity| Some(identity.value.sealed_with) < newest))
    }

    /// Rewrites every record that has an older key, and returns the newest key's number.
    pub(crate) async fn reseal(&self) -> Result<u32, StoreError> {
        let newest = self.ring().newest().unwrap_or_default();
        let mut clean_pass = false;
        while !clean_pass {
            clean_pass = true;
            let mut stored = pin!(entries(self.store(), Selection::Prefix("")));
            while let Some(entry) = stored.try_next().await? {
                if Envelope::read(&entry.key, &entry.value)?.key_number < newest {
                    clean_pass = false;
                    let Plain { key, json, unfinished, version } = self.unseal(entry).await?;
                    if let Err(StoreError::Fault(fault)) = self.put_json(&key, &json, unfinished, Some(version)).await {
                        return Err(fault.into());
                    }
                }
            }
        }
        let version = self.get::<Identity>(IDENTITY_KEY).await?.map(|identity| identity.version);
        self.put(IDENTITY_KEY, &Identity { id: self.broker_id.clone(), sealed_with: newest }, false, version).await?;
        Ok(newest)
    }
}
