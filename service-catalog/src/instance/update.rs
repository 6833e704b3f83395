//! Changes of plan, parameters and version.

use client_osb::{Error, ParameterChanges, Progress, Update, Updated};
use ordering::{advice::may_remain, hiding};

use super::{Desired, InstanceWork, Offer, context_namespace, digest_key, owner, recorded_call, upgrade};
use crate::{
    api::{Family, Operation, Properties, Reason, digest},
    order::{Call, Failure, Parameters, Polled},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition},
};

const FAILED: Reason = Reason::UpdateInstanceCallFailed;

pub(super) async fn converge(work: &mut InstanceWork<'_>, desired: Desired) -> Outcome<Action> {
    let running = work.status.external_properties.clone().unwrap_or_default();
    let is_repeat = work.status.current_operation == Operation::Update;
    let asked = digest::instance_request(&desired.properties);
    let has_failed = !is_repeat && work.status.is("Failed") && work.status.failed_request == asked;
    let is_reached = !is_repeat && asked == digest::instance_request(&running);
    // The failure of an upgrade shows for as long as its annotation stays.
    if has_failed && (!is_reached || work.status.spent_upgrade.is_some()) {
        let message = work.status.condition("Failed").map(|it| it.message.clone()).unwrap_or_default();
        work.status.failed_request = spend_upgrade(work, desired.properties, &message).into();
        return Ok(Action::Done);
    }
    if is_reached {
        settle(work, desired.properties);
        return Ok(Action::Done);
    }
    // What came with an upgrade was meant for the new version.
    if let Some(problem) = desired.refusal.as_ref().filter(|_| !is_repeat) {
        work.show(problem);
        work.give_up(asked, problem.reason, &problem.message);
        return Ok(Action::Done);
    }
    if work.status.unrepeatable_update == digest::instance_change(&desired.properties) {
        let problem =
            UnmetCondition::new(FAILED, "this update failed, and the broker says that it must not be repeated");
        work.show(&problem);
        let request = spend_upgrade(work, desired.properties, &problem.message);
        work.give_up(request, FAILED, &problem.message);
        return Ok(Action::Done);
    }
    let call = recorded_call(work, desired.properties.user_info.as_ref()).await?;
    let request = request(work, &desired.properties, Some(&desired.parameters)).await;
    let is_new_plan = work.plans_at_broker().iter().all(|known| *known != desired.offer.plan.key());
    if is_new_plan {
        desired.offer.check_listed()?;
        Offer::require(work.objects(), &desired.offer.plan.key().beside(Family::Plan, &running.plan))
            .await?
            .check_updatable()?;
    }
    let counting = if is_new_plan { desired.permit(work).await? } else { None };
    work.status.in_progress_properties = Some(desired.properties);
    work.status.maximum_polling_seconds = desired.offer.plan.spec.maximum_polling_duration;
    work.status.clear("Failed");
    work.begin(Operation::Update);
    work.note(
        "Ready",
        false,
        Reason::UpdateInstanceRequestInFlight,
        "Update request for ServiceInstance in-flight to Broker",
    );
    work.claim().await?;
    drop(counting);

    match call.client.update(&call.target, request).await {
        Ok(Updated { reply, may_remain }) => {
            if let Some(url) = &reply.dashboard_url {
                work.status.dashboard_url = Some(hiding::url(url));
            }
            work.status.in_progress_properties.get_or_insert_default().may_remain = may_remain;
            // A repeat finds nothing to do because the first request did it.
            let ran_nothing = reply.ran_nothing.filter(|_| !is_repeat);
            let Progress::Accepted(token) = reply.progress else { return succeed(work, ran_nothing).await };
            work.start_polling(token).await?;
            follow(work, &call).await
        }
        Err(error) => take_error(work, &call, &error, is_repeat),
    }
}

/// Holds what differs from the broker's state, or from a request whose fate is unknown.
pub(super) async fn request(work: &InstanceWork<'_>, wanted: &Properties, parameters: Option<&Parameters>) -> Update {
    let known = Vec::from_iter(work.status.external_properties.iter().chain(&work.status.in_progress_properties));
    let running = work.running_version().map(str::to_owned);
    let upgrade = wanted.maintenance_version.clone().filter(|_| wanted.maintenance_version != running);
    let is_moving = upgrade.is_some() || known.iter().any(|state| state.plan_id() != wanted.plan_id());
    // An earlier plan or version may have dropped a value that this one takes.
    let repeat = || {
        let unchanged = parameters?.to_send().filter(|_| is_moving && !work.is_deleted())?;
        Some(ParameterChanges { unchanged, ..Default::default() })
    };
    Update {
        plan_id: wanted.plan_id().to_owned(),
        upgrade,
        running,
        owner: owner(work).await.ok(),
        context: work.platform_context(context_namespace(work), work.name()),
        parameters: parameters
            .and_then(|parameters| parameters.changes_from(&known, &digest_key(work)))
            .or_else(repeat),
    }
}

fn take_error(work: &mut InstanceWork<'_>, call: &Call, error: &Error, is_repeat: bool) -> Outcome<Action> {
    let reason = if matches!(error, Error::Status { .. }) { FAILED } else { Reason::ErrorCallingUpdateInstance };
    let problem = work.failed_call(call, reason, error);
    match *error {
        Error::Status { instance_usable, update_repeatable, .. }
            if error.is_final() || !update_repeatable || !instance_usable =>
        {
            fail(work, Failure { instance_usable, update_repeatable, ..Failure::new(problem.message) });
            return Ok(Action::Done);
        }
        Error::TooLarge { .. } => {
            fail(work, Failure::new(problem.message));
            return Ok(Action::Done);
        }
        Error::Status { .. } | Error::NotSent(_) if !is_repeat => {
            work.status.end_operation();
            work.status.in_progress_properties = None;
        }
        _ => {}
    }
    Err(ReconcileError::Blocked(problem))
}

pub(super) async fn follow(work: &mut InstanceWork<'_>, call: &Call) -> Outcome<Action> {
    match work.follow(call, false, ("Ready", Reason::UpdatingInstance)).await? {
        Polled::Running(wait) => Ok(Action::requeue(wait)),
        Polled::Succeeded => succeed(work, None).await,
        Polled::Failed(failure) => {
            fail(work, failure);
            Ok(Action::Done)
        }
    }
}

async fn succeed(work: &mut InstanceWork<'_>, ran_nothing: Option<String>) -> Outcome<Action> {
    let mut reached = work.status.in_progress_properties.take().unwrap_or_default();
    let unsure = std::mem::take(&mut reached.may_remain);
    work.status.end_operation();
    work.status.external_properties = Some(reached);
    work.status.unusable = false;
    work.status.reconciled_generation = work.status.observed_generation;
    work.status.revision += u64::from(ran_nothing.is_none());
    upgrade::forget_if_taken(work);
    match ran_nothing {
        Some(description) => {
            let message = work.redactor.redact(&description);
            work.achieve("Ready", Reason::UpdateRanNothing, &message);
        }
        None if unsure.is_empty() => {
            work.achieve("Ready", Reason::InstanceUpdatedSuccessfully, "The instance was updated successfully");
        }
        None => {
            work.note("Ready", true, Reason::ParametersMayRemain, &may_remain(&unsure));
            work.tell(true, Reason::ParametersMayRemain, &may_remain(&unsure));
        }
    }
    work.save().await?;
    // The spec may have changed meanwhile.
    Ok(Action::requeue(std::time::Duration::ZERO))
}

fn fail(work: &mut InstanceWork<'_>, failure: Failure) {
    let sent = work.status.in_progress_properties.take().unwrap_or_default();
    work.status.end_operation();
    work.status.unusable = !failure.instance_usable;
    if !failure.update_repeatable {
        work.status.unrepeatable_update = digest::instance_change(&sent).into();
    }
    work.show(&UnmetCondition::new(FAILED, &failure.message));
    let request = spend_upgrade(work, sent, &failure.message);
    work.give_up(request, FAILED, &failure.message);
}

/// Keeps the upgrade in a failed request from being sent again. Returns the digest of what is left of that request.
fn spend_upgrade(work: &mut InstanceWork<'_>, failed: Properties, message: &str) -> digest::Digest {
    let running = work.running_version().map(str::to_owned);
    if let Some(version) = failed.maintenance_version.as_ref().filter(|_| failed.maintenance_version != running) {
        upgrade::spend(work, version, failed.update_requests, message);
    }
    digest::instance_request(&Properties { maintenance_version: running, ..failed })
}

/// The broker has what the spec asks for, perhaps because a change was taken back.
fn settle(work: &mut InstanceWork<'_>, wanted: Properties) {
    // An earlier release recorded no digests, and the key of those that are recorded may have been replaced.
    if let Some(running) = &mut work.status.external_properties {
        running.parameters = wanted.parameters;
        running.parameter_digests = wanted.parameter_digests;
    }
    if work.status.unusable {
        return;
    }
    work.status.reconciled_generation = work.generation();
    work.status.clear("Failed");
    work.status.failed_request.clear();
    if !work.status.is("Ready") {
        work.achieve("Ready", Reason::ProvisionedSuccessfully, "The instance is as its spec asks");
    }
}
