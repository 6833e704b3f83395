//! Finds out why a workload has no pod that works.

use client_kubernetes::{Method, escape};
use format_json::{entries, items, text};
use serde_json::Value;

use super::{Objects, is, name, pod_spec};

/// Every pod passes through these.
const ORDINARY_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];
const MOST_LISTED: usize = 50;

fn container_trouble(status: &Value) -> Option<String> {
    let (name, waiting, last) =
        (text(&status["name"]), &status["state"]["waiting"], &status["lastState"]["terminated"]);
    let reason = waiting["reason"].as_str().filter(|reason| !ORDINARY_WAITS.contains(reason));
    match (reason, last["exitCode"].as_i64()) {
        (Some("CrashLoopBackOff") | None, Some(code)) if status["ready"] != true => {
            Some(format!("container {name} keeps ending, with exit code {code} ({})", text(&last["reason"])))
        }
        (Some(reason), _) => Some(format!("container {name} cannot start: {reason}: {}", text(&waiting["message"]))),
        (None, _) => None,
    }
}

/// What a pod's own status says is wrong.
fn pod_trouble(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let is_unscheduled = |condition: &&Value| condition["type"] == "PodScheduled" && condition["status"] == "False";
    let unscheduled = items(&status["conditions"]).iter().find(is_unscheduled);
    let mut containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    unscheduled
        .map(|found| format!("it cannot be scheduled: {}", text(&found["message"])))
        .or_else(|| containers.find_map(container_trouble))
}

impl Objects {
    /// What cannot be listed gives no hint, and must not fail the wait.
    async fn hints(&self, object: &Value, plural: &str, query: String) -> Vec<Value> {
        let namespace = escape(text(&object["metadata"]["namespace"]));
        let path = format!("/api/v1/namespaces/{namespace}/{plural}?limit={MOST_LISTED}&{query}");
        items(&self.cluster.call(Method::GET, &path, None).await.unwrap_or_default()["items"]).to_vec()
    }

    /// A missing volume, a failing probe and a quota show only in events.
    async fn last_warning(&self, object: &Value) -> Option<String> {
        let fields = format!("involvedObject.uid={},type=Warning", text(&object["metadata"]["uid"]));
        let events = self.hints(object, "events", format!("fieldSelector={}", escape(&fields))).await;
        let last = events.iter().max_by_key(|event| text(&event["lastTimestamp"]))?;
        Some(format!("{}: {}", text(&last["reason"]), text(&last["message"]).trim()))
    }

    async fn pods_of(&self, workload: &Value) -> Vec<Value> {
        let selector = &workload["spec"]["selector"];
        let labels = entries(selector.get("matchLabels").unwrap_or(selector));
        let labels: Vec<_> = labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect();
        if is(workload, "", "Pod") {
            vec![workload.clone()]
        } else if labels.is_empty() || pod_spec(workload).is_none() {
            Vec::new()
        } else {
            self.hints(workload, "pods", format!("labelSelector={}", escape(&labels.join(",")))).await
        }
    }

    /// `why` an object is not ready, with the likeliest cause if one shows.
    pub(super) async fn explain(&self, object: &Value, why: String) -> String {
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let mut pods = self.pods_of(object).await;
        pods.retain(|pod| {
            pod["metadata"]["deletionTimestamp"].is_null() && !items(&pod["status"]["conditions"]).iter().any(is_ready)
        });
        let cause = match (pods.iter().find_map(|pod| Some((pod, pod_trouble(pod)?))), pods.first()) {
            (Some((pod, trouble)), _) => Some(format!("Pod {}: {trouble}", name(pod))),
            (None, Some(pod)) => self.last_warning(pod).await.map(|warning| format!("Pod {}: {warning}", name(pod))),
            (None, None) => self.last_warning(object).await,
        };
        cause.map(|cause| format!("{why}; {cause}")).unwrap_or(why)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pods_trouble_is_named_and_an_ordinary_start_is_none() {
        let waiting = |reason: &str| json!({"name": "db", "state": {"waiting": {"reason": reason, "message": "why"}}});
        let crashed = json!({"name": "db", "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
        let mut recovered = crashed.clone();
        recovered["ready"] = true.into();
        for (status, expected) in [
            (json!({"containerStatuses": [waiting("ContainerCreating"), recovered]}), None),
            (
                json!({"initContainerStatuses": [waiting("ErrImagePull")]}),
                Some("container db cannot start: ErrImagePull: why"),
            ),
            (
                json!({"containerStatuses": [crashed]}),
                Some("container db keeps ending, with exit code 137 (OOMKilled)"),
            ),
            (
                json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]}),
                Some("it cannot be scheduled: no room"),
            ),
        ] {
            assert_eq!(pod_trouble(&json!({"status": status})).as_deref(), expected);
        }
    }
}
