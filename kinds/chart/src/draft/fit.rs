//! Makes a chart fit its sandbox, and a namespace that other instances share.

use format_json::text;

use super::{
    document::{Document, listed},
    keys::Key,
    probe::{Probe, Setting},
    rendering::{NAMESPACE, Object, RELEASE, Rendering, for_any_instance},
};

/// Kinds that the role `edit` cannot make, beside those that start with `Cluster`.
const PRIVILEGED: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CustomResourceDefinition",
    "GatewayClass",
    "IngressClass",
    "LimitRange",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];
/// Words in the names of values that turn those off.
const PRIVILEGE_WORDS: &[&str] =
    &["class", "crd", "crds", "monitor", "prometheus", "psp", "rbac", "role", "roles", "webhook", "webhooks"];

fn is_privileged(object: &Object) -> bool {
    PRIVILEGED.contains(&object.kind())
        || object.is_for_monitoring()
        || object.kind().strip_prefix("Cluster").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        || object.json["metadata"]["namespace"].as_str().is_some_and(|it| !it.is_empty() && it != NAMESPACE)
}

fn is_shared(object: &Object) -> bool {
    !object.name().is_empty() && !object.name().contains(RELEASE) && !is_privileged(object)
}

fn is_exposed(object: &Object) -> bool {
    object.kind() == "Service" && ["LoadBalancer", "NodePort"].contains(&text(&object.json["spec"]["type"]))
}

fn all(rendering: &Rendering, is_amiss: fn(&Object) -> bool) -> Vec<String> {
    rendering.objects.iter().filter(|object| is_amiss(object)).map(Object::label).collect()
}

/// Keeps each setting that leaves fewer objects amiss, and takes nothing else away.
fn reduce(probe: &mut Probe, is_amiss: fn(&Object) -> bool, settings: impl Iterator<Item = Setting>) {
    for setting in settings {
        let count = all(&probe.now, is_amiss).len();
        if count == 0 {
            return;
        }
        let needed = |rendering: &Rendering| {
            rendering.objects.iter().filter(|it| !is_privileged(it) && it.kind() != "ServiceAccount").count()
        };
        let before = needed(&probe.now);
        probe.keep_if(&[setting], |after| all(after, is_amiss).len() < count && needed(after) >= before);
    }
}

pub(super) fn fit(probe: &mut Probe, keys: &[Key], document: &mut Document) {
    let mut keys: Vec<_> = keys.iter().filter(|key| key.path.first().is_some_and(|first| first != "global")).collect();
    keys.sort_by_key(|key| key.path.len());

    let shared: Vec<_> = probe.now.objects.iter().filter(|it| is_shared(it)).map(|it| it.name().to_owned()).collect();
    let rename = |key: &&Key| {
        let (name, default) = (key.name().to_lowercase(), text(&key.default));
        let is_in_use =
            name.ends_with("name") && !default.is_empty() && shared.iter().any(|it| it.starts_with(default));
        let is_override = ["fullnameoverride", "nameoverride"].contains(&name.as_str()) && key.takes_text();
        let own = if is_in_use { vec![default.to_owned()] } else { key.parent().to_vec() };
        let name = [vec![RELEASE.to_owned()], own].concat().join("-").to_lowercase();
        let why = "So that two instances fit in one namespace.";
        (is_in_use || is_override).then(|| Setting::new(key, for_any_instance(&name), name).because(why))
    };
    reduce(probe, is_shared, keys.iter().filter_map(rename));

    let (why, mut gone) = ("The sandbox role `edit` cannot make what this turns off.", all(&probe.now, is_privileged));
    // `auth.rbac` is about the service's own users.
    let switches =
        keys.iter().filter(|it| it.default == true && it.has_word(PRIVILEGE_WORDS) && !it.has_word(&["auth"]));
    reduce(probe, is_privileged, switches.map(|key| Setting::fixed(key, false).because(why)));
    let left = all(&probe.now, is_privileged);
    gone.retain(|object| !left.contains(object));
    if !gone.is_empty() {
        document
            .doubts
            .push(format!("Turned off: {}. If the pods need them, undo that and widen `sandbox.roles`.", listed(gone)));
    }

    let why = "The chart's default would open each instance to outside the cluster.";
    let types = keys.iter().filter(|key| key.default == "LoadBalancer" || key.default == "NodePort");
    reduce(probe, is_exposed, types.map(|key| Setting::fixed(key, "ClusterIP").because(why)));
}

/// Says what no value put right.
pub(super) fn report(rendering: &Rendering, document: &mut Document) {
    let mut say = |is_amiss, doubt: &str| {
        let objects = all(rendering, is_amiss);
        if !objects.is_empty() {
            document.doubts.push(format!("{doubt}: {}.", listed(objects)));
        }
    };
    say(is_privileged, "An order fails until `sandbox.roles` grants more than `edit`. No value was found to turn off");
    say(is_shared, "Only one instance fits in a namespace. No value was found to rename");
    say(is_exposed, "These can be reached from outside the cluster");
}
