//! Which of a plan's parameters could be secrets.

use broker_core::{holds_secret, is_secret_name};
use format_json::{entries, items, text};
use serde_json::Value;

/// One call's schema, with what the plan says of its form.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    pub(crate) schema: &'a Value,
    pub(crate) metadata: &'a Value,
}

fn is_password_field(form: &Value, name: &str) -> bool {
    (form["key"] == name && text(&form["type"]).eq_ignore_ascii_case("password"))
        || items(form).iter().chain(entries(form).map(|(_, inner)| inner)).any(|inner| is_password_field(inner, name))
}

impl Form<'_> {
    pub(crate) fn is_secret(self, name: &str) -> bool {
        let property = &self.schema["properties"][name];
        is_secret_name(name)
            || property["format"] == "password"
            || property["writeOnly"] == true
            || is_password_field(self.metadata, name)
    }

    /// Whether it is a single word or number that nothing marks as a secret.
    pub(crate) fn is_harmless(self, name: &str, value: &Value) -> bool {
        let is_word = value.as_str().is_some_and(|text| !text.contains(['\n', ':', '{']));
        (is_word || value.is_boolean() || value.is_number()) && !self.is_secret(name) && !holds_secret(value)
    }
}
