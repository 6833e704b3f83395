//! One field: how a property of a schema is shown, and how what was entered becomes a value.

use askama::Template;
use broker_core::ids;
use broker_http::MAX_VALUES;
use format_form::{Field as Parameter, ValueType};
use format_json::{most_values, text};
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
pub(super) struct Known<'a> {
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

    pub(super) fn of_parameter(parameter: &Parameter, known: &Known) -> Self {
        let (name, is_marked) = (parameter.name, known.is_secret || parameter.is_marked_secret());
        let control = control(parameter, known, is_marked);
        let is_secret = is_marked && !matches!(control, Control::Checkbox | Control::Choice(_));
        let shown = match (&control, known.value.filter(|value| !is_secret && !value.is_null())) {
            (_, None) => String::new(),
            (Control::Choice(_), Some(value)) => value.to_string(),
            (Control::Json, Some(value)) => format!("{value:#}"),
            (_, Some(value)) => plain(value).replace("\r\n", "\n").replace('\r', "\n"),
        };
        Self {
            key: format!("p.{}", url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>()),
            parameter: Some(name.to_owned()),
            label: parameter.title().unwrap_or(name).to_owned(),
            description: parameter.description().to_owned(),
            hint: hint(parameter, &control),
            control,
            first_shown: ids::digest(&shown),
            text: shown,
            is_required: known.is_required,
            is_secret,
            has_default: parameter.default().is_some_and(|value| !value.is_null() && value != ""),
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

fn control(parameter: &Parameter, known: &Known, is_secret: bool) -> Control {
    let has_lines = known.value.is_some_and(|value| text(value).contains(['\n', '\r']));
    // A chart without a schema takes all its values as YAML in this one parameter.
    let is_area = parameter.is_multiline() || parameter.name == "values" || has_lines;
    let choices = parameter.choices();
    match parameter.value_type() {
        _ if !choices.is_empty() => {
            // A default, or an older version's value, need not be among the choices.
            let stray = known.value.filter(|value| !choices.contains(value) && !value.is_null());
            Control::Choice(choices.iter().chain(stray).map(|value| (value.to_string(), plain(value))).collect())
        }
        ValueType::Boolean if known.is_required || known.value.is_some_and(Value::is_boolean) => Control::Checkbox,
        ValueType::Boolean => {
            Control::Choice([("true", "Yes"), ("false", "No")].map(|(a, b)| (a.into(), b.into())).into())
        }
        ValueType::Text if is_area => Control::Area,
        ValueType::Text if is_secret => Control::Password,
        ValueType::Text => Control::Line,
        ValueType::Integer => Control::Integer,
        ValueType::Number => Control::Number,
        ValueType::Json => Control::Json,
    }
}

fn hint(parameter: &Parameter, control: &Control) -> String {
    let types: Vec<_> = parameter.types().into_iter().filter(|name| *name != "null").collect();
    let json = (*control == Control::Json).then(|| format!("JSON {}", types.join(" or ")).trim_end().to_owned());
    json.into_iter().chain(parameter.limits()).collect::<Vec<_>>().join(" · ")
}
