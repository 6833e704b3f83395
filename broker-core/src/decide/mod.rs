//! What a request means, as pure functions of the catalog, the stored record and the request.

pub(crate) mod binding;
pub(crate) mod instance;
mod parameters;
#[cfg(test)]
mod tests;
mod text;

use crate::{
    Refusal,
    record::{Operation, Record, Status, Subject},
};

/// The longest instance or binding id, in bytes.
const MAX_ID_BYTES: usize = 512;

#[derive(Debug)]
pub(crate) enum Decision<T> {
    /// Store this record. If its last operation is pending, that is the request's.
    Write(Box<Record<T>>),
    /// The request repeats the operation with this id.
    Join(String),
    /// Things are already as the request asks.
    Unchanged,
}

fn check_id(noun: &str, id: &str) -> Result<(), Refusal> {
    if id.is_empty() || id.len() > MAX_ID_BYTES {
        return Err(Refusal::Invalid(format!("{noun} ids have 1 to {MAX_ID_BYTES} bytes")));
    }
    Ok(())
}

fn busy<T: Subject>(operation: &Operation) -> Refusal {
    Refusal::Concurrency(format!("this {} is busy with a {} operation", T::NOUN, operation.action))
}

/// Answers a create that repeats the one that made `record`.
///
/// A failed create is not run again on what it half made: the repeat hears of the same failure.
fn repeat_create<T: Subject>(record: &Record<T>) -> Result<Decision<T>, Refusal> {
    match (record.status, record.creation()) {
        _ if record.is_closing() => Err(Refusal::Concurrency(format!("this {} is being deleted", T::NOUN))),
        (Status::Creating | Status::Failed, Some(creation)) => Ok(Decision::Join(creation.id.clone())),
        _ => Ok(Decision::Unchanged),
    }
}

/// Queues a delete. One that follows a running create halts it first.
fn delete<T: Subject>(record: &Record<T>, operation: Operation) -> Result<Decision<T>, Refusal> {
    let mut record = record.clone();
    match record.operations.last_mut().filter(|last| last.ending.is_none()) {
        Some(pending) if pending.action.deletes() => return Ok(Decision::Join(pending.id.clone())),
        Some(pending) if pending.action.creates() => pending.halt = true,
        Some(pending) => return Err(busy::<T>(pending)),
        None => {}
    }
    record.push(operation);
    Ok(Decision::Write(record.into()))
}
