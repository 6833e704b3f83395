//! The broker's values in the words and shapes that pages show.

mod instance;
mod operation;
mod service;

use broker_core::Values;
pub(super) use instance::{Instance, PLATFORM};
use jiff::Timestamp;
pub(super) use operation::{Badge, Step};
use serde_json::Value;
pub(super) use service::{Card, PlanChoice, is_bindable, plan_title};
use url::Url;

/// A link that a bundle wrote, provided that it leads to a web page and hides no other host behind a user name.
pub(super) fn web_link(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none();
    (["http", "https"].contains(&url.scheme()) && is_plain).then(|| url.into())
}

/// A string as it is, and any other value as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
}

pub(super) fn pairs(values: &Values) -> Vec<(String, String)> {
    values.iter().map(|(name, value)| (name.clone(), plain(value))).collect()
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn span(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "second"));
    counted(usize::try_from((seconds + length / 2) / length).unwrap_or(usize::MAX), unit)
}

/// A time, exactly and from now.
pub(super) struct Moment {
    pub(super) exact: String,
    pub(super) relative: String,
}

impl From<Timestamp> for Moment {
    fn from(time: Timestamp) -> Self {
        let relative = match Timestamp::now().duration_since(time).as_secs() {
            ahead @ ..-59 => format!("in {}", span(ahead.unsigned_abs())),
            behind @ 60.. => format!("{} ago", span(behind.unsigned_abs())),
            _ => "just now".to_owned(),
        };
        Self { exact: format!("{time:.0}"), relative }
    }
}
