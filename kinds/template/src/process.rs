//! Puts values into a template's objects.

use std::collections::BTreeSet;

use format_json::{at, items, items_mut, most_values, take, text};
use serde_json::Value;

use crate::{Arguments, Template};

/// How much text values may add, however often they are referred to.
const MAX_EXPANSION_BYTES: usize = 64 << 20;
/// How many values `${{NAME}}` and labels may add.
const MAX_ADDED_VALUES: usize = 1_000_000;

/// The OpenShift kinds that older templates give `apiVersion: v1`, by group.
const GROUPS: [(&str, &[&str]); 12] = [
    ("apps", &["DeploymentConfig"]),
    ("authorization", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "RoleBindingRestriction"]),
    ("build", &["BuildConfig", "Build"]),
    (
        "image",
        &[
            "ImageStream",
            "ImageStreamTag",
            "ImageStreamImage",
            "ImageStreamImport",
            "ImageStreamMapping",
            "Image",
            "ImageSignature",
        ],
    ),
    ("network", &["NetNamespace", "ClusterNetwork", "HostSubnet", "EgressNetworkPolicy"]),
    ("oauth", &["OAuthClient", "OAuthClientAuthorization", "OAuthAccessToken", "OAuthAuthorizeToken"]),
    ("project", &["Project", "ProjectRequest"]),
    ("quota", &["ClusterResourceQuota", "AppliedClusterResourceQuota"]),
    ("route", &["Route"]),
    ("security", &["SecurityContextConstraints"]),
    ("template", &["Template"]),
    ("user", &["User", "Group", "Identity", "UserIdentityMapping"]),
];

/// A template with its values in.
#[derive(Debug)]
pub struct Processed {
    /// The objects, in the template's order.
    pub objects: Vec<Value>,
    /// What the template's author wants its user told. It may hold passwords.
    pub message: String,
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Each `${NAME}` of a text: where it starts, and the name.
pub(crate) fn references(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices("${").filter_map(|(start, _)| {
        let rest = &text[start + 2..];
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        (end > 0 && rest[end..].starts_with('}')).then(|| (start, &rest[..end]))
    })
}

/// The name in a text that is exactly `${{NAME}}`.
fn typed_reference(text: &str) -> Option<&str> {
    text.strip_prefix("${{")?.strip_suffix("}}").filter(|name| is_name(name))
}

fn is_list(object: &Value) -> bool {
    text(&object["kind"]).ends_with("List") && object["items"].is_array()
}

struct Substitution<'a> {
    values: &'a Arguments,
    added_bytes: usize,
    added_values: usize,
}

impl<'a> Substitution<'a> {
    fn charge(&mut self, bytes: usize, values: usize) -> Result<(), String> {
        self.added_bytes += bytes;
        self.added_values += values;
        if self.added_bytes > MAX_EXPANSION_BYTES || self.added_values > MAX_ADDED_VALUES {
            let mebibytes = MAX_EXPANSION_BYTES >> 20;
            return Err(format!(
                "its parameters and labels add more than {mebibytes} MiB or {MAX_ADDED_VALUES} values"
            ));
        }
        Ok(())
    }

    fn value_of(&mut self, name: &str) -> Result<Option<&'a str>, String> {
        let value = self.values.get(name).map(String::as_str);
        self.charge(value.map_or(0, str::len), 0).map(|()| value)
    }

    fn add_labels(&mut self, object: &mut Value, labels: &[(String, String)]) -> Result<(), String> {
        if is_list(object) {
            return items_mut(object.get_mut("items")).iter_mut().try_for_each(|item| self.add_labels(item, labels));
        }
        for (name, value) in labels {
            self.charge(name.len() + value.len(), 1)?;
            *at(object, &["metadata", "labels", name]) = value.as_str().into();
        }
        Ok(())
    }

    /// One pass, so that a reference inside a value stays text.
    fn text(&mut self, text: &str) -> Result<String, String> {
        if let Some(name) = typed_reference(text) {
            return Ok(self.value_of(name)?.unwrap_or(text).to_owned());
        }
        let (mut result, mut copied) = (String::new(), 0);
        for (start, name) in references(text) {
            if let Some(value) = self.value_of(name)? {
                result.extend([&text[copied..start], value]);
                copied = start + name.len() + 3;
            }
        }
        Ok(result + &text[copied..])
    }

    /// Returns `false` for a `${{NAME}}` that is null, which takes its entry or item away.
    fn json(&mut self, value: &mut Value) -> Result<bool, String> {
        match value {
            Value::String(original) if typed_reference(original).is_some() => {
                let replaced = self.text(original)?;
                self.charge(0, most_values(replaced.as_bytes()))?;
                // A cluster has no number as large as `12e4567`, which is more likely a password.
                let is_usable = |json: &Value| !json.is_number() || json.as_f64().is_some();
                *value = serde_json::from_str(&replaced).ok().filter(is_usable).map_or_else(|| replaced.into(), whole);
                return Ok(!value.is_null());
            }
            Value::String(original) if original.contains('$') => *original = self.text(original)?,
            Value::String(_) => {}
            Value::Array(items) => {
                let mut failure = None;
                items.retain_mut(|item| self.keeps(item, &mut failure));
                failure.map_or(Ok(()), Err)?;
            }
            Value::Object(entries) => {
                let mut failure = None;
                entries.retain(|_, value| self.keeps(value, &mut failure));
                failure.map_or(Ok(()), Err)?;
                if entries.keys().any(|key| key.contains('$')) {
                    let renamed = std::mem::take(entries).into_iter().map(|(key, value)| Ok((self.text(&key)?, value)));
                    *entries = renamed.collect::<Result<_, String>>()?;
                }
            }
            scalar => *scalar = whole(scalar.take()),
        }
        Ok(true)
    }

    /// For `retain`, which cannot stop at an error.
    fn keeps(&mut self, value: &mut Value, failure: &mut Option<String>) -> bool {
        failure.is_some() || self.json(value).map_err(|cause| *failure = Some(cause)).unwrap_or(true)
    }
}

/// `1.0` is 1 to a cluster, and its integer fields refuse the decimal point.
fn whole(value: Value) -> Value {
    match (value.as_f64().filter(|_| value.is_f64()), value) {
        (Some(number), _) if number.fract() == 0.0 && number.abs() < 9e15 => (number as i64).into(),
        (_, Value::Array(items)) => items.into_iter().map(whole).collect(),
        (_, Value::Object(entries)) => entries.into_iter().map(|(key, value)| (key, whole(value))).collect(),
        (_, value) => value,
    }
}

fn add_group(object: &mut Value) {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let group = GROUPS
        .iter()
        .find(|(_, kinds)| kinds.contains(&kind))
        .filter(|_| !version.is_empty() && !version.contains('/'));
    if let Some((group, _)) = group {
        *at(object, &["apiVersion"]) = format!("{group}.openshift.io/{version}").into();
    }
}

/// Puts values into one object after another, within one limit on expansion.
pub struct Processor<'a> {
    substitution: Substitution<'a>,
    labels: Vec<(String, String)>,
}

impl Processor<'_> {
    /// One of the objects from [`Template::read_apart`], with its values and labels.
    pub fn object(&mut self, mut object: Value) -> Result<Value, String> {
        // A fixed namespace is where the template was exported from.
        let namespace = text(&object["metadata"]["namespace"]);
        if !namespace.is_empty() && references(namespace).next().is_none() {
            take(&mut object, &["metadata", "namespace"]);
        }
        self.substitution.json(&mut object)?;
        add_group(&mut object);
        self.substitution.add_labels(&mut object, &self.labels)?;
        Ok(object)
    }
}

impl Template {
    /// The objects, with the values from [`resolve`](Self::resolve).
    pub fn process(&self, values: &Arguments) -> Result<Processed, String> {
        let mut processor = self.processor(values)?;
        let objects = self.objects.iter().map(|object| processor.object(object.clone())).collect::<Result<_, _>>()?;
        Ok(Processed { objects, message: processor.substitution.text(&self.message)? })
    }

    /// For a caller that takes the objects one at a time.
    pub fn processor<'a>(&self, values: &'a Arguments) -> Result<Processor<'a>, String> {
        let mut substitution = Substitution { values, added_bytes: 0, added_values: 0 };
        let labels = self.labels.iter().map(|(name, value)| Ok((substitution.text(name)?, substitution.text(value)?)));
        let labels = labels.collect::<Result<_, String>>()?;
        Ok(Processor { substitution, labels })
    }

    /// The parameters that decide which objects there are. A change to one replaces objects, and their data.
    pub fn naming_parameters(&self) -> BTreeSet<String> {
        let fields = self.flat_objects().flat_map(|object| {
            let metadata = &object["metadata"];
            [&object["kind"], metadata, &metadata["name"], &metadata["generateName"], &metadata["namespace"]].map(text)
        });
        fields
            .flat_map(|field| references(field).map(|(_, name)| name).chain(typed_reference(field)))
            .map(str::to_owned)
            .collect()
    }

    /// The objects as written, with each `List` replaced by its items.
    pub(crate) fn flat_objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().flat_map(|it| if is_list(it) { items(&it["items"]) } else { std::slice::from_ref(it) })
    }
}

impl Processed {
    /// The objects, with each `List` replaced by its items.
    pub fn into_flat(mut self) -> Vec<Value> {
        let mut flat = Vec::new();
        self.objects.reverse();
        while let Some(mut object) = self.objects.pop() {
            if is_list(&object) {
                self.objects.extend(items_mut(object.get_mut("items")).iter_mut().rev().map(Value::take));
            } else {
                add_group(&mut object);
                flat.push(object);
            }
        }
        flat
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn process(object: Value, values: &[(&str, &str)]) -> Result<Value, String> {
        let values = values.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Ok(Template { objects: vec![object], ..Template::default() }.process(&values)?.objects.remove(0))
    }

    #[test]
    fn double_braces_give_a_type_and_single_ones_give_text() {
        let object = json!({"a": "${{N}}", "b": "${N}", "c": "x${{N}}", "k-${N}": ["${{Z}}", "${{T}}", "${U}"], "d": "${{Z}}", "e": "${{B}}"});
        let values = [("N", "3"), ("Z", "null"), ("T", "007"), ("B", "9007199254740993")];
        assert_eq!(
            process(object, &values),
            Ok(json!({"a": 3, "b": "3", "c": "x${{N}}", "k-3": ["007", "${U}"], "e": 9007199254740993u64}))
        );
    }

    #[test]
    fn a_reference_inside_a_value_stays_text() {
        assert_eq!(process(json!({"a": "${R} ${A}"}), &[("R", "<${A}>"), ("A", "hi")]), Ok(json!({"a": "<${A}> hi"})));
    }

    #[test]
    fn only_a_namespace_with_a_parameter_is_kept() {
        let namespace = |written| {
            process(json!({"metadata": {"namespace": written}}), &[("NS", "team")]).unwrap()["metadata"].take()
        };
        assert_eq!([namespace("${NS}"), namespace("fixed")], [json!({"namespace": "team"}), json!({})]);
    }

    #[test]
    fn expansion_past_the_limit_is_refused() {
        let refusal = process(json!({"a": "${A}".repeat(100)}), &[("A", &"x".repeat(1 << 20))]).unwrap_err();
        assert!(refusal.contains("64 MiB"));
    }
}
