//! One field: how a property of a schema is shown, and how what was entered becomes a value.

use askama::Template;
use broker_core::ids;
use broker_http::MAX_VALUES;
use format_json::{entries, items, most_values, text};
use serde_json::Value;

use crate::present::plain;

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Control {
    #[default]
    Line,
    Password,
    Area,
    Integer,
    Number,
    Checkbox,
    /// Values as JSON, each with its label.
    Choice(Vec<(String, String)>),
    Json,
}

#[derive(Default, Template)]
#[template(path = "field.html")]
pub(crate) struct Field {
    /// Its name in the form, and its id in the page.
    pub(crate) key: String,
    /// The parameter that it sets, if it sets one.
    pub(crate) parameter: Option<String>,
    pub(crate) label: String,
    pub(crate) description: String,
    pub(crate) hint: String,
    pub(crate) placeholder: &'static str,
    pub(crate) control: Control,
    pub(crate) text: String,
    /// A digest of the text that was first shown. Only what differs from it is sent to the broker,
    /// so a form that lay open does not undo what somebody else changed meanwhile.
    pub(crate) first_shown: String,
    pub(crate) is_required: bool,
    /// Whether its text is never put in a page.
    pub(crate) is_secret: bool,
    /// Whether a secret was entered in it, and the form came back.
    pub(crate) was_cleared: bool,
    pub(crate) has_default: bool,
    pub(crate) error: Option<String>,
}

/// What is known of a parameter beside its schema.
pub(super) struct Traits<'a> {
    /// The `type` of its entry in the plan's form definition.
    pub(super) display: &'a str,
    pub(super) value: Option<&'a Value>,
    pub(super) is_required: bool,
    pub(super) is_secret: bool,
}

impl Field {
    /// A field of the console's own.
    pub(crate) fn new(key: &str, label: &str, description: impl Into<String>) -> Self {
        Self { key: key.to_owned(), label: label.to_owned(), description: description.into(), ..Self::default() }
    }

    pub(crate) fn required(self, text: impl Into<String>) -> Self {
        Self { is_required: true, text: text.into(), ..self }
    }

    pub(super) fn of_parameter(name: &str, schema: &Value, traits: &Traits) -> Self {
        let is_marked = traits.is_secret
            || traits.display.eq_ignore_ascii_case("password")
            || schema["format"] == "password"
            || schema["writeOnly"] == true;
        let control = control(name, schema, traits, is_marked);
        let is_secret = is_marked && !matches!(control, Control::Checkbox | Control::Choice(_));
        let shown = match (&control, traits.value.filter(|value| !is_secret && !value.is_null())) {
            (_, None) => String::new(),
            (Control::Choice(_), Some(value)) => value.to_string(),
            (Control::Json, Some(value)) => format!("{value:#}"),
            (_, Some(value)) => plain(value).replace("\r\n", "\n").replace('\r', "\n"),
        };
        Self {
            key: format!("p.{}", url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>()),
            parameter: Some(name.to_owned()),
            label: Some(text(&schema["title"])).filter(|title| !title.is_empty()).unwrap_or(name).to_owned(),
            description: text(&schema["description"]).to_owned(),
            hint: hint(schema, &control),
            control,
            first_shown: ids::digest(&shown),
            text: shown,
            is_required: traits.is_required,
            is_secret,
            has_default: !schema["default"].is_null() && schema["default"] != "",
            ..Self::default()
        }
    }

    /// What `entered` means, or `None` if it says nothing. No error repeats it.
    pub(super) fn parse(&self, entered: &str) -> Result<Option<Value>, String> {
        let json = || match most_values(entered.as_bytes()) {
            ..=MAX_VALUES => {
                serde_json::from_str::<Value>(entered).map_err(|error| format!("This is not JSON: {error}."))
            }
            _ => Err(format!("This has more than {MAX_VALUES} values.")),
        };
        let value = match self.control {
            Control::Line | Control::Area if self.has_default && !self.is_secret => entered.into(),
            Control::Line | Control::Area | Control::Password if !entered.is_empty() => entered.into(),
            _ if entered.trim().is_empty() => return Ok(None),
            Control::Integer => json().ok().filter(format_json::is_integer).ok_or("Enter a whole number.")?,
            Control::Number => json().ok().filter(Value::is_number).ok_or("Enter a number, such as 0.5.")?,
            _ => json()?,
        };
        Ok(Some(value))
    }

    /// Whether the browser insists on it. A required secret can also come in the JSON field, and a
    /// required boolean can be false.
    fn must_be_filled(&self) -> bool {
        let is_boolean = self.control == Control::Checkbox && self.parameter.is_some();
        self.was_cleared || (self.is_required && !self.is_secret && !is_boolean)
    }
}

fn control(name: &str, schema: &Value, traits: &Traits, is_secret: bool) -> Control {
    let mut types =
        items(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str).filter(|kind| *kind != "null");
    let kind = types.next().filter(|_| types.next().is_none());
    let has_lines = traits.value.is_some_and(|value| text(value).contains(['\n', '\r']));
    // A chart without a schema takes all its values as YAML in this one parameter.
    let is_area = traits.display.eq_ignore_ascii_case("textarea") || name == "values" || has_lines;
    let choices = items(&schema["enum"]);
    match kind {
        _ if !choices.is_empty() => {
            // A default, or an older version's value, need not be among the choices.
            let stray = traits.value.filter(|value| !choices.contains(value) && !value.is_null());
            Control::Choice(choices.iter().chain(stray).map(|value| (value.to_string(), plain(value))).collect())
        }
        Some("boolean") if traits.is_required || traits.value.is_some_and(Value::is_boolean) => Control::Checkbox,
        Some("boolean") => {
            Control::Choice([("true", "Yes"), ("false", "No")].map(|(a, b)| (a.into(), b.into())).into())
        }
        Some("string") if is_area => Control::Area,
        Some("string") if is_secret => Control::Password,
        Some("string") => Control::Line,
        Some("integer") => Control::Integer,
        Some("number") => Control::Number,
        _ => Control::Json,
    }
}

/// The schema's limits, in words.
fn hint(schema: &Value, control: &Control) -> String {
    let range = |low: &str, high: &str, unit: &str| match (schema[low].as_number(), schema[high].as_number()) {
        (Some(low), Some(high)) => Some(format!("{low} to {high}{unit}")),
        (Some(low), None) if unit.is_empty() || low.as_u64() > Some(1) => Some(format!("At least {low}{unit}")),
        (_, high) => high.map(|high| format!("At most {high}{unit}")),
    };
    let keys: Vec<_> = entries(&schema["properties"]).map(|(key, _)| key.as_str()).collect();
    let hints = [
        (*control == Control::Json).then(|| format!("JSON {}", text(&schema["type"])).trim_end().to_owned()),
        (!keys.is_empty()).then(|| format!("Keys: {}", keys.join(", "))),
        range("minimum", "maximum", ""),
        range("minLength", "maxLength", " characters"),
        schema["pattern"].as_str().map(|pattern| format!("Must match {pattern}")),
    ];
    hints.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
