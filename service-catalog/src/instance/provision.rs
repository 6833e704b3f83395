//! Provisioning, and adopting an instance that the broker already has.
//!
//! An id that a user supplied may name something that exists: a restored database, or somebody
//! else's. Until the broker shows otherwise it is never deleted as an orphan, and it is taken over
//! only for a user who has that right.

use client_osb::{Error, Progress, Reply, Request, Target};
use ordering::hiding;

use super::{Desired, InstanceWork, context_namespace, deprovision, owner, upgrade};
use crate::{
    api::{Cleanup, Operation, Reason, digest, options},
    order::{Call, Polled},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, blocked},
};

const PROVISIONED: &str = "The instance was provisioned successfully";
const ADOPTED: &str = "The instance already existed at the broker, and was adopted";

pub(super) async fn start(work: &mut InstanceWork<'_>, desired: Desired) -> Outcome<Action> {
    if work.status.is("Failed") && work.status.failed_request == digest::instance_request(&desired.properties) {
        return Ok(Action::Done);
    }
    let is_repeat = work.exists_at_broker() || work.status.current_operation == Operation::Provision;
    // A provision that the broker accepted and then failed has left something that is this object's to delete.
    let was_accepted = work.exists_at_broker() && work.status.current_operation == Operation::None;
    let order = work.spec.order.clone();
    let service = desired.offer.service();
    let instance_id = match work.status.external_id.clone() {
        id if id.is_empty() => work.first_id(&order).await?,
        id => id,
    };
    let target = Target { instance_id, plan_id: desired.properties.plan_id().to_owned(), ..Default::default() };
    let call = work.call(&service, target, order.user_info.as_ref()).await?;
    if !is_repeat {
        desired.offer.check_listed()?;
        if call.broker.is_deleted() {
            return Err(blocked(
                Reason::ReferencesNonexistentBroker,
                format!("{} is being deleted", call.broker.key()),
            ));
        }
    }
    let existing = look_for_existing(work, &desired, &call).await?;
    let is_trusted = !work.status.may_predate || was_accepted || may_adopt(work, &call).await?;
    if let Some(cause) = existing.as_ref().and_then(|found| objection(found, &call, is_trusted)) {
        return Err(blocked(Reason::AdoptionRefused, cause));
    }
    let request = request(work, &desired).await?;

    let was_permitted = is_repeat && work.status.properties().is_some_and(|sent| sent.plan == desired.properties.plan);
    let counting = if was_permitted { None } else { desired.permit(work).await? };
    work.status.service = Some(service);
    work.status.external_id = call.target.instance_id.clone();
    work.status.in_progress_properties = Some(desired.properties);
    work.status.maximum_polling_seconds = desired.offer.plan.spec.maximum_polling_duration;
    work.status.deprovision_status = if is_trusted { Cleanup::Required } else { Cleanup::NotRequired };
    work.status.clear("Failed");
    work.begin(Operation::Provision);
    work.note(
        "Ready",
        false,
        Reason::ProvisionRequestInFlight,
        "Provision request for ServiceInstance in-flight to Broker",
    );
    work.claim().await?;
    drop(counting);
    work.publish_id(&order).await?;

    if let Some(found) = existing {
        work.status.dashboard_url = found.dashboard_url.as_deref().map(hiding::url);
        work.status
            .in_progress_properties
            .iter_mut()
            .for_each(|it| it.maintenance_version = found.maintenance_version.clone());
        return succeed(work, ADOPTED).await;
    }
    match call.client.create(&call.target, &request).await {
        Ok(reply) => take_reply(work, &call, reply, is_trusted).await,
        // The broker has something that is this object's to delete, and is no orphan.
        Err(error) if work.status.may_predate && error.is_final() && (was_accepted || error.may_leave_orphan()) => {
            let problem = work.failed_call(&call, Reason::ProvisionCallFailed, &error);
            fail(work, Reason::ClusterServiceBrokerReturnedFailure, &problem);
            work.status.end_operation();
            Ok(Action::Done)
        }
        Err(error)
            if error.has_status(409) && work.status.may_predate && is_trusted && work.is_flagged(options::ADOPT) =>
        {
            adopt_unseen(work).await
        }
        Err(error) => take_error(work, &call, &error, is_repeat).await,
    }
}

async fn look_for_existing(work: &mut InstanceWork<'_>, desired: &Desired, call: &Call) -> Outcome<Option<Reply>> {
    if !work.status.may_predate || !desired.offer.class.spec.instances_retrievable {
        return Ok(None);
    }
    let found = call.client.fetch(&call.target).await;
    let found = found
        .map_err(|error| ReconcileError::Blocked(work.failed_call(call, Reason::ErrorCallingProvision, &error)))?;
    // An export is of something that did exist, perhaps half made, so even a 404 does not make it ours to delete.
    work.status.may_predate = found.is_some() || work.is_flagged(options::ADOPT);
    Ok(found)
}

/// Whoever can read a namespaced broker's Secret could call it without the controller.
async fn may_adopt(work: &InstanceWork<'_>, call: &Call) -> Outcome<bool> {
    let user = work.spec.order.user_info.as_ref();
    Ok(work.objects().allows(user, "adopt", &work.key()).await?
        || match call.broker.secret() {
            _ if call.broker.namespace().is_none() => false,
            Some(secret) => work.objects().allows(user, "get", &secret).await?,
            None => true,
        })
}

const NO_RIGHT: &str =
    "the broker already has an instance with this externalID, and taking it over needs the verb adopt";

fn objection(found: &Reply, call: &Call, is_trusted: bool) -> Option<&'static str> {
    let differs = |found: &Option<String>, asked: &String| found.as_ref().is_some_and(|found| found != asked);
    if !is_trusted {
        return Some(NO_RIGHT);
    }
    (differs(&found.service_id, &call.target.service_id) || differs(&found.plan_id, &call.target.plan_id))
        .then_some("the broker's instance with this externalID has another class or plan")
}

async fn request(work: &InstanceWork<'_>, desired: &Desired) -> Outcome<Request> {
    let (organization, space) = owner(work).await?;
    Ok(Request {
        service_id: desired.offer.class.spec.entry.external_id.clone(),
        plan_id: Some(desired.properties.plan_id().to_owned()),
        context: work.platform_context(context_namespace(work), work.name()),
        parameters: desired.parameters.to_send(),
        organization_guid: Some(organization),
        space_guid: Some(space),
        maintenance_info: desired.offer.plan.spec.maintenance_info.clone(),
        ..Default::default()
    })
}

async fn take_reply(work: &mut InstanceWork<'_>, call: &Call, reply: Reply, is_trusted: bool) -> Outcome<Action> {
    if reply.progress == Progress::Done && !is_trusted {
        fail(work, Reason::AdoptionRefused, &UnmetCondition::new(Reason::AdoptionRefused, NO_RIGHT));
        forget_attempt(work);
        return Ok(Action::Done);
    }
    work.status.deprovision_status = Cleanup::Required;
    work.status.dashboard_url = reply.dashboard_url.as_deref().map(hiding::url);
    match reply.progress {
        Progress::Done if work.status.may_predate => adopt_unseen(work).await,
        Progress::Created | Progress::Done | Progress::Gone => succeed(work, PROVISIONED).await,
        Progress::Accepted(token) => {
            work.start_polling(token).await?;
            follow(work, call).await
        }
    }
}

async fn take_error(work: &mut InstanceWork<'_>, call: &Call, error: &Error, is_repeat: bool) -> Outcome<Action> {
    let reason = if matches!(error, Error::NotSent(_) | Error::NoAnswer(_)) {
        Reason::ErrorCallingProvision
    } else {
        Reason::ProvisionCallFailed
    };
    let problem = work.failed_call(call, reason, error);
    let is_ours = !work.status.may_predate;
    // A conflict with a repeated request is a conflict with what the first one made.
    if error.is_final() && !(is_ours && is_repeat && error.has_status(409)) {
        fail(work, Reason::ClusterServiceBrokerReturnedFailure, &problem);
    }
    if is_ours && (error.may_leave_orphan() || (is_repeat && error.is_final())) {
        return deprovision::start_mitigation(work, &problem).await;
    }
    let did_nothing = !error.may_leave_orphan() && !matches!(error, Error::Malformed { .. });
    if error.is_final() || (did_nothing && !is_repeat) {
        forget_attempt(work);
    }
    if error.is_final() { Ok(Action::Done) } else { Err(ReconcileError::Blocked(problem)) }
}

pub(super) async fn follow(work: &mut InstanceWork<'_>, call: &Call) -> Outcome<Action> {
    let failure = match work.follow(call, false, ("Ready", Reason::Provisioning)).await? {
        Polled::Running(wait) => return Ok(Action::requeue(wait)),
        Polled::Succeeded => return succeed(work, PROVISIONED).await,
        Polled::Failed(failure) => failure,
    };
    let problem = UnmetCondition::new(Reason::ProvisionCallFailed, failure.message);
    fail(work, problem.reason, &problem);
    if work.status.may_predate || work.is_deleted() {
        work.status.end_operation();
        return Ok(Action::Done);
    }
    deprovision::start_mitigation(work, &problem).await
}

/// The broker has it and has not shown it, so its version is unknown.
async fn adopt_unseen(work: &mut InstanceWork<'_>) -> Outcome<Action> {
    work.status.in_progress_properties.iter_mut().for_each(|sent| sent.maintenance_version = None);
    succeed(work, ADOPTED).await
}

async fn succeed(work: &mut InstanceWork<'_>, message: &str) -> Outcome<Action> {
    work.status.end_operation();
    work.status.external_properties = work.status.in_progress_properties.take();
    work.status.provision_status = "Provisioned".to_owned();
    work.status.may_predate = false;
    work.status.reconciled_generation = work.status.observed_generation;
    work.achieve("Ready", Reason::ProvisionedSuccessfully, message);
    work.save().await?;
    // The spec may have changed meanwhile, and the plan may offer an upgrade.
    Ok(Action::requeue(std::time::Duration::ZERO))
}

fn fail(work: &mut InstanceWork<'_>, reason: Reason, problem: &UnmetCondition) {
    let request = work.status.in_progress_properties.as_ref().map(digest::instance_request).unwrap_or_default();
    work.show(problem);
    work.give_up(request, reason, &problem.message);
    work.status.provision_status = "NotProvisioned".to_owned();
}

/// The broker has nothing of this instance.
pub(super) fn forget_attempt(work: &mut InstanceWork<'_>) {
    work.status.end_operation();
    work.status.deprovision_status = Cleanup::NotRequired;
    work.status.in_progress_properties = None;
    work.status.dashboard_url = None;
    work.status.available_upgrade = None;
    work.status.spent_upgrade = None;
    work.status.clear(upgrade::AVAILABLE);
}
