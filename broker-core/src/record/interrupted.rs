//! Operations that were waiting when a backup or a snapshot was taken.
//!
//! The broker that went on serving has probably run them since, and the backup cannot tell. One that has a checkpoint
//! is left to its runner, which rejoins it or fails it as after a crash.

use super::{Binding, Ending, Instance, Operation, Record, Subject, keys};
use crate::{
    During, Fault,
    store::{Plain, Version},
};

const CAUSE: &str = "the broker was restored to a time before this started, so it may or may not \
                     have run; it was not run again";

/// The record with each such operation failed, if it has any.
pub(crate) fn settle(key: &str, json: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    let plain = Plain {
        key: key.to_owned(),
        json: json.to_vec(),
        unfinished: true,
        version: Version(String::new()),
        key_number: 0,
    };
    if key.starts_with(keys::INSTANCES) {
        settled::<Instance>(plain.parse()?.value)
    } else if key.starts_with(keys::BINDINGS) {
        settled::<Binding>(plain.parse()?.value)
    } else {
        Ok(None)
    }
}

fn settled<T: Subject>(mut record: Record<T>) -> Result<Option<Vec<u8>>, Fault> {
    fail_waiting(&mut record, |_| true).map(|()| serde_json::to_vec(&record).during("encoding a record")).transpose()
}

/// Fails the waiting operations that `may_have_run`. Returns `None` if there is none.
pub(crate) fn fail_waiting<T>(record: &mut Record<T>, may_have_run: impl Fn(&Operation) -> bool) -> Option<()> {
    let mut failed = Vec::new();
    for operation in
        record.operations.iter_mut().filter(|it| it.ending.is_none() && it.checkpoint.is_none() && may_have_run(it))
    {
        // With no time of its own, a repeated restore gives the same record.
        let at = operation.accepted_at;
        operation.ending = Some(Ending {
            succeeded: false,
            description: CAUSE.to_owned(),
            log: String::new(),
            never_started: false,
            reason: None,
            noteworthy: false,
            at,
        });
        (operation.change, operation.progress) = (None, None);
        failed.push(operation.action);
    }
    for &action in &failed {
        record.status = record.status_after(action, false);
    }
    (!failed.is_empty()).then_some(())
}
