//! Why work on a cluster cannot go on.

use broker_core::{Failure, Fault, Outcome};
use client_kubernetes::Error;

/// Why work cannot go on.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Stop {
    /// The cluster refused, or something is wrong or missing. Trying again is of no use.
    #[error("{0}")]
    Refused(String),
    /// The cluster did not answer.
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.is_refusal() { Self::Refused(error.to_string()) } else { Self::Fault(crate::fault(error)) }
    }
}

impl Stop {
    /// For something that may be done without.
    pub(crate) fn unless_refused<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        if matches!(result, Err(Self::Refused(_))) { Ok(None) } else { result.map(Some) }
    }

    /// One refusal for all the mistakes, if there are any.
    pub fn unless_empty(mistakes: Vec<String>) -> Result<(), Self> {
        if mistakes.is_empty() { Ok(()) } else { Err(Self::Refused(mistakes.join("\n"))) }
    }

    /// A refusal ends the operation, and a fault has it tried again.
    pub(crate) fn into_outcome(self, failure: impl FnOnce(String) -> Failure) -> Result<Outcome, Fault> {
        match self {
            Self::Refused(cause) => Ok(Err(failure(cause))),
            Self::Fault(fault) => Err(fault),
        }
    }
}
