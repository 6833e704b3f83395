//! `values.schema.json` as a plan's schema.
//!
//! The chart's schema describes the merged values in a recent draft; a plan's describes what the user
//! adds, in draft 4. What cannot be said so is left out, and Helm checks it when it runs.

use std::collections::HashSet;

use format_json::{entries, is_blank, items, text};
use kind_support::Patterns;
use serde_json::{Map, Value, json};

/// Keywords that mean the same in draft 4, and hold no schema.
const PLAIN: [&str; 14] = [
    "type",
    "enum",
    "minimum",
    "maximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "maxProperties",
    "pattern",
    "title",
    "description",
];
const PROSE: [&str; 2] = ["title", "description"];
/// How much text references may copy, which also ends a loop of them.
const MAX_COPIED_BYTES: usize = 1 << 20;

/// How much of a schema to keep, when all of it is more than platforms take.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    pub(crate) depth: usize,
    pub(crate) has_prose: bool,
}

pub(crate) const DETAILS: [Detail; 4] = [
    Detail { depth: 12, has_prose: true },
    Detail { depth: 12, has_prose: false },
    Detail { depth: 2, has_prose: false },
    Detail { depth: 1, has_prose: false },
];

struct Translation<'a> {
    root: &'a Value,
    detail: Detail,
    copied: usize,
    patterns: &'a mut Patterns,
}

/// `defaults` are the chart's values, and `fixed` are the plan's, which the user may not set.
pub(crate) fn translate(
    root: &Value,
    defaults: &Value,
    fixed: &Value,
    detail: Detail,
    patterns: &mut Patterns,
) -> Value {
    let mut schema = Translation { root, detail, copied: 0, patterns }.schema(root, defaults, fixed, 0);
    schema.insert("type".to_owned(), "object".into());
    schema.into()
}

impl<'a> Translation<'a> {
    fn resolve(&mut self, mut schema: &'a Value) -> &'a Value {
        while let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            schema = target.filter(|_| self.copied <= MAX_COPIED_BYTES).unwrap_or(&Value::Null);
            self.copied += schema.to_string().len();
        }
        schema
    }

    fn schema(&mut self, old: &'a Value, defaults: &Value, fixed: &Value, depth: usize) -> Map<String, Value> {
        let old = self.resolve(old);
        let is_kept = |(key, value): &(&String, &Value)| match key.as_str() {
            "pattern" => value.as_str().is_some_and(|pattern| self.patterns.accepts(pattern) == Ok(true)),
            key => PLAIN.contains(&key) && (self.detail.has_prose || !PROSE.contains(&key)),
        };
        let mut new: Map<_, _> = entries(old).filter(is_kept).filter_map(in_draft_4).collect();
        new.extend(old.get("const").map(|only| ("enum".to_owned(), json!([only]))));
        for (exclusive, plain) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if old[exclusive].is_number() {
                new.extend([(plain.to_owned(), old[exclusive].clone()), (exclusive.to_owned(), true.into())]);
            }
        }
        if depth >= self.detail.depth {
            return new;
        }
        if old["items"].is_object() {
            new.insert("items".to_owned(), self.schema(&old["items"], &Value::Null, &Value::Null, depth + 1).into());
        }
        match &old["additionalProperties"] {
            _ if !old["patternProperties"].is_null() => {
                drop(new.insert("additionalProperties".to_owned(), true.into()))
            }
            Value::Null => {}
            Value::Bool(allowed) => drop(new.insert("additionalProperties".to_owned(), (*allowed).into())),
            other => drop(new.insert(
                "additionalProperties".to_owned(),
                self.schema(other, &Value::Null, &Value::Null, depth + 1).into(),
            )),
        }
        new.extend(self.members(old, defaults, fixed, depth));
        new
    }

    fn members(&mut self, old: &'a Value, defaults: &Value, fixed: &Value, depth: usize) -> Map<String, Value> {
        let mut properties = Map::new();
        let parts: Vec<_> = items(&old["allOf"]).iter().map(|part| self.resolve(part)).chain([old]).collect();
        for (name, property) in parts.into_iter().flat_map(|part| entries(&part["properties"])) {
            match fixed.get(name) {
                Some(set) if !set.is_object() && depth == 0 => {}
                Some(set) if !set.is_object() => drop(properties.insert(name.clone(), json!({"not": {}}))),
                _ => drop(
                    properties
                        .insert(name.clone(), self.schema(property, &defaults[name], &fixed[name], depth + 1).into()),
                ),
            }
        }
        let is_open = |name: &&Value| defaults[text(name)].is_null() && fixed[text(name)].is_null();
        let required = distinct(items(&old["required"]).iter().filter(|name| name.is_string()).filter(is_open));
        for name in items(&required) {
            properties.entry(text(name)).or_insert(json!({}));
        }
        [("properties", Value::from(properties)), ("required", required)]
            .into_iter()
            .filter(|(_, value)| !is_blank(value))
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

/// Later drafts allow more, such as an empty `enum`, and Cloud Foundry rejects a catalog for one such keyword.
fn in_draft_4((key, value): (&String, &Value)) -> Option<(String, Value)> {
    let value = value.as_array().map_or_else(|| value.clone(), |items| distinct(items.iter()));
    jsonschema::draft4::meta::is_valid(&json!({key: value})).then(|| (key.clone(), value))
}

fn distinct<'a>(values: impl Iterator<Item = &'a Value>) -> Value {
    let mut seen = HashSet::new();
    values.filter(|value| seen.insert(*value)).cloned().collect()
}

/// Whether a value of this name and schema may hold a secret, at any depth.
pub(crate) fn may_hold_secret(name: &str, schema: &Value) -> bool {
    let is_structure = ["object", "array", ""].contains(&text(&schema["type"]));
    let is_closed = schema["additionalProperties"] == false;
    broker_core::is_secret_name(name)
        || schema["writeOnly"] == true
        || schema["format"] == "password"
        || (is_structure && !is_closed)
        || entries(&schema["properties"]).any(|(name, schema)| may_hold_secret(name, schema))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_a_later_draft_allows_is_left_out() {
        let properties = json!({"a": {"enum": []}, "b": {"enum": [1, 2, 1]}, "c": {"minLength": -1, "title": "C"}});
        let chart = json!({"required": ["b", "b"], "properties": properties});
        let plan = translate(&chart, &Value::Null, &Value::Null, DETAILS[0], &mut Patterns::default());
        let properties = json!({"a": {}, "b": {"enum": [1, 2]}, "c": {"title": "C"}});
        assert_eq!(plan, json!({"type": "object", "required": ["b"], "properties": properties}));
    }

    #[test]
    fn a_plan_asks_only_for_what_the_chart_and_the_plan_leave_open() {
        let chart = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "required": ["owner", "size", "replicas"],
            "$defs": {"count": {"type": "integer", "exclusiveMinimum": 0, "default": 9}, "loop": {"$ref": "#/$defs/loop"}},
            "properties": {
                "owner": {"const": "a"},
                "replicas": {"type": "integer"},
                "size": {"$ref": "#/$defs/count"},
                "tree": {"$ref": "#/$defs/loop"},
                "volume": {"required": ["size"], "properties": {"size": {"type": "string"}, "class": {"$ref": "https://a.example/x"}}},
            },
        });
        let expected = json!({
            "type": "object",
            "required": ["owner"],
            "properties": {
                "owner": {"enum": ["a"]},
                "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": true},
                "tree": {},
                "volume": {"properties": {"size": {"not": {}}, "class": {}}},
            },
        });
        assert_eq!(
            translate(
                &chart,
                &json!({"size": 1}),
                &json!({"replicas": 3, "volume": {"size": "1Gi"}}),
                DETAILS[0],
                &mut Patterns::default()
            ),
            expected
        );
    }
}
