//! Takes over the Automation Broker's instances and bindings.

mod etcd;
mod records;
mod resources;
mod spec;

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use crate::{
    Fault, Service, Skipped, Values,
    bundle::Publisher,
    ids,
    record::{Binding, Instance, Record, Subject, keys},
    store::{StoreError, Vault},
};

const CONCURRENT_WRITES: usize = 16;

/// The Automation Broker's records, in the form that it gives them in etcd.
#[derive(Default)]
pub struct OldRecords {
    instances: BTreeMap<String, Value>,
    bindings: BTreeMap<String, Value>,
    /// By instance or binding, oldest first.
    jobs: BTreeMap<String, Vec<Value>>,
    unreadable: Vec<Skipped>,
    /// By instance or binding.
    credentials: BTreeMap<String, Values>,
    /// By instance.
    states: BTreeMap<String, Values>,
}

/// Records in Chandler's form, ready to be stored.
#[derive(Default)]
pub struct Import {
    services: BTreeMap<String, Arc<Service>>,
    instances: Vec<Record<Instance>>,
    bindings: Vec<Record<Binding>>,
    /// What cannot be taken, and why.
    pub skipped: Vec<Skipped>,
    /// What can be taken, but may have been read from the wrong namespace.
    pub doubts: Vec<String>,
    /// What is taken, but needs a look.
    pub notes: Vec<String>,
}

impl OldRecords {
    /// The ids of all instances and bindings. Each may have a Secret of that name.
    pub fn ids(&self) -> Vec<String> {
        self.instances.keys().chain(self.bindings.keys()).cloned().collect()
    }

    /// Adds the key `credentials` of an id's Secret, and the data of its ConfigMap `ID-state`.
    pub fn attach(&mut self, id: &str, credentials: Option<&[u8]>, state: Values) {
        self.states.insert(id.to_owned(), state);
        match credentials.map(serde_json::from_slice::<Option<Values>>) {
            Some(Ok(Some(credentials))) => drop(self.credentials.insert(id.to_owned(), credentials)),
            Some(Err(_)) => {
                self.instances.remove(id);
                self.bindings.remove(id);
                self.unreadable.push(Skipped {
                    origin: id.to_owned(),
                    reason: "its Secret does not hold a JSON object".to_owned(),
                });
            }
            _ => {}
        }
    }

    /// Converts every record, for the account called `owner`. `publisher` must have no source name.
    pub fn convert(&self, publisher: &Publisher, owner: &str) -> Import {
        let mut import = Import { skipped: self.unreadable.clone(), ..Import::default() };
        for (id, old) in &self.instances {
            if let Err(reason) = import.add_instance(self, id, old, publisher, owner) {
                import.skipped.push(Skipped { origin: format!("instance {id}"), reason });
            }
        }
        for (id, old) in &self.bindings {
            if let Err(reason) = import.add_binding(self, id, old) {
                import.skipped.push(Skipped { origin: format!("binding {id}"), reason });
            }
        }
        import
    }
}

fn done_key() -> String {
    format!("{}done", keys::IMPORTED)
}

/// Whether an import into this store has finished.
pub async fn is_recorded(vault: &Vault) -> Result<bool, Fault> {
    Ok(vault.get_sealed(&done_key()).await?.is_some())
}

/// Records that the import has finished.
pub async fn record(vault: &Vault) -> Result<(), Fault> {
    create(vault, &done_key(), &true).await.map(drop)
}

/// Returns whether the key was free.
async fn create(vault: &Vault, key: &str, value: &(impl serde::Serialize + Sync)) -> Result<bool, Fault> {
    match vault.put(key, value, false, None).await {
        Ok(_) => Ok(true),
        Err(StoreError::Conflict) => Ok(false),
        Err(StoreError::Fault(fault)) => Err(fault),
    }
}

/// Each record leaves a mark, so that a repeat does not bring back what has been deleted since.
async fn store_once<T: Subject>(vault: &Vault, records: &[Record<T>]) -> Result<usize, Fault> {
    let store = |record| async move {
        let key = T::key(record);
        let mark = format!("{}{}", keys::IMPORTED, ids::digest(&key));
        let is_new = vault.get_sealed(&mark).await?.is_none() && create(vault, &key, record).await?;
        create(vault, &mark, &true).await.map(|_| usize::from(is_new))
    };
    futures::stream::iter(records)
        .map(store)
        .buffer_unordered(CONCURRENT_WRITES)
        .try_fold(0, |sum, new| async move { Ok(sum + new) })
        .await
}

impl Import {
    /// How many instances and bindings it holds.
    pub fn counts(&self) -> (usize, usize) {
        (self.instances.len(), self.bindings.len())
    }

    /// Stores what no earlier import has, and returns how many records that was.
    pub async fn store(&self, vault: &Vault) -> Result<usize, Fault> {
        for (digest, service) in &self.services {
            create(vault, &keys::service(digest), service).await?;
        }
        Ok(store_once(vault, &self.instances).await? + store_once(vault, &self.bindings).await?)
    }
}
