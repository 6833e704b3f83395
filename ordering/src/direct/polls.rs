//! Following an operation that the broker has accepted.

use std::time::Duration;

use broker_core::{
    Action,
    osb::{FailureReason, State},
};

use super::{
    BrokerShop,
    notes::{OrderNote, Pending},
    orders::TicketData,
};
use crate::{
    advice,
    shop::{Error, Health, Kind, OrderState, Ticket},
};

/// Between deletes at a broker that accepts each one and then does not know it.
const REPEAT_PAUSE: Duration = Duration::from_secs(2);

impl BrokerShop {
    pub(super) async fn state_of(&self, ticket: &Ticket) -> Result<OrderState, Error> {
        let TicketData { mut note, ending: (effect, remark) } = serde_json::from_value(ticket.mark.clone())
            .map_err(|error| Kind::Invalid.because(format!("this is not a ticket of this broker: {error}")))?;
        // A delete that was sent again has another token.
        let is_deleting = |note: &OrderNote| note.pending.as_ref().is_some_and(|pending| pending.action.deletes());
        if is_deleting(&note) {
            note = self.notes.read(&ticket.name).filter(is_deleting).unwrap_or(note);
        }
        let mut state = self.follow(&mut note).await?;
        // Only the answer to another delete tells whether the broker has forgotten the thing, or just the operation.
        if state.health == Health::Stuck {
            self.delete(&mut note, ticket.action).await?;
            state.retry_after = Some(REPEAT_PAUSE);
            if note.pending.is_none() {
                state.health = Health::Ready;
            }
        }
        let remark = if remark.is_empty() { state.message.clone() } else { remark };
        Ok(if state.health == Health::Ready { OrderState::done(effect, remark) } else { state })
    }

    /// Polls the note's operation once, if it has one. A deletion that the broker no longer knows is `Stuck`.
    pub(super) async fn follow(&self, note: &mut OrderNote) -> Result<OrderState, Error> {
        let Some(pending) = note.pending.clone() else { return Ok(OrderState::new(Health::Ready, "")) };
        let action = pending.action;
        let failed = |message| OrderState {
            advice: advice::after_failure(action).to_owned(),
            ..OrderState::new(Health::Failed, message)
        };
        if let Some(failure) = pending.failure() {
            return Ok(failure);
        }
        let mut remark = String::new();
        match self.client().await?.poll(&note.target(), pending.token.as_deref()).await {
            Ok(poll) if poll.report.state == State::InProgress => {
                return Ok(OrderState {
                    retry_after: poll.retry_after,
                    ..OrderState::new(Health::Working, poll.report.description)
                });
            }
            Ok(poll) if poll.report.reason == Some(FailureReason::SameCredentials) => {
                note.pending = Some(pending.into_duplicate());
                self.notes.write(note)?;
                return Ok(outcome(note));
            }
            Ok(poll) if poll.report.state == State::Failed => return Ok(failed(poll.report.description)),
            Ok(poll) if poll.report.noteworthy => remark = poll.report.description,
            Ok(_) => {}
            Err(error) if error.has_status(410) && action.deletes() => {}
            Err(error) if error.is_unknown_operation() && action.deletes() => {
                return Ok(OrderState {
                    advice: "Delete it again, which tells whether it is gone.".to_owned(),
                    ..OrderState::new(Health::Stuck, format!("the broker no longer knows its deletion: {error}"))
                });
            }
            Err(error) if error.is_unknown_operation() || error.has_status(501) => {
                return Ok(failed(format!("its outcome is unknown: {error}")));
            }
            Err(error) => return Err(error.into()),
        }
        match action {
            Action::Bind => {
                let credentials = self.shown_credentials(note).await?.unwrap_or_default();
                self.conclude_bind(note, pending, &credentials)?;
            }
            _ => self.conclude(note, pending)?,
        }
        Ok(note.pending.as_ref().and_then(Pending::failure).unwrap_or(OrderState::new(Health::Ready, remark)))
    }
}

/// Of an operation that has ended.
fn outcome(note: &OrderNote) -> OrderState {
    note.pending.as_ref().and_then(Pending::failure).unwrap_or(OrderState::new(Health::Ready, ""))
}
