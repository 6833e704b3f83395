//! Making the next OSB binding, whether it is the first or a successor.

use broker_core::osb::FailureReason;
use client_osb::{Error, Progress, Reply, Request};
use jiff::Timestamp;

use super::{BindingWork, progress_condition, receipt, recorded_call, secret, unbind};
use crate::{
    api::{BoundInstance, Cleanup, Family, Instance, Operation, Properties, Reason, Retired, digest, names, options},
    instance::{Offer, policy},
    order::{Call, Parameters, Polled},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, blocked, return_if_requeued},
};

const FAILED: Reason = Reason::BindCallFailed;
const MAX_RETIRED: usize = 32;
/// Duplicates cannot be unbound while their credentials are in use. This many take about 130 KiB of the status.
const MAX_DUPLICATES: usize = 1000;

pub(super) async fn instance(work: &BindingWork<'_>) -> Outcome<Instance> {
    let key = work.instance();
    work.objects()
        .get(&key)
        .await?
        .ok_or_else(|| blocked(Reason::ReferencesNonexistentInstance, format!("{key} does not exist")))
}

pub(super) fn record_instance(work: &mut BindingWork<'_>, instance: &Instance) {
    work.status.service = instance.status.service.clone();
    work.status.instance = Some(BoundInstance {
        cluster_wide: instance.namespace().is_none(),
        external_id: instance.status.external_id.clone(),
        plan_id: instance.status.properties().map(Properties::plan_id).unwrap_or_default().to_owned(),
        revision: instance.status.revision,
    });
}

/// The instance and its plan, if they can take this binding now.
async fn bindable_instance(work: &BindingWork<'_>) -> Outcome<(Instance, Offer)> {
    let instance = instance(work).await?;
    let namespace = work.namespace().unwrap_or_default();
    let key = instance.key();
    let status = &instance.status;
    policy::check_selected(work.objects(), &instance, namespace).await?;
    if work.exists_at_broker() && work.status.instance.iter().any(|bound| bound.external_id != status.external_id) {
        return Err(blocked(
            Reason::ReferencesNonexistentInstance,
            format!("{key} is not the instance that was bound"),
        ));
    }
    let is_usable = instance.is_provisioned() && status.service.is_some() && !status.unusable;
    let plan = instance.plans_at_broker().into_iter().next().filter(|_| is_usable);
    let plan = plan.ok_or_else(|| blocked(Reason::ErrorInstanceNotReady, format!("{key} is not ready")))?;
    if instance.is_deleted() && !work.exists_at_broker() {
        return Err(blocked(Reason::ErrorInstanceNotReady, format!("{key} is being deleted")));
    }
    if status.async_op_in_progress {
        return Err(blocked(Reason::ErrorAsyncOperationInProgress, format!("an operation on {key} is in progress")));
    }
    let offer = Offer::require(work.objects(), &plan).await?;
    match offer.plan.spec.bindable.unwrap_or(offer.class.spec.bindable) {
        true => Ok((instance, offer)),
        false => Err(blocked(Reason::ErrorNonbindableServiceClass, format!("{offer} takes no bindings"))),
    }
}

/// What the next bind would ask for.
pub(super) fn asked(work: &BindingWork<'_>, parameters: Option<&Parameters>) -> Properties {
    let in_use = || work.status.external_properties.clone().filter(|_| work.is_bound());
    Properties {
        rotation_request: work.annotation(options::ROTATE).map(str::to_owned),
        user_info: work.spec.order.user_info.clone(),
        ..parameters.map(Parameters::properties).or_else(in_use).unwrap_or_default()
    }
}

pub(super) async fn start(
    work: &mut BindingWork<'_>,
    parameters: Outcome<Parameters>,
    is_delivered: bool,
) -> Outcome<Action> {
    let in_use = work.status.external_properties.clone().filter(|_| work.is_bound());
    let properties = asked(work, parameters.as_ref().ok());
    let was_refused = work.status.failed_request == digest::bind_request(&properties);
    if was_refused && !work.is_bound() {
        return Ok(Action::Done);
    }
    check_room(&work.status.retired)?;
    let (instance, offer) = bindable_instance(work).await?;
    let is_successor = offer.plan.spec.binding_rotatable
        && is_delivered
        && !was_refused
        && in_use.is_some_and(|it| it.parameter_checksum == properties.parameter_checksum)
        && work.status.expires_at.is_none_or(|end| end > Timestamp::now());
    // A successor takes its parameters from the broker's record, so it can do without their Secret.
    let parameters = if is_successor { None } else { parameters?.to_send() };
    let request = Request { parameters, ..request(work, &instance, &offer, is_successor).await? };
    secret::existing(work).await?;

    let is_repeat = !work.status.pending_id.is_empty();
    let id = if is_repeat { work.status.pending_id.clone() } else { next_id(work, &instance).await? };
    record_instance(work, &instance);
    let call = recorded_call(work, &id, properties.user_info.as_ref()).await?;
    work.status.pending_id = id;
    work.status.in_progress_properties = Some(properties);
    work.status.unbind_status = Cleanup::Required;
    work.status.maximum_polling_seconds = offer.plan.spec.maximum_polling_duration;
    work.status.clear("Failed");
    work.begin(Operation::Bind);
    work.note(
        progress_condition(work),
        false,
        Reason::BindingRequestInFlight,
        "Binding request for ServiceBinding in-flight to Broker",
    );
    work.claim().await?;

    match send(work, &call, &request, offer.class.spec.binding_retrievable).await {
        Ok(Reply { progress: Progress::Accepted(token), .. }) => {
            work.start_polling(token).await?;
            follow(work, &call).await
        }
        // The broker had it already, and need hand out its credentials only once.
        Ok(reply) if reply.progress == Progress::Done && reply.credentials.is_empty() && work.status.may_predate => {
            receipt::take_over_unseen(work)
        }
        Ok(reply) if reply.progress == Progress::Done && reply.credentials.is_empty() && is_repeat => {
            abandon_attempt(work, UnmetCondition::new(FAILED, "the broker did not give the credentials again")).await
        }
        Ok(reply) => receipt::receive(work, reply).await,
        Err(error) => take_error(work, &call, &error, is_repeat).await,
    }
}

fn check_room(retired: &[Retired]) -> Outcome {
    let duplicates = retired.iter().filter(|old| old.is_duplicate).count();
    if duplicates >= MAX_DUPLICATES {
        let advice = "delete this binding and make it again";
        return Err(blocked(FAILED, format!("{MAX_DUPLICATES} earlier bindings have the same credentials; {advice}")));
    }
    if retired.len() - duplicates >= MAX_RETIRED {
        return Err(blocked(FAILED, format!("{MAX_RETIRED} earlier bindings are still waiting to be unbound")));
    }
    Ok(())
}

async fn next_id(work: &mut BindingWork<'_>, instance: &Instance) -> Outcome<String> {
    if work.status.first_id_spent {
        work.status.may_predate = false;
        return Ok(names::new_id());
    }
    let order = work.spec.order.clone();
    let id = work.first_id(&order).await?;
    // Other namespaces have bindings of a cluster-wide instance too, and an id would fetch their credentials.
    let is_shared = work.status.may_predate && instance.namespace().is_none();
    if is_shared && !work.objects().allows(order.user_info.as_ref(), "adopt", &work.key()).await? {
        let kind = Family::Instance.cluster_wide().name();
        return Err(blocked(
            Reason::AdoptionRefused,
            format!("giving an externalID for a {kind}'s binding needs the verb adopt"),
        ));
    }
    Ok(id)
}

async fn request(work: &BindingWork<'_>, instance: &Instance, offer: &Offer, is_successor: bool) -> Outcome<Request> {
    let request = Request {
        service_id: offer.class.spec.entry.external_id.clone(),
        plan_id: Some(offer.plan.spec.entry.external_id.clone()),
        context: work.platform_context(work.namespace(), instance.name()),
        predecessor_binding_id: is_successor.then(|| work.status.external_id.clone()),
        ..Default::default()
    };
    if is_successor {
        return Ok(request);
    }
    Ok(request.for_app(work.objects().namespace(work.namespace().unwrap_or_default()).await?.uid.unwrap_or_default()))
}

/// A binding that exists is fetched: a restored one comes from another namespace uid, so binding again would conflict.
async fn send(work: &BindingWork<'_>, call: &Call, request: &Request, is_retrievable: bool) -> Result<Reply, Error> {
    if work.status.may_predate
        && is_retrievable
        && let Some(found) = call.client.fetch(&call.target).await?
    {
        return Ok(found);
    }
    call.client.create(&call.target, request).await
}

async fn take_error(work: &mut BindingWork<'_>, call: &Call, error: &Error, is_repeat: bool) -> Outcome<Action> {
    let problem = work.failed_call(call, FAILED, error);
    let may_predate = work.status.may_predate;
    if error.has_status(409) && may_predate && work.is_flagged(options::ADOPT) {
        return receipt::take_over_unseen(work);
    }
    // A conflict with a repeated request is a conflict with what the first one made.
    if error.is_final() && !(is_repeat && !may_predate && error.has_status(409)) {
        refuse(work, &problem);
    }
    if !may_predate && (error.may_leave_orphan() || (is_repeat && error.is_final())) {
        return abandon_attempt(work, problem).await;
    }
    let did_nothing = !error.may_leave_orphan() && !matches!(error, Error::Malformed { .. });
    if error.is_final() && error.may_leave_orphan() {
        // It is no orphan, and stays to be unbound when this object is deleted.
        work.status.end_operation();
    } else if error.is_final() || (did_nothing && !is_repeat) {
        work.status.end_operation();
        work.status.pending_id = String::new();
        work.status.in_progress_properties = None;
        unbind::update_unbind_status(work);
    }
    Err(ReconcileError::Blocked(problem))
}

pub(super) async fn resume(work: &mut BindingWork<'_>) -> Outcome<Action> {
    let id = work.status.pending_id.clone();
    let user = work.spec.order.user_info.clone();
    let call = recorded_call(work, &id, user.as_ref()).await?;
    follow(work, &call).await
}

async fn follow(work: &mut BindingWork<'_>, call: &Call) -> Outcome<Action> {
    let token = work.status.last_operation.clone();
    let problem = match work.follow(call, false, (progress_condition(work), Reason::Binding)).await? {
        Polled::Running(wait) => return Ok(Action::requeue(wait)),
        _ if work.is_deleted() => return Ok(Action::Done),
        Polled::Failed(failure) if failure.reason == Some(FailureReason::SameCredentials) && work.is_bound() => {
            return Err(ReconcileError::Blocked(receipt::keep_refused_successor(work, failure.message)));
        }
        Polled::Failed(failure) => UnmetCondition::new(FAILED, failure.message),
        Polled::Succeeded => match call.client.fetch(&call.target).await {
            Ok(Some(reply)) => return receipt::receive(work, reply).await,
            Ok(None) => UnmetCondition::new(
                Reason::FetchingBindingFailed,
                "the broker finished the binding and then did not show it",
            ),
            Err(error @ Error::TooLarge { .. }) => work.failed_call(call, Reason::FetchingBindingFailed, &error),
            Err(error) => {
                work.start_polling(token).await?;
                return Err(ReconcileError::Blocked(work.failed_call(call, Reason::FetchingBindingFailed, &error)));
            }
        },
    };
    refuse(work, &problem);
    abandon_attempt(work, problem).await
}

/// A first bind stops here. A rotation goes on as a plain bind, since the application depends on it.
pub(super) fn refuse(work: &mut BindingWork<'_>, problem: &UnmetCondition) {
    let request = work.status.in_progress_properties.as_ref().map(digest::bind_request).unwrap_or_default();
    match work.is_bound() {
        true => work.status.failed_request = request.into(),
        false => work.give_up(request, Reason::ServiceBindingReturnedFailure, &problem.message),
    }
}

/// Unbinds what a failed bind may have left. The next attempt will have a new id.
pub(super) async fn abandon_attempt(work: &mut BindingWork<'_>, problem: UnmetCondition) -> Outcome<Action> {
    let orphan = Retired::due_now(std::mem::take(&mut work.status.pending_id));
    work.show(&UnmetCondition { condition: progress_condition(work), ..problem.clone() });
    work.status.end_operation();
    work.status.retired.insert(0, orphan);
    work.status.in_progress_properties = None;
    work.status.first_id_spent = true;
    work.status.orphan_mitigation_in_progress = true;
    work.achieve(unbind::MITIGATION, Reason::ServiceBindingNeedsOrphanMitigation, &problem.message);
    return_if_requeued!(unbind::retire(work).await?);
    Err(ReconcileError::Blocked(problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicates_have_a_limit_of_their_own() {
        let has_room =
            |count, is_duplicate| check_room(&vec![Retired { is_duplicate, ..Default::default() }; count]).is_ok();

        assert!(has_room(MAX_RETIRED - 1, false) && !has_room(MAX_RETIRED, false));
        assert!(has_room(MAX_DUPLICATES - 1, true) && !has_room(MAX_DUPLICATES, true));
    }
}
