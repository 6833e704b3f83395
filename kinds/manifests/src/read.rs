//! Reads the `manifests` of a definition.

use broker_core::Fault;
use format_json::{entries, items, text};
use format_names::with_guess;
use format_yaml::Node;
use serde_json::{Value, json};
use service_definition::{Content, Context, Runnable};

use crate::{MANIFESTS, names, patch};

/// Reads a list of files and objects. Its services are of the kind [`MANIFESTS`].
pub struct Manifests;

fn documents(item: &Node, context: &Context) -> Result<Vec<Node>, Fault> {
    let Some(path) = item.text() else { return Ok(vec![item.clone()]) };
    let read = format_yaml::text(context.files.get(path)?).and_then(|text| format_yaml::parse_all(&text));
    read.map_err(|error| Fault::permanent(format!("{path}, {error}")))
}

fn objects(what: &Node, context: &Context) -> Result<Vec<Value>, Fault> {
    let mut objects = Vec::new();
    for item in what.one_or_many() {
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
            objects.extend(members);
        }
    }
    // Each instance has its namespace already.
    objects.retain(|object| object["kind"] != "Namespace");
    if objects.is_empty() { Err(Fault::permanent("there is no object")) } else { Ok(objects) }
}

impl Content for Manifests {
    fn key(&self) -> &'static str {
        MANIFESTS
    }

    fn read(&self, what: &Node, context: &Context) -> Result<Runnable, Fault> {
        let (objects, mut warnings) = (objects(what, context)?, Vec::new());
        let keys: Vec<_> = objects.iter().map(patch::key).collect();
        for (plan, values) in &context.values {
            if let Some((key, _)) = entries(values).find(|(key, changes)| !keys.contains(key) || !changes.is_object()) {
                let cause = format!(
                    "in the values of plan {plan}, {key} must be the KIND/NAME of an object, with keys and values"
                );
                return Err(Fault::permanent(with_guess(cause, key, keys.iter().map(String::as_str))));
            }
            let mut changed = objects.clone();
            for (object, key) in changed.iter_mut().zip(&keys) {
                values.get(key).into_iter().for_each(|changes| patch::merge(object, changes));
            }
            warnings.extend(names::stale_hosts(&changed));
        }
        Ok(Runnable {
            kind: MANIFESTS,
            payload: json!({MANIFESTS: objects}),
            with_expressions: objects.into(),
            warnings,
            ..Runnable::default()
        })
    }
}
