//! Gives one instance's objects names and selectors that no other instance of the namespace has.

use std::collections::HashSet;

use format_json::{at, entries, items, text};
use serde_json::Value;

const INSTANCE_LABEL: &str = "chandler.io/instance";
/// How the key of a reference ends, in lower case and without a last `s`, `ref` or `name`; and the kind that it means.
const REFERENCES: [(&str, &str); 9] = [
    ("secret", "Secret"),
    ("secretkey", "Secret"),
    ("configmap", "ConfigMap"),
    ("configmapkey", "ConfigMap"),
    ("claim", "PersistentVolumeClaim"),
    ("serviceaccount", "ServiceAccount"),
    ("service", "Service"),
    ("backend", "Service"),
    ("issuer", "Issuer"),
];
/// Their keys are data or labels, and name nothing.
const FREE_FORM: [&str; 6] = ["metadata", "data", "stringData", "matchLabels", "selector", "nodeSelector"];

/// Whether a name, as its author wrote it, is different for each instance.
pub(crate) fn is_own(written: &str) -> bool {
    written.contains("${.instance.name}")
}

/// The kinds and former names of the objects that are renamed.
struct Renamed<'a> {
    objects: HashSet<(String, String)>,
    prefix: &'a str,
}

impl Renamed<'_> {
    fn rename(&self, kind: Option<&str>, name: &mut Value) {
        let is_it = |(own_kind, own): &(String, String)| kind.is_none_or(|kind| kind == own_kind) && *name == *own;
        if self.objects.iter().any(is_it) {
            *name = format!("{}-{}", self.prefix, text(name)).into();
        }
    }

    /// The kind that a key such as `secretName`, `imagePullSecrets` or `clusterRef` refers to.
    fn kind_in(&self, key: &str) -> Option<&str> {
        let key = key.to_lowercase();
        let stem = ["s", "ref", "name"].iter().fold(&*key, |stem, ending| stem.strip_suffix(ending).unwrap_or(stem));
        let known = REFERENCES.iter().find(|(ending, _)| stem.ends_with(ending)).map(|(_, kind)| *kind);
        // An operator's resources name each other by their kinds.
        known
            .or_else(|| self.objects.iter().map(|(kind, _)| kind.as_str()).find(|kind| kind.eq_ignore_ascii_case(stem)))
    }

    /// `value` stands under `key`.
    fn follow(&self, key: &str, value: &mut Value) {
        let stated = value["kind"].as_str().map(str::to_owned);
        let kind = stated.as_deref().or_else(|| self.kind_in(key));
        let is_elsewhere = !value["namespace"].is_null() && key != "subjects";
        match value {
            // `serviceAccount` is the old spelling of `serviceAccountName`.
            Value::String(_)
                if kind.is_some()
                    && (key.ends_with("Name") || key.to_lowercase().ends_with("secret") || key == "serviceAccount") =>
            {
                self.rename(kind, value);
            }
            Value::Array(list) => list.iter_mut().for_each(|item| self.follow(key, item)),
            Value::Object(fields) if !FREE_FORM.contains(&key) => {
                for (inner, field) in fields {
                    match inner == "name" {
                        true if !is_elsewhere && (kind.is_some() || key.ends_with("Ref")) => self.rename(kind, field),
                        true => {}
                        false => self.follow(inner, field),
                    }
                }
            }
            _ => {}
        }
    }
}

/// The JSON pointer of the labels that a workload gives its pods.
fn pod_labels(object: &Value) -> Option<&'static str> {
    match text(&object["kind"]) {
        "Pod" => Some("/metadata/labels"),
        "CronJob" => Some("/spec/jobTemplate/spec/template/metadata/labels"),
        "Deployment"
        | "DeploymentConfig"
        | "StatefulSet"
        | "DaemonSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "Job" => Some("/spec/template/metadata/labels"),
        _ => None,
    }
}

/// Narrows each selector that matches pods of these objects. Any other may be for an operator's pods.
fn narrow_selectors(value: &mut Value, pods: &[Value], instance: &str) {
    let matches = |wanted: &Value| {
        let has_all = |labels: &Value| entries(wanted).all(|(name, value)| labels[name] == *value);
        entries(wanted).next().is_some() && pods.iter().any(has_all)
    };
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| narrow_selectors(item, pods, instance)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_selector = ["selector", "podSelector", "labelSelector"].contains(&key.as_str());
                if is_selector && matches(&field["matchLabels"]) {
                    *at(field, &["matchLabels", INSTANCE_LABEL]) = instance.into();
                } else if is_selector && matches(field) {
                    *at(field, &[INSTANCE_LABEL]) = instance.into();
                } else {
                    narrow_selectors(field, pods, instance);
                }
            }
        }
        _ => {}
    }
}

/// Each object comes with whether its name is the instance's alone already.
pub(crate) fn set_apart(objects: Vec<(Value, bool)>, instance: &str) -> Vec<Value> {
    let identity = |object: &Value| (text(&object["kind"]).to_owned(), text(&object["metadata"]["name"]).to_owned());
    let shared = objects.iter().filter(|(_, is_own)| !is_own).map(|(object, _)| identity(object));
    let renamed = Renamed { objects: shared.collect(), prefix: instance };
    let pods: Vec<_> = objects.iter().filter_map(|(object, _)| object.pointer(pod_labels(object)?).cloned()).collect();
    let rewrite = |(mut object, _): (Value, bool)| {
        let (kind, _) = identity(&object);
        renamed.rename(Some(&kind), at(&mut object, &["metadata", "name"]));
        for (key, field) in object.as_object_mut().into_iter().flatten() {
            renamed.follow(key, field);
        }
        // An account of the manifests moves to the instance's namespace with them.
        for subject in format_json::items_mut(object.get_mut("subjects")) {
            if text(&subject["name"]).starts_with(instance) {
                format_json::take(subject, &["namespace"]);
            }
        }
        object.get_mut("spec").into_iter().for_each(|spec| narrow_selectors(spec, &pods, instance));
        if let Some(labels) = pod_labels(&object).and_then(|pointer| object.pointer_mut(pointer)) {
            *at(labels, &[INSTANCE_LABEL]) = instance.into();
        }
        object
    };
    objects.into_iter().map(rewrite).collect()
}

/// Names each environment variable that seems to hold the former name of a Service.
pub(crate) fn stale_hosts(objects: &[Value]) -> Vec<String> {
    let names = objects.iter().filter(|object| object["kind"] == "Service").map(|it| text(&it["metadata"]["name"]));
    let (services, mut found): (Vec<_>, _) = (names.filter(|name| !is_own(name)).collect(), Vec::new());
    let containers = objects.iter().flat_map(|object| items(&object["spec"]["template"]["spec"]["containers"]));
    for variable in containers.flat_map(|container| items(&container["env"])) {
        let (name, value) = (text(&variable["name"]), text(&variable["value"]));
        let is_address = value.contains("://") || ["HOST", "ADDR", "SERVER", "URL"].iter().any(|it| name.contains(it));
        let hosts = value.split_once("://").map_or(value, |(_, rest)| rest).rsplit('@').next().unwrap_or_default();
        let host = hosts.split([':', '/', '.']).next().filter(|host| is_address && services.contains(host));
        found.extend(
            host.map(|host| format!("{name} names the Service {host}, which becomes ${{.instance.name}}-{host}")),
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn objects(text: &str) -> Vec<Value> {
        format_yaml::parse_all(text).unwrap().iter().map(|node| node.to_json()).collect()
    }

    const MANIFESTS: &str = "
{kind: Secret, metadata: {name: @db}, stringData: {secretName: db}}
---
{kind: ServiceAccount, metadata: {name: @db}}
---
{kind: RoleBinding, metadata: {name: @db}, roleRef: {kind: ClusterRole, name: db}, subjects: [{kind: ServiceAccount, name: @db}]}
---
{kind: Service, metadata: {name: @db}, spec: {selector: {app: db %}, ports: [{name: db}]}}
---
{kind: Service, metadata: {name: @of-operator}, spec: {selector: {cluster: db}}}
---
{kind: Cluster, metadata: {name: @db}, spec: {superuserSecret: {name: @db}, owner: db, other: {secretRef: {name: db, namespace: x}}}}
---
{kind: Backup, metadata: {name: @nightly}, spec: {cluster: {name: @db}}}
---
kind: StatefulSet
metadata: {name: @db}
spec:
  serviceName: @db
  selector: {matchLabels: {app: db %}}
  template:
    metadata: {labels: {app: db %}}
    spec:
      serviceAccountName: @db
      imagePullSecrets: [{name: registry}]
      volumes: [{name: db, secret: {secretName: @db}}, {name: theirs, configMap: {name: db}}]
      containers:
        - name: db
          env: [{name: USER, value: db}, {name: DB_HOST, value: db}, {name: P, valueFrom: {secretKeyRef: {name: @db, key: db}}}]
";

    #[test]
    fn names_references_and_selectors_change_and_nothing_else() {
        let written = objects(&MANIFESTS.replace(['@', '%'], ""));
        let expected = objects(&MANIFESTS.replace('@', "one-").replace('%', ", chandler.io/instance: one"));
        assert_eq!(stale_hosts(&written), ["DB_HOST names the Service db, which becomes ${.instance.name}-db"]);
        for (got, expected) in
            set_apart(written.into_iter().map(|it| (it, false)).collect(), "one").iter().zip(expected)
        {
            assert_eq!(*got, expected);
        }
    }

    #[test]
    fn a_name_that_is_the_instances_own_stays() {
        let object = json!({"kind": "Secret", "metadata": {"name": "one"}});
        assert_eq!(set_apart(vec![(object.clone(), true)], "one"), [object]);
    }
}
