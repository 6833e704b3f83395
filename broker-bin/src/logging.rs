//! Logs: JSON lines, or plain text on a terminal.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::config::{Log, LogFormat, LogLevel};

/// Libraries log headers and bodies, some even as warnings, so only the broker's own crates are heard.
/// `build.rs` finds those, whatever they are called.
fn is_own(target: &str) -> bool {
    let name = target.split("::").next().unwrap_or(target);
    name == env!("CARGO_CRATE_NAME") || env!("OWN_CRATES").split(',').any(|own| own == name)
}

pub(crate) fn start(log: &Log) {
    let level = match log.level {
        LogLevel::Panic | LogLevel::Fatal | LogLevel::Critical | LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn | LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Info | LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Debug | LogLevel::Trace => LevelFilter::TRACE,
    };
    let is_heard = filter_fn(move |line| match line.target() {
        broker_core::AUDIT_TARGET => *line.level() <= LevelFilter::INFO,
        target => *line.level() <= level && is_own(target),
    });
    let (writer, is_terminal) = match log.stdout {
        true => (fmt::writer::BoxMakeWriter::new(std::io::stdout), std::io::stdout().is_terminal()),
        false => (fmt::writer::BoxMakeWriter::new(std::io::stderr), std::io::stderr().is_terminal()),
    };
    let layer = fmt::layer().with_writer(writer);
    let layer = match log.format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => layer.with_ansi(is_terminal).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(is_heard.with_max_level_hint(level.max(LevelFilter::INFO))).init();
}
