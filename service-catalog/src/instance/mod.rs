//! Instances, in a namespace or cluster-wide.

pub(crate) mod abandoned;
pub(crate) mod coverage;
mod deprovision;
mod legacy;
mod offer;
pub(crate) mod policy;
mod provision;
mod update;
mod upgrade;

use std::collections::BTreeSet;

use client_osb::Target;
use ordering::hiding;
use policy::Usage;
use tokio::sync::MutexGuard;

use crate::{
    api::{Family, Instance, InstanceDetails, InstanceSpec, Operation, Properties, Reason, Tracked, User},
    order::{Call, Parameters},
    runtime::{Action, Outcome, UnmetCondition, Work, blocked, return_if_requeued},
};

pub(crate) use offer::Offer;

type InstanceWork<'a> = Work<'a, InstanceSpec, Tracked<InstanceDetails>>;

/// What the spec asks the broker for.
struct Desired {
    offer: Offer,
    parameters: Parameters,
    properties: Properties,
    /// Why the upgrade that has just been asked for cannot be sent.
    refusal: Option<UnmetCondition>,
}

pub(crate) async fn reconcile(work: &mut InstanceWork<'_>) -> Outcome<Action> {
    // They are read first because even a poll's answer may quote them.
    let order = work.spec.order.clone();
    let parameters = work.gather(&order).await;
    if let Ok(choice) = work.spec.choice() {
        let class = Family::Class.within(work.namespace().filter(|_| choice.form.namespaced)).name();
        let names = (format!("{class}/{}", choice.class), choice.plan.unwrap_or_default().to_owned());
        (work.status.user_specified_class_name, work.status.user_specified_plan_name) = names;
    }
    // Earlier releases stored it as it came.
    work.status.dashboard_url = work.status.dashboard_url.as_deref().map(hiding::url);
    if work.is_deleted() {
        return deprovision::delete(work, parameters.ok()).await;
    }
    legacy::adopt(work, parameters.as_ref().ok()).await?;
    if work.status.orphan_mitigation_in_progress {
        return deprovision::resume_mitigation(work, parameters.ok()).await;
    }
    return_if_requeued!(finish_operation(work).await?);
    work.status.observed_generation = work.generation();
    let desired = Desired::read(work, parameters?).await?;
    work.mark("labels", desired.offer.labels()).await?;
    work.publish_id(&order).await?;
    if work.is_provisioned() { update::converge(work, desired).await } else { provision::start(work, desired).await }
}

/// Whether the broker has accepted a provision or an update, and has not been seen to end it.
fn is_being_made(instance: &Instance) -> bool {
    let status = &instance.status;
    status.async_op_in_progress
        && !status.orphan_mitigation_in_progress
        && status.upgrade_for_deletion.is_none()
        && status.current_operation != Operation::Deprovision
}

/// Follows a provision or an update that the broker has accepted.
async fn finish_operation(work: &mut InstanceWork<'_>) -> Outcome<Action> {
    if !is_being_made(work) {
        return Ok(Action::Done);
    }
    let user = work.status.in_progress_properties.as_ref().and_then(|sent| sent.user_info.clone());
    let call = recorded_call(work, user.as_ref()).await?;
    if work.status.current_operation == Operation::Update {
        update::follow(work, &call).await
    } else {
        provision::follow(work, &call).await
    }
}

/// The instance as its status records it, whatever has become of its spec and its class.
async fn recorded_call(work: &mut InstanceWork<'_>, user: Option<&User>) -> Outcome<Call> {
    let plan_id = work.status.properties().map(Properties::plan_id).unwrap_or_default().to_owned();
    let target = Target { instance_id: work.status.external_id.clone(), plan_id, ..Default::default() };
    work.call(&work.recorded_service()?, target, user).await
}

/// Sets this instance's digests of parameters apart from every other's.
fn digest_key(work: &InstanceWork) -> String {
    format!("{}{}", work.context.digest_key, work.uid())
}

/// The organization and the space that the broker is told of.
async fn owner(work: &InstanceWork<'_>) -> Outcome<(String, String)> {
    let cluster_id = &work.context.cluster_id;
    let Some(name) = context_namespace(work) else { return Ok((cluster_id.clone(), cluster_id.clone())) };
    let namespace =
        work.objects().namespace(name).await.map_err(|it| blocked(Reason::ErrorFindingNamespaceForInstance, it))?;
    Ok((cluster_id.clone(), namespace.uid.unwrap_or_default()))
}

impl Desired {
    async fn read(work: &mut InstanceWork<'_>, parameters: Parameters) -> Outcome<Self> {
        let offer = Offer::of_instance(work.objects(), work).await?;
        let is_new = !work.exists_at_broker() && work.status.current_operation == Operation::None;
        if is_new {
            let defaults = offer.defaults();
            Parameters::check_depth(&defaults)?;
            work.status.default_provision_parameters = Some(defaults).filter(|defaults| !defaults.is_empty());
        }
        let parameters =
            parameters.with_defaults(&work.status.default_provision_parameters.clone().unwrap_or_default());
        let offered = offer.plan.spec.maintenance_info.as_ref();
        let (maintenance_version, refusal) = match work.is_provisioned().then(|| upgrade::review(work, offered)) {
            None => (offered.map(|info| info.version.clone()), None),
            Some(Ok(Some(version))) => (Some(version), None),
            Some(stays) => (work.running_version().map(str::to_owned), stays.err()),
        };
        let properties = Properties {
            user_info: work.spec.order.user_info.clone(),
            update_requests: work.spec.update_requests,
            maintenance_version,
            ..offer.name_plan_in(parameters.properties_with_digests(&digest_key(work)))
        };
        Ok(Self { offer, parameters, properties, refusal })
    }

    /// Checks the access policies. Until the guard is dropped, no other instance is counted against a limit.
    async fn permit<'a>(&self, work: &mut InstanceWork<'a>) -> Outcome<Option<MutexGuard<'a, ()>>> {
        let limits = policy::limits(work.objects(), work, &self.offer).await?;
        let mut guard = None;
        if !limits.is_empty() {
            policy::check_not_abandoned(work.objects(), work).await?;
            guard = Some(work.context.counting.lock().await);
            let others: Vec<_> =
                policy::others(work.objects(), work, &limits).await?.iter().map(Usage::at_broker).collect();
            policy::check_limits(work.objects(), work, &limits, &others).await?;
        }
        work.status.limited = !limits.is_empty() || (work.status.limited && work.exists_at_broker());
        let groups: BTreeSet<_> = work.status.ordering_groups.iter().chain(work.spec.order.groups()).cloned().collect();
        work.status.ordering_groups = groups.into_iter().collect();
        Ok(guard)
    }
}

/// The namespace that the broker is told of.
fn context_namespace(instance: &Instance) -> Option<&str> {
    instance.namespace().or(instance.spec.context_namespace.as_deref())
}
