//! Stores how an operation ended, together with all that can be kept of its results.

use jiff::Timestamp;

use super::{Driven, journal::Held};
use crate::{
    Action, Failure, Fault, Outcome, Results, StateChanges,
    record::{Ending, Operation, Record, Stored},
    state::StateSize,
    store::StoreError,
};

const MAX_CREDENTIALS_BYTES: usize = 96 << 10;
const MAX_DASHBOARD_URL_BYTES: usize = 4096;
const MAX_DESCRIPTION_BYTES: usize = 2000;
const MAX_LOG_BYTES: usize = 8 << 10;
/// How often a store that takes small writes may refuse a state, before it counts as full.
const MAX_REFUSALS: u32 = 30;
const REFUSAL_PAUSE: std::time::Duration = std::time::Duration::from_secs(2);

/// An outcome on its way into a record. Its results are kept whether or not it is a failure.
#[derive(Clone)]
pub(crate) struct Verdict {
    action: Action,
    pub(super) results: Results,
    pub(super) failure: Option<Failure>,
    /// What a success says in place of the usual words.
    pub(super) remark: Option<String>,
}

impl Verdict {
    pub(super) fn new(action: Action, outcome: Outcome) -> Self {
        let (results, failure) = match outcome {
            Ok(results) => (results, None),
            Err(Failure { state, binding_state, credentials, cause, log, never_started, reason }) => (
                Results { state, binding_state, credentials, ..Results::default() },
                Some(Failure { cause, log, never_started, reason, ..Failure::default() }),
            ),
        };
        let remark = results.remark.as_ref().map(|remark| format!("{}; {remark}", completed(action)));
        let mut verdict = Self { action, results, failure, remark };
        if let Some(mistake) = verdict.results.not_kept.take() {
            verdict.not_kept(mistake);
        }
        if verdict.results.credentials.take_if(|values| values.to_json().len() > MAX_CREDENTIALS_BYTES).is_some() {
            verdict.not_kept(format!("its credentials are larger than {} KiB", MAX_CREDENTIALS_BYTES >> 10));
        }
        if verdict.results.dashboard_url.take_if(|url| url.len() > MAX_DASHBOARD_URL_BYTES).is_some() {
            verdict.not_kept(format!("its dashboard URL is larger than {} KiB", MAX_DASHBOARD_URL_BYTES >> 10));
        }
        verdict
    }

    /// Fails the run, unless it is a delete that worked: repeating that would only lose the same again.
    pub(super) fn not_kept(&mut self, mistake: String) {
        match &mut self.failure {
            Some(failure) => failure.cause = format!("{}; and {mistake}", shorten_to(&failure.cause, 1000)),
            None if self.action.deletes() => {
                let said = self.remark.take().unwrap_or_else(|| completed(self.action));
                self.remark = Some(format!("{said}, but {mistake}"));
            }
            None => self.failure = Some(Failure::new(mistake)),
        }
    }

    pub(super) fn state_limit(&self) -> StateSize {
        if self.action.deletes() { StateSize::LIMIT_FOR_DELETES } else { StateSize::LIMIT }
    }

    fn ending(&self) -> Ending {
        let remark = || self.remark.clone().unwrap_or_else(|| completed(self.action));
        let Failure { cause, log, never_started, reason, .. } =
            self.failure.clone().unwrap_or_else(|| Failure::new(remark()));
        let (description, log) = (shorten(&cause), end_of_log(&log));
        let (succeeded, noteworthy) = (self.failure.is_none(), self.failure.is_none() && self.remark.is_some());
        Ending { succeeded, description, log, never_started, reason, noteworthy, at: Timestamp::now() }
    }
}

impl<T: Driven> Held<T> {
    /// Returns the record as written, or `None` if the operation has an outcome or is no longer ours.
    pub(super) async fn store_outcome(
        &self,
        record: &Record<T>,
        operation: &Operation,
        mut verdict: Verdict,
    ) -> Result<Option<Stored<T>>, Fault> {
        let made_nothing =
            record.creation().and_then(|create| create.ending.as_ref()).is_some_and(|end| end.never_started);
        // What could not be made, because its image cannot run, can still be deleted.
        verdict.failure.take_if(|failure| operation.action.deletes() && failure.never_started && made_nothing);
        T::review(self, record, operation, &mut verdict).await?;
        match T::own_state(&verdict.results).clone() {
            changes if changes.is_empty() => self.write(|record| self.end(record, &verdict)).await,
            changes => self.end_with_state(changes, verdict).await,
        }
    }

    fn end(&self, record: &mut Record<T>, verdict: &Verdict) -> Option<()> {
        let operation = record.operation_mut(&self.id).filter(|operation| operation.ending.is_none())?;
        let succeeded = verdict.failure.is_none();
        (operation.ending, operation.progress, operation.checkpoint) = (Some(verdict.ending()), None, None);
        operation.log.clear();
        let change = operation.change.take().filter(|_| succeeded);
        record.status = record.status_after(verdict.action, succeeded);
        record.subject.absorb(change, &verdict.results);
        Some(())
    }

    async fn end_with_state(
        &self,
        mut changes: StateChanges,
        mut verdict: Verdict,
    ) -> Result<Option<Stored<T>>, Fault> {
        let (records, mut refusals) = (&self.engine.records, 0);
        loop {
            let Some(stored) = self.read().await? else { return Ok(None) };
            let Some((stored, before)) = records.load_state(stored).await? else { return Ok(None) };
            let (mut record, mut ending, mut after) = (stored.value.clone(), verdict.clone(), before.clone());
            let applied = after.as_mut().map_err(|cause| cause.clone());
            if let Err(mistake) = applied.and_then(|files| files.apply(&changes, verdict.state_limit())) {
                ending.not_kept(mistake);
            }
            if self.ours(&record).is_none() || self.end(&mut record, &ending).is_none() {
                return Ok(None);
            }
            let written = match after.ok().filter(|after| Ok(after) != before.as_ref()) {
                Some(files) => records.put_with_state(record, &stored, &files).await,
                None => records.put_uncrowded(record, Some(&stored)).await.map(Ok),
            };
            match written {
                Ok(Ok(stored)) => return Ok(Some(self.remember(stored))),
                Ok(Err(fault)) => {
                    let shed = after_refusal(fault, &mut refusals, &mut changes).await;
                    shed.into_iter().for_each(|mistake| verdict.not_kept(mistake));
                }
                Err(StoreError::Conflict) => {}
                Err(StoreError::Fault(fault)) => return Err(fault),
            }
        }
    }
}

/// Pauses after the store has refused a state. In the end it gives up some of `changes`, and names those.
/// Waiting for room for ever would also hold up the delete that could make some.
pub(super) async fn after_refusal(fault: Fault, refusals: &mut u32, changes: &mut StateChanges) -> Option<String> {
    if *refusals < MAX_REFUSALS {
        tracing::warn!(%fault, "cannot store the state yet");
        *refusals += 1;
        tokio::time::sleep(REFUSAL_PAUSE).await;
        return None;
    }
    tracing::error!(%fault, "the store keeps refusing a run's state");
    let shed = changes.shed();
    let shed: Vec<_> = shed.iter().map(String::as_str).collect();
    Some(format!("{} cannot be kept: the broker's store has no room", crate::some_of(&shed)))
}

/// The description of a success about which there is no more to say.
pub(super) fn completed(action: Action) -> String {
    format!("{action} job completed")
}

fn shorten_to(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// JSON takes six bytes for a control character, which would let a few logs fill a record.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_control() && !character.is_ascii_whitespace(), "")
}

pub(super) fn shorten(description: &str) -> String {
    printable(shorten_to(description, MAX_DESCRIPTION_BYTES))
}

pub(super) fn end_of_log(log: &str) -> String {
    printable(&log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn oversized() -> Results {
        let credentials = Some([("key", "k".repeat(97 << 10))].into());
        Results { credentials, state: [("handle", "h-1")].into(), ..Results::default() }
    }

    #[test]
    fn a_result_that_cannot_be_kept_fails_the_run_and_leaves_the_others() {
        let verdict = Verdict::new(Action::Provision, Ok(oversized()));
        assert_eq!(verdict.ending().description, "its credentials are larger than 96 KiB");
        assert_eq!((verdict.results.credentials, verdict.results.state), (None, oversized().state));
        assert!(verdict.failure.is_some());
    }

    #[test]
    fn a_delete_that_worked_succeeds_and_says_what_was_not_kept() {
        let ending = Verdict::new(Action::Unbind, Ok(oversized())).ending();
        assert!(ending.succeeded);
        assert_eq!(ending.description, "unbind job completed, but its credentials are larger than 96 KiB");
    }
}
