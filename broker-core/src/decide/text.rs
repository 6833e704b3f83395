//! Checks on the text that a caller supplies.

use serde_json::Value;

use crate::{Refusal, Values, rules::RuledService};

/// The most JSON that parameters, or a context, may take.
const MAX_VALUES_BYTES: usize = 64 << 10;

pub(super) fn check_size(noun: &str, values: &Values) -> Result<(), Refusal> {
    if values.to_json().len() > MAX_VALUES_BYTES {
        return Err(Refusal::Invalid(format!("the {noun} may take at most {} KiB", MAX_VALUES_BYTES >> 10)));
    }
    values.check_nesting(&format!("the {noun}")).map_err(Refusal::Invalid)
}

/// Refuses text that the service would run.
pub(super) fn check_inert(service: RuledService, subject: &str, text: &str) -> Result<(), Refusal> {
    let checked = if service.evaluates_templates { service.rules.check_text(text) } else { Ok(()) };
    checked.map_err(|why| Refusal::Invalid(format!("{subject} {why}")))
}

/// Checks each given value that is not the service's own default.
pub(super) fn check_inert_values(service: RuledService, given: &Values, defaults: &Values) -> Result<(), Refusal> {
    fn walk(service: RuledService, subject: &str, value: &Value) -> Result<(), Refusal> {
        match value {
            Value::String(text) => check_inert(service, subject, text),
            Value::Array(items) => items.iter().try_for_each(|item| walk(service, subject, item)),
            Value::Object(entries) => entries.iter().try_for_each(|(key, value)| {
                check_inert(service, subject, key)?;
                walk(service, subject, value)
            }),
            _ => Ok(()),
        }
    }
    let mut chosen = given.iter().filter(|(name, value)| defaults.get(*name) != Some(value));
    chosen.try_for_each(|(name, value)| {
        walk(service, &format!("parameter {name:?}"), value).map_err(|why| Refusal::of_parameter(name, why.to_string()))
    })
}

/// `given` over `defaults`.
pub(super) fn over(mut defaults: Values, given: &Values) -> Values {
    defaults.extend(given.0.clone());
    defaults
}

/// Whether a value is the stored one, which release 0.1 may have rounded.
pub(super) fn was_stored_as(given: &Value, stored: &Value) -> bool {
    given == stored || format_json::rounded(given) == *stored
}

/// Whether a create that is sent again has the stored parameters.
pub(super) fn is_repeat(defaults: Values, given: &Values, stored: &Values) -> bool {
    was_stored_as(&over(defaults.clone(), given).into(), &over(defaults, stored).into())
}

/// Fills in defaults and checks a create's parameters.
pub(super) fn admit(service: RuledService, schema: &crate::Schema, given: &Values) -> Result<Values, Refusal> {
    let defaults = schema.defaults()?;
    check_size("parameters", given)?;
    check_inert_values(service, given, &defaults)?;
    let all = over(defaults.clone(), given);
    // A console sends defaults back, and some published ones break their own schema.
    let chosen = given.iter().filter(|(name, value)| defaults.get(*name) != Some(value));
    schema.check(&all, &chosen.map(|(name, value)| (name.clone(), value.clone())).collect())?;
    Ok(all)
}
