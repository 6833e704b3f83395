//! The schemas of fields whose Rust type is another crate's, or is wider than what the API takes there.

#![allow(dead_code, reason = "these types are only described, and never made")]

use std::{borrow::Cow, collections::BTreeMap, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de::IgnoredAny};

/// A field with the schema of `T`, whose value is skipped in reading.
#[derive(Debug, Clone, Default)]
pub(crate) struct Unread<T>(PhantomData<T>);

impl<'de, T> Deserialize<'de> for Unread<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Unread<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

#[derive(JsonSchema)]
#[schemars(extend("format" = "byte"))]
pub(crate) struct Base64(String);

#[derive(JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct FreeForm {}

/// With one owner for the whole, the API server does not list each of its fields in `managedFields`.
#[derive(Debug, Clone, Default, JsonSchema)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true, "x-kubernetes-map-type" = "atomic"))]
pub(crate) struct Document {}

/// Its values.
#[derive(JsonSchema)]
pub(crate) struct ExtraValues(Vec<String>);

#[derive(JsonSchema)]
pub(crate) struct ObjectName {
    /// Its name.
    name: Option<String>,
}

#[derive(JsonSchema)]
pub(crate) struct SecretName {
    /// Its name.
    name: String,
    /// Its namespace.
    namespace: Option<String>,
}

#[derive(JsonSchema)]
pub(crate) struct SecretKey {
    /// The Secret.
    name: String,
    /// The key, whose value is a JSON object.
    key: String,
    /// The Secret's namespace.
    namespace: String,
}

#[derive(JsonSchema)]
pub(crate) struct KeyName {
    /// The key.
    key: String,
}

#[derive(JsonSchema)]
pub(crate) struct Version {
    /// A semantic version.
    version: String,
    /// What an upgrade brings.
    description: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub(crate) struct Selector {
    /// Labels that must be present.
    match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold.
    match_expressions: Option<Vec<Requirement>>,
}

/// One requirement.
#[derive(JsonSchema)]
struct Requirement {
    /// The label.
    key: String,
    /// How the label is compared.
    #[schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    operator: String,
    /// For In and NotIn.
    values: Option<Vec<String>>,
}
