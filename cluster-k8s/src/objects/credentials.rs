//! Credentials from `template.openshift.io/expose-` annotations.

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{Fault, Job, Results, Values};
use format_json::{at, entries, text};
use format_jsonpath::Part;
use serde_json::Value;

use super::{Objects, Reference, for_all, is, title};

pub(super) const EXPOSE: &str = "template.openshift.io/expose-";
const EXPOSE_ENCODED: &str = "template.openshift.io/base64-expose-";
pub(super) const EXPOSING_KINDS: [(&str, &str); 10] = [
    ("v1", "Secret"),
    ("v1", "ConfigMap"),
    ("v1", "Service"),
    ("route.openshift.io/v1", "Route"),
    ("networking.k8s.io/v1", "Ingress"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
    ("gateway.networking.k8s.io/v1", "TLSRoute"),
    ("traefik.io/v1alpha1", "IngressRoute"),
    ("traefik.io/v1alpha1", "IngressRouteTCP"),
    ("projectcontour.io/v1", "HTTPProxy"),
];

fn evaluate(template: &str, object: &Value) -> Result<String, String> {
    let part = |part| match part {
        Part::Text(text) => Ok(text.to_owned()),
        Part::Matches(found) => match found[..] {
            [] => Err("a path matches nothing".to_owned()),
            [Value::String(text)] => Ok(text.clone()),
            [scalar @ (Value::Number(_) | Value::Bool(_))] => Ok(scalar.to_string()),
            _ => Err("a path must find one string, number or boolean".to_owned()),
        },
    };
    format_jsonpath::evaluate(template, object).map_err(|error| error.to_string())?.into_iter().map(part).collect()
}

/// The object, with its data as text if it is a Secret.
pub(super) fn decoded(object: &Value) -> Value {
    let mut decoded = object.clone();
    for (key, value) in entries(&object["data"]).filter(|_| is(object, "", "Secret")) {
        let plain = BASE64_STANDARD.decode(text(value)).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        // Null makes a path to binary data fail, where a lossy reading would give a wrong credential.
        *at(&mut decoded, &["data", key]) = plain.into();
    }
    decoded
}

/// The credentials that an object's annotations name.
pub fn exposed(object: &Value) -> Result<Vec<(String, String)>, String> {
    let mut decoded = decoded(object);
    // `http://{.spec.host}{.spec.path}` is the usual way to expose a Route, with or without a path.
    if object["kind"] == "Route" && object["spec"]["path"].is_null() {
        *at(&mut decoded, &["spec", "path"]) = "".into();
    }
    let credential = |(annotation, template): (&String, &Value)| {
        let plain = annotation.strip_prefix(EXPOSE).map(|name| (name, &decoded));
        let (name, source) = plain.or(annotation.strip_prefix(EXPOSE_ENCODED).map(|name| (name, object)))?;
        Some(
            evaluate(text(template), source)
                .map(|value| (name.to_owned(), value))
                .map_err(|cause| format!("in its annotation {annotation}, {cause}")),
        )
    };
    entries(&object["metadata"]["annotations"]).filter_map(credential).collect()
}

/// Replaces the paths in an object's annotations by their values, so that they survive a conversion.
pub fn freeze_exposed(object: &mut Value) -> Result<(), String> {
    for (name, value) in exposed(object)? {
        format_json::take(object, &["metadata", "annotations", &format!("{EXPOSE_ENCODED}{name}")]);
        *at(object, &["metadata", "annotations", &format!("{EXPOSE}{name}")]) = value.replace('{', r#"{"{"}"#).into();
    }
    Ok(())
}

/// All that some objects expose.
pub(super) fn gather<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Result<Values, Fault> {
    let mut credentials = Values::default();
    for object in objects {
        let refuse = |cause| Fault::permanent(format!("{}: {cause}", title(object)));
        for (name, value) in exposed(object).map_err(refuse)? {
            if credentials.insert(name.clone(), value.into()).is_some() {
                return Err(refuse(format!("another annotation exposes {name} too")));
            }
        }
    }
    Ok(credentials)
}

/// The results of a bind that found `credentials` exposed.
pub fn bind_results(job: &Job, credentials: Values) -> Result<Results, Fault> {
    match credentials.is_empty() {
        true => {
            Err(Fault::permanent(format!("it has no credentials: none of its objects has an annotation {EXPOSE}NAME")))
        }
        false => Ok(Results::of_bind(job, credentials)),
    }
}

impl Objects {
    /// What the objects expose as they are now.
    pub async fn credentials(&self, references: &[Reference]) -> Result<Values, Fault> {
        let exposing =
            references.iter().filter(|reference| EXPOSING_KINDS.iter().any(|(_, kind)| *kind == reference.kind));
        let read = for_all(exposing, |reference| async move {
            self.read_own(reference)
                .await?
                .map(|(_, live)| live)
                .ok_or_else(|| Fault::permanent(format!("{reference} has been deleted")))
        });
        gather(&read.await.into_iter().collect::<Result<Vec<_>, _>>()?)
    }
}
