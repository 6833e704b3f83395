//! Deprovisioning: of a deleted instance, and of what a failed provision may have left.

use std::time::Duration;

use super::{
    InstanceWork, abandoned, finish_operation, is_being_made, legacy, provision::forget_attempt, recorded_call, upgrade,
};
use crate::{
    api::{Binding, Cleanup, Family, Key, Operation, Reason, User, names, options},
    order::{ADOPTABLE, Call, DeletionMode, Interruption, Parameters, deleting_user, deletion_mode},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, blocked, listed, return_if_requeued},
};

const MITIGATION: &str = "OrphanMitigation";
const FAILED: Reason = Reason::DeprovisionCallFailed;

pub(super) async fn delete(work: &mut InstanceWork<'_>, parameters: Option<Parameters>) -> Outcome<Action> {
    let user = deleting_user(work);
    let mode = deletion_mode(work, user.as_ref()).await?;
    if mode == DeletionMode::Abandoned {
        abandon(work, user.as_ref()).await?;
    }
    if mode != DeletionMode::Orderly {
        work.status.deprovision_status = Cleanup::NotRequired;
        return work.release().await;
    }
    legacy::adopt(work, None).await?;
    let bindings = if work.exists_at_broker() { bindings(work).await? } else { Vec::new() };
    if is_being_made(work) && work.exists_at_broker() && bindings.is_empty() {
        let call = recorded_call(work, user.as_ref()).await?;
        return_if_requeued!(abandoned::forget(work, &call).await?);
        match work.interrupt(&call, Operation::Deprovision, FAILED).await? {
            Interruption::Done => return finish(work).await,
            Interruption::Accepted => work.save().await?,
            Interruption::Refused => {}
        }
    }
    return_if_requeued!(finish_operation(work).await?);
    if !work.exists_at_broker() {
        if work.status.current_operation == Operation::Provision {
            work.tell(
                true,
                Reason::Abandoned,
                "The broker never confirmed that this externalID is new, so it was not deleted",
            );
        }
        return work.release().await;
    }
    // A binding, too, may need a fixed version before it can go.
    let is_held = !bindings.is_empty() || work.status.current_operation == Operation::Deprovision;
    if is_held || work.status.upgrade_for_deletion.is_some() {
        return_if_requeued!(upgrade::before_deletion(work, parameters).await?);
    }
    if !bindings.is_empty() {
        let message = format!("the instance will be deprovisioned when these are deleted: {}", listed(&bindings));
        return Err(blocked(Reason::DeprovisionBlockedByExistingCredentials, message));
    }
    let call = recorded_call(work, user.as_ref()).await?;
    return_if_requeued!(abandoned::forget(work, &call).await?);
    work.status.clear("Failed");
    if work.status.current_operation != Operation::Deprovision {
        work.begin(Operation::Deprovision);
        work.note(
            "Ready",
            false,
            Reason::DeprovisionRequestInFlight,
            "Deprovision request for ServiceInstance in-flight to Broker",
        );
    }
    return_if_requeued!(remove(work, &call, FAILED).await?);
    finish(work).await
}

/// Deletes it at the broker. A failure tells of the way out, or leads straight to the upgrade that is asked for.
async fn remove(work: &mut InstanceWork<'_>, call: &Call, failed: Reason) -> Outcome<Action> {
    let problem = match work.remove(call, ("Ready", Reason::Deprovisioning), failed).await {
        Err(ReconcileError::Blocked(problem)) if !work.status.async_op_in_progress => problem,
        ended => return ended,
    };
    if upgrade::asked_for_deletion(work).await?.is_some() {
        work.show(&problem);
        return Ok(Action::requeue(Duration::ZERO));
    }
    let has_versions = work.running_version().is_some() || work.status.available_upgrade.is_some();
    let way_out = format!("If the service is at fault, name a fixed version in the annotation {}", options::UPGRADE_TO);
    let message = if has_versions { format!("{:.700}. {way_out}", problem.message) } else { problem.message };
    Err(ReconcileError::Blocked(UnmetCondition { message, ..problem }))
}

async fn abandon(work: &mut InstanceWork<'_>, user: Option<&User>) -> Outcome {
    let fate = if !work.exists_at_broker() {
        String::new()
    } else if work.is_to_be_forgotten() || work.status.orphan_mitigation_in_progress {
        let call = recorded_call(work, user).await;
        work.forget(call).await?.1
    } else {
        ADOPTABLE.to_owned()
    };
    work.tell_abandoned(&fate);
    Ok(())
}

async fn finish(work: &mut InstanceWork<'_>) -> Outcome<Action> {
    work.status.end_operation();
    work.status.deprovision_status = Cleanup::Succeeded;
    work.status.provision_status = "NotProvisioned".to_owned();
    work.status.external_properties = None;
    work.status.orphan_mitigation_in_progress = false;
    let reason = Reason::DeprovisionedSuccessfully;
    let message = "The instance was deprovisioned successfully";
    work.note("Ready", false, reason, message);
    work.tell(false, reason, message);
    work.release().await
}

/// Any namespace can name a cluster-wide instance, so of its bindings only those that the broker has count.
async fn bindings(work: &InstanceWork<'_>) -> Outcome<Vec<Key>> {
    let bindings: Vec<Binding> = work.objects().list(Family::Binding.namespaced(), work.namespace(), &[]).await?;
    let holds = |it: &&Binding| it.instance() == work.key() && (work.namespace().is_some() || it.exists_at_broker());
    Ok(bindings.iter().filter(holds).map(Binding::key).collect())
}

pub(super) async fn start_mitigation(work: &mut InstanceWork<'_>, cause: &UnmetCondition) -> Outcome<Action> {
    work.status.orphan_mitigation_in_progress = true;
    work.show(cause);
    work.achieve(MITIGATION, Reason::StartingInstanceOrphanMitigation, &cause.message);
    mitigate(work).await
}

pub(super) async fn resume_mitigation(work: &mut InstanceWork<'_>, parameters: Option<Parameters>) -> Outcome<Action> {
    return_if_requeued!(upgrade::before_deletion(work, parameters).await?);
    mitigate(work).await
}

/// Deletes the orphan, and then waits before any new attempt. That will have a new id.
async fn mitigate(work: &mut InstanceWork<'_>) -> Outcome<Action> {
    let call = recorded_call(work, None).await?;
    return_if_requeued!(remove(work, &call, Reason::OrphanMitigationFailed).await?);
    let cause = work.status.condition(MITIGATION).map(|condition| condition.message.clone()).unwrap_or_default();
    forget_attempt(work);
    work.status.clear(MITIGATION);
    work.status.orphan_mitigation_in_progress = false;
    work.status.external_id = names::new_id();
    work.tell(false, Reason::OrphanMitigationSuccessful, "Orphan mitigation was completed successfully");
    Err(ReconcileError::Blocked(UnmetCondition::new(Reason::ProvisionCallFailed, cause)))
}
