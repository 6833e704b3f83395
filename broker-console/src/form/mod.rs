//! Forms: made from a schema, read back, and shown again with what was wrong.

mod field;
mod parameters;
mod submission;

use std::collections::BTreeSet;

use askama::Template;
use axum::{http::StatusCode, response::IntoResponse};
use broker_core::{Caller, Refusal, Values, ids, osb::FieldError};
use broker_http::ErrorReply;
pub(super) use field::{Control, Field};
pub(super) use parameters::Asked;
use serde_json::Value;
pub(super) use submission::{Entered, Submission};

use super::{
    page::{Frame, Reply, Section, render},
    present::PlanChoice,
    words::sentence,
};

/// The key of the field that names a new instance or binding.
pub(super) const NAME: &str = "name";
const MAX_NAME_BYTES: usize = 63;
const MAX_SUGGESTED_STEM: usize = 40;

pub(crate) struct Group {
    title: String,
    fields: Vec<Field>,
}

#[derive(Default, Template)]
#[template(path = "form.html")]
pub(crate) struct Form {
    action: String,
    button: &'static str,
    cancel: String,
    is_destructive: bool,
    groups: Vec<Group>,
    json: Option<Field>,
    /// Whether emptying a field removes a stored value.
    changes_values: bool,
    /// The parameters that were given a value.
    given: BTreeSet<String>,
    /// What is wrong with no one field.
    errors: Vec<String>,
    status: StatusCode,
}

impl Form {
    pub(super) fn new(action: impl Into<String>, button: &'static str, cancel: &str) -> Self {
        Self { action: action.into(), button, cancel: cancel.to_owned(), ..Self::default() }
    }

    pub(super) fn destructive(self) -> Self {
        Self { is_destructive: true, ..self }
    }

    /// The name is the id, and is in the form before it is sent. So sending it twice makes one thing.
    pub(super) fn with_name(mut self, group: &str, stem: &str) -> Self {
        let words = stem.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let mut stem = words.map(|word| format!("{}-", word.to_lowercase())).collect::<String>();
        stem.truncate(MAX_SUGGESTED_STEM);
        let field =
            Field::new(NAME, "Name", "Letters, digits, dots, dashes and underscores. It cannot be changed later.");
        self.add(group, field.required(format!("{stem}{}", &ids::random()[..6])));
        self
    }

    fn fields(&self) -> impl Iterator<Item = &Field> {
        self.groups.iter().flat_map(|group| &group.fields).chain(&self.json)
    }

    fn fields_mut(&mut self) -> impl Iterator<Item = &mut Field> {
        self.groups.iter_mut().flat_map(|group| &mut group.fields).chain(&mut self.json)
    }

    fn mistakes(&self) -> Vec<&Field> {
        self.fields().filter(|field| field.error.is_some()).collect()
    }

    pub(super) fn reject(&mut self, key: &str, message: impl Into<String>) {
        self.status = StatusCode::BAD_REQUEST;
        if let Some(field) = self.fields_mut().find(|field| field.key == key) {
            field.error = Some(message.into());
        }
    }

    /// Takes in what was entered. Returns the parameters that were changed, unless a field is wrong.
    pub(super) fn read(&mut self, entered: &Entered) -> Option<Values> {
        let (mut values, changes_values) = (Values::default(), self.changes_values);
        for field in self.fields_mut() {
            let first_shown = entered.get(&format!("was.{}", field.key));
            // A box that is not ticked is not sent.
            let unticked = first_shown.filter(|_| field.control == Control::Checkbox).map(|_| "false");
            let Some(text) = entered.get(&field.key).or(unticked) else { continue };
            field.first_shown = first_shown.unwrap_or(&field.first_shown).to_owned();
            match field.is_secret {
                true => field.was_cleared = !text.is_empty(),
                false => text.clone_into(&mut field.text),
            }
            let Some(name) = field.parameter.clone().filter(|_| ids::digest(text) != field.first_shown) else {
                continue;
            };
            match field.parse(text) {
                Ok(value) => values.extend(value.or(changes_values.then_some(Value::Null)).map(|value| (name, value))),
                Err(error) => field.error = Some(error),
            }
        }
        if let Some(field) = &mut self.json {
            field.error = add_json(field, entered, &mut values).err();
        }
        if self.fields().any(|field| field.key == NAME) && !is_name(entered.trimmed(NAME)) {
            let rule = format!(
                "Use 1 to {MAX_NAME_BYTES} letters, digits, dots, dashes or underscores, and start with a letter or digit."
            );
            self.reject(NAME, rule);
        }
        if self.mistakes().is_empty() {
            self.given = values.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name.clone()).collect();
            return Some(values);
        }
        self.status = StatusCode::BAD_REQUEST;
        None
    }

    /// Shows each part of the broker's answer beside the field that it names, or else above the form.
    pub(super) fn refuse(&mut self, refusal: Refusal, caller: &Caller) {
        let message = refusal.to_string();
        match &refusal {
            Refusal::Conflict(_) => self.reject(NAME, format!("Choose another name: {message}.")),
            Refusal::InvalidFields(errors) => errors.0.iter().for_each(|error| self.place(error)),
            Refusal::Forbidden(_) if !caller.account.auto_escalate => {
                let advice = "Where users are checked, the console acts as you, and you need a role in the namespace.";
                self.errors = vec![sentence(&message), advice.to_owned()];
            }
            _ => {}
        }
        if self.errors.is_empty() && self.mistakes().is_empty() {
            self.errors.push(sentence(&message));
        }
        self.status = ErrorReply::from(refusal).into_response().status();
    }

    fn place(&mut self, error: &FieldError) {
        let field =
            self.fields().find(|field| field.parameter.is_some() && field.parameter.as_deref() == error.parameter());
        let Some(key) = field.map(|field| field.key.clone()) else {
            return self.errors.push(sentence(&error.description));
        };
        // The broker finds fault with a parameter that was not given only if it is missing.
        let is_missing = error.parameter().is_some_and(|name| !self.given.contains(name));
        self.reject(&key, if is_missing { "This is required.".to_owned() } else { sentence(&error.description) });
    }

    pub(super) fn status(&self) -> StatusCode {
        self.status
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn add_json(field: &Field, entered: &Entered, values: &mut Values) -> Result<(), String> {
    let more = match field.parse(entered.trimmed(&field.key))? {
        None => return Ok(()),
        Some(Value::Object(more)) => more,
        Some(_) => return Err("Enter an object, such as {\"name\": \"value\"}.".to_owned()),
    };
    if let Some(name) = more.keys().find(|name| values.contains_key(*name)) {
        return Err(format!("{name:?} is also set in its own field."));
    }
    values.extend(more);
    Ok(())
}

/// A page that is one form about an instance or a binding.
#[derive(Template)]
#[template(path = "action.html")]
pub(super) struct ActionPage {
    pub(super) frame: Frame,
    pub(super) lead: String,
    pub(super) warning: Option<String>,
    pub(super) plans: Vec<PlanChoice>,
    pub(super) form: Form,
}

impl ActionPage {
    pub(super) fn new(frame: Frame, lead: impl Into<String>, form: Form) -> Self {
        Self { frame, lead: lead.into(), warning: None, plans: Vec::new(), form }
    }

    pub(super) fn show(self) -> Reply {
        render(self.form.status, &self)
    }
}
