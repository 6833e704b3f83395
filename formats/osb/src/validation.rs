//! Checking parameters against a plan's JSON Schema.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Refusal, Values, osb::Json};

/// The `$schema` that every platform understands.
const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const MAX_REPORTED: usize = 5;

/// A JSON Schema for an object of parameters. It is compiled when first used.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    json: Json,
    #[serde(skip)]
    compiled: Arc<OnceLock<Result<Compiled, String>>>,
}

#[derive(Debug)]
struct Compiled {
    validator: Validator,
    properties: Map<String, Value>,
    required: Vec<Value>,
    takes_other_names: bool,
}

impl Schema {
    /// Takes a schema. Without `$schema` it is draft 4, and without `additionalProperties` it
    /// refuses names that it does not declare.
    pub fn new(mut schema: Value) -> Self {
        if let Some(keywords) = schema.as_object_mut() {
            keywords.entry("$schema").or_insert(DRAFT_4.into());
            keywords.entry("type").or_insert("object".into());
            keywords.entry("additionalProperties").or_insert(false.into());
        }
        Self { json: Json::from(&schema), compiled: Arc::default() }
    }

    pub(crate) fn size(&self) -> usize {
        self.json.text().len()
    }

    fn compiled(&self) -> Result<&Compiled, Refusal> {
        let compiled = self.compiled.get_or_init(|| {
            let schema = self.json.value();
            // The `regex` engine takes linear time on any input.
            let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
            Ok(Compiled {
                validator: options.build(&schema).map_err(|error| error.to_string())?,
                properties: schema["properties"].as_object().cloned().unwrap_or_default(),
                required: crate::json::items(&schema["required"]).to_vec(),
                takes_other_names: schema["additionalProperties"] != false,
            })
        });
        compiled.as_ref().map_err(|cause| Refusal::Unprocessable(format!("the plan's schema is invalid: {cause}")))
    }

    /// Whether `name` may be given.
    pub(crate) fn declares(&self, name: &str) -> Result<bool, Refusal> {
        self.compiled().map(|compiled| compiled.takes_other_names || compiled.properties.contains_key(name))
    }

    /// Whether `name` must always be given.
    pub(crate) fn requires(&self, name: &str) -> Result<bool, Refusal> {
        self.compiled().map(|compiled| compiled.required.iter().any(|required| required == name))
    }

    /// The default of each parameter that has one.
    pub fn defaults(&self) -> Result<Values, Refusal> {
        let properties = self.compiled()?.properties.iter();
        Ok(properties.filter_map(|(name, property)| Some((name.clone(), property.get("default")?.clone()))).collect())
    }

    /// The names of the values that break a rule of their own.
    pub(crate) fn misfits(&self, values: &Values) -> Result<BTreeSet<String>, Refusal> {
        let object = Value::from(values.clone());
        let errors = self.compiled()?.validator.iter_errors(&object);
        Ok(errors.filter_map(|error| parameter_at(error.instance_path().as_str())).collect())
    }

    /// Checks the values of `all` that `given` names, and that nothing required is missing.
    ///
    /// The rest are defaults or stored values, which are not the caller's to get right.
    pub fn check(&self, all: &Values, given: &Values) -> Result<(), Refusal> {
        let compiled = self.compiled()?;
        let undeclared = |name: &&String| !compiled.takes_other_names && !compiled.properties.contains_key(*name);
        if let Some(name) = given.keys().find(undeclared) {
            let known = compiled.properties.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            return Err(Refusal::Invalid(format!("unknown parameter {name:?}; the plan takes {known}")));
        }
        let object = Value::from(all.clone());
        let mistakes = compiled.validator.iter_errors(&object).filter_map(|error| {
            let path = error.instance_path().as_str().trim_start_matches('/');
            if path.is_empty() {
                let is_old_name = matches!(error.kind(), ValidationErrorKind::AdditionalProperties { .. });
                return (!is_old_name).then(|| error.masked_with("parameters").to_string());
            }
            let name = parameter_at(error.instance_path().as_str())?;
            given.contains_key(&name).then(|| error.masked_with(format!("parameter {path:?}")).to_string())
        });
        match mistakes.take(MAX_REPORTED).collect::<Vec<_>>() {
            mistakes if mistakes.is_empty() => Ok(()),
            mistakes => Err(Refusal::Invalid(mistakes.join("; "))),
        }
    }
}

/// The parameter that a JSON pointer leads into.
fn parameter_at(pointer: &str) -> Option<String> {
    Some(pointer.split('/').nth(1)?.replace("~1", "/").replace("~0", "~"))
}

impl Default for Schema {
    /// A schema that takes no parameters.
    fn default() -> Self {
        Self::new(Map::new().into())
    }
}
