//! Parameters and URLs as they may be shown.

use broker_core::{Values, is_secret_name};
use serde_json::Value;

/// Stands for a value that is not shown.
pub const REDACTED: &str = "<redacted>";

/// Hides each parameter that `is_secret` names, and at any depth what has the name of a secret or is a URL's password.
pub fn parameters(mut values: Values, is_secret: impl Fn(&str) -> bool) -> Values {
    values.iter_mut().for_each(|(name, value)| hide(value, is_secret(name) || is_secret_name(name)));
    values
}

fn hide(value: &mut Value, is_secret: bool) {
    match value {
        Value::Null => {}
        _ if is_secret => *value = REDACTED.into(),
        Value::Object(entries) => entries.iter_mut().for_each(|(name, value)| hide(value, is_secret_name(name))),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, false)),
        Value::String(text) if text.contains("://") => *text = url(text),
        _ => {}
    }
}

/// The URL without the password of its user, and without query fields that are called one. It need not be valid.
pub fn url(text: &str) -> String {
    let start = text.find("://").map_or(0, |scheme| scheme + 3);
    let end = text[start..].find(['/', '?', '#']).map_or(text.len(), |length| start + length);
    let authority = match text[start..end].rsplit_once('@') {
        Some((login, host)) => format!("{}@{host}", login.split(':').next().unwrap_or_default()),
        None => text[start..end].to_owned(),
    };
    let is_password = |field: &str| {
        let name = field.split_once('=').map(|(name, _)| name.to_lowercase()).unwrap_or_default();
        ["password", "passwd", "pwd"].iter().any(|word| name.ends_with(word)) || name == "pass"
    };
    let (rest, fragment) = text[end..].split_at(text[end..].find('#').unwrap_or(text.len() - end));
    let rest = match rest.split_once('?').filter(|(_, query)| query.split('&').any(is_password)) {
        Some((path, query)) => {
            let kept: Vec<_> = query.split('&').filter(|field| !is_password(field)).collect();
            format!("{path}{}{}", if kept.is_empty() { "" } else { "?" }, kept.join("&"))
        }
        None => rest.to_owned(),
    };
    format!("{}{authority}{rest}{fragment}", &text[..start])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_url_loses_its_password_and_nothing_else() {
        for (given, shown) in [
            ("https://admin:p@ss@db.example:8443/a?b=c#d", "https://admin@db.example:8443/a?b=c#d"),
            ("https://db.example/?user=a&db_password=b#top", "https://db.example/?user=a#top"),
            ("https://db.example/in?Password=b", "https://db.example/in"),
            ("admin:b@db.example", "admin@db.example"),
            ("https://db.example/@a:b?bypass=1", "https://db.example/@a:b?bypass=1"),
        ] {
            assert_eq!(url(given), shown);
        }
    }

    #[test]
    fn secrets_are_hidden_at_any_depth() {
        let given = [
            ("credentials", json!({"user": "a"})),
            ("peers", json!([{"password": 7, "at": "sql://a:b@c"}])),
            ("pin", json!(1)),
        ];
        let shown =
            json!({"credentials": REDACTED, "peers": [{"password": REDACTED, "at": "sql://a@c"}], "pin": REDACTED});
        assert_eq!(Value::from(parameters(given.into(), |name| name == "pin")), shown);
    }
}
