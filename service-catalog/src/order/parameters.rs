//! Joins `parameters`, `parametersFrom` and defaults.

use std::collections::BTreeSet;

use broker_core::{Redactor, Values, ids};
use client_osb::ParameterChanges;
use format_json::{entries, is_reserved, rounded};
use k8s_openapi::api::core::v1::Secret;
use ordering::hiding::{self, REDACTED};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    api::{Order, Properties, Reason},
    runtime::{Objects, Outcome, blocked},
};

/// They are copied into the status, and one object too deep to parse would fail every list that holds it.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(crate) struct Parameters {
    pub(crate) values: Values,
    secret_names: Vec<String>,
    /// The uids of their Secrets. Whoever may not read those cannot test a guess against the checksum.
    salt: String,
    pub(super) is_checksum_rounded: bool,
}

impl Parameters {
    /// Every value that comes from a Secret is also given to `redactor`.
    pub(super) async fn gather(
        objects: &Objects,
        order: &Order,
        namespace: Option<&str>,
        redactor: &mut Redactor,
    ) -> Outcome<Self> {
        let mistake = |cause: String| blocked(Reason::ErrorWithParameters, cause);
        let mut parameters = Self::default();
        parameters.values.0 = order.parameters.as_object().cloned().unwrap_or_default();
        Self::check_depth(&parameters.values)?;
        for reference in order.parameters_from.iter().map(|source| &source.secret_key_ref) {
            let key = reference.secret(namespace);
            let entry = &reference.key;
            let secret: Secret = objects.get(&key).await?.ok_or_else(|| mistake(format!("{key} does not exist")))?;
            parameters.salt += secret.metadata.uid.as_deref().unwrap_or_default();
            let text = secret.data.unwrap_or_default().remove(entry);
            let text = text.ok_or_else(|| mistake(format!("{key} has no key {entry}")))?;
            let values: Values = serde_json::from_slice(&text.0)
                .map_err(|_| mistake(format!("the key {entry} of {key} does not hold a JSON object")))?;
            redactor.add_values(&values);
            for (name, value) in values.0 {
                if parameters.values.insert(name.clone(), value).is_some() {
                    return Err(mistake(format!("the parameter {name} is given twice")));
                }
                parameters.secret_names.push(name);
            }
        }
        if parameters.values.iter().any(is_reserved) {
            return Err(mistake("no key of a parameter may start with $serde_json::".to_owned()));
        }
        Ok(parameters)
    }

    pub(crate) fn check_depth(values: &Values) -> Outcome {
        if values.0.values().all(|value| fits(value, MAX_DEPTH)) {
            return Ok(());
        }
        Err(blocked(Reason::ErrorWithParameters, format!("a parameter is nested more than {MAX_DEPTH} levels deep")))
    }

    pub(crate) fn with_defaults(mut self, defaults: &Values) -> Self {
        self.values = Self::merge(defaults.clone(), self.values);
        self
    }

    /// Lays `over` on `base`, object by object.
    pub(crate) fn merge(base: Values, over: Values) -> Values {
        Values(merge(base.0, over.0))
    }

    /// `None` if there are none.
    pub(crate) fn to_send(&self) -> Option<Values> {
        (!self.values.is_empty()).then(|| self.values.clone())
    }

    /// What the status shows of them.
    pub(crate) fn properties(&self) -> Properties {
        if self.values.is_empty() {
            return Properties::default();
        }
        let shown = hiding::parameters(self.values.clone(), |name| self.secret_names.iter().any(|it| it == name));
        let mut whole = Value::from(self.values.clone());
        if self.is_checksum_rounded {
            whole = rounded(&whole);
        }
        whole.sort_all_objects();
        // Go escapes these, and the original's checksums must still match.
        let escape = |text: String, raw: char| text.replace(raw, &format!("\\u{:04x}", u32::from(raw)));
        let text = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(whole.to_string(), escape);
        Properties {
            parameters: shown.into(),
            parameter_checksum: hex::encode(Sha256::digest(text + &self.salt)),
            ..Default::default()
        }
    }

    /// The same with a digest under `key` of each value that is not shown.
    pub(crate) fn properties_with_digests(&self, key: &str) -> Properties {
        let properties = self.properties();
        let hidden = self.values.iter().filter(|(name, value)| properties.parameters[*name] != **value);
        let parameter_digests = hidden.map(|(name, value)| (name.clone(), digest(key, name, value))).collect();
        Properties { parameter_digests, ..properties }
    }

    /// How they differ from each of the states that the broker may be in. `None` if it has just these.
    pub(crate) fn changes_from(&self, known: &[&Properties], key: &str) -> Option<ParameterChanges> {
        let checksum = self.properties().parameter_checksum;
        if known.iter().all(|state| state.parameter_checksum == checksum) {
            return None;
        }
        let is_kept = |(name, value): &(String, Value)| {
            known.iter().all(|state| match state.parameter_digests.get(name) {
                Some(earlier) => *earlier == digest(key, name, value),
                None => *value != REDACTED && state.parameters.get(name) == Some(value),
            })
        };
        let (unchanged, changed): (Map<_, _>, Map<_, _>) = self.values.0.clone().into_iter().partition(is_kept);
        let earlier = known.iter().flat_map(|state| entries(&state.parameters));
        let removed = earlier.filter(|(name, value)| !value.is_null() && !self.values.contains_key(*name));
        let removed = removed.map(|(name, _)| name.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        Some(ParameterChanges { changed: Values(changed), unchanged: Values(unchanged), removed })
    }
}

fn digest(key: &str, name: &str, value: &Value) -> String {
    let mut named = json!([name, value]);
    named.sort_all_objects();
    ids::digest(format!("{key}{named}"))
}

fn fits(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
        Value::Object(fields) => levels > 0 && fields.values().all(|field| fits(field, levels - 1)),
        _ => true,
    }
}

fn merge(mut base: Map<String, Value>, over: Map<String, Value>) -> Map<String, Value> {
    for (name, value) in over {
        let merged = match (base.remove(&name), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above).into(),
            (_, value) => value,
        };
        base.insert(name, merged);
    }
    base
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nesting_past_the_limit_is_refused() {
        let nested = |levels| [("a", (0..levels).fold(json!(1), |inner, _| json!([inner])))].into();

        assert!(Parameters::check_depth(&nested(MAX_DEPTH)).is_ok());
        assert!(Parameters::check_depth(&nested(MAX_DEPTH + 1)).is_err());
    }

    #[test]
    fn defaults_lie_under_given_values_and_secret_ones_are_not_shown() {
        let values = [("key", json!("a&b")), ("disk", json!({"size": 2}))].into();
        let parameters =
            Parameters { values, secret_names: vec!["key".to_owned()], salt: "uid".to_owned(), ..Default::default() };

        let shown = parameters.with_defaults(&[("disk", json!({"size": 1, "fast": true}))].into()).properties();

        assert_eq!(shown.parameters, json!({"key": REDACTED, "disk": {"size": 2, "fast": true}}));
        let as_go_writes_it = r#"{"disk":{"fast":true,"size":2},"key":"a\u0026b"}uid"#;
        assert_eq!(shown.parameter_checksum, hex::encode(Sha256::digest(as_go_writes_it)));
    }
}
