//! The readiness of an operator's resource, by the conventions of Kubernetes' kstatus library.

use format_json::{entries, items, text};
use serde_json::Value;

use super::readiness::Readiness;

/// Whether a group's kinds come from custom resource definitions, whose status only conventions explain.
pub(super) fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io") && !group.ends_with(".openshift.io")
}

/// `has_status` says whether its kind has that subresource. kstatus would call an object ready that no operator has
/// seen yet; here that holds only for a kind without one.
pub(super) fn readiness(object: &Value, has_status: bool) -> Readiness {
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
    let ready = condition("Ready").or(condition("Available"));
    if (has_status && entries(status).next().is_none()) || is_stale(status) || ready.is_some_and(is_stale) {
        Readiness::Waiting("its operator has not reported on it yet".to_owned())
    } else if let Some(stalled) = holds("Stalled") {
        Readiness::Failed(describe(stalled))
    } else {
        let obstacle = holds("Reconciling").or(ready.filter(|found| found["status"] != "True"));
        obstacle.map_or(Readiness::Ready, |found| Readiness::Waiting(describe(found)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conditions_decide_once_the_operator_has_seen_this_generation() {
        let one = |kind: &str, status: &str| json!({"conditions": [{"type": kind, "status": status, "reason": "Why"}]});
        let unseen = || Readiness::Waiting("its operator has not reported on it yet".to_owned());
        for (status, has_status, expected) in [
            (Value::Null, false, Readiness::Ready),
            (Value::Null, true, unseen()),
            (json!({"observedGeneration": 1}), true, unseen()),
            (json!({"observedGeneration": 2}), true, Readiness::Ready),
            (json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}), true, unseen()),
            (one("Ready", "True"), true, Readiness::Ready),
            (one("Ready", "Unknown"), true, Readiness::Waiting("Ready is Unknown: Why".to_owned())),
            (one("Available", "False"), true, Readiness::Waiting("Available is False: Why".to_owned())),
            (one("Reconciling", "True"), true, Readiness::Waiting("Reconciling is True: Why".to_owned())),
            (one("Stalled", "True"), true, Readiness::Failed("Stalled is True: Why".to_owned())),
        ] {
            let object = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(readiness(&object, has_status), expected, "{status}");
        }
    }
}
