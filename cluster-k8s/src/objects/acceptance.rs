//! Kinds that do nothing until their controller accepts them, and have no status before it has looked.

use format_json::{items, text};
use serde_json::Value;

use super::group;

pub(super) const KINDS: [&str; 4] = ["Certificate", "TLSRoute", "BackendTLSPolicy", "HTTPProxy"];

/// Why such an object does not work yet.
pub(super) fn obstacle(object: &Value) -> Option<String> {
    let status = &object["status"];
    let (verdicts, wanted) = match (group(object), text(&object["kind"])) {
        ("cert-manager.io", "Certificate") => (std::slice::from_ref(status), "Ready"),
        ("projectcontour.io", "HTTPProxy") => (std::slice::from_ref(status), "Valid"),
        ("gateway.networking.k8s.io", "TLSRoute") => (items(&status["parents"]), "Accepted"),
        ("gateway.networking.k8s.io", "BackendTLSPolicy") => (items(&status["ancestors"]), "Accepted"),
        _ => return None,
    };
    let generation = object["metadata"]["generation"].as_i64();
    let is_current =
        |condition: &&Value| condition["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) >= generation);
    let current = || verdicts.iter().flat_map(|verdict| items(&verdict["conditions"])).filter(is_current);
    let mut relevant = current().filter(|condition| [wanted, "ResolvedRefs"].contains(&text(&condition["type"])));
    match relevant.find(|condition| condition["status"] != "True") {
        Some(unmet) => Some(format!("{}: {}", text(&unmet["reason"]), text(&unmet["message"]))),
        None if current().any(|condition| condition["type"] == wanted) => None,
        None => Some("its controller has not seen it yet".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_current_yes_counts() {
        let said = |kind: &str, status: &str, generation: i64| json!({"type": kind, "status": status, "observedGeneration": generation, "reason": "R", "message": "m"});
        let judge = |version: &str, kind: &str, status: Value| {
            obstacle(&json!({"apiVersion": version, "kind": kind, "metadata": {"generation": 2}, "status": status}))
        };
        let certificate = |condition| judge("cert-manager.io/v1", "Certificate", json!({"conditions": [condition]}));
        assert_eq!(certificate(said("Ready", "True", 2)), None);
        assert_eq!(certificate(said("Ready", "False", 2)).as_deref(), Some("R: m"));
        assert!(certificate(said("Ready", "True", 1)).is_some());

        let policy = |status| judge("gateway.networking.k8s.io/v1", "BackendTLSPolicy", status);
        let resolved = |state| json!({"ancestors": [{"conditions": [said("Accepted", "True", 2), said("ResolvedRefs", state, 2)]}]});
        assert_eq!(policy(resolved("True")), None);
        assert!(policy(resolved("False")).is_some());
        assert!(policy(Value::Null).is_some());
        assert_eq!(judge("other.example/v1", "Certificate", Value::Null), None);
    }
}
