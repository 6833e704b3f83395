//! Reads the `manifests` of a definition.

use std::collections::HashSet;

use broker_core::{Fault, MAX_SERVICE_BYTES};
use format_json::{entries, items, text};
use format_names::with_guess;
use format_yaml::Node;
use serde_json::{Value, json};
use service_definition::{Content, Context, Runnable, holds_expression};

use crate::{MANIFESTS, isolation, patch};

/// The built-in kinds without a namespace that published manifests often hold.
const CLUSTER_KINDS: [&str; 7] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
];
/// Of a DNS label's 63, an instance's name and a hyphen take up to 26.
const LONGEST_SERVICE_NAME: usize = 37;

/// Reads a list of files and objects. Its services are of the kind [`MANIFESTS`].
pub struct Manifests;

fn documents(item: &Node, context: &Context) -> Result<Vec<Node>, Fault> {
    let Some(path) = item.text() else { return Ok(vec![item.clone()]) };
    let read = format_yaml::text(context.files.get(path)?).and_then(|text| format_yaml::parse_all(&text));
    read.map_err(|error| Fault::permanent(format!("{path}, {error}")))
}

fn objects(what: &Node, context: &Context) -> Result<Vec<Value>, Fault> {
    let (mut objects, mut keys, mut size) = (Vec::new(), HashSet::new(), 0);
    let mut paths = HashSet::new();
    for item in what.one_or_many() {
        if let Some(path) = item.text().filter(|path| !paths.insert(path.trim_start_matches("./"))) {
            return Err(Fault::permanent(format!("{path} is given twice")));
        }
        for document in documents(item, context)? {
            let (line, whole) = (document.line, document.into_json());
            let members = if whole["kind"] == "List" { items(&whole["items"]).to_vec() } else { vec![whole] };
            let is_named = |it: &Value| {
                [&it["apiVersion"], &it["kind"], &it["metadata"]["name"]].iter().all(|it| !text(it).is_empty())
            };
            if !members.iter().all(is_named) {
                let place = item.text().map_or(String::new(), |path| format!("{path}, "));
                return Err(Fault::permanent(format!(
                    "{place}line {line}: an object needs apiVersion, kind and metadata.name"
                )));
            }
            if let Some(key) = members.iter().map(patch::key).find(|key| !keys.insert(key.clone())) {
                return Err(Fault::permanent(format!("{key} is given twice")));
            }
            size += members.iter().map(|member| member.to_string().len()).sum::<usize>();
            if size > MAX_SERVICE_BYTES {
                return Err(Fault::permanent(format!("its objects take more than {} KiB", MAX_SERVICE_BYTES >> 10)));
            }
            objects.extend(members);
        }
    }
    // Each instance has its namespace already.
    objects.retain(|object| object["kind"] != "Namespace");
    if objects.is_empty() { Err(Fault::permanent("there is no object")) } else { Ok(objects) }
}

/// Why no instance could have this object.
fn check(object: &Value) -> Result<(), String> {
    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
    if CLUSTER_KINDS.contains(&kind) {
        Err("belongs to no namespace; leave it out with null in `values`".to_owned())
    } else if kind == "Secret" && entries(&object["data"]).any(|(_, value)| holds_expression(text(value))) {
        Err("has an expression in `data`, which must be base64; put it in `stringData`".to_owned())
    } else if kind == "Service" && !holds_expression(name) && name.len() > LONGEST_SERVICE_NAME {
        Err(format!("has more than {LONGEST_SERVICE_NAME} characters, which leaves no room for the instance's name"))
    } else {
        Ok(())
    }
}

impl Content for Manifests {
    fn key(&self) -> &'static str {
        MANIFESTS
    }

    fn read(&self, what: &Node, context: &Context) -> Result<Runnable, Fault> {
        let (objects, mut warnings) = (objects(what, context)?, Vec::new());
        let keys: Vec<_> = objects.iter().map(patch::key).collect();
        for (plan, values) in &context.values {
            for (key, changes) in entries(values) {
                if !keys.contains(key) {
                    let cause = format!("the values of plan {plan} name {key}, and no object has that KIND/NAME");
                    return Err(Fault::permanent(with_guess(cause, key, keys.iter().map(String::as_str))));
                } else if !changes.is_object() && !changes.is_null() {
                    return Err(Fault::permanent(format!(
                        "in the values of plan {plan}, {key} needs keys with values, or null"
                    )));
                }
            }
            let mut changed = Vec::new();
            for (object, key) in objects.iter().zip(&keys).filter(|(_, key)| values.get(key) != Some(&Value::Null)) {
                let mut object = object.clone();
                values.get(key).into_iter().for_each(|changes| patch::merge(&mut object, changes));
                check(&object).map_err(|cause| Fault::permanent(format!("{key} {cause}")))?;
                changed.push(object);
            }
            warnings.extend(isolation::stale_hosts(&changed));
        }
        Ok(Runnable {
            kind: MANIFESTS,
            payload: json!({MANIFESTS: objects}),
            with_expressions: objects.into(),
            warnings,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, sync::Arc};

    use broker_core::{Artifact, Kind, Publisher};
    use service_definition::Definitions;

    use super::*;

    #[test]
    fn what_no_instance_could_have_is_refused_when_it_is_read() {
        let objects = "{apiVersion: v1, kind: Secret, metadata: {name: a}}\n---\n\
            {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}}";
        for (rest, expected) in [
            ("[a.yaml]\nvalues: {StorageClass/fast: null}", ""),
            ("[a.yaml]", "StorageClass/fast belongs to no namespace"),
            ("[a.yaml, ./a.yaml]", "./a.yaml is given twice"),
            ("[b.yaml]", "has no file b.yaml"),
            ("[a.yaml]\nvalues: {Secret/b: {}}", "did you mean Secret/a?"),
            ("[a.yaml]\nvalues: {Secret/a: {data: {a: '${.generated.a}'}}}", "put it in `stringData`"),
            (
                "[a.yaml]\nvalues: {StorageClass/fast: null}\nobjects: {a: {kind: Secret, name: a}}",
                "called ${.instance.name}-a",
            ),
        ] {
            let files = [
                ("service.yaml", format!("name: a\ndescription: A\nmanifests: {rest}")),
                ("a.yaml", objects.to_owned()),
            ];
            let files = Artifact::Files(BTreeMap::from(files.map(|(path, text)| (path.to_owned(), text.into()))));
            let read = Definitions(vec![Arc::new(Manifests)]).read(&files, &Publisher::default()).unwrap();
            let cause = read.err().map(|fault| fault.to_string()).unwrap_or_default();
            assert!(cause.contains(expected) && cause.is_empty() == expected.is_empty(), "{rest}: {cause}");
        }
    }
}
