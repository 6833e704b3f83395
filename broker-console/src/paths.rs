//! The console's addresses, in both directions.

use std::collections::HashMap;

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
};
use broker_core::Refusal;
use url::form_urlencoded;

use super::page::Problem;

pub(super) const HOME: &str = "/console";
pub(super) const INSTANCES: &str = "/console/instances";
pub(super) const SOURCES: &str = "/console/sources";

/// A browser resolves `.` and `..` however they are escaped, so such an id gets a mark in front.
const MARK: char = '~';

fn segment(id: &str) -> String {
    let escaped = form_urlencoded::byte_serialize(id.as_bytes()).collect::<String>().replace('+', "%20");
    if id.starts_with(['.', MARK]) { format!("{MARK}{escaped}") } else { escaped }
}

pub(super) fn service(id: &str) -> String {
    format!("/console/services/{}", segment(id))
}

pub(super) fn instance(id: &str) -> String {
    format!("{INSTANCES}/{}", segment(id))
}

pub(super) fn binding(instance_id: &str, id: &str) -> String {
    format!("{}/bindings/{}", instance(instance_id), segment(id))
}

/// `path` with those options that have a value.
pub(super) fn with(path: &str, options: &[(&str, &str)]) -> String {
    let filled = options.iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// The ids in a request's path, and its query.
pub(super) struct Address {
    ids: HashMap<String, String>,
    options: HashMap<String, String>,
}

impl Address {
    pub(super) fn id(&self, name: &str) -> &str {
        self.ids.get(name).map_or("", |id| id.strip_prefix(MARK).unwrap_or(id))
    }

    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Address {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Path(ids) =
            Path::from_request_parts(parts, state).await.map_err(|error| Refusal::Invalid(error.body_text()))?;
        let query = parts.uri.query().unwrap_or_default();
        Ok(Self { ids, options: form_urlencoded::parse(query.as_bytes()).into_owned().collect() })
    }
}
