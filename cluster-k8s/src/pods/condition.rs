//! What a pod's status says about its run.

use k8s_openapi::api::core::v1::ContainerStateTerminated;
use kind_support::Exit;

use super::{
    manifest::{CONTAINER_NAME, GATE},
    seen::SeenPod,
};

pub(super) enum Condition {
    Gated,
    /// Not started, perhaps with the reason why not.
    Pending(Option<String>),
    /// The node has tried to start it, and failed.
    Stuck {
        cause: String,
        is_hopeless: bool,
    },
    Running,
    /// `started` is false if the container never ran.
    Ended {
        exit: Exit,
        started: bool,
    },
}

/// The container's exit shows about a second before the pod's phase changes, so it is read first.
pub(super) fn of(pod: &SeenPod) -> Condition {
    let status = &pod.status;
    let container = status.container_statuses.iter().find(|container| container.name == CONTAINER_NAME);
    let state = container.map(|container| container.state.clone()).unwrap_or_default();
    let interruption = match (&status.reason, pod.metadata.deletion_grace_period_seconds) {
        (Some(reason), _) => Some(format!("its pod was stopped: {reason}: {}", status.message)),
        (None, Some(1..)) => Some("its pod was deleted or evicted while it ran".to_owned()),
        _ => None,
    };
    if let Some(terminated) = state.terminated {
        let started = terminated.reason.as_deref() != Some("StartError");
        let mut exit = exit(terminated);
        interruption.into_iter().for_each(|why| exit.interrupt(why));
        return Condition::Ended { exit, started };
    }
    if status.phase == "Failed" {
        return Condition::Ended {
            exit: Exit { reason: interruption.unwrap_or("its pod failed".to_owned()), ..Exit::default() },
            started: true,
        };
    }
    if state.running.is_some() {
        return Condition::Running;
    }
    if pod.spec.scheduling_gates.iter().any(|gate| gate.name == GATE) {
        return Condition::Gated;
    }
    let (reason, message) = state.waiting.map(|waiting| (waiting.reason, waiting.message)).unwrap_or_default();
    let (reason, message) = (reason.unwrap_or_default(), message.unwrap_or_default());
    let is_final_answer = ["not found", "manifest unknown", "unauthorized", "denied"]
        .iter()
        .any(|words| message.to_lowercase().contains(words));
    let cannot_pull = || format!("its image cannot be pulled: {message}");
    match reason.as_str() {
        "InvalidImageName" | "ErrImageNeverPull" => Condition::Stuck { cause: cannot_pull(), is_hopeless: true },
        "ErrImagePull" | "ImagePullBackOff" => Condition::Stuck { cause: cannot_pull(), is_hopeless: is_final_answer },
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            Condition::Stuck { cause: format!("its container cannot start: {message}"), is_hopeless: false }
        }
        _ => {
            let unplaced = status.conditions.iter().find(|condition| condition.reason == "Unschedulable");
            Condition::Pending(unplaced.map(|condition| format!("its pod cannot be scheduled: {}", condition.message)))
        }
    }
}

fn exit(terminated: ContainerStateTerminated) -> Exit {
    let reason = terminated.reason.filter(|reason| reason != "Error" && reason != "Completed").unwrap_or_default();
    let files = terminated.message.map(|message| ("error".to_owned(), message.into())).into_iter().collect();
    Exit { code: Some(terminated.exit_code), reason, files, ..Exit::default() }
}
