//! Which of a plan's parameters could be secrets.

use broker_core::{holds_secret, is_secret_name};
use serde_json::Value;

/// One call's schema, with what the plan says of its form.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    pub(crate) schema: &'a Value,
    pub(crate) metadata: &'a Value,
}

impl<'a> Form<'a> {
    pub(crate) fn fields(self) -> format_form::Form<'a> {
        format_form::Form::new(self.schema, self.metadata)
    }

    pub(crate) fn is_secret(self, name: &str) -> bool {
        is_secret_name(name) || self.fields().field(name).is_marked_secret()
    }

    /// Whether it is a single word or number that nothing marks as a secret.
    pub(crate) fn is_harmless(self, name: &str, value: &Value) -> bool {
        let is_word = value.as_str().is_some_and(|text| !text.contains(['\n', ':', '{']));
        (is_word || value.is_boolean() || value.is_number()) && !self.is_secret(name) && !holds_secret(value)
    }
}
