//! A plan's JSON Schema, and what can be wrong with a request's fields.

#[cfg(feature = "validation")]
pub(crate) mod validation;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Json;

/// The `$schema` that every platform understands.
const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const MAX_IN_MESSAGE: usize = 5;

/// A JSON Schema for an object of parameters. It is compiled when first used.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    pub(crate) json: Json,
    #[cfg(feature = "validation")]
    #[serde(skip)]
    pub(crate) compiled: validation::Lazy,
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
        Self {
            json: Json::from(&schema),
            #[cfg(feature = "validation")]
            compiled: Default::default(),
        }
    }

    /// Its size as JSON, in bytes.
    pub fn size(&self) -> usize {
        self.json.text().len()
    }
}

impl Default for Schema {
    /// A schema that takes no parameters.
    fn default() -> Self {
        Self::new(Map::new().into())
    }
}

/// What is wrong with one field of a request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldError {
    /// The keys that lead to it from the top of the body, such as `parameters` and `size`.
    pub path: Vec<String>,
    /// A sentence that names the field and never its value.
    pub description: String,
}

impl FieldError {
    /// A mistake in the parameter called `name`.
    pub fn of_parameter(name: &str, description: String) -> Self {
        Self { path: vec!["parameters".to_owned(), name.to_owned()], description }
    }

    /// The name of the parameter that it is in, if it is in one.
    pub fn parameter(&self) -> Option<&str> {
        self.path.get(1).filter(|_| self.path[0] == "parameters").map(String::as_str)
    }
}

/// The mistakes of one request. Its message has the first few.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldErrors(pub Vec<FieldError>);

impl From<FieldError> for FieldErrors {
    fn from(error: FieldError) -> Self {
        Self(vec![error])
    }
}

impl std::fmt::Display for FieldErrors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let descriptions: Vec<_> = self.0.iter().take(MAX_IN_MESSAGE).map(|error| error.description.as_str()).collect();
        f.write_str(&descriptions.join("; "))
    }
}

impl std::error::Error for FieldErrors {}
