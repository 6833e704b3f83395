//! Whether a deletion reaches the broker, in whose name, and when.
//!
//! Objects are abandoned for two reasons: because they cannot be deleted, and so that another cluster can adopt them.
//! The broker must forget the first kind and keep the second. Only the first has had a deletion begun.

use broker_core::{AUDIT_TARGET, osb::State};
use client_osb::{Abandoned, Progress};
use jiff::SignedDuration;
use ordering::advice;
use serde::Serialize;

use super::Call;
use crate::{
    api::{Object, Operation, Reason, Spec, Tracked, User, options},
    runtime::{Outcome, ReconcileError, UnmetCondition, Work, blocked},
};

/// Admission records a deletion just before it happens. An older record is of one that was refused.
const RECORD_LIFETIME: SignedDuration = SignedDuration::from_secs(10);
pub(crate) const ADOPTABLE: &str = "Its broker was not told, and keeps it so that another cluster can adopt it.";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum DeletionMode {
    /// The broker deletes it.
    Orderly,
    /// Someone asked that it not.
    Abandoned,
    /// The catalog is being removed from the cluster, and what it ordered stays.
    Uninstalled,
}

/// Decides how a deleted object goes. An abandon is audited here.
pub(crate) async fn deletion_mode<S: Spec + Default, D: Default + Serialize>(
    work: &mut Work<'_, S, D>,
    deleted_by: Option<&User>,
) -> Outcome<DeletionMode> {
    if work.objects().is_being_uninstalled(work.key().kind()).await? {
        return Ok(DeletionMode::Uninstalled);
    }
    if work.is_flagged(options::ABANDON) {
        let reason = work.annotation(options::ABANDON).unwrap_or_default().to_owned();
        let object = work.key().to_string();
        let deleted_by = deleted_by.map(|user| &user.username);
        tracing::info!(target: AUDIT_TARGET, object, reason, deleted_by, "abandoned");
        return Ok(DeletionMode::Abandoned);
    }
    if work.is_flagged(options::PROTECTION) {
        return Err(blocked(
            Reason::DeletionProtected,
            format!("remove the annotation {} to go on", options::PROTECTION),
        ));
    }
    Ok(DeletionMode::Orderly)
}

/// Nobody, if admission was down: naming the last user to edit the object would be posing as them.
pub(crate) fn deleting_user<S: Default, D: Default>(object: &Object<S, Tracked<D>>) -> Option<User> {
    let record = object.status.deleted_by.as_ref()?;
    let deleted = object.metadata.deletion_timestamp.as_ref()?;
    (deleted.0.duration_since(record.time) <= RECORD_LIFETIME).then(|| record.user.clone())
}

/// What became of a delete that was sent during another operation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Interruption {
    /// That operation has to end first.
    Refused,
    /// The delete has taken its place, and is to be polled.
    Accepted,
    Done,
}

impl<S: Spec + Default, D: Default + Serialize> Work<'_, S, D> {
    pub(crate) fn abandon_reason(&self) -> String {
        format!("{:.200}", self.annotation(options::ABANDON).unwrap_or_default())
    }

    /// `fate` says what the broker is left with.
    pub(crate) fn tell_abandoned(&mut self, fate: &str) {
        self.tell(true, Reason::Abandoned, format!("Abandoned: {}. {fate}", self.abandon_reason()).trim_end());
    }
}

impl<S: Spec + Default, D: Default + Serialize> Work<'_, S, Tracked<D>> {
    /// Whether the broker's record of what is being abandoned is of use to nobody.
    pub(crate) fn is_to_be_forgotten(&self) -> bool {
        self.status.deletion_begun || self.is_flagged(options::FORGET)
    }

    /// Asks the broker to forget something. No answer holds the object up. Returns whether it did, and that in words.
    pub(crate) async fn forget(&self, call: Outcome<Call>) -> Outcome<(bool, String)> {
        let answer = match call {
            Ok(call) => call.client.abandon(&call.target, &self.abandon_reason()).await,
            Err(ReconcileError::Blocked(problem)) => Err(client_osb::Error::NotSent(problem.message.into())),
            Err(error) => return Err(error),
        };
        Ok((answer == Ok(Abandoned::Forgotten), self.redactor.redact(&advice::after_abandon(&answer))))
    }

    /// Sends a delete while another operation is being polled. The caller saves the status.
    pub(crate) async fn interrupt(&mut self, call: &Call, delete: Operation, failed: Reason) -> Outcome<Interruption> {
        self.claim().await?;
        match call.client.delete(&call.target).await {
            Ok(Progress::Accepted(token)) => {
                self.begin(delete);
                self.status.last_operation = token;
                self.status.deletion_begun = true;
                Ok(Interruption::Accepted)
            }
            // A broker may know nothing of what it is still making.
            Ok(Progress::Gone) => Ok(Interruption::Refused),
            Ok(_) => {
                self.status.end_operation();
                Ok(Interruption::Done)
            }
            Err(error) => {
                self.status.deletion_begun |= error.may_leave_orphan();
                let problem = self.failed_call(call, failed, &error);
                let has_ended = async {
                    let poll = call.client.poll(&call.target, self.status.last_operation.as_deref()).await;
                    poll.is_ok_and(|poll| poll.report.state != State::InProgress)
                };
                match error.is_busy() || has_ended.await {
                    true => Ok(Interruption::Refused),
                    false => Err(ReconcileError::Blocked(UnmetCondition { is_unknown: true, ..problem })),
                }
            }
        }
    }
}
