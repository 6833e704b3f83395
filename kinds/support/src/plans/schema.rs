//! A plan's parameters as a JSON Schema and as an OpenShift console form.

use std::collections::{HashMap, HashSet};

use broker_core::Schema;
use format_yaml::{Kind, Node};
use serde_json::{Map, Value, json};

use super::Parameter;

impl Parameter {
    /// Reads text as this parameter's type, so that `enum: [1, 2]` on an integer can be met.
    pub(super) fn typed(&self, text: &str) -> Option<Value> {
        if self.json_type == "string" {
            return Some(text.into());
        }
        let value = Node { line: 0, kind: Kind::Scalar { text: text.to_owned(), plain: true } }.to_exact_json();
        self.fits(&value).then_some(value)
    }

    fn fits(&self, value: &Value) -> bool {
        match self.json_type {
            "integer" => format_json::is_integer(value),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            "object" => value.is_object(),
            "array" => value.is_array(),
            _ => false,
        }
    }

    fn all_typed(&self, texts: &[String]) -> Vec<Value> {
        let mut seen = HashSet::new();
        texts.iter().filter_map(|text| self.typed(text)).filter(|value| seen.insert(value.clone())).collect()
    }

    pub(super) fn typed_default(&self) -> Option<Value> {
        let node = self.default.as_ref()?;
        match node.text() {
            Some(text) => self.typed(text),
            None => Some(node.to_exact_json()).filter(|value| self.fits(value)),
        }
    }

    fn property(&self) -> Value {
        let mut property = self.constraints.0.clone();
        property.insert("type".to_owned(), self.json_type.into());
        let texts = [("title", &self.title), ("description", &self.description)];
        property.extend(
            texts
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(key, text)| (key.to_owned(), text.as_str().into())),
        );
        property.extend(self.typed_default().map(|default| ("default".to_owned(), default)));
        let choices = self.all_typed(&self.choices);
        property.extend((!choices.is_empty()).then(|| ("enum".to_owned(), choices.into())));
        property.into()
    }
}

/// The schema of a create. A required dependant is required only when its condition holds.
pub(super) fn create_schema(parameters: &[&Parameter]) -> Schema {
    let (mut required, mut dependencies) = (Vec::new(), Map::new());
    let by_name: HashMap<_, _> = parameters.iter().map(|parameter| (&parameter.name, parameter)).collect();
    for parameter in parameters.iter().filter(|parameter| parameter.required) {
        let condition =
            parameter.depends_on.as_ref().and_then(|(name, values)| Some((name, by_name.get(name)?.all_typed(values))));
        let Some((name, values)) = condition else {
            required.push(parameter.name.as_str());
            continue;
        };
        let mut rule = json!({"required": [parameter.name]});
        if !values.is_empty() {
            rule = json!({"anyOf": [{"properties": {name: {"not": {"enum": values}}}}, rule]});
        }
        let rules = dependencies.entry(name).or_insert_with(|| json!({"allOf": []}));
        if let Some(rules) = rules["allOf"].as_array_mut() {
            rules.push(rule);
        }
    }
    let mut schema = properties(parameters);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    schema.extend((!dependencies.is_empty()).then(|| ("dependencies".to_owned(), dependencies.into())));
    Schema::new(schema.into())
}

/// The schema of an update, which may leave out anything.
pub(super) fn update_schema(parameters: &[&Parameter]) -> Schema {
    Schema::new(properties(parameters).into())
}

fn properties(parameters: &[&Parameter]) -> Map<String, Value> {
    let properties: Value =
        parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.property())).collect();
    Map::from_iter((!parameters.is_empty()).then(|| ("properties".to_owned(), properties)))
}

pub(super) fn form(parameters: &[&Parameter]) -> Value {
    let item = |parameter: &&Parameter| match parameter.display_type.as_str() {
        "" => json!(parameter.name),
        display_type => json!({"key": parameter.name, "type": display_type}),
    };
    let mut items = Vec::new();
    for run in parameters.chunk_by(|a, b| a.display_group == b.display_group) {
        match run[0].display_group.as_str() {
            "" => items.extend(run.iter().map(item)),
            group => items
                .push(json!({"title": group, "type": "fieldset", "items": run.iter().map(item).collect::<Value>()})),
        }
    }
    json!({"openshift_form_definition": items})
}
