//! The top-level values that a chart knows. Any other name is taken for a slip.

use std::collections::{BTreeSet, HashSet};

use format_json::{entries, items, text};
use serde_json::Value;

use crate::{
    archive::Archive,
    coalesce::GLOBAL,
    dialect::{References, children},
};

const TYPES: [&str; 6] = ["boolean", "integer", "number", "string", "array", "object"];

#[derive(Default)]
pub(crate) struct TopLevel<'a> {
    pub(crate) names: BTreeSet<&'a str>,
    /// Each name that the schema declares, under any condition, with what it says there.
    pub(crate) declarations: Vec<(&'a str, &'a Value)>,
    /// Whether the chart may know names that cannot be listed.
    pub(crate) is_open: bool,
    /// Whether any value may have a default that `values.yaml` does not show.
    pub(crate) has_other_defaults: bool,
    subcharts: BTreeSet<&'a str>,
}

impl<'a> TopLevel<'a> {
    pub(crate) fn of(archive: &'a Archive) -> Self {
        let listed = items(archive.dependencies());
        let imports = listed.iter().flat_map(|entry| items(&entry["import-values"]));
        let has_other_defaults = archive.is_partly_read || imports.clone().next().is_some();
        let mut top = Self { has_other_defaults, is_open: archive.is_partly_read, ..Self::default() };
        let aliases = listed.iter().map(|entry| entry["alias"].as_str().unwrap_or(text(&entry["name"])));
        let is_unlisted = |name: &&str| listed.iter().all(|entry| entry["name"] != *name);
        top.subcharts = archive.subcharts.values().map(Archive::name).filter(is_unlisted).chain(aliases).collect();
        top.names.extend(archive.defaults.iter().flat_map(entries).map(|(name, _)| name.as_str()));

        let root = archive.schema.as_ref().unwrap_or(&Value::Null);
        top.add_schema(root);
        if root["additionalProperties"] != false || !root["$ref"].is_null() {
            let conditions = listed.iter().flat_map(|entry| text(&entry["condition"]).split(','));
            let paths = conditions.chain(imports.map(|import| text(&import["parent"])));
            top.names.extend(paths.filter_map(|path| path.trim().split('.').next()));
            top.names.extend(listed.iter().any(|entry| !entry["tags"].is_null()).then_some("tags"));
            top.names.extend(archive.used_values.iter().map(String::as_str).chain([GLOBAL]));
            top.names.extend(&top.subcharts);
        }
        top.names.remove("");
        top
    }

    /// Whether a subchart has defaults for this value.
    pub(crate) fn is_shared(&self, name: &str) -> bool {
        self.subcharts.contains(name) || (name == GLOBAL && !self.subcharts.is_empty())
    }

    /// The type that a value has by default, or else under the first condition that gives it one.
    pub(crate) fn usual_type(&self, name: &str, default: &Value) -> Option<&'static str> {
        let declared = self.declarations.iter().filter(|(declared, _)| *declared == name);
        let mut types = declared.filter_map(|(_, schema)| TYPES.into_iter().find(|known| schema["type"] == *known));
        match default {
            Value::Null if name == GLOBAL || self.subcharts.contains(name) => Some("object"),
            Value::Null => types.next(),
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(_) => Some("array"),
            Value::Object(_) => Some("object"),
        }
    }

    /// Adds what `root` says of the top level, under any condition.
    fn add_schema(&mut self, root: &'a Value) {
        let (references, mut followed, mut waiting) = (References::new(root), HashSet::new(), vec![root]);
        while let Some(part) = waiting.pop() {
            let dependents = ["dependentSchemas", "dependentRequired", "dependencies"].map(|keyword| &part[keyword]);
            let named = dependents.into_iter().chain([&part["properties"]]).flat_map(entries);
            let lists = dependents.into_iter().flat_map(children).chain([&part["required"]]);
            self.names.extend(named.map(|(name, _)| name.as_str()).chain(lists.flat_map(items).map(text)));
            self.declarations.extend(entries(&part["properties"]).map(|(name, schema)| (name.as_str(), schema)));
            let others = ["additionalProperties", "unevaluatedProperties", "patternProperties", "$dynamicRef"];
            self.is_open |= others.iter().any(|keyword| !matches!(part[keyword], Value::Null | Value::Bool(false)));

            waiting.extend(["allOf", "anyOf", "oneOf"].iter().flat_map(|keyword| items(&part[keyword])));
            waiting.extend(["if", "then", "else", "not"].iter().filter_map(|keyword| part.get(keyword)));
            waiting.extend(dependents.into_iter().flat_map(children));
            if let Some(reference) = part["$ref"].as_str().filter(|reference| followed.insert(*reference)) {
                let target = references.target(reference);
                self.is_open |= target.is_none();
                waiting.extend(target);
            }
        }
    }
}
