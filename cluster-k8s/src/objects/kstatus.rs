//! The readiness of an operator's resource, by the conventions of Kubernetes' kstatus library.

use client_kubernetes::Kind;
use format_json::{entries, items, text};
use serde_json::Value;

use super::{Reference, readiness::Readiness};

/// Whether a group's kinds come from custom resource definitions, whose status only conventions explain.
pub(super) fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with(".openshift.io")
}

/// These only configure Prometheus. Their definitions have a status, which its operator leaves empty by default.
const NEVER_REPORTED: [&str; 5] = ["ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig"];

/// What is known of a resource's status before it is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Status {
    /// Its kind has no such subresource.
    Optional,
    /// kstatus would call an object ready that no operator has seen yet; here it waits for a first status.
    Expected,
    /// Its service says for itself what must hold.
    Judged,
}

impl Status {
    pub(super) fn of(reference: &Reference, kind: Option<&Kind>, judged: &[Reference]) -> Self {
        if judged.iter().any(|other| other.identity() == reference.identity()) {
            Self::Judged
        } else if kind.is_some_and(|kind| kind.has_status) && !NEVER_REPORTED.contains(&reference.kind.as_str()) {
            Self::Expected
        } else {
            Self::Optional
        }
    }
}

pub(super) fn readiness(object: &Value, known: Status) -> Readiness {
    let (status, generation) = (&object["status"], object["metadata"]["generation"].as_i64());
    let is_stale = |part: &Value| part["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) < generation);
    let condition = |kind: &str| items(&status["conditions"]).iter().find(|found| found["type"] == kind);
    let describe = |found: &Value| {
        let why = [text(&found["message"]), text(&found["reason"])].into_iter().find(|why| !why.is_empty());
        format!(
            "{} is {}{}",
            text(&found["type"]),
            text(&found["status"]),
            why.map(|why| format!(": {why}")).unwrap_or_default()
        )
    };
    let holds = |kind: &str| condition(kind).filter(|found| found["status"] == "True");
    // Some operators have only conditions such as `AllReplicasReady`.
    let is_unmet_part = |found: &&Value| {
        ["Ready", "Available"].iter().any(|end| text(&found["type"]).ends_with(end)) && found["status"] != "True"
    };
    let ready =
        condition("Ready").or(condition("Available")).or(items(&status["conditions"]).iter().find(is_unmet_part));
    if (known == Status::Expected && entries(status).next().is_none())
        || is_stale(status)
        || ready.is_some_and(is_stale)
    {
        Readiness::Waiting("its operator has not reported on it yet".to_owned())
    } else if let Some(stalled) = holds("Stalled") {
        Readiness::Failed(describe(stalled))
    } else if known == Status::Judged {
        Readiness::Ready
    } else {
        let obstacle = holds("Reconciling").or(ready.filter(|found| found["status"] != "True"));
        obstacle.map_or(Readiness::Ready, |found| Readiness::Waiting(describe(found)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Status::*, *};

    #[test]
    fn conditions_decide_once_the_operator_has_seen_this_generation() {
        let one = |kind: &str, status: &str| json!({"conditions": [{"type": kind, "status": status, "reason": "Why"}]});
        let unseen = || Readiness::Waiting("its operator has not reported on it yet".to_owned());
        for (status, known, expected) in [
            (Value::Null, Optional, Readiness::Ready),
            (Value::Null, Expected, unseen()),
            (json!({"observedGeneration": 1}), Expected, unseen()),
            (json!({"observedGeneration": 2}), Expected, Readiness::Ready),
            (json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}), Expected, unseen()),
            (one("Ready", "True"), Expected, Readiness::Ready),
            (one("Ready", "Unknown"), Expected, Readiness::Waiting("Ready is Unknown: Why".to_owned())),
            (one("Available", "False"), Expected, Readiness::Waiting("Available is False: Why".to_owned())),
            (one("Reconciling", "True"), Expected, Readiness::Waiting("Reconciling is True: Why".to_owned())),
            (
                one("AllReplicasReady", "False"),
                Expected,
                Readiness::Waiting("AllReplicasReady is False: Why".to_owned()),
            ),
            (one("Ready", "False"), Judged, Readiness::Ready),
            (json!({"observedGeneration": 1}), Judged, unseen()),
            (one("Stalled", "True"), Judged, Readiness::Failed("Stalled is True: Why".to_owned())),
            (one("Stalled", "True"), Expected, Readiness::Failed("Stalled is True: Why".to_owned())),
        ] {
            let object = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(readiness(&object, known), expected, "{status}");
        }
    }
}
