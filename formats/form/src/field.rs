//! One parameter of a form.

use format_json::{entries, items, rounded, text};
use serde_json::Value;

/// What a layout asks for, from the least guarded to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Widget {
    Plain,
    TextArea,
    Password,
}

impl Widget {
    pub(crate) fn of(entry: &Value) -> Self {
        match text(&entry["type"]).to_ascii_lowercase().as_str() {
            "password" => Self::Password,
            "textarea" => Self::TextArea,
            _ => Self::Plain,
        }
    }
}

/// What a field takes, besides null.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueType {
    /// A string.
    Text,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// An object, a list, or more than one type.
    Json,
}

/// One parameter.
#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    /// The parameter's name.
    pub name: &'a str,
    /// Its own schema, which is null if it is not declared.
    pub schema: &'a Value,
    /// The title of its group, as [`Form::fields`](crate::Form::fields) finds it.
    pub group: Option<&'a str>,
    /// Whether the schema requires it.
    pub is_required: bool,
    pub(crate) widget: Widget,
}

impl<'a> Field<'a> {
    /// Its name for people, if it has one.
    pub fn title(&self) -> Option<&'a str> {
        self.schema["title"].as_str().filter(|title| !title.is_empty())
    }

    /// What it is for. It may be empty.
    pub fn description(&self) -> &'a str {
        text(&self.schema["description"])
    }

    /// The value that it has unless one is given.
    pub fn default(&self) -> Option<&'a Value> {
        self.schema.get("default")
    }

    /// The only values that it takes. With none, any will do.
    pub fn choices(&self) -> &'a [Value] {
        items(&self.schema["enum"])
    }

    /// The names of its types, as the schema has them. `anyOf` one type or anything at all counts as that type.
    pub fn types(&self) -> Vec<&'a str> {
        let types = match items(&self.schema["anyOf"]) {
            [usual, Value::Object(any)] if any.is_empty() && self.schema["type"].is_null() => &usual["type"],
            _ => &self.schema["type"],
        };
        items(types).iter().chain([types]).filter_map(Value::as_str).collect()
    }

    /// What it takes, besides null.
    pub fn value_type(&self) -> ValueType {
        let mut types = self.types();
        types.retain(|name| *name != "null");
        match types[..] {
            ["string"] => ValueType::Text,
            ["integer"] => ValueType::Integer,
            ["number"] => ValueType::Number,
            ["boolean"] => ValueType::Boolean,
            _ => ValueType::Json,
        }
    }

    /// Whether the schema or the layout says that it is a secret. Its name is not looked at.
    pub fn is_marked_secret(&self) -> bool {
        self.widget == Widget::Password || self.schema["format"] == "password" || self.schema["writeOnly"] == true
    }

    /// Whether the layout gives it room for several lines.
    pub fn is_multiline(&self) -> bool {
        self.widget == Widget::TextArea
    }

    /// What typed text means: one of its choices, text where it takes text, or else JSON. `None` if it is not JSON.
    pub fn parse(&self, typed: &str) -> Option<Value> {
        let (types, json) = (self.types(), serde_json::from_str::<Value>(typed).ok());
        let is_choice = |value: &Value| self.choices().iter().any(|choice| rounded(choice) == rounded(value));
        let takes_text = types.is_empty() || types.contains(&"string");
        if takes_text && !json.as_ref().is_some_and(is_choice) { Some(typed.into()) } else { json }
    }

    /// The schema's limits, each in a few words.
    pub fn limits(&self) -> Vec<String> {
        let keys: Vec<_> = entries(&self.schema["properties"]).map(|(key, _)| key.as_str()).collect();
        let limits = [
            (!keys.is_empty()).then(|| format!("Keys: {}", keys.join(", "))),
            self.range("minimum", "maximum", ""),
            self.range("minLength", "maxLength", " characters"),
            self.schema["pattern"].as_str().map(|pattern| format!("Must match {pattern}")),
        ];
        limits.into_iter().flatten().collect()
    }

    fn range(&self, low: &str, high: &str, unit: &str) -> Option<String> {
        match (self.schema[low].as_number(), self.schema[high].as_number()) {
            (Some(low), Some(high)) => Some(format!("{low} to {high}{unit}")),
            (Some(low), None) if unit.is_empty() || low.as_u64() > Some(1) => Some(format!("At least {low}{unit}")),
            (_, high) => high.map(|high| format!("At most {high}{unit}")),
        }
    }
}
