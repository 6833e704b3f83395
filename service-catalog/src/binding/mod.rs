//! Bindings.
//!
//! One object stands for a series of OSB bindings: the one in its Secret, at most one being made,
//! and earlier ones that still work or are orphans. A first bind and a rotation are the same step.

mod bind;
mod credentials;
mod legacy;
mod receipt;
pub(crate) mod rotation;
mod secret;
mod unbind;

use client_osb::Target;
use jiff::Timestamp;

use self::credentials::StoredCredentials;
use crate::{
    api::{BindingDetails, BindingSpec, Operation, Reason, Tracked, User},
    order::{Call, Parameters},
    runtime::{Action, Outcome, Work, blocked, copies, return_if_requeued},
};

type BindingWork<'a> = Work<'a, BindingSpec, Tracked<BindingDetails>>;

/// While a Secret holds working credentials, trouble with the next or the last ones shows here and not in `Ready`.
const ROTATED: &str = "Rotated";

pub(crate) async fn reconcile(work: &mut BindingWork<'_>) -> Outcome<Action> {
    // These are read first because a broker's words may quote them.
    let order = work.spec.order.clone();
    let parameters = work.gather(&order).await;
    let kept: Option<StoredCredentials> =
        if work.exists_at_broker() { copies::load(work.context, work).await? } else { None };
    kept.iter().for_each(|kept| work.redactor.add_values(&kept.credentials));
    if work.is_deleted() {
        return unbind::delete(work).await;
    }
    return_if_requeued!(legacy::adopt(work, parameters.as_ref().ok()).await?);
    work.status.observed_generation = work.generation();
    if let Some(kept) = kept.as_ref().filter(|kept| kept.id == work.status.pending_id) {
        return receipt::take_into_use(work, kept);
    }
    let is_delivered = work.is_bound() && secret::deliver(work, kept).await?;
    let outcome = advance(work, parameters, is_delivered).await;
    if work.status.expires_at.is_some_and(|end| end <= Timestamp::now()) {
        work.note("Ready", false, Reason::CredentialsExpired, "the credentials have expired and are not yet replaced");
    }
    let is_usable = work.is_bound() && work.status.is("Ready");
    outcome.map_err(|error| if is_usable { error.under(ROTATED) } else { error })
}

async fn advance(work: &mut BindingWork<'_>, parameters: Outcome<Parameters>, is_delivered: bool) -> Outcome<Action> {
    let is_due = rotation::is_due(work, parameters.as_ref().ok())?;
    let refusal = receipt::lasting_refusal(work, &bind::asked(work, parameters.as_ref().ok()));
    if work.status.async_op_in_progress && work.status.current_operation == Operation::Bind {
        return bind::resume(work).await;
    }
    // An old binding that will not go must not cost the application its next one.
    let retired = unbind::retire(work).await;
    let wants_another = ((!is_delivered || is_due) && refusal.is_none()) || !work.status.pending_id.is_empty();
    let is_mitigating = work.status.orphan_mitigation_in_progress && work.status.async_op_in_progress;
    let is_retiring = !matches!(retired, Ok(Action::Done));
    if is_retiring && (!work.is_bound() || is_mitigating || !wants_another) {
        return retired;
    }
    if wants_another {
        // An unbind that is still running is sent again later.
        work.status.stop_polling();
        return_if_requeued!(bind::start(work, parameters, is_delivered).await?);
        return retired;
    }
    return_if_requeued!(credentials::refresh(work).await?);
    match refusal {
        Some(problem) => work.show(&problem),
        None if work.status.is(ROTATED) => {}
        None => work.status.clear(ROTATED),
    }
    Ok(Action::Done)
}

/// The condition that shows the progress of a call.
fn progress_condition(work: &BindingWork) -> &'static str {
    if work.is_bound() && !work.is_deleted() { ROTATED } else { "Ready" }
}

/// One of the OSB bindings, as the status records it.
async fn recorded_call(work: &mut BindingWork<'_>, id: &str, user: Option<&User>) -> Outcome<Call> {
    let missing = || blocked(Reason::ReferencesNonexistentInstance, "the status names no instance");
    let instance = work.status.instance.clone().ok_or_else(missing)?;
    let instance_id = instance.external_id;
    let plan_id = instance.plan_id;
    let binding_id = Some(id.to_owned());
    work.call(&work.recorded_service()?, Target { instance_id, binding_id, plan_id, ..Default::default() }, user).await
}
