//! One stored operation: accepted, then running, then ended, then cleaned up.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Setup;
use crate::{
    Action,
    osb::{FailureReason, LastOperation, State},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Operation {
    pub(crate) id: String,
    pub(crate) action: Action,
    pub(crate) account: String,
    pub(crate) user: String,
    pub(crate) accepted_at: Timestamp,
    /// The replica that drives it. Only the holder may write to it.
    pub(crate) holder: String,
    /// What an update puts in place if it succeeds.
    pub(crate) change: Option<Setup>,
    pub(crate) checkpoint: Option<Value>,
    pub(crate) progress: Option<String>,
    /// The redacted end of the output, while it runs.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) log: String,
    /// How many seconds its holders had followed its run, at the latest write.
    #[serde(default)]
    pub(crate) age_seconds: u64,
    /// Set on a create when a delete is accepted behind it, and on any operation whose record is to be abandoned.
    pub(crate) halt: bool,
    pub(crate) ending: Option<Ending>,
    pub(crate) cleaned: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) succeeded: bool,
    pub(crate) description: String,
    pub(crate) log: String,
    pub(crate) never_started: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<FailureReason>,
    /// Whether the description of a success says more than the usual words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) noteworthy: bool,
    pub(crate) at: Timestamp,
}

impl Operation {
    /// One that nobody holds yet, and that no user is named for.
    pub(crate) fn new(id: String, action: Action, account: String, accepted_at: Timestamp) -> Self {
        Self {
            id,
            action,
            account,
            user: String::new(),
            accepted_at,
            holder: String::new(),
            change: None,
            checkpoint: None,
            progress: None,
            log: String::new(),
            age_seconds: 0,
            halt: false,
            ending: None,
            cleaned: false,
        }
    }

    /// The token that the platform polls with. It names the action, so that a poll for a delete
    /// can be told 410 when nothing is left of the record.
    pub(crate) fn token(&self) -> String {
        format!("{}-{}", self.action, self.id)
    }

    pub(crate) fn report(&self) -> LastOperation {
        let (state, description) = match &self.ending {
            None => (State::InProgress, self.progress.as_deref().unwrap_or("action started")),
            Some(ending) if ending.succeeded => (State::Succeeded, ending.description.as_str()),
            Some(ending) => (State::Failed, ending.description.as_str()),
        };
        let failure = self.ending.as_ref().filter(|ending| !ending.succeeded);
        LastOperation {
            state,
            description: description.to_owned(),
            instance_usable: failure.and_then(|failure| match self.action {
                Action::Update => Some(true),
                Action::Deprovision => Some(failure.never_started),
                _ => None,
            }),
            update_repeatable: failure.filter(|_| self.action == Action::Update).map(|_| true),
            reason: failure.and_then(|failure| failure.reason),
            noteworthy: self.ending.as_ref().is_some_and(|ending| ending.noteworthy),
            log: failure.map_or(&self.log, |failure| &failure.log).clone(),
        }
    }
}

pub(crate) fn is_delete_token(token: &str) -> bool {
    let action = token.split('-').next();
    action == Some(Action::Deprovision.name()) || action == Some(Action::Unbind.name())
}
