//! Checking parameters against a plan's JSON Schema.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde_json::{Map, Value};

use crate::{FieldError, FieldErrors, Schema, Values};

const MAX_REPORTED: usize = 100;

pub(crate) type Lazy = Arc<OnceLock<Result<Compiled, String>>>;

/// Why values did not pass a schema.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SchemaError {
    /// The schema itself is wrong.
    #[error("the plan's schema is invalid: {0}")]
    Broken(String),
    /// The values are.
    #[error(transparent)]
    Values(FieldErrors),
}

#[derive(Debug)]
pub(crate) struct Compiled {
    validator: Validator,
    properties: Map<String, Value>,
    required: Vec<Value>,
    takes_other_names: bool,
}

impl Schema {
    fn compiled(&self) -> Result<&Compiled, SchemaError> {
        let compiled = self.compiled.get_or_init(|| {
            let schema = self.json.value();
            // The `regex` engine takes linear time on any input.
            let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
            Ok(Compiled {
                validator: options.build(&schema).map_err(|error| error.to_string())?,
                properties: schema["properties"].as_object().cloned().unwrap_or_default(),
                required: format_json::items(&schema["required"]).to_vec(),
                takes_other_names: schema["additionalProperties"] != false,
            })
        });
        compiled.as_ref().map_err(|cause| SchemaError::Broken(cause.clone()))
    }

    /// Whether `name` may be given.
    pub fn declares(&self, name: &str) -> Result<bool, SchemaError> {
        self.compiled().map(|compiled| compiled.takes_other_names || compiled.properties.contains_key(name))
    }

    /// Whether `name` must always be given.
    pub fn requires(&self, name: &str) -> Result<bool, SchemaError> {
        self.compiled().map(|compiled| compiled.required.iter().any(|required| required == name))
    }

    /// The default of each parameter that has one.
    pub fn defaults(&self) -> Result<Values, SchemaError> {
        let properties = self.compiled()?.properties.iter();
        Ok(properties.filter_map(|(name, property)| Some((name.clone(), property.get("default")?.clone()))).collect())
    }

    /// The names of the values that break a rule of their own.
    pub fn misfits(&self, values: &Values) -> Result<BTreeSet<String>, SchemaError> {
        let object = Value::from(values.clone());
        let errors = self.compiled()?.validator.iter_errors(&object);
        Ok(errors.filter_map(|error| keys_of(error.instance_path().as_str()).into_iter().next()).collect())
    }

    /// Checks the values of `all` that `given` names, and that nothing required is missing.
    ///
    /// The rest are defaults or stored values, which are not the caller's to get right.
    pub fn check(&self, all: &Values, given: &Values) -> Result<(), SchemaError> {
        let compiled = self.compiled()?;
        let undeclared = |name: &&String| !compiled.takes_other_names && !compiled.properties.contains_key(*name);
        if let Some(name) = given.keys().find(undeclared) {
            let known = compiled.properties.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            let description = format!("unknown parameter {name:?}; the plan takes {known}");
            return Err(SchemaError::Values(FieldError::of_parameter(name, description).into()));
        }
        let object = Value::from(all.clone());
        let mistakes = compiled.validator.iter_errors(&object).filter_map(|error| {
            let mut path = keys_of(error.instance_path().as_str());
            let subject = match (path.first(), error.kind()) {
                (None, ValidationErrorKind::AdditionalProperties { .. }) => return None,
                (None, _) => "parameters".to_owned(),
                (Some(name), _) if !given.contains_key(name) => return None,
                (Some(_), _) => format!("parameter {:?}", error.instance_path().as_str().trim_start_matches('/')),
            };
            if let ValidationErrorKind::Required { property: Value::String(name) } = error.kind() {
                path.push(name.clone());
            }
            path.insert(0, "parameters".to_owned());
            Some(FieldError { path, description: error.masked_with(subject).to_string() })
        });
        match mistakes.take(MAX_REPORTED).collect::<Vec<_>>() {
            mistakes if mistakes.is_empty() => Ok(()),
            mistakes => Err(SchemaError::Values(FieldErrors(mistakes))),
        }
    }
}

fn keys_of(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_mistake_has_its_path_and_no_value() {
        let properties = json!({"a/b": {"items": {"type": "integer"}}, "name": {}, "old": {"type": "integer"}});
        let schema = Schema::new(json!({"properties": properties, "required": ["name"]}));
        let given = Values::from([("a/b", json!([1, "hunter2"]))]);
        let all = given.0.clone().into_iter().chain([("old".to_owned(), json!("not the caller's"))]).collect();

        let Err(SchemaError::Values(errors)) = schema.check(&all, &given) else { panic!("it passed") };

        let paths: BTreeSet<_> = errors.0.iter().map(|error| error.path.join(" ")).collect();
        assert_eq!(Vec::from_iter(paths), ["parameters a/b 1", "parameters name"]);
        assert!(!errors.to_string().contains("hunter2"));
    }
}
