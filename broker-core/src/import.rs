//! Storing instances and bindings that another broker made.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use crate::{
    Action, Fault, Service, Target, Values, ids,
    osb::Expiry,
    record::{Binding, Ending, HISTORY, Instance, Operation, Record, SavedState, Setup, Status, Subject, keys},
    store::{StoreError, Vault},
};

const CONCURRENT_WRITES: usize = 16;

/// An operation that has ended under the other broker.
#[derive(Debug, Clone)]
pub struct PastOperation {
    /// The token that its platform polls with.
    pub id: String,
    /// What it did.
    pub action: Action,
    /// Whether it worked.
    pub succeeded: bool,
    /// What a poll says of it.
    pub description: String,
}

/// An instance of the other broker.
#[derive(Debug, Clone)]
pub struct OldInstance {
    /// The platform's id for it.
    pub id: String,
    /// The account that gets it.
    pub owner: String,
    /// Where it lives.
    pub namespace: String,
    /// What can update and delete it.
    pub service: Service,
    /// One of that service's plans.
    pub plan_id: String,
    /// The user's choices.
    pub parameters: Values,
    /// The platform's context.
    pub context: Values,
    /// What its provision returned.
    pub credentials: Option<Values>,
    /// Its web interface.
    pub dashboard_url: Option<String>,
    /// The texts that its runs saved, by name.
    pub state: Values,
    /// Oldest first, from its create on. If that failed, so has the instance.
    pub history: Vec<PastOperation>,
}

/// A binding of the other broker.
#[derive(Debug, Clone)]
pub struct OldBinding {
    /// The platform's id for it.
    pub id: String,
    /// Its instance's.
    pub instance_id: String,
    /// The user's choices.
    pub parameters: Values,
    /// What it showed.
    pub credentials: Option<Values>,
    /// Whether a run is known to have made it.
    pub was_run: bool,
    /// As that of an [`OldInstance`].
    pub history: Vec<PastOperation>,
}

/// Records in Chandler's form, ready to be stored.
#[derive(Default)]
pub struct Import {
    services: BTreeMap<String, Arc<Service>>,
    instances: BTreeMap<String, Record<Instance>>,
    bindings: Vec<Record<Binding>>,
}

fn history(mut past: Vec<PastOperation>, owner: &str) -> (Status, Vec<Operation>) {
    if past.len() > HISTORY {
        past.drain(1..=past.len() - HISTORY);
    }
    let is_unmade = past.first().is_some_and(|first| first.action.creates() && !first.succeeded);
    let operation = |PastOperation { id, action, succeeded, description }| {
        let at = Timestamp::now();
        let ending = Ending {
            succeeded,
            description,
            log: String::new(),
            never_started: false,
            reason: None,
            noteworthy: false,
            at,
        };
        Operation { ending: Some(ending), cleaned: true, ..Operation::new(id, action, owner.to_owned(), at) }
    };
    (if is_unmade { Status::Failed } else { Status::Ready }, past.into_iter().map(operation).collect())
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
async fn store_once<T: Subject>(vault: &Vault, records: Vec<&Record<T>>) -> Result<usize, Fault> {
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
    /// Adds an instance.
    pub fn add_instance(&mut self, old: OldInstance) {
        let OldInstance { id, owner, service, plan_id, parameters, context, credentials, dashboard_url, .. } = old;
        let (digest, passwords, kind) = (service.digest(), service.passwords.clone(), service.kind.clone());
        self.services.insert(digest.clone(), service.into());
        let (status, operations) = history(old.history, &owner);
        let subject = Instance {
            uid: ids::digest(&id),
            setup: Setup { service: digest, plan_id, parameters, passwords, context },
            credentials,
            dashboard_url,
            state: SavedState::Inline(old.state),
            merged: Vec::new(),
        };
        let (target, creator) = (Target { namespace: old.namespace, dedicated: false }, owner.clone());
        let record = Record { id, owner, creator, created_at: None, status, kind, target, subject, operations };
        self.instances.insert(record.id.clone(), record);
    }

    /// Adds a binding. Returns `false`, and adds nothing, if its instance has not been added.
    pub fn add_binding(&mut self, old: OldBinding) -> bool {
        let Some(instance) = self.instances.get(&old.instance_id).cloned() else { return false };
        let Record { owner, creator, kind, target, subject: instance, .. } = instance;
        let was_run = old.was_run || self.services.get(&instance.setup.service).is_some_and(|it| it.runs_on_bind);
        let credentials = old.credentials.filter(|own| was_run || Some(own) != instance.credentials.as_ref());
        let subject = Binding {
            instance_id: old.instance_id,
            instance_uid: instance.uid,
            parameters: old.parameters,
            passwords: instance.setup.passwords,
            app_guid: None,
            predecessor: None,
            was_run,
            shares_credentials: credentials.is_none(),
            credentials,
            expiry: Expiry::default(),
            state: SavedState::default(),
        };
        let (id, (status, operations)) = (old.id, history(old.history, &owner));
        self.bindings.push(Record { id, owner, creator, created_at: None, status, kind, target, subject, operations });
        true
    }

    /// How many instances and bindings it holds.
    pub fn counts(&self) -> (usize, usize) {
        (self.instances.len(), self.bindings.len())
    }

    /// Stores what no earlier import has, and returns how many records that was.
    pub async fn store(&self, vault: &Vault) -> Result<usize, Fault> {
        for (digest, service) in &self.services {
            create(vault, &keys::service(digest), service).await?;
        }
        Ok(store_once(vault, self.instances.values().collect()).await?
            + store_once(vault, self.bindings.iter().collect()).await?)
    }
}
