//! Questions, which are asked only on a terminal.

use std::io::IsTerminal;

use dialoguer::{Confirm, Input, Password, Select};
use format_form::Field;
use serde_json::Value;

use super::output::{note, one_line, plain, shortened};
use crate::shop::{Error, Kind, Plan};

pub(crate) fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn answer<T>(result: dialoguer::Result<T>) -> Result<T, Error> {
    result.map_err(|error| Kind::Failed.because(format!("no answer: {error}")))
}

/// With no terminal there is nobody to ask, and the command goes on.
pub(crate) fn confirm(question: &str, is_given: bool) -> Result<(), Error> {
    if is_given || !is_possible() || answer(Confirm::new().with_prompt(one_line(question)).default(false).interact())? {
        return Ok(());
    }
    Err(Kind::Failed.because("nothing was changed"))
}

pub(crate) fn password(question: &str) -> Result<String, Error> {
    answer(Password::new().with_prompt(one_line(question)).interact())
}

fn choose<'a, T>(question: &str, choices: &'a [T], label: impl Fn(&T) -> String) -> Result<&'a T, Error> {
    let index = answer(Select::new().with_prompt(question).items(choices.iter().map(label)).default(0).interact())?;
    choices.get(index).ok_or_else(|| Kind::Invalid.because("there is nothing to choose from"))
}

pub(crate) fn plan(plans: &[Plan]) -> Result<&Plan, Error> {
    choose("Plan", plans, |plan| shortened(&format!("{}: {}", plan.name, plan.description), 76))
}

/// Asks for one parameter until `read` takes the answer.
pub(crate) fn parameter(
    field: &Field,
    is_secret: bool,
    read: impl Fn(&str) -> Result<Value, Error>,
) -> Result<Value, Error> {
    let question = one_line(&field.title().map_or(field.name.to_owned(), |title| format!("{title} ({})", field.name)));
    if !field.description().is_empty() {
        note(field.description());
    }
    if !field.choices().is_empty() {
        return choose(&question, field.choices(), |choice| one_line(&plain(choice))).cloned();
    }
    if field.types() == ["boolean"] {
        return answer(Confirm::new().with_prompt(question).interact()).map(Value::from);
    }
    loop {
        let given = if is_secret {
            password(&question)?
        } else {
            answer(Input::<String>::new().with_prompt(&question).interact_text())?
        };
        match read(&given) {
            Err(error) => note(error.message),
            value => return value,
        }
    }
}
