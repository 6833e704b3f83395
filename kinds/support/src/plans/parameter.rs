//! Reads one parameter of a plan.

use broker_core::{Values, is_secret_name};
use format_yaml::{Error, Node};
use serde_json::Value;

use super::{Level, Reader};
use crate::Named;

/// YAML ends a line at each of these.
const ONE_LINE: &str = r"^[^\n\r\u0085\u2028\u2029]*$";
const TEXT: &[&str] = &["string"];
const NUMBERS: &[&str] = &["integer", "number"];
/// Keys, their JSON Schema keywords and the types that they suit. Where two give one keyword, the later wins.
const CONSTRAINTS: [(&str, &str, &[&str]); 9] = [
    ("maxlength", "maxLength", TEXT),
    ("max_length", "maxLength", TEXT),
    ("min_length", "minLength", TEXT),
    ("pattern", "pattern", TEXT),
    ("multiple_of", "multipleOf", NUMBERS),
    ("minimum", "minimum", NUMBERS),
    ("maximum", "maximum", NUMBERS),
    ("exclusive_minimum", "minimum", NUMBERS),
    ("exclusive_maximum", "maximum", NUMBERS),
];

/// A parameter as its author wrote it.
#[derive(Debug, Clone, Default)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    pub(super) title: String,
    pub(super) description: String,
    /// A JSON Schema type.
    pub(super) json_type: &'static str,
    pub(super) default: Option<Node>,
    pub(super) required: bool,
    pub(super) updatable: bool,
    pub(super) choices: Vec<String>,
    /// JSON Schema keywords that suit the type.
    pub(super) constraints: Values,
    pub(super) display_type: String,
    pub(super) display_group: String,
    /// The parameter that this one depends on, and the values for which it does.
    pub(super) depends_on: Option<(String, Vec<String>)>,
}

impl Parameter {
    fn is_free_text(&self) -> bool {
        self.json_type == "string" && self.choices.is_empty()
    }

    /// Whether a fetch must leave it out. Many published bundles ask for a password as plain text.
    pub fn is_secret(&self) -> bool {
        self.display_type.eq_ignore_ascii_case("password") || (self.is_free_text() && is_secret_name(&self.name))
    }

    /// Whether every instance has a value for it.
    pub fn always_has_value(&self) -> bool {
        (self.required && self.depends_on.is_none()) || self.typed_default().is_some()
    }

    /// Refuses line breaks in text, unless the author has said what it may hold.
    pub fn keep_to_one_line(&mut self) {
        if self.is_free_text() && !self.display_type.eq_ignore_ascii_case("textarea") {
            self.constraints.0.entry("pattern").or_insert(ONE_LINE.into());
        }
    }
}

impl Reader {
    /// Adds the items of the list `node` to `parameters`.
    pub fn parameters(&mut self, key: &str, node: &Node, parameters: &mut Named<Parameter>) -> Result<(), Error> {
        for item in self.maps(key, node) {
            let parameter = self.parameter(item)?;
            if parameters.put(parameter.name.clone(), parameter) {
                self.warnings.push(item.mistake("name", "this replaces an earlier parameter of the same name"));
            }
        }
        Ok(())
    }

    fn parameter(&mut self, item: &Node) -> Result<Parameter, Error> {
        let (mut parameter, mut kind) = (Parameter::default(), String::new());
        for (key, node) in item.entries_in_place() {
            match key {
                "name" => parameter.name = self.text(key, node),
                "title" => parameter.title = self.text(key, node),
                "description" => parameter.description = self.text(key, node),
                "type" => kind = self.text(key, node).to_lowercase(),
                "default" => parameter.default = Some(node.clone()).filter(|node| !node.is_null()),
                "required" => parameter.required = self.flag(key, node),
                "updatable" => parameter.updatable = self.flag(key, node),
                "enum" => parameter.choices.extend(self.choices(key, node)),
                "display_type" => parameter.display_type = self.text(key, node),
                "display_group" => parameter.display_group = self.text(key, node),
                "dependencies" => parameter.depends_on = self.list(key, node).first().and_then(dependency),
                _ => self.other_key(Level::Parameter, key, node),
            }
        }
        parameter.json_type = match kind.as_str() {
            "string" | "enum" => "string",
            "int" | "integer" => "integer",
            "number" => "number",
            "bool" | "boolean" => "boolean",
            "nil" | "null" => "null",
            "object" => "object",
            "array" => "array",
            _ => {
                let types = "string, enum, int, number, boolean, object or array";
                return Err(item.mistake("type", format!("parameter {:?} needs a type: {types}", parameter.name)));
            }
        };
        parameter.constraints = self.constraints(item, parameter.json_type)?;
        self.check_types(&parameter, item);
        Ok(parameter)
    }

    fn check_types(&mut self, parameter: &Parameter, item: &Node) {
        let why = "it is not of the parameter's type";
        if let Some(default) = parameter.default.as_ref().filter(|_| parameter.typed_default().is_none()) {
            self.ignore("default", default, why);
        }
        for choice in item.get("enum").into_iter().flat_map(Node::one_or_many) {
            if choice.text().is_some_and(|text| parameter.typed(text).is_none()) {
                self.ignore("enum", choice, why);
            }
        }
    }

    /// An empty item is the choice of empty text.
    fn choices(&mut self, key: &str, node: &Node) -> Vec<String> {
        let items = self.list(key, node).iter().filter(|item| item.is_null() || item.text().is_some());
        let choices: Vec<_> = items.map(|item| item.text().unwrap_or_default().to_owned()).collect();
        if !choices.is_empty() && choices.len() < node.one_or_many().len() {
            self.ignore(key, node, "the items that are not text");
        }
        choices
    }

    fn constraints(&mut self, item: &Node, json_type: &str) -> Result<Values, Error> {
        let (entries, mut constraints) = (item.entries_in_place(), Values::default());
        for (key, keyword, types) in CONSTRAINTS {
            let Some((_, node)) = entries.iter().rfind(|(written, node)| *written == key && !node.is_null()) else {
                continue;
            };
            if !types.contains(&json_type) {
                self.ignore(key, node, &format!("it does not apply to the type {json_type}"));
                continue;
            }
            let value = match keyword {
                "pattern" => self.pattern(key, node)?.map(Value::from),
                "maxLength" | "minLength" => {
                    let length = self.number(key, node).and_then(|n| n.as_u64().or(n.as_f64().map(|n| n as u64)));
                    length.filter(|length| *length > 0).map(Value::from)
                }
                "multipleOf" => self.number(key, node).filter(|n| n.as_f64() > Some(0.0)).map(Value::from),
                _ => self.number(key, node).map(Value::from),
            };
            let Some(value) = value else { continue };
            constraints.insert(keyword.to_owned(), value);
            match key {
                "exclusive_minimum" => constraints.insert("exclusiveMinimum".to_owned(), true.into()),
                "exclusive_maximum" => constraints.insert("exclusiveMaximum".to_owned(), true.into()),
                _ => None,
            };
        }
        Ok(constraints)
    }

    fn pattern(&mut self, key: &str, node: &Node) -> Result<Option<String>, Error> {
        let Some(pattern) = Some(self.text(key, node)).filter(|pattern| !pattern.is_empty()) else { return Ok(None) };
        if !self.patterns.accepts(&pattern).map_err(|cause| node.mistake(key, cause))? {
            self.ignore(
                key,
                node,
                "this is not a regular expression without look-around or back-references, or is too large",
            );
            return Ok(None);
        }
        Ok(Some(pattern))
    }
}

fn dependency(item: &Node) -> Option<(String, Vec<String>)> {
    let values = item.get("value").into_iter().flat_map(Node::one_or_many).filter_map(Node::text);
    Some((item.get("key")?.text()?.to_owned(), values.map(str::to_owned).collect()))
}
