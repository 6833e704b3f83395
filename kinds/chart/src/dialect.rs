//! How Helm reads a `values.schema.json`: in which draft, and where its references lead.

use format_json::{entries, items, text};
use jsonschema::Draft;
use kind_support::Patterns;
use serde_json::Value;

/// `None` for a meta-schema of the author's own, which Helm fetches.
pub(crate) fn draft(schema: &Value) -> Option<Draft> {
    let address = text(&schema["$schema"]).trim_end_matches('#');
    match address.trim_start_matches("https://").trim_start_matches("http://") {
        "json-schema.org/draft-04/schema" => Some(Draft::Draft4),
        "json-schema.org/draft-06/schema" => Some(Draft::Draft6),
        "json-schema.org/draft-07/schema" => Some(Draft::Draft7),
        "json-schema.org/draft/2019-09/schema" => Some(Draft::Draft201909),
        "json-schema.org/draft/2020-12/schema" | "json-schema.org/schema" | "" => Some(Draft::Draft202012),
        _ => None,
    }
}

/// Whether a pattern compiles, and has none of Go's syntax that means something else in a schema.
pub(crate) fn is_usable(pattern: &str, patterns: &mut Patterns) -> bool {
    let is_of_go = ["[[:", ":]]", r"\A", r"\z", r"\Q"].iter().any(|syntax| pattern.contains(syntax));
    !is_of_go && patterns.accepts(pattern) == Ok(true)
}

/// The values directly inside an object or a list.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    entries(value).map(|(_, child)| child).chain(items(value))
}

/// Whether `test` holds for a value or for anything in it.
pub(crate) fn anywhere(value: &Value, test: &mut impl FnMut(&Value) -> bool) -> bool {
    test(value) || children(value).any(|child| anywhere(child, test))
}

/// Follows the references that point into the same file.
pub(crate) struct References<'a> {
    /// `None` if a part has an address of its own, from which its pointers start.
    root: Option<&'a Value>,
}

impl<'a> References<'a> {
    pub(crate) fn new(root: &'a Value) -> Self {
        let id = if draft(root) == Some(Draft::Draft4) { "id" } else { "$id" };
        let mut has_address = |part: &Value| part[id].as_str().is_some_and(|id| !id.starts_with('#'));
        Self { root: (!children(root).any(|part| anywhere(part, &mut has_address))).then_some(root) }
    }

    pub(crate) fn target(&self, reference: &str) -> Option<&'a Value> {
        self.root?.pointer(reference.strip_prefix('#')?)
    }
}
