//! What is stored about instances and bindings. These types are the storage format.

pub(crate) mod interrupted;
pub(crate) mod keys;
mod operation;
mod pages;
mod polls;
mod repository;
mod state;

use std::collections::BTreeSet;

use jiff::Timestamp;
pub(crate) use operation::{Ending, Operation, is_delete_token};
pub use pages::{Listed, Paging};
pub(crate) use repository::{Records, Stored};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub(crate) use state::{SavedState, WithState};

use crate::{Account, Action, Target, Values, osb::Expiry};

/// How many cleaned-up operations a record remembers, so that late polls get an answer.
pub(crate) const HISTORY: usize = 8;

/// An instance or a binding, with its operations.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record<T> {
    pub(crate) id: String,
    /// The account that made the instance. A confined account sees only its own.
    pub(crate) owner: String,
    /// The account that made this record.
    pub(crate) creator: String,
    #[serde(default)]
    pub(crate) created_at: Option<Timestamp>,
    pub(crate) status: Status,
    /// The runner's kind and the namespace, which clean-up needs even without the instance.
    pub(crate) kind: String,
    pub(crate) target: Target,
    pub(crate) subject: T,
    /// Oldest first. They run one after another.
    pub(crate) operations: Vec<Operation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Creating,
    Ready,
    /// Its creation failed, and it waits to be deleted.
    Failed,
    /// Its deletion succeeded. The record goes when that is cleaned up.
    Deleted,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Instance {
    /// Tells this instance from an earlier one with the same id.
    pub(crate) uid: String,
    pub(crate) setup: Setup,
    pub(crate) credentials: Option<Values>,
    pub(crate) dashboard_url: Option<String>,
    pub(crate) state: SavedState,
    /// The latest binding operations whose state is merged, so that none is merged twice.
    pub(crate) merged: Vec<String>,
}

/// The part of an instance that an update replaces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The digest of the stored service.
    pub(crate) service: String,
    pub(crate) plan_id: String,
    pub(crate) parameters: Values,
    /// Every name that any version of the service called a password.
    pub(crate) passwords: BTreeSet<String>,
    pub(crate) context: Values,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub(crate) instance_id: String,
    pub(crate) instance_uid: String,
    pub(crate) parameters: Values,
    pub(crate) passwords: BTreeSet<String>,
    pub(crate) app_guid: Option<String>,
    pub(crate) predecessor: Option<String>,
    /// Whether a runner made it, and so must remove it.
    pub(crate) was_run: bool,
    pub(crate) credentials: Option<Values>,
    pub(crate) shares_credentials: bool,
    pub(crate) expiry: Expiry,
    #[serde(default, skip_serializing_if = "SavedState::is_empty")]
    pub(crate) state: SavedState,
}

/// What a record is about.
pub(crate) trait Subject: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const NOUN: &str;

    fn key(record: &Record<Self>) -> String;

    fn state(&self) -> &SavedState;

    fn state_mut(&mut self) -> &mut SavedState;
}

impl Subject for Instance {
    const NOUN: &str = "instance";

    fn key(record: &Record<Self>) -> String {
        keys::instance(&record.id)
    }

    fn state(&self) -> &SavedState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut SavedState {
        &mut self.state
    }
}

impl Subject for Binding {
    const NOUN: &str = "binding";

    fn key(record: &Record<Self>) -> String {
        keys::binding(&record.subject.instance_id, &record.id)
    }

    fn state(&self) -> &SavedState {
        &self.state
    }

    fn state_mut(&mut self) -> &mut SavedState {
        &mut self.state
    }
}

impl<T> Record<T> {
    pub(crate) fn operation(&self, id: &str) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.id == id)
    }

    pub(crate) fn operation_mut(&mut self, id: &str) -> Option<&mut Operation> {
        self.operations.iter_mut().find(|operation| operation.id == id)
    }

    /// The newest operation, if it has no outcome yet.
    pub(crate) fn pending(&self) -> Option<&Operation> {
        self.operations.last().filter(|operation| operation.ending.is_none())
    }

    /// The create, while it is remembered. That of a failed record always is.
    pub(crate) fn creation(&self) -> Option<&Operation> {
        self.operations.first().filter(|operation| operation.action.creates())
    }

    /// Whether its latest operation is an `action` that failed.
    pub(crate) fn has_failed(&self, action: Action) -> bool {
        let last = self.operations.last().filter(|last| last.action == action);
        last.and_then(|last| last.ending.as_ref()).is_some_and(|ending| !ending.succeeded)
    }

    /// A deleted record, or another tenant's, does not exist.
    pub(crate) fn is_seen_by(&self, account: &Account) -> bool {
        self.status != Status::Deleted && account.sees_records_of(&self.owner)
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.operations.iter().any(|operation| !operation.cleaned)
    }

    /// Whether a delete is under way or done.
    pub(crate) fn is_closing(&self) -> bool {
        self.status == Status::Deleted || self.pending().is_some_and(|operation| operation.action.deletes())
    }

    /// Appends an operation, and forgets the oldest finished ones.
    pub(crate) fn push(&mut self, operation: Operation) {
        let keeps_creation = self.status == Status::Failed;
        let mut surplus = self.operations.len().saturating_sub(HISTORY - 1);
        self.operations.retain(|old| {
            let forget = surplus > 0 && old.cleaned && !(keeps_creation && old.action.creates());
            surplus -= usize::from(forget);
            !forget
        });
        self.operations.push(operation);
    }

    /// The status after `action` ends.
    pub(crate) fn status_after(&self, action: Action, succeeded: bool) -> Status {
        match succeeded {
            true if action.creates() => Status::Ready,
            false if action.creates() => Status::Failed,
            true if action.deletes() => Status::Deleted,
            _ => self.status,
        }
    }
}

impl Record<Binding> {
    /// Whether it stands in the way of deprovisioning `instance`.
    pub(crate) fn is_live_on(&self, instance: &Record<Instance>) -> bool {
        self.subject.instance_uid == instance.subject.uid && matches!(self.status, Status::Creating | Status::Ready)
    }
}
