//! Which version an instance is asked to move to, and moving one whose deletion needs a fixed version.

use broker_core::osb::MaintenanceInfo;
use client_osb::{Error, Progress};

use super::{InstanceWork, digest_key, recorded_call, update};
use crate::{
    api::{Plan, Properties, Reason, SpentUpgrade, options},
    order::{Call, Parameters, Polled},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition},
};

pub(super) const AVAILABLE: &str = "UpgradeAvailable";

/// Shows what the plan offers, and returns the version to move to. Fails the first time that it is not offered.
pub(super) fn review(
    work: &mut InstanceWork<'_>,
    offered: Option<&MaintenanceInfo>,
) -> Result<Option<String>, UnmetCondition> {
    let running = work.running_version().map(str::to_owned);
    let requests = work.spec.update_requests;
    let offered = offered.filter(|offered| Some(&offered.version) != running.as_ref());
    let asked = work.annotation(options::UPGRADE_TO).map(str::to_owned).filter(|it| Some(it) != running.as_ref());
    let is_withdrawn = work.status.spent_upgrade.take_if(|spent| Some(&spent.version) != asked.as_ref()).is_some();
    if is_withdrawn && work.is_provisioned() {
        work.status.failed_request.clear();
    }
    work.status.available_upgrade = offered.cloned();
    let unoffered = asked.as_ref().filter(|asked| offered.is_none_or(|offered| offered.version != **asked));
    let refusal = unoffered.map(|asked| {
        UnmetCondition::new(Reason::UpgradeNotOffered, format!("the plan does not offer version {asked:.200}"))
    });
    let is_spent = work.status.spent_upgrade.as_ref().is_some_and(|spent| spent.update_requests == requests);
    match (offered, &refusal) {
        (Some(MaintenanceInfo { version, .. }), None) if is_spent => {
            let message = format!("The upgrade to {version} was not made. To ask again, raise spec.updateRequests");
            work.achieve(AVAILABLE, Reason::UpgradeAvailable, &message);
        }
        (Some(MaintenanceInfo { version, .. }), _) => {
            let message = format!("To upgrade, set the annotation {} to {version}", options::UPGRADE_TO);
            work.achieve(AVAILABLE, Reason::UpgradeAvailable, &message);
        }
        (None, Some(refusal)) => work.show(&UnmetCondition { condition: AVAILABLE, ..refusal.clone() }),
        (None, None) => work.status.clear(AVAILABLE),
    }
    if let Some((asked, refusal)) = unoffered.zip(refusal) {
        let is_known = work.status.spent_upgrade.as_ref().is_some_and(|spent| spent.message == refusal.message);
        spend(work, asked, requests, &refusal.message);
        return if is_known { Ok(None) } else { Err(refusal) };
    }
    work.status.spent_upgrade.take_if(|spent| spent.update_requests != requests);
    Ok(asked.filter(|_| !is_spent))
}

pub(super) fn spend(work: &mut InstanceWork<'_>, version: &str, update_requests: i64, message: &str) {
    let message = format!("{message:.1000}");
    work.status.spent_upgrade = Some(SpentUpgrade { version: version.to_owned(), update_requests, message });
}

/// Stops offering the version that the instance now runs.
pub(super) fn forget_if_taken(work: &mut InstanceWork<'_>) {
    let running = work.running_version().map(str::to_owned);
    if work.status.available_upgrade.take_if(|offered| Some(&offered.version) == running.as_ref()).is_some() {
        work.status.spent_upgrade = None;
        work.status.clear(AVAILABLE);
    }
}

/// The version that an instance is to move to before its deletion is tried again.
pub(super) async fn asked_for_deletion(work: &mut InstanceWork<'_>) -> Outcome<Option<String>> {
    let Some(key) = work.plans_at_broker().into_iter().next() else { return Ok(None) };
    let plan: Option<Plan> = work.objects().get(&key).await?;
    Ok(review(work, plan.and_then(|plan| plan.spec.maintenance_info).as_ref()).unwrap_or_default())
}

/// Makes the upgrade that is asked for, if any, between two attempts at a deletion. Its failure does not stop those.
pub(super) async fn before_deletion(work: &mut InstanceWork<'_>, parameters: Option<Parameters>) -> Outcome<Action> {
    let user = work.spec.order.user_info.clone();
    if work.status.upgrade_for_deletion.is_some() {
        let call = recorded_call(work, user.as_ref()).await?;
        return follow(work, &call).await;
    }
    let Some(version) = asked_for_deletion(work).await?.filter(|_| !work.status.async_op_in_progress) else {
        return Ok(Action::Done);
    };
    // A namespace that is being deleted may have lost their Secret, and then the broker keeps its own.
    let defaults = work.status.default_provision_parameters.clone().unwrap_or_default();
    let parameters = parameters.map(|parameters| parameters.with_defaults(&defaults));
    let mut wanted = work.status.properties().cloned().unwrap_or_default();
    wanted.maintenance_version = Some(version);
    wanted.update_requests = work.spec.update_requests;
    if let Some(given) = parameters.as_ref().map(|it| it.properties_with_digests(&digest_key(work))) {
        wanted.parameters = given.parameters;
        wanted.parameter_checksum = given.parameter_checksum;
        wanted.parameter_digests = given.parameter_digests;
    }
    let call = recorded_call(work, user.as_ref()).await?;
    let request = update::request(work, &wanted, parameters.as_ref()).await;
    work.claim().await?;
    match call.client.update(&call.target, request).await.map(|updated| updated.reply.progress) {
        Ok(Progress::Accepted(token)) => {
            work.status.upgrade_for_deletion = Some(wanted);
            work.begin(work.status.current_operation);
            work.start_polling(token).await?;
            follow(work, &call).await
        }
        Ok(_) => conclude(work, wanted, Ok(())).await,
        Err(error) => {
            let problem = work.failed_call(&call, Reason::UpgradeCallFailed, &error);
            match error.is_final() || matches!(error, Error::Status { status: 403..=405 | 500 | 501, .. }) {
                true => conclude(work, wanted, Err(problem.message)).await,
                false => Err(ReconcileError::Blocked(problem)),
            }
        }
    }
}

async fn follow(work: &mut InstanceWork<'_>, call: &Call) -> Outcome<Action> {
    let ended = match work.follow(call, false, ("Ready", Reason::UpdatingInstance)).await? {
        Polled::Running(wait) => return Ok(Action::requeue(wait)),
        Polled::Succeeded => Ok(()),
        Polled::Failed(failure) => Err(failure.message),
    };
    let wanted = work.status.upgrade_for_deletion.take().unwrap_or_default();
    conclude(work, wanted, ended).await
}

async fn conclude(work: &mut InstanceWork<'_>, wanted: Properties, ended: Result<(), String>) -> Outcome<Action> {
    let version = wanted.maintenance_version.clone().unwrap_or_default();
    match ended {
        Ok(()) => {
            match work.status.external_properties.is_some() {
                true => work.status.external_properties = Some(wanted),
                false => work.status.in_progress_properties = Some(wanted),
            }
            forget_if_taken(work);
            work.tell(false, Reason::MovedToVersion, &format!("The instance will be deleted by version {version}"));
        }
        Err(message) => {
            spend(work, &version, wanted.update_requests, &message);
            work.tell(true, Reason::UpgradeCallFailed, &message);
        }
    }
    work.save().await?;
    Ok(Action::Done)
}
