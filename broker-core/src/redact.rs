//! Removes secrets from text that a run produced.

use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

use crate::{Job, Values};

const MASK: &str = "[redacted]";
/// Shorter values would match all over any text. Passwords are hidden at any length.
const SHORTEST_VALUE: usize = 4;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// Catches secrets that the run made itself, which the broker has never seen.
const LOOKS_SECRET: &str = concat!(
    r#"(?i-u)(?:passw(?:or)?d|secret|token|api_?key|private_?key|access_?key)[a-z_]*\\?["']?(?:,\s*\\?["']value\\?["'])?\s*[:=]\s*"#,
    r#"((?u:"[^"\n]*"|'[^'\n]*'|\S+))"#,
    r"|://(?u:[^/\s:@]*):((?u:[^/\s@]+))@",
    r"|authorization:\s*((?u:[^\n]+))",
    r"|(-----BEGIN [A-Z ]*PRIVATE KEY-----(?su:.*?)(?:-----END [A-Z ]*-----|\z))",
);

/// Whether a parameter that cannot say that it is secret has the name of one.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    ["pass", "pwd", "secret", "token", "key", "credential", "hook"].iter().any(|word| name.contains(word))
}

/// Knows the secrets of one job. It is a safety net: a run can always print one in a new disguise.
#[derive(Default)]
pub struct Redactor {
    secrets: Vec<String>,
    looks_secret: OnceLock<Result<Regex, regex::Error>>,
}

impl Redactor {
    /// Hides every parameter that is not its plan's default, all credentials and all state.
    pub fn for_job(job: &Job) -> Self {
        let mut redactor = Self::default();
        let binding = job.binding.as_ref();
        let schemas = [job.plan.create_schema(), job.plan.bind_schema()];
        for (parameters, schema) in
            [Some(&job.parameters), binding.map(|binding| &binding.parameters)].into_iter().zip(schemas)
        {
            let public = schema.defaults().unwrap_or_default();
            for (name, value) in parameters.into_iter().flat_map(|parameters| parameters.iter()) {
                if job.service.passwords.contains(name) {
                    redactor.add_value(value, 1);
                } else if public.get(name) != Some(value) {
                    redactor.add_value(value, SHORTEST_VALUE);
                }
            }
        }
        let credentials = [job.credentials.as_ref(), binding.and_then(|binding| binding.credentials.as_ref())];
        credentials.into_iter().flatten().for_each(|values| redactor.add_values(values));
        redactor
    }

    /// Hides these values too.
    pub fn add_values(&mut self, values: &Values) {
        values.values().for_each(|value| self.add_value(value, SHORTEST_VALUE));
    }

    /// Hides what is secret in a file.
    pub fn add_file(&mut self, _name: &str, bytes: &[u8]) {
        self.add(&String::from_utf8_lossy(bytes));
    }

    /// Hides this text too.
    pub fn add(&mut self, secret: &str) {
        self.add_text(secret, SHORTEST_VALUE);
    }

    fn add_value(&mut self, value: &Value, shortest: usize) {
        match value {
            Value::String(text) => self.add_text(text, shortest),
            Value::Number(number) if shortest < SHORTEST_VALUE => self.add_text(&number.to_string(), shortest),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item, shortest)),
            Value::Object(entries) => entries.values().for_each(|item| self.add_value(item, shortest)),
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, shortest: usize) {
        if text.len() < shortest {
            return;
        }
        let quoted = Value::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        self.secrets.extend([
            text.to_owned(),
            escaped.to_owned(),
            escaped.replace(' ', "\\u0020"),
            BASE64_STANDARD_NO_PAD.encode(text),
            utf8_percent_encode(text, URL_ESCAPED).to_string(),
        ]);
        // A log tail can start in the middle of a value of several lines.
        self.secrets.extend(text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_VALUE).map(str::to_owned));
    }

    /// `text` without the secrets, and without what looks like one.
    pub fn redact(&self, text: &str) -> String {
        let likely = self.looks_secret.get_or_init(|| Regex::new(LOOKS_SECRET));
        let (Ok(known), Ok(likely)) = (AhoCorasick::new(&self.secrets), likely) else {
            return MASK.to_owned();
        };
        let mut hidden = vec![false; text.len()];
        let known = known.find_overlapping_iter(text).map(|found| found.range());
        let likely =
            likely.captures_iter(text).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.range()));
        known.chain(likely).for_each(|range| hidden[range].fill(true));
        let mut redacted = String::new();
        for (index, character) in text.char_indices() {
            match hidden[index] {
                false => redacted.push(character),
                true if index == 0 || !hidden[index - 1] => redacted.push_str(MASK),
                true => {}
            }
        }
        redacted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_secrets_are_hidden_in_their_usual_encodings() {
        let mut redactor = Redactor::default();
        redactor.add("p\"ss wörd");
        let text = r#"a p"ss wörd b p\"ss wörd c cCJzcyB3w7ZyZA== d p%22ss%20w%C3%B6rd"#;
        assert_eq!(redactor.redact(text), "a [redacted] b [redacted] c [redacted]== d [redacted]");
    }

    #[test]
    fn secrets_that_the_run_made_are_hidden_by_their_look() {
        let redact = |text| Redactor::default().redact(text);
        assert_eq!(redact(r#"{"db_password": "a b", "port": 1}"#), r#"{"db_password": [redacted], "port": 1}"#);
        assert_eq!(
            redact(r#"{"name": "PGPASSWORD", "value": "x1"}"#),
            r#"{"name": "PGPASSWORD", "value": [redacted]}"#
        );
        assert_eq!(redact("postgres://app:x1@db/app failed"), "postgres://app:[redacted]@db/app failed");
        assert_eq!(redact("no such host"), "no such host");
    }
}
