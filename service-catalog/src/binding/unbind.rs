//! Unbinding: of replaced credentials, of orphans, and of everything when the object is deleted.

use jiff::Timestamp;

use super::{BindingWork, bind, legacy, progress_condition, recorded_call, secret};
use crate::{
    api::{Cleanup, Operation, Reason, Retired, User},
    instance::abandoned,
    order::{ADOPTABLE, DeletionMode, Interruption, deleting_user, deletion_mode},
    runtime::{Action, Outcome, ReconcileError, blocked, copies, return_if_requeued},
};

pub(super) const MITIGATION: &str = "OrphanMitigation";

pub(super) fn update_unbind_status(work: &mut BindingWork<'_>) {
    let exists = work.is_bound() || !work.status.pending_id.is_empty() || !work.status.retired.is_empty();
    work.status.unbind_status = if exists { Cleanup::Required } else { Cleanup::NotRequired };
}

/// Unbinds each earlier binding whose time has come. After an orphan it fails, so that the next bind waits.
pub(super) async fn retire(work: &mut BindingWork<'_>) -> Outcome<Action> {
    // An alarm for one that is dealt with here would cut the back-off short.
    let now = Timestamp::now();
    let times: Vec<_> = work.status.retired.iter().filter_map(|old| old.unbind_at).filter(|time| *time > now).collect();
    times.into_iter().for_each(|time| work.wake_at(time));
    let is_due = |old: &Retired| old.unbind_at.is_some_and(|time| time <= now);
    while let Some(index) = work.status.retired.iter().position(is_due) {
        // Nobody asks for this unbind, so the broker is told of no user.
        work.status.retired[..=index].rotate_right(1);
        return_if_requeued!(unbind_first(work, None).await?);
        update_unbind_status(work);
        if std::mem::take(&mut work.status.orphan_mitigation_in_progress) {
            let cause =
                work.status.condition(MITIGATION).map(|condition| condition.message.clone()).unwrap_or_default();
            work.status.clear(MITIGATION);
            work.tell(false, Reason::OrphanMitigationSuccessful, "Orphan mitigation was completed successfully");
            return Err(blocked(Reason::BindCallFailed, cause));
        }
    }
    Ok(Action::Done)
}

async fn unbind_first(work: &mut BindingWork<'_>, user: Option<&User>) -> Outcome<Action> {
    let Some(id) = work.status.retired.first().map(|old| old.external_id.clone()) else { return Ok(Action::Done) };
    let call = recorded_call(work, &id, user).await?;
    work.status.current_operation = Operation::Unbind;
    let failed = if work.status.orphan_mitigation_in_progress {
        Reason::OrphanMitigationFailed
    } else {
        Reason::UnbindCallFailed
    };
    return_if_requeued!(work.remove(&call, (progress_condition(work), Reason::Unbinding), failed).await?);
    work.status.end_operation();
    work.status.retired.remove(0);
    Ok(Action::Done)
}

pub(super) async fn delete(work: &mut BindingWork<'_>) -> Outcome<Action> {
    let user = deleting_user(work);
    let mode = deletion_mode(work, user.as_ref()).await?;
    secret::eject(work, mode == DeletionMode::Uninstalled).await?;
    if mode == DeletionMode::Orderly {
        return_if_requeued!(unbind_all(work, user.as_ref()).await?);
    } else {
        if mode == DeletionMode::Abandoned {
            abandon(work, user.as_ref()).await?;
        }
        work.status.unbind_status = Cleanup::NotRequired;
    }
    copies::discard(work.context, work).await?;
    work.release().await
}

/// What the broker is left with is noted on the instance, so that it does not hold up the deprovision.
async fn abandon(work: &mut BindingWork<'_>, user: Option<&User>) -> Outcome {
    let mut left = work.ids_at_broker();
    let mut fate = if left.is_empty() { "" } else { ADOPTABLE }.to_owned();
    while let Some(id) = left.last().filter(|_| work.is_to_be_forgotten()) {
        let call = recorded_call(work, id, user).await;
        let is_forgotten;
        (is_forgotten, fate) = work.forget(call).await?;
        if !is_forgotten {
            break;
        }
        left.pop();
    }
    abandoned::note(work.objects(), work, &left, &work.abandon_reason()).await?;
    work.tell_abandoned(&fate);
    Ok(())
}

/// Unbinds the binding that is still being made, or waits for it if the broker will not have that.
async fn interrupt_bind(work: &mut BindingWork<'_>, user: Option<&User>) -> Outcome<Action> {
    let external_id = work.status.pending_id.clone();
    let call = recorded_call(work, &external_id, user).await?;
    match work.interrupt(&call, Operation::Unbind, Reason::UnbindCallFailed).await? {
        Interruption::Refused => return bind::resume(work).await,
        Interruption::Accepted => work.status.retired.insert(0, Retired { external_id, ..Default::default() }),
        Interruption::Done => {}
    }
    work.status.pending_id.clear();
    work.save().await?;
    Ok(Action::Done)
}

async fn unbind_all(work: &mut BindingWork<'_>, user: Option<&User>) -> Outcome<Action> {
    match legacy::adopt(work, None).await {
        // The original's record of an instance that is gone leaves nothing to call.
        Err(ReconcileError::Blocked(problem)) if problem.reason == Reason::ReferencesNonexistentInstance => {
            return Ok(Action::Done);
        }
        adopted => return_if_requeued!(adopted?),
    }
    if !work.exists_at_broker() {
        return Ok(Action::Done);
    }
    if work.status.async_op_in_progress && work.status.current_operation == Operation::Bind {
        return_if_requeued!(interrupt_bind(work, user).await?);
    }
    work.status.clear("Failed");
    let status = &mut work.status;
    for external_id in [std::mem::take(&mut status.external_id), std::mem::take(&mut status.pending_id)] {
        if !external_id.is_empty() {
            status.retired.push(Retired { external_id, ..Default::default() });
            status.set(
                "Ready",
                Some(false),
                Reason::UnbindingRequestInFlight,
                "Unbind request for ServiceBinding in-flight to Broker",
            );
        }
    }
    while !work.status.retired.is_empty() {
        return_if_requeued!(unbind_first(work, user).await?);
    }
    work.status.unbind_status = Cleanup::Succeeded;
    work.status.external_properties = None;
    work.tell(false, Reason::UnboundSuccessfully, "The binding was deleted successfully");
    Ok(Action::Done)
}
