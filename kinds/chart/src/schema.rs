//! `values.schema.json` as a plan's schema.
//!
//! The chart's schema describes the merged values in its own draft; a plan's describes what the user adds, in draft 4.
//! What cannot be said so is left out, so that it is looser and never stricter. [`judge`](crate::judge()) checks the rest.

use std::collections::{BTreeMap, HashSet};

use format_json::{entries, is_blank, items, text};
use jsonschema::Draft;
use kind_support::Patterns;
use serde_json::{Map, Value, json};

use crate::{
    archive::Archive,
    coalesce::GLOBAL,
    dialect::{References, draft, is_usable},
    names::TopLevel,
};

/// Keywords that mean the same in draft 4, and hold no schema.
const PLAIN: [&str; 13] = [
    "type",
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
/// How much text references may copy, for one parameter and for all.
const MAX_COPIED_BYTES: usize = 1 << 20;
const MAX_ALL_COPIED_BYTES: usize = 8 << 20;
/// How many references and `allOf` may lead to one another.
const MAX_STEPS: usize = 16;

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

/// What Helm merges the user's value with, at one place in the values.
#[derive(Clone, Copy)]
struct Place<'a> {
    defaults: &'a Value,
    /// The plan's values, which the user may not set.
    fixed: &'a Value,
    /// Whether another chart may add defaults here.
    has_other_defaults: bool,
    depth: usize,
}

impl Place<'_> {
    fn inside(self, name: &str) -> Self {
        Self { defaults: &self.defaults[name], fixed: &self.fixed[name], depth: self.depth + 1, ..self }
    }

    /// The place of a value that meets no default.
    fn unmerged(self) -> Self {
        Self { defaults: &Value::Null, fixed: &Value::Null, has_other_defaults: false, depth: self.depth + 1 }
    }

    /// Whether an object that is given here may be only a part of what the chart's schema sees.
    fn is_merged(self) -> bool {
        self.depth == 0 || self.has_other_defaults || self.defaults.is_object() || self.fixed.is_object()
    }
}

struct Translation<'a> {
    references: References<'a>,
    draft: Option<Draft>,
    top: &'a TopLevel<'a>,
    detail: Detail,
    patterns: &'a mut Patterns,
    /// The references on the way to the present place.
    open: Vec<&'a str>,
    followed: Followed<'a>,
    all_copied: usize,
}

/// The references of one parameter. Each has its own count, so that one with a loop leaves the others whole.
#[derive(Default)]
struct Followed<'a> {
    references: HashSet<&'a str>,
    has_looped: bool,
    copied: usize,
}

/// The schema of a plan that sets the values `fixed`.
pub(crate) fn translate(archive: &Archive, fixed: &Value, detail: Detail, patterns: &mut Patterns) -> Value {
    let [root, defaults] = [&archive.schema, &archive.defaults].map(|file| file.as_ref().unwrap_or(&Value::Null));
    let top = TopLevel::of(archive);
    let mut translation = Translation {
        references: References::new(root),
        draft: draft(root),
        top: &top,
        detail,
        patterns,
        open: vec!["#"],
        followed: Followed::default(),
        all_copied: 0,
    };
    let place = Place { defaults, fixed, has_other_defaults: top.has_other_defaults, depth: 0 };
    let mut schema = translation.schema(&[root], place);
    schema.insert("type".to_owned(), "object".into());
    if top.is_open {
        schema.entry("additionalProperties").or_insert(true.into());
    }
    schema.into()
}

impl<'a> Translation<'a> {
    fn follow(&mut self, reference: &'a str) -> Option<&'a Value> {
        let Followed { references, has_looped, copied } = &mut self.followed;
        *has_looped |= self.open.contains(&reference);
        // Definitions that all refer to each other could be written out in any order.
        let is_repeat = self.open.contains(&reference) || (!references.insert(reference) && *has_looped);
        if is_repeat || *copied > MAX_COPIED_BYTES || self.all_copied > MAX_ALL_COPIED_BYTES {
            return None;
        }
        let target = self.references.target(reference)?;
        let size = target.to_string().len();
        (*copied, self.all_copied) = (*copied + size, self.all_copied + size);
        self.open.push(reference);
        Some(target)
    }

    /// Adds `schema`, and all that must hold together with it.
    fn gather(&mut self, schema: &'a Value, steps: usize, parts: &mut Vec<&'a Value>) {
        let reference = schema["$ref"].as_str();
        let mut inner = Vec::from_iter(reference.and_then(|reference| self.follow(reference)));
        // Earlier drafts ignore what stands beside a reference.
        if reference.is_none() || matches!(self.draft, Some(Draft::Draft201909 | Draft::Draft202012)) {
            parts.push(schema);
            inner.extend(items(&schema["allOf"]));
        }
        inner.into_iter().filter(|_| steps < MAX_STEPS).for_each(|part| self.gather(part, steps + 1, parts));
    }

    /// A schema that takes whatever all of `schemas` take.
    fn schema(&mut self, schemas: &[&'a Value], place: Place) -> Map<String, Value> {
        let (open, mut parts, mut new) = (self.open.len(), Vec::new(), Map::new());
        schemas.iter().for_each(|schema| self.gather(schema, 0, &mut parts));
        parts.iter().rev().for_each(|part| self.add_keywords(part, place, &mut new));
        if place.depth < self.detail.depth {
            // Beside `prefixItems`, `items` is only about the rest.
            let lists = parts.iter().filter(|part| part["items"].is_object() && part["prefixItems"].is_null());
            let of_items: Vec<_> = lists.map(|part| &part["items"]).collect();
            if !of_items.is_empty() {
                new.insert("items".to_owned(), self.schema(&of_items, place.unmerged()).into());
            }
            new.extend(self.others(&parts, place).map(|others| ("additionalProperties".to_owned(), others)));
            let limits_others = new.get("additionalProperties").is_some_and(|others| others != true);
            new.extend(self.members(&parts, place, limits_others));
        }
        self.open.truncate(open);
        new
    }

    fn add_keywords(&mut self, old: &Value, place: Place, new: &mut Map<String, Value>) {
        let is_kept = |(key, value): &(&String, &Value)| match key.as_str() {
            "pattern" => value.as_str().is_some_and(|pattern| is_usable(pattern, self.patterns)),
            "maxProperties" => !place.is_merged(),
            // Helm divides exactly, and not every platform does.
            "multipleOf" => value.is_u64(),
            key => PLAIN.contains(&key) && (self.detail.has_prose || !PROSE.contains(&key)),
        };
        new.extend(entries(old).filter(is_kept).filter_map(in_draft_4));
        let only = old.get("const").filter(|_| self.draft != Some(Draft::Draft4)).map(|only| json!([only]));
        let choices = only.as_ref().unwrap_or(&old["enum"]);
        if !place.is_merged() || !items(choices).iter().any(Value::is_object) {
            new.extend(in_draft_4((&"enum".to_owned(), choices)));
        }
        for (exclusive, plain) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if old[exclusive].is_number() {
                new.extend([(plain.to_owned(), old[exclusive].clone()), (exclusive.to_owned(), true.into())]);
            } else if old[plain].is_number() {
                new.remove(exclusive);
            }
        }
    }

    /// What holds for the names that are not declared.
    fn others(&mut self, parts: &[&'a Value], place: Place) -> Option<Value> {
        let has_patterns = |part: &Value| !part["patternProperties"].is_null();
        let part = parts.iter().find(|part| has_patterns(part) || !part["additionalProperties"].is_null())?;
        Some(match &part["additionalProperties"] {
            _ if has_patterns(part) || (place.has_other_defaults && place.depth > 0) => true.into(),
            Value::Bool(allowed) => (*allowed).into(),
            other => self.schema(&[other], place.unmerged()).into(),
        })
    }

    fn members(&mut self, parts: &[&'a Value], place: Place, limits_others: bool) -> Map<String, Value> {
        let mut declared = BTreeMap::<&str, Vec<_>>::new();
        for (name, property) in parts.iter().flat_map(|part| entries(&part["properties"])) {
            declared.entry(name).or_default().push(property);
        }
        let (top, is_top) = (self.top, place.depth == 0);
        let is_shared = |name: &str| place.has_other_defaults || (is_top && top.is_shared(name));
        let demanded = parts.iter().flat_map(|part| items(&part["required"])).filter_map(Value::as_str);
        let demanded: Vec<_> = demanded.collect();
        let is_open =
            |name: &&&str| place.defaults[**name].is_null() && place.fixed[**name].is_null() && !is_shared(name);
        let required: Vec<_> = demanded.iter().filter(is_open).map(|name| Value::from(*name)).collect();
        // What is merged, or removes a default, is not the value that the rule for other names sees.
        let merged = entries(place.defaults).chain(entries(place.fixed)).filter(|_| limits_others);
        let names = required.iter().map(text).chain(merged.map(|(name, _)| name.as_str()));
        for name in names.chain(top.names.iter().copied().filter(|_| is_top)) {
            declared.entry(name).or_default();
        }

        let (demanded, mut properties) = (HashSet::<&str>::from_iter(demanded), Map::new());
        for (name, schemas) in declared {
            if is_top {
                self.followed = Followed::default();
            }
            let property = match place.fixed.get(name) {
                Some(set) if !set.is_object() && is_top => continue,
                Some(set) if !set.is_object() => json!({"not": {}}),
                // The parent's globals replace those of a subchart.
                _ if name == GLOBAL && !is_top && place.has_other_defaults => json!({}),
                _ => {
                    let inner = Place { has_other_defaults: is_shared(name), ..place.inside(name) };
                    let mut property = self.schema(&schemas, inner);
                    if is_shared(name) || (place.defaults.get(name).is_some() && !demanded.contains(name)) {
                        allow_null(&mut property);
                    }
                    if is_top && !property.contains_key("type") && !property.contains_key("enum") {
                        // It still takes anything, but a form learns that `false` is not meant as text.
                        let usual = top.usual_type(name, inner.defaults);
                        property.extend(usual.map(|usual| ("anyOf".to_owned(), json!([{"type": usual}, {}]))));
                    }
                    property.into()
                }
            };
            properties.insert(name.to_owned(), property);
        }
        [("properties", Value::from(properties)), ("required", distinct(required.iter()))]
            .into_iter()
            .filter(|(_, value)| !is_blank(value))
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

/// Null removes a default, and the chart's schema never sees it.
fn allow_null(schema: &mut Map<String, Value>) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        if let Some(allowed) = schema.get_mut(keyword) {
            let listed = allowed.as_array().map_or(std::slice::from_ref(allowed), Vec::as_slice);
            *allowed = distinct(listed.iter().chain([&null]));
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(schema: Value, defaults: Value, fixed: Value) -> Value {
        let mut archive = Archive::default();
        (archive.schema, archive.defaults) = (Some(schema), Some(defaults));
        let mut plan = translate(&archive, &fixed, DETAILS[0], &mut Patterns::default());
        format_json::take(&mut plan, &["properties", GLOBAL]);
        plan
    }

    #[test]
    fn what_only_a_later_draft_allows_is_left_out() {
        let properties = json!({"a": {"enum": []}, "b": {"enum": [1, 2, 1]}, "c": {"minLength": -1, "title": "C"}});
        let chart = json!({"required": ["b", "b"], "properties": properties});
        let plan = copy(chart, Value::Null, Value::Null);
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
        assert_eq!(copy(chart, json!({"size": 1}), json!({"replicas": 3, "volume": {"size": "1Gi"}})), expected);
    }
}
