//! Why a reconcile or an admission failed.

use std::{fmt::Display, time::Duration};

use crate::api::Reason;

pub(crate) type Outcome<T = ()> = Result<T, ReconcileError>;

#[derive(Debug)]
pub(crate) enum ReconcileError {
    /// Shown as a condition and an event, and tried again with back-off.
    Blocked(UnmetCondition),
    /// The broker refuses calls for this long. The failure with which it said so is shown already.
    Paused(Duration),
    /// The API server failed.
    Cluster(client_kubernetes::Error),
}

/// A condition that does not hold, and why.
#[derive(Debug, Clone)]
pub(crate) struct UnmetCondition {
    pub(crate) condition: &'static str,
    /// Whether the condition is `Unknown`, and not `False`.
    pub(crate) is_unknown: bool,
    pub(crate) reason: Reason,
    pub(crate) message: String,
    pub(crate) retry_after: Option<Duration>,
}

impl UnmetCondition {
    pub(crate) fn new(reason: Reason, message: impl Display) -> Self {
        Self { condition: "Ready", is_unknown: false, reason, message: message.to_string(), retry_after: None }
    }
}

pub(crate) fn blocked(reason: Reason, message: impl Display) -> ReconcileError {
    ReconcileError::Blocked(UnmetCondition::new(reason, message))
}

impl From<client_kubernetes::Error> for ReconcileError {
    fn from(error: client_kubernetes::Error) -> Self {
        Self::Cluster(error)
    }
}

impl ReconcileError {
    /// Shows a problem in a condition other than `Ready`.
    pub(crate) fn under(self, condition: &'static str) -> Self {
        match self {
            Self::Blocked(problem) => Self::Blocked(UnmetCondition { condition, ..problem }),
            other => other,
        }
    }
}

/// The first few of `items`, and how many more there are.
pub(crate) fn listed(items: &[impl Display]) -> String {
    const SHOWN: usize = 5;
    let shown = items.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}
