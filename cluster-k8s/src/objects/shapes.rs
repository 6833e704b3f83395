//! Where things are in well-known objects.

use format_json::{at, items, take, text};
use serde_json::{Value, json};

/// The annotation with which a Kubernetes workload follows an image stream.
const TRIGGERS: &str = "image.openshift.io/triggers";

pub(super) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// An object's API group, which is empty for the core one.
pub fn group(object: &Value) -> &str {
    group_of(text(&object["apiVersion"]))
}

/// Whether an object has this group and kind.
pub fn is(object: &Value, in_group: &str, kind: &str) -> bool {
    group(object) == in_group && object["kind"] == kind
}

/// An object's name.
pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// An object's kind and name, for messages.
pub fn title(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), name(object))
}

/// The JSON pointer of a workload's pod spec.
pub fn pod_spec(object: &Value) -> Option<&'static str> {
    match (group(object), text(&object["kind"])) {
        ("", "Pod") => Some("/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        (
            "" | "apps" | "batch" | "apps.openshift.io",
            "Deployment"
            | "DeploymentConfig"
            | "StatefulSet"
            | "DaemonSet"
            | "ReplicaSet"
            | "ReplicationController"
            | "Job",
        ) => Some("/spec/template/spec"),
        _ => None,
    }
}

/// A workload's containers and init containers, each with its JSON pointer.
pub fn containers(object: &Value) -> Vec<(String, &Value)> {
    let lists = pod_spec(object)
        .into_iter()
        .flat_map(|spec| ["containers", "initContainers"].map(|list| format!("{spec}/{list}")));
    let each = |list: String| {
        let containers = object.pointer(&list).map_or(&[][..], items).iter().enumerate();
        containers.map(move |(index, container)| (format!("{list}/{index}"), container))
    };
    lists.flat_map(each).collect()
}

/// A container whose image comes from an image stream.
#[derive(Debug)]
pub struct Trigger {
    /// The container's JSON pointer.
    pub container: String,
    /// The stream's namespace.
    pub namespace: String,
    /// `STREAM:TAG`.
    pub tag: String,
}

/// The image triggers of a workload in `namespace`. An error names the field at fault.
pub fn triggers(object: &Value, namespace: &str) -> Result<Vec<Trigger>, String> {
    let all = containers(object);
    let trigger = |field: &str, from: &Value, matches: &dyn Fn(&str, &Value) -> bool| {
        let (container, _) = all
            .iter()
            .find(|(pointer, container)| matches(pointer, container))
            .ok_or(format!("{field} names no container"))?;
        let name = Some(text(&from["name"])).filter(|_| ["", "ImageStreamTag"].contains(&text(&from["kind"])));
        let name = name.ok_or(format!("{field} must come from an ImageStreamTag"))?;
        let namespaces = [text(&from["namespace"]), text(&object["metadata"]["namespace"]), namespace];
        Ok::<_, String>(Trigger {
            container: container.clone(),
            namespace: namespaces.into_iter().find(|name| !name.is_empty()).unwrap_or_default().to_owned(),
            tag: if name.contains(':') { name.to_owned() } else { format!("{name}:latest") },
        })
    };
    let mut triggers = Vec::new();
    if is(object, "apps.openshift.io", "DeploymentConfig") {
        for parameters in items(&object["spec"]["triggers"]).iter().map(|trigger| &trigger["imageChangeParams"]) {
            for name in items(&parameters["containerNames"]) {
                triggers
                    .push(trigger("spec.triggers", &parameters["from"], &|_, container| container["name"] == *name)?);
            }
        }
    }
    if let Some(annotation) = object["metadata"]["annotations"][TRIGGERS].as_str().filter(|_| !all.is_empty()) {
        let listed: Vec<Value> =
            serde_json::from_str(annotation).map_err(|_| format!("annotation {TRIGGERS} is not a JSON list"))?;
        for item in &listed {
            // Such as `spec.template.spec.containers[0].image` or `….containers[?(@.name=="web")].image`.
            let (list, selector) =
                text(&item["fieldPath"]).trim_end_matches("].image").split_once('[').unwrap_or_default();
            let (list, name) = (format!("/{}/", list.replace('.', "/")), selector.split(['"', '\'']).nth(1));
            let matches = |pointer: &str, container: &Value| {
                pointer
                    .strip_prefix(&list)
                    .is_some_and(|index| index == selector || name.is_some_and(|name| container["name"] == name))
            };
            triggers.push(trigger(&format!("annotation {TRIGGERS}"), &item["from"], &matches)?);
        }
    }
    Ok(triggers)
}

/// A Project or ProjectRequest as another kind that stands for a namespace.
pub fn project_as(project: &Value, api_version: &str, kind: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": project["metadata"]});
    take(&mut object, &["metadata", "namespace"]);
    for (field, annotation) in
        [("displayName", "openshift.io/display-name"), ("description", "openshift.io/description")]
    {
        if !text(&project[field]).is_empty() {
            *at(&mut object, &["metadata", "annotations", annotation]) = project[field].clone();
        }
    }
    object
}
