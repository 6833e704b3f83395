//! What an object's conditions mean for the person who ordered it.

use jiff::{SignedDuration, Timestamp};
use ordering::shop::{Health, Standing};

use crate::api::{Condition, Object, Tracked};

/// A running controller takes an object up sooner than this.
const NOTICE_TIME: SignedDuration = SignedDuration::from_secs(15);

/// The reasons that say no more than that work is going on, or is being waited for.
const AT_WORK: [&str; 14] = [
    "Binding",
    "BindingRequestInFlight",
    "CredentialsRotated",
    "DeprovisionRequestInFlight",
    "Deprovisioning",
    "ErrorAsyncOperationInProgress",
    "ErrorInstanceNotReady",
    "ProvisionRequestInFlight",
    "Provisioning",
    "StartingInstanceOrphanMitigation",
    "Unbinding",
    "UnbindingRequestInFlight",
    "UpdateInstanceRequestInFlight",
    "UpdatingInstance",
];

/// How the reasons start that keep a request from being sent.
const BEFORE_A_CALL: [&str; 5] = ["ErrorGetting", "ErrorWithParameters", "PlanNotUpdatable", "References", "RefusedBy"];

fn advice(reason: &str) -> &'static str {
    match reason {
        "ReferencesNonexistentServiceClass"
        | "ReferencesNonexistentServicePlan"
        | "ReferencesDeletedServiceClass"
        | "ReferencesDeletedServicePlan" => {
            "`chandler marketplace` lists what can be ordered. It goes on by itself if its broker comes to list it."
        }
        "ReferencesNonexistentBroker" => "Have its broker registered again.",
        "ReferencesNonexistentInstance" => "Provision that instance, or remove this binding with `chandler unbind`.",
        "RefusedByAccessPolicy" => {
            "Deprovision another instance, choose another plan, or ask whoever keeps that policy."
        }
        "ErrorWithParameters" => "Mend the parameters or their Secret. It then goes on by itself.",
        "ErrorGettingAuthCredentials" => "Have the Secret with the broker's login put back. It then goes on by itself.",
        "ErrorInjectingBindResult" => "Remove what is in the way of its Secret, or bind under another name.",
        "ErrorNonbindableServiceClass" => "Remove it with `chandler unbind`.",
        "NamespaceNotSelected" => "Ask an administrator to share that instance with this namespace.",
        "AdoptionRefused" | "DuplicateExternalID" => {
            "Order it again without an externalID, or ask an administrator to adopt it."
        }
        "PlanNotUpdatable" => "Go back to its plan with `chandler update --plan`.",
        "DeletionProtected" => "Remove the annotation chandler.io/deletion-protection if it may go.",
        "DeprovisionBlockedByExistingCredentials" => {
            "Remove its bindings with `chandler unbind`. It then goes by itself."
        }
        "DeprovisionCallFailed" | "UnbindCallFailed" | "OrphanMitigationFailed" => {
            "It is tried again until it works; `chandler logs` may say more. If the service is at fault, `chandler upgrade` \
             moves the instance to a fixed version. If it can never work, delete it with --abandon."
        }
        "RotationRefused" => "Ask whoever runs the broker how this service's credentials are changed.",
        "CredentialsExpired" | "NoCredentials" => "`chandler rotate` asks for new ones now.",
        _ => "It is tried again until it works. If the message is about the broker, tell whoever runs it.",
    }
}

/// Judges by one condition, which is `Ready` unless a rotation is in question.
pub(super) fn of<S: Default, D: Default>(object: &Object<S, Tracked<D>>, condition: &str, retry: &str) -> Standing {
    let status = &object.status;
    let troubled =
        |health, message: &str, advice: &str| Standing { advice: advice.to_owned(), ..Standing::new(health, message) };
    let since = object.metadata.deletion_timestamp.as_ref().or(object
        .metadata
        .creation_timestamp
        .as_ref()
        .filter(|_| status.conditions.is_empty()));
    let unnoticed = match since.is_some_and(|since| Timestamp::now().duration_since(since.0) > NOTICE_TIME) {
        true => {
            troubled(Health::Stuck, "no controller has taken it up", "Check that `chandler controller` is running.")
        }
        false => Standing::new(Health::Working, "waiting for the controller"),
    };
    let Some(shown) = status.condition(condition) else { return unnoticed };
    let is_current = !object.is_deleted() && status.observed_generation >= object.generation();
    // An old failure stays until the next request is sent, and something else may be holding that up.
    let is_held_up = |failure: &&Condition| {
        failure.message != shown.message && BEFORE_A_CALL.iter().any(|start| shown.reason.starts_with(start))
    };
    match status.condition("Failed").filter(|failure| status.is("Failed") && !is_held_up(failure)) {
        Some(failure) if is_current && !status.orphan_mitigation_in_progress => {
            troubled(Health::Failed, &failure.message, retry)
        }
        Some(_) if !is_current && !object.is_deleted() => unnoticed,
        _ if shown.status == "True" && is_current => Standing::new(Health::Ready, ""),
        _ if shown.status == "True" => unnoticed,
        _ if AT_WORK.contains(&&*shown.reason) => Standing::new(Health::Working, &shown.message),
        _ => troubled(Health::Stuck, &shown.message, advice(&shown.reason)),
    }
}
