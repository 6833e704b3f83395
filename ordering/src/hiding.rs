//! Parameters and URLs as they may be shown.

use broker_core::{Redactor, Values, holds_secret, is_secret_name};

/// Stands for a value that is not shown.
pub const REDACTED: &str = "<redacted>";

/// Hides each parameter that `is_secret` names, that has the name of a secret, or that has one inside.
pub fn parameters(mut values: Values, is_secret: impl Fn(&str) -> bool) -> Values {
    for (name, value) in values.iter_mut().filter(|(_, value)| !value.is_null()) {
        if is_secret(name) || (is_secret_name(name) && !value.is_boolean()) || holds_secret(value) {
            *value = REDACTED.into();
        }
    }
    values
}

/// The URL without its login, and without options that are called a password.
pub fn url(text: &str) -> String {
    Redactor::default().clean_url(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_parameter_is_hidden_for_its_name_or_for_what_is_inside() {
        let hidden = json!({"credentials": {"user": "a"}, "peers": [{"password": 7}], "at": "sql://a:b@c", "pin": 1});
        let shown = json!({"host": "sql://c", "needs_token": true, "password": null});
        let hide = |all: &Value| parameters(Values(all.as_object().unwrap().clone()), |name| name == "pin");

        assert_eq!(Vec::from_iter(hide(&hidden).values()), [REDACTED; 4]);
        assert_eq!(Value::from(hide(&shown)), shown);
    }
}
