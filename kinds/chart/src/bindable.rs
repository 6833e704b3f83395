//! Whether a chart's releases expose credentials. The broker renders no chart, so it goes by where the annotation stands.

use format_json::{entries, items};
use kind_support::{EXPOSE_PREFIXES, is_exposing};
use serde_json::Value;

/// What a file shows of an `expose-` annotation, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    #[default]
    None,
    /// It is named in text that is rendered, but not as a key.
    Mentioned,
    /// It is a key in something that a template may or may not use.
    Likely,
    /// It is a key in a template, the values or a plan.
    Key,
}

impl Evidence {
    pub(crate) fn is_bindable(self) -> bool {
        self >= Self::Likely
    }

    /// Of any file of a chart but those that hold values.
    pub(crate) fn of_file(path: &str, content: &str) -> Self {
        let is_test = path.split('/').any(|step| ["tests", "test", "ci"].contains(&step)) || is_test_hook(content);
        let is_document = path.ends_with(".md") || path.ends_with("NOTES.txt") || path.starts_with("README");
        if is_test || is_document || path.starts_with("docs/") || path.starts_with("examples/") {
            Self::None
        } else if path.starts_with("templates/") {
            Self::of_text(content)
        } else {
            Self::of_text(content).min(Self::Likely)
        }
    }

    pub(crate) fn of_values(values: &Value) -> Self {
        let of_entry = |(key, value): (&String, &Value)| match is_exposing(key) && !value.is_null() {
            true => Self::Key,
            false => Self::of_values(value),
        };
        // Charts take annotations as text too, and pass that through `tpl`.
        let own = values.as_str().map(|text| Self::of_text(text).min(Self::Likely));
        entries(values)
            .map(of_entry)
            .chain(items(values).iter().map(Self::of_values))
            .chain(own)
            .max()
            .unwrap_or_default()
    }

    fn of_text(text: &str) -> Self {
        if !EXPOSE_PREFIXES.iter().any(|prefix| text.contains(prefix)) {
            return Self::None;
        }
        let of_line = |line: &str| {
            let line = without_yaml_comment(line);
            let first = EXPOSE_PREFIXES.iter().filter_map(|prefix| line.find(prefix)).min();
            first.map(|start| Self::of_place(&line[..start], &line[start..]))
        };
        without_template_comments(text).lines().filter_map(of_line).max().unwrap_or_default()
    }

    /// `name` is the rest of a line, from the annotation's name on.
    fn of_place(before: &str, name: &str) -> Self {
        let is_quoted = before.ends_with(['"', '\'', '`']);
        let before = before.trim_end_matches(['"', '\'', '`']).trim_end();
        let starts_entry = before.is_empty() || before.ends_with(['{', ',', '}']);
        let is_in_action = before.rfind("{{") > before.rfind("}}");
        // An action may make up the end of the name.
        let is_key =
            name.split_once(':').is_some_and(|(name, _)| name.contains("{{") || !name.trim_end().contains(' '));
        if starts_entry && is_key && !is_in_action {
            Self::Key
        } else if is_quoted && (is_in_action || before.is_empty()) {
            // As in `dict "NAME" "VALUE"`.
            Self::Likely
        } else {
            Self::Mentioned
        }
    }
}

/// Whether all that a template makes is for `helm test`.
fn is_test_hook(template: &str) -> bool {
    let is_hook = |line: &str| {
        let value = line.trim_start().trim_start_matches(['"', '\'']).strip_prefix("helm.sh/hook");
        value.is_some_and(|value| value.trim_start_matches(['"', '\'', ':', ' ']).starts_with("test"))
    };
    let mut objects = template.split("\n---").filter(|document| document.contains("kind:")).peekable();
    objects.peek().is_some() && objects.all(|object| object.lines().any(is_hook))
}

fn without_template_comments(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, action)) = text.split_once("{{") {
        kept += before;
        text = match action.trim_start_matches('-').trim_start().strip_prefix("/*") {
            Some(comment) => comment.split_once("*/").and_then(|(_, end)| end.split_once("}}")).unwrap_or_default().1,
            None => {
                kept += "{{";
                action
            }
        };
    }
    kept + text
}

fn without_yaml_comment(line: &str) -> &str {
    if line.starts_with('#') { "" } else { line.split(" #").next().unwrap_or_default() }
}
