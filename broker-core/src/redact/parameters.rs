//! What a fetch and the console leave out.

use std::collections::BTreeSet;

use format_json::is_blank;
use serde_json::{Map, Value};

use super::{Redactor, is_secret_name, looks, urls};
use crate::Values;

/// An object's entries by the names that tell of them. `{"name": "PGPASSWORD", "value": "…"}` is one entry.
pub(super) fn named(object: &Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    let is_pair = object.contains_key("value") || object.contains_key("operator");
    let label = ["name", "key"].into_iter().find_map(|key| object.get(key)?.as_str()).filter(|_| is_pair);
    object.iter().map(move |(name, value)| match (name.as_str(), label) {
        ("value", Some(label)) => (label, value),
        ("key", Some(_)) => ("name", value),
        (name, _) => (name, value),
    })
}

/// Whether a value has a secret inside it: under a name of one, in a URL, or as a private key.
pub fn holds_secret(value: &Value) -> bool {
    let is_secret = |(name, value): (&str, &Value)| {
        (is_secret_name(name) && !value.is_boolean() && !is_blank(value)) || holds_secret(value)
    };
    match value {
        Value::String(text) => looks::in_logins(text)
            .chain(looks::in_options(text))
            .chain(looks::private_keys(text))
            .any(|it| !it.is_empty()),
        Value::Array(items) => items.iter().any(holds_secret),
        Value::Object(object) => named(object).any(is_secret),
        _ => false,
    }
}

/// The parameters that may be shown. One with a secret inside goes whole: sent back in an update, the rest of it
/// would erase that secret.
pub(crate) fn without_passwords(mut parameters: Values, passwords: &BTreeSet<String>) -> Values {
    parameters.retain(|name, value| {
        let is_named_so = (value.is_object() || value.is_array()) && is_secret_name(name);
        !passwords.contains(name) && !passwords.contains("*") && !is_named_so && !holds_secret(value)
    });
    parameters
}

const HOST_ENDS: [char; 3] = ['/', '?', '#'];

impl Redactor {
    /// What follows `://`, without its login. A known password ends the login whatever is in it.
    fn without_login<'a>(&self, text: &'a str) -> &'a str {
        let after_known = self.known.find(text).into_iter().filter_map(|found| {
            let after = text.get(found.end..)?.strip_prefix('@')?;
            (!text.get(..found.start)?.contains(HOST_ENDS)).then_some(after)
        });
        let text = after_known.min_by_key(|after| after.len()).unwrap_or(text);
        urls::split_login(text, &HOST_ENDS).map_or(text, |(_, rest)| rest)
    }

    /// A URL that still leads to its site, without a login or an option that has a secret.
    pub fn clean_url(&self, url: &str) -> String {
        let has_secret = |text: &str| !self.known.find(text).is_empty();
        let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
        let rest = self.without_login(rest);
        let (host, rest) = rest.split_at(rest.find(HOST_ENDS).unwrap_or(rest.len()));
        let (path, options) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        let spans_parts =
            self.known.find(path).into_iter().any(|found| path.get(found).is_some_and(|it| it.contains('/')));
        // A password such as `admin` is in many a path by chance.
        if spans_parts || path.split('/').any(|part| !looks::is_word(part) && has_secret(part)) {
            return format!("{scheme}{host}/");
        }
        let mut clean = format!("{scheme}{host}{path}");
        let starts: Vec<_> = options.match_indices(['?', '&', '#']).map(|(at, _)| at).chain([options.len()]).collect();
        let mut owed = None;
        for option in starts.windows(2).map(|ends| &options[ends[0]..ends[1]]) {
            let (sign, pair) = option.split_at(1);
            let sign = owed.take().filter(|_| sign == "&").unwrap_or(sign);
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            // A dashboard's own token is what makes its link work.
            let is_password =
                is_secret_name(name) && ["pass", "pwd", "secret"].iter().any(|it| name.to_lowercase().contains(it));
            match is_password || has_secret(value) {
                true => owed = Some(sign),
                false => clean.extend([sign, pair]),
            }
        }
        clean
    }
}
