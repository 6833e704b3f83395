//! What is printed. Text from a broker never reaches a terminal with its control characters.

use std::{
    collections::BTreeMap,
    io::{ErrorKind, Write},
};

use broker_core::Values;
use comfy_table::{Table, presets::NOTHING};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::shop::{Error, Kind};

/// A format for data.
#[derive(Clone, Copy, clap::ValueEnum)]
#[allow(missing_docs, reason = "help text would list them one to a line")]
pub enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Output {
    Json,
    Yaml,
    Name,
    Env,
}

impl Format {
    /// Writes data to standard output.
    pub fn print(self, data: &impl Serialize) -> Result<(), Error> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(data).map(|text| text + "\n").map_err(|error| error.to_string()),
            Self::Yaml => super::yaml::to_string(data),
        };
        write(&text.map_err(|cause| Kind::Failed.because(cause))?)
    }
}

impl Output {
    pub(crate) fn print<'a>(
        self,
        data: &impl Serialize,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Error> {
        match self {
            Self::Json => Format::Json.print(data),
            Self::Yaml => Format::Yaml.print(data),
            Self::Name => write(&names.into_iter().map(|name| one_line(name) + "\n").collect::<String>()),
            Self::Env => Err(no_env()),
        }
    }

    /// For a command that shows no credentials, before it changes anything.
    pub(crate) fn refuse_env(output: Option<Self>) -> Result<(), Error> {
        if output == Some(Self::Env) { Err(no_env()) } else { Ok(()) }
    }
}

fn no_env() -> Error {
    Kind::Invalid.because("-o env is for credentials: use it with `bind`, `rotate` or `get credentials`")
}

/// A reader that has seen enough, such as `head`, is no failure.
fn write(text: &str) -> Result<(), Error> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Kind::Failed.because(format!("writing the output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn say(text: impl AsRef<str>) -> Result<(), Error> {
    write(&(inert(text.as_ref()) + "\n"))
}

/// For people, and not part of the result.
pub(crate) fn note(text: impl AsRef<str>) {
    writeln!(std::io::stderr(), "{}", inert(text.as_ref())).ok();
}

pub(crate) fn inert(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace("\r\n", "\n").replace(|c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c), "\u{fffd}")
}

pub(crate) fn one_line(text: &str) -> String {
    inert(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    let text = one_line(text);
    text.char_indices().nth(most).map_or(text.clone(), |(end, _)| format!("{}...", text[..end].trim_end()))
}

/// Columns as kubectl prints them, leaving out those that are empty throughout.
pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    let rows = Vec::from_iter(rows);
    let shown: Vec<_> = (0..N).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    table.load_style(NOTHING);
    if header.iter().any(|title| !title.is_empty()) {
        table.set_header(shown.iter().map(|column| header[*column]));
    }
    let cell = |text: &str| if text.is_empty() { "-".to_owned() } else { one_line(text) };
    table.add_rows(rows.iter().map(|row| shown.iter().map(|column| cell(&row[*column]))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    table.trim_fmt()
}

pub(crate) fn age(since: Option<Timestamp>) -> String {
    match since.map(|since| Timestamp::now().duration_since(since).as_secs().max(0)) {
        None => String::new(),
        Some(seconds @ ..120) => format!("{seconds}s"),
        Some(seconds @ ..7200) => format!("{}m", seconds / 60),
        Some(seconds @ ..172_800) => format!("{}h", seconds / 3600),
        Some(seconds) => format!("{}d", seconds / 86_400),
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn print_credentials(credentials: &Values, output: Option<Output>) -> Result<(), Error> {
    match output {
        Some(Output::Env) => write(&assignments(credentials)?),
        output => output.unwrap_or(Output::Yaml).print(credentials, credentials.keys().map(String::as_str)),
    }
}

/// Lines that a shell can `eval`.
fn assignments(credentials: &Values) -> Result<String, Error> {
    let mut lines = BTreeMap::new();
    for (key, value) in credentials.iter() {
        let mut name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            name.insert(0, '_');
        }
        let line = format!("{name}='{}'\n", plain(value).replace('\'', r"'\''"));
        if lines.insert(name.clone(), line).is_some() {
            return Err(Kind::Failed.because(format!("two credentials would both be the variable {name}; use -o json")));
        }
    }
    Ok(lines.into_values().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_credentials_never_share_a_variable() {
        assert_eq!(assignments(&[("1.x", "it's")].into()).unwrap(), "_1_x='it'\\''s'\n");
        assert!(assignments(&[("a.b", "1"), ("a-b", "2")].into()).unwrap_err().message.contains("a_b"));
    }
}
