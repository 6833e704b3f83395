//! What an object's conditions mean for the person who ordered it.

use jiff::{SignedDuration, Timestamp};
use ordering::shop::{Health, OrderState};

use crate::api::{Condition, Object, Reason, Tracked};

/// A running controller takes an object up sooner than this.
const NOTICE_TIME: SignedDuration = SignedDuration::from_secs(15);

/// Whether a reason says no more than that work is going on, or is being waited for.
fn is_at_work(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Binding
            | Reason::BindingRequestInFlight
            | Reason::CredentialsRotated
            | Reason::DeprovisionRequestInFlight
            | Reason::Deprovisioning
            | Reason::ErrorAsyncOperationInProgress
            | Reason::ErrorInstanceNotReady
            | Reason::ProvisionRequestInFlight
            | Reason::Provisioning
            | Reason::StartingInstanceOrphanMitigation
            | Reason::Unbinding
            | Reason::UnbindingRequestInFlight
            | Reason::UpdateInstanceRequestInFlight
            | Reason::UpdatingInstance
            | Reason::ErrorWithParameters
            | Reason::PlanNotUpdatable
    )
}

/// Whether a reason keeps a request from being sent.
fn comes_before_a_call(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::ErrorGettingAuthCredentials
            | Reason::ErrorWithParameters
            | Reason::PlanNotUpdatable
            | Reason::ReferencesDeletedServiceClass
            | Reason::ReferencesDeletedServicePlan
            | Reason::ReferencesNonexistentBroker
            | Reason::ReferencesNonexistentInstance
            | Reason::ReferencesNonexistentServiceClass
            | Reason::ReferencesNonexistentServicePlan
            | Reason::RefusedByAccessPolicy
    )
}

const GENERAL_ADVICE: &str =
    "It is tried again until it works. If the message is about the broker, tell whoever runs it.";

fn advice(reason: Reason) -> &'static str {
    match reason {
        Reason::ReferencesNonexistentServiceClass
        | Reason::ReferencesNonexistentServicePlan
        | Reason::ReferencesDeletedServiceClass
        | Reason::ReferencesDeletedServicePlan => {
            "`chandler marketplace` lists what can be ordered. It goes on by itself if its broker comes to list it."
        }
        Reason::ReferencesNonexistentBroker => "Have its broker registered again.",
        Reason::ReferencesNonexistentInstance => {
            "Provision that instance, or remove this binding with `chandler unbind`."
        }
        Reason::RefusedByAccessPolicy => {
            "Deprovision another instance, choose another plan, or ask whoever keeps that policy."
        }
        Reason::ErrorWithParameters => "Mend the parameters or their Secret. It then goes on by itself.",
        Reason::ErrorGettingAuthCredentials => {
            "Have the Secret with the broker's login put back. It then goes on by itself."
        }
        Reason::ErrorInjectingBindResult => "Remove what is in the way of its Secret, or bind under another name.",
        Reason::ErrorNonbindableServiceClass => "Remove it with `chandler unbind`.",
        Reason::NamespaceNotSelected => "Ask an administrator to share that instance with this namespace.",
        Reason::AdoptionRefused | Reason::DuplicateExternalID => {
            "Order it again without an externalID, or ask an administrator to adopt it."
        }
        Reason::PlanNotUpdatable => "Go back to its plan with `chandler update --plan`.",
        Reason::DeletionProtected => "Remove the annotation chandler.io/deletion-protection if it may go.",
        Reason::DeprovisionBlockedByExistingCredentials => {
            "Remove its bindings with `chandler unbind`. It then goes by itself."
        }
        Reason::DeprovisionCallFailed | Reason::UnbindCallFailed | Reason::OrphanMitigationFailed => {
            "It is tried again until it works; `chandler logs` may say more. If the service is at fault, `chandler upgrade` \
             moves the instance to a fixed version. If it can never work, delete it with --abandon."
        }
        Reason::RotationRefused => "Ask whoever runs the broker how this service's credentials are changed.",
        Reason::CredentialsExpired | Reason::NoCredentials => "`chandler rotate` asks for new ones now.",
        _ => GENERAL_ADVICE,
    }
}

/// Judges by one condition, which is `Ready` unless a rotation is in question.
pub(super) fn of<S: Default, D: Default>(object: &Object<S, Tracked<D>>, condition: &str, retry: &str) -> OrderState {
    let status = &object.status;
    let with_advice = |health, message: &str, advice: &str| OrderState {
        advice: advice.to_owned(),
        ..OrderState::new(health, message)
    };
    let created = object.metadata.creation_timestamp.as_ref().filter(|_| status.conditions.is_empty());
    let since = object.metadata.deletion_timestamp.as_ref().or(created);
    let unnoticed = match since.is_some_and(|since| Timestamp::now().duration_since(since.0) > NOTICE_TIME) {
        true => {
            with_advice(Health::Stuck, "no controller has taken it up", "Check that `chandler controller` is running.")
        }
        false => OrderState::new(Health::Working, "waiting for the controller"),
    };
    let Some(shown) = status.condition(condition) else { return unnoticed };
    let reason = shown.known_reason();
    let is_current = !object.is_deleted() && status.observed_generation >= object.generation();
    // An old failure stays until the next request is sent, and something else may be holding that up.
    let is_held_up = |failure: &&Condition| failure.message != shown.message && reason.is_some_and(comes_before_a_call);
    match status.condition("Failed").filter(|failure| status.is("Failed") && !is_held_up(failure)) {
        Some(failure) if is_current && !status.orphan_mitigation_in_progress => {
            with_advice(Health::Failed, &failure.message, retry)
        }
        Some(_) if !is_current && !object.is_deleted() => unnoticed,
        _ if shown.status == "True" && is_current => OrderState::new(Health::Ready, ""),
        _ if shown.status == "True" => unnoticed,
        _ if reason.is_some_and(is_at_work) => OrderState::new(Health::Working, &shown.message),
        _ => with_advice(Health::Stuck, &shown.message, reason.map_or(GENERAL_ADVICE, advice)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Instance;

    #[test]
    fn a_stored_reason_tells_work_from_trouble() {
        for (reason, health, expected_advice) in [
            ("Provisioning", Health::Working, ""),
            ("RefusedByAccessPolicy", Health::Stuck, advice(Reason::RefusedByAccessPolicy)),
            ("OfAnotherRelease", Health::Stuck, GENERAL_ADVICE),
        ] {
            let condition = json!({"type": "Ready", "status": "False", "reason": reason});
            let instance: Instance = format_json::read(&json!({"status": {"conditions": [condition]}})).unwrap();
            let judged = of(&instance, "Ready", "retry");
            assert_eq!((judged.health, &*judged.advice), (health, expected_advice), "{reason}");
        }
    }
}
