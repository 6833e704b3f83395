//! States and operations.

use broker_core::{
    Action, OperationView,
    osb::{BindingSummary, OperationSummary, State},
};
use jiff::Timestamp;

use super::{Moment, span};
use crate::words::capital;

/// A state in a word or two. Its tone is a class of the style sheet.
pub(crate) struct Badge {
    pub(crate) tone: &'static str,
    pub(crate) text: String,
}

fn tone(state: State) -> &'static str {
    match state {
        State::InProgress => "busy",
        State::Succeeded => "good",
        State::Failed => "bad",
    }
}

fn noun(action: Action) -> String {
    capital(if action == Action::Deprovision { "deletion" } else { action.name() })
}

impl Badge {
    pub(crate) fn new(&OperationSummary { action, state, .. }: &OperationSummary) -> Self {
        let text = match (state, action) {
            (State::Succeeded, _) => "Ready",
            (State::Failed, _) => &format!("{} failed", noun(action)),
            (_, Action::Provision) => "Provisioning",
            (_, Action::Update) => "Updating",
            (_, Action::Deprovision) => "Deleting",
            (_, Action::Bind) => "Binding",
            (_, Action::Unbind) => "Unbinding",
        };
        Self { tone: tone(state), text: text.to_owned() }
    }

    pub(crate) fn of_binding(binding: &BindingSummary, renew_before: Option<Timestamp>) -> Self {
        let has_come = |time: Option<Timestamp>| time.is_some_and(|time| time <= Timestamp::now());
        match binding.last_operation.state {
            State::Succeeded if has_come(binding.expires_at) => Self { tone: "bad", text: "Expired".to_owned() },
            State::Succeeded if has_come(renew_before) => Self { tone: "warn", text: "Due for rotation".to_owned() },
            _ => Self::new(&binding.last_operation),
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.tone == tone(State::InProgress)
    }
}

/// One operation in a history.
pub(crate) struct Step {
    pub(crate) tone: &'static str,
    pub(crate) title: String,
    pub(crate) asked_by: String,
    pub(crate) started: Moment,
    pub(crate) took: Option<String>,
    /// Its progress, or why it failed.
    pub(crate) description: String,
    pub(crate) log: String,
    pub(crate) has_succeeded: bool,
}

impl Step {
    pub(crate) fn new(operation: &OperationView) -> Self {
        let OperationView { action, accepted_at, report, .. } = operation;
        let outcome = match report.state {
            State::InProgress => "in progress",
            State::Succeeded => "succeeded",
            State::Failed => "failed",
        };
        let took = |end: Timestamp| span(end.duration_since(*accepted_at).as_secs().max(1).unsigned_abs());
        Self {
            tone: tone(report.state),
            title: format!("{} {outcome}", noun(*action)),
            asked_by: operation.asked_by.trim_start_matches("chandler:account:").to_owned(),
            started: (*accepted_at).into(),
            took: operation.ended_at.map(took),
            description: capital(&report.description),
            log: without_colours(&report.log),
            has_succeeded: report.state == State::Succeeded,
        }
    }
}

/// Ansible colours its output with a terminal's escape sequences.
fn without_colours(log: &str) -> String {
    let mut pieces = log.trim_end().split("\x1b[");
    let first = pieces.next();
    let rest = pieces.map(|piece| piece.split_once(|end: char| end.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    first.into_iter().chain(rest).collect()
}
