//! Repairs objects of API versions that clusters no longer serve.

use format_json::{at, is_blank, take, text};
use serde_json::{Value, json};

use super::{Adapted, roles};

const WORKLOADS: &[&str] = &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];
const ROLES: &[&str] = &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];

/// Old versions, their kinds, and the version that took over with the same fields.
const SUCCESSORS: [(&[&str], &[&str], &str); 6] = [
    (&["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"], WORKLOADS, "apps/v1"),
    (&["extensions/v1beta1"], &["NetworkPolicy"], "networking.k8s.io/v1"),
    (&["batch/v1beta1", "batch/v2alpha1"], &["CronJob"], "batch/v1"),
    (&["rbac.authorization.k8s.io/v1beta1"], ROLES, "rbac.authorization.k8s.io/v1"),
    (&["autoscaling/v2beta2"], &["HorizontalPodAutoscaler"], "autoscaling/v2"),
    (&["servicecatalog.k8s.io/v1alpha1"], &["Broker", "ClusterServiceBroker"], "servicecatalog.k8s.io/v1beta1"),
];

fn successor(object: &Value) -> Option<&'static str> {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    // In policy/v1 an empty selector turned from no pod to every pod.
    if (version, kind) == ("policy/v1beta1", "PodDisruptionBudget") && !is_blank(&object["spec"]["selector"]) {
        return Some("policy/v1");
    }
    SUCCESSORS.iter().find(|(versions, kinds, _)| versions.contains(&version) && kinds.contains(&kind)).map(|row| row.2)
}

/// Whether current clusters have a successor for the object's version.
pub fn is_retired(object: &Value) -> bool {
    successor(object).is_some()
}

/// The object in the version that took over.
pub(super) fn upgraded(old: &Value) -> Option<Value> {
    let mut new = old.clone();
    *at(&mut new, &["apiVersion"]) = successor(old)?.into();
    let mut default = |field: &str, value: Value| {
        if is_blank(&old["spec"][field]) {
            *at(&mut new, &["spec", field]) = value;
        }
    };
    let kind = text(&old["kind"]);
    if WORKLOADS.contains(&kind) {
        default("selector", json!({"matchLabels": old["spec"]["template"]["metadata"]["labels"]}));
    }
    if ["StatefulSet", "DaemonSet"].contains(&kind) && old["apiVersion"] != "apps/v1beta2" {
        default("updateStrategy", json!({"type": "OnDelete"}));
    }
    if kind.ends_with("Broker") {
        *at(&mut new, &["kind"]) = "ClusterServiceBroker".into();
        let secret = take(&mut new, &["spec", "authInfo", "basicAuthSecret"]);
        if !secret.is_null() {
            *at(&mut new, &["spec", "authInfo", "basic", "secretRef"]) = secret;
        }
    }
    Some(new)
}

/// Turns OpenShift's own roles into RBAC, of which they are only a view, and upgrades the objects
/// for which `is_due` holds. Every mistake names its object and field.
pub fn modernize(objects: Vec<Value>, is_due: impl Fn(&Value) -> bool) -> Result<Adapted, broker_core::Fault> {
    let (mut adapted, mut mistakes) = (Adapted::default(), Vec::new());
    for object in objects {
        if super::group(&object) == "authorization.openshift.io" && ROLES.contains(&text(&object["kind"])) {
            match roles::as_rbac(&object) {
                Ok(converted) => adapted.objects.push(converted),
                Err(cause) => mistakes.push(format!("{}: {cause}", super::title(&object))),
            }
        } else if let Some(new) = is_due(&object).then(|| upgraded(&object)).flatten() {
            let [old, version, kind] = [&object["apiVersion"], &new["apiVersion"], &new["kind"]].map(text);
            adapted.note(&object, format!("{old} is not served, so it becomes a {version} {kind}"));
            adapted.objects.push(new);
        } else {
            adapted.objects.push(object);
        }
    }
    broker_core::Fault::unless_empty(mistakes).map(|()| adapted)
}
