//! What follows a reconcile, or a step of one, that went well.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "a step that asks for a requeue ends the reconcile"]
pub(crate) enum Action {
    /// Nothing is left to do until something changes.
    Done,
    /// There is more to do after this long.
    Requeue(Duration),
}

impl Action {
    pub(crate) fn requeue(after: Duration) -> Self {
        Self::Requeue(after)
    }
}

/// Goes on if a step is done, and otherwise returns its request for a requeue.
macro_rules! return_if_requeued {
    ($action:expr) => {
        if let action @ $crate::runtime::Action::Requeue(_) = $action {
            return Ok(action);
        }
    };
}
pub(crate) use return_if_requeued;
