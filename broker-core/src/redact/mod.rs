//! Removes secrets from text that a run produced, and nothing else.

mod known;
mod looks;
mod names;
mod parameters;
mod readings;
#[cfg(test)]
mod tests;
mod urls;

use std::collections::BTreeSet;

use known::{Known, SHORTEST};
use names::is_public_name;
pub use names::is_secret_name;
pub use parameters::holds_secret;
use parameters::named;
pub(crate) use parameters::without_passwords;
use serde_json::Value;

use crate::{Job, Values};

const MASK: &str = "[redacted]";
/// A larger file is searched as text, since its tree would take many times its size.
const LARGEST_PARSED: usize = 1 << 20;

/// What is assumed of a value whose name says nothing.
#[derive(Clone, Copy, PartialEq)]
enum Assumed {
    /// A fetch shows it, so only what looks like a secret in it is one.
    Public,
    /// It is secret unless it is a plain word, such as a phase.
    Private,
    /// It is secret, though of a URL only a part may be.
    Credential,
    Secret,
}

/// Knows the secrets of one job. It is a safety net: a run can always print one in a new disguise.
#[derive(Default)]
pub struct Redactor {
    known: Known,
}

impl Redactor {
    /// Hides the secrets among the job's parameters, its credentials and its state.
    pub fn for_job(job: &Job) -> Self {
        let (mut redactor, binding) = (Self::default(), job.binding.as_ref());
        for parameters in binding.map(|binding| &binding.parameters).into_iter().chain([&job.parameters]) {
            redactor.add_parameters(parameters, &job.service.passwords);
        }
        let credentials = [job.credentials.as_ref(), binding.and_then(|binding| binding.credentials.as_ref())];
        credentials.into_iter().flatten().for_each(|values| redactor.add_values(values));
        for state in binding.map(|binding| &binding.state).into_iter().chain([&job.state]) {
            state.iter().for_each(|(path, content)| redactor.add_file(path, content));
        }
        redactor
    }

    /// Hides this text, which is certain to be a secret.
    pub fn add(&mut self, secret: &str) {
        if secret.trim().len() >= SHORTEST {
            self.add_text(secret, Assumed::Secret);
        }
    }

    /// Hides these credentials, but for those that only say where a service is or who signs in.
    pub fn add_values(&mut self, values: &Values) {
        named(values).for_each(|(name, value)| self.add_named(name, value, Assumed::Credential));
    }

    /// Hides what is secret in a file that a run returned or saved. `name` is its path, such as `state/key.pem`.
    pub fn add_file(&mut self, name: &str, bytes: &[u8]) {
        let Some(text) = std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
            return self.known.add(bytes);
        };
        let assumed = if name.starts_with("credentials") { Assumed::Credential } else { Assumed::Private };
        let own_name = name.rsplit('/').next().unwrap_or(name);
        match (bytes.len() <= LARGEST_PARSED).then(|| serde_json::from_str(text)) {
            Some(Ok(tree @ (Value::Object(_) | Value::Array(_)))) => self.add_value(&tree, assumed),
            _ if name == "credentials.json" => self.add_text(text, assumed),
            _ => self.add_text(text, assumed.given(own_name, text)),
        }
    }

    /// Hides the parameters in `passwords`, and those that have the name or the look of a secret.
    pub(crate) fn add_parameters(&mut self, parameters: &Values, passwords: &BTreeSet<String>) {
        for (name, value) in parameters.iter() {
            let is_single = !value.is_object() && !value.is_array();
            match passwords.contains(name) {
                true if is_single => self.add_value(value, Assumed::Secret),
                // Its service did not take it for a password: it may be a choice, or a count.
                false if is_single && is_secret_name(name) && !passwords.contains("*") => {
                    self.add_value(value, Assumed::Private)
                }
                false if !passwords.contains("*") => self.add_named(name, value, Assumed::Public),
                _ => self.add_named(name, value, Assumed::Private),
            }
        }
    }

    fn add_named(&mut self, name: &str, value: &Value, assumed: Assumed) {
        let given = assumed.given(name, value.as_str().unwrap_or_default());
        // `database` may be a name, or all that it takes to reach one.
        let holds_more = given == Assumed::Public && (value.is_object() || value.is_array());
        self.add_value(value, if holds_more { assumed } else { given });
    }

    fn add_value(&mut self, value: &Value, assumed: Assumed) {
        match value {
            Value::String(text) => self.add_text(text, assumed),
            Value::Number(number) if assumed == Assumed::Secret => self.add_text(&number.to_string(), assumed),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item, assumed)),
            Value::Object(object) => named(object).for_each(|(name, value)| self.add_named(name, value, assumed)),
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, assumed: Assumed) {
        let text = text.trim();
        let url = urls::after_scheme(text);
        let is_url = url.is_some();
        let is_secret = match assumed {
            Assumed::Public => false,
            Assumed::Private if looks::is_word(text) => false,
            Assumed::Private | Assumed::Credential => !is_url && text.len() >= SHORTEST,
            Assumed::Secret => true,
        };
        if is_secret {
            self.known.add(text.as_bytes());
        }
        let inside = looks::secrets(text).chain(looks::in_options(text)).map(|found| &text[found]);
        let mut inside: BTreeSet<_> = inside.map(|found| found.trim_matches(['"', '\'', ','])).collect();
        match assumed {
            Assumed::Public => {}
            Assumed::Secret if text.len() <= LARGEST_PARSED => inside.extend(text.lines().map(str::trim)),
            _ => inside.extend(looks::random_words(text)),
        }
        if matches!(assumed, Assumed::Private | Assumed::Credential) {
            inside.extend(url.into_iter().flat_map(urls::private_parts));
        }
        // A connection string with no scheme, as in `app:password@tcp(db)/app`.
        if assumed != Assumed::Public && !is_url && !text.contains(char::is_whitespace) {
            let login = text.rsplit_once('@').map(|(login, _)| login).filter(|login| login.contains(':'));
            inside.extend(login.map(urls::secret_of_login));
        }
        for secret in inside.into_iter().filter(|secret| secret.len() >= SHORTEST && !(is_secret && *secret == text)) {
            self.known.add(secret.as_bytes());
            if is_url && secret.contains('%') {
                self.known.add(&percent_encoding::percent_decode_str(secret).collect::<Vec<_>>());
            }
        }
    }

    /// `text` without the secrets, and without what looks like one.
    pub fn redact(&self, text: &str) -> String {
        let mut hidden = vec![false; text.len()];
        self.known.find(text).into_iter().chain(looks::secrets(text)).for_each(|place| hidden[place].fill(true));
        let (mut redacted, mut was_hidden) = (String::new(), false);
        for (at, character) in text.char_indices() {
            let is_hidden = hidden[at..at + character.len_utf8()].contains(&true);
            match (is_hidden, was_hidden) {
                (false, _) => redacted.push(character),
                (true, false) => redacted.push_str(MASK),
                (true, true) => {}
            }
            was_hidden = is_hidden;
        }
        redacted
    }
}

impl Assumed {
    /// What holds for a value called `name`. With `@` or `=` in its `text`, it may be a connection string.
    fn given(self, name: &str, text: &str) -> Self {
        if is_secret_name(name) {
            Self::Secret
        } else if is_public_name(name) && !text.contains(['@', '=']) {
            Self::Public
        } else {
            self
        }
    }
}
