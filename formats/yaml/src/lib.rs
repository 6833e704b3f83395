//! The one reader of YAML (and so JSON) files.
//!
//! Bundle specs depend on a scalar's source text and on repeated keys, and every message names a
//! line, so documents are read into a tree that keeps all three. Scalars follow YAML 1.1.

mod arguments;
mod deserialize;
mod dialect;
mod parse;
#[cfg(test)]
mod properties;
mod scalar;
mod slips;
#[cfg(test)]
mod tests;
mod text;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use arguments::read_arguments;
pub use parse::{MAX_SERVICE_VALUES, MAX_VALUES, VersionOf, parse_leniently, parse_newest, parse_within};
pub use parse::{parse, parse_all, parse_first};
pub use slips::tidy;
pub use text::{read_at_most, read_text, text};

/// A mistake in a document.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The line of the mistake, counted from 1. Zero while it is not yet known.
    pub line: usize,
    /// The dotted path to the value at fault, or nothing.
    pub key: String,
    /// What is wrong.
    pub cause: String,
}

impl Error {
    /// A mistake on a line.
    pub fn at(line: usize, cause: impl Into<String>) -> Self {
        Self { line, key: String::new(), cause: cause.into() }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.key.as_str() {
            "" => write!(f, "line {}: {}", self.line, self.cause),
            key => write!(f, "line {}: {key}: {}", self.line, self.cause),
        }
    }
}

impl std::error::Error for Error {}

/// A value, with aliases expanded.
#[derive(Debug, Clone)]
pub struct Node {
    /// Where the value starts, or where its key stands.
    pub line: usize,
    /// The value.
    pub kind: Kind,
}

/// The three shapes of a value.
#[derive(Debug, Clone)]
pub enum Kind {
    /// Text that may stand for a number, a boolean or null.
    Scalar {
        /// The text as written, without quotes.
        text: String,
        /// Whether it is unquoted, so that its spelling decides its type.
        plain: bool,
    },
    /// A sequence.
    List(Vec<Node>),
    /// A mapping as written, with its repeated keys and `<<` keys.
    Map(Vec<(String, Node)>),
}

const MERGE_KEY: &str = "<<";

fn is_merge(key: &str, value: &Node) -> bool {
    key == MERGE_KEY && value.can_be_merged()
}

impl Node {
    /// The source text of a scalar that is not null.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// Whether this is `null`, `~` or nothing at all.
    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, plain: true } if scalar::is_null(text))
    }

    fn can_be_merged(&self) -> bool {
        self.one_or_many().iter().all(|node| matches!(node.kind, Kind::Map(_)))
    }

    /// A mapping's value for `key`. The last of a repeated key wins.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().into_iter().rfind(|(written, _)| *written == key).map(|(_, node)| node)
    }

    /// A mapping's entries, with the merged ones that its own keys do not override.
    pub fn entries(&self) -> Vec<(&str, &Node)> {
        let Kind::Map(written) = &self.kind else { return Vec::new() };
        let (merges, mut entries): (Vec<_>, Vec<_>) =
            written.iter().map(|(key, node)| (key.as_str(), node)).partition(|(key, node)| is_merge(key, node));
        if !merges.is_empty() {
            let mut seen: std::collections::HashSet<_> = entries.iter().map(|(key, _)| *key).collect();
            let merged = merges
                .iter()
                .flat_map(|(_, node)| node.one_or_many())
                .flat_map(|node| node.entries().into_iter().rev());
            let mut merged: Vec<_> = merged.filter(|(key, _)| seen.insert(key)).collect();
            merged.sort_by_key(|(_, node)| node.line);
            entries.extend(merged);
        }
        entries
    }

    /// A mapping's entries as Go's yaml.v1 meets them: merged ones in place, and none left out.
    pub fn entries_in_place(&self) -> Vec<(&str, &Node)> {
        let Kind::Map(written) = &self.kind else { return Vec::new() };
        let mut entries = Vec::new();
        for (key, node) in written {
            match key.as_str() {
                key if is_merge(key, node) => {
                    entries.extend(node.one_or_many().iter().rev().flat_map(Node::entries_in_place))
                }
                key => entries.push((key, node)),
            }
        }
        entries
    }

    /// A sequence's items, or this value alone.
    pub fn one_or_many(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The value as JSON, with numbers of 64 bits as Go's readers have them. The last of a repeated key wins.
    pub fn to_json(&self) -> Value {
        self.resolved(scalar::resolve)
    }

    /// The same with every digit, for the value of a parameter.
    pub fn to_exact_json(&self) -> Value {
        self.resolved(scalar::resolve_exactly)
    }

    fn resolved(&self, resolve: fn(&str) -> Value) -> Value {
        match &self.kind {
            Kind::Scalar { text, plain: true } => resolve(text),
            Kind::Scalar { text, plain: false } => text.as_str().into(),
            Kind::List(items) => items.iter().map(|item| item.resolved(resolve)).collect(),
            Kind::Map(_) => self.entries().into_iter().map(|(key, node)| (key, node.resolved(resolve))).collect(),
        }
    }

    /// As [`entries`](Self::entries), for a caller that needs the mapping no more.
    pub fn into_entries(self) -> Vec<(String, Node)> {
        match self.kind {
            Kind::Map(written) if !written.iter().any(|(key, node)| is_merge(key, node)) => written,
            _ => self.entries().into_iter().map(|(key, node)| (key.to_owned(), node.clone())).collect(),
        }
    }

    /// As [`to_json`](Self::to_json), but a large document is never in memory twice.
    pub fn into_json(self) -> Value {
        match self.kind {
            Kind::Scalar { .. } => self.to_json(),
            Kind::List(items) => items.into_iter().map(Node::into_json).collect(),
            Kind::Map(_) => {
                let mut object = serde_json::Map::new();
                object.extend(self.into_entries().into_iter().map(|(key, node)| (key, node.into_json())));
                object.into()
            }
        }
    }

    /// The value as a Rust type. An error names the key and the line.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| error.within(self, ""))
    }

    /// A mistake in the value at a dotted path such as `registry.0.url`, or at its nearest parent.
    pub fn mistake(&self, path: &str, cause: impl Into<String>) -> Error {
        let mut node = self;
        for step in path.split('.') {
            let child = match &node.kind {
                Kind::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
                _ => node.get(step),
            };
            let Some(child) = child else { break };
            node = child;
        }
        Error { line: node.line, key: path.to_owned(), cause: cause.into() }
    }
}
