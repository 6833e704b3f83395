//! Takes values as Go's yaml.v1 does: what is unknown or of the wrong type is left out, here with a warning.

use broker_core::Values;
use format_yaml::{Error, Kind, Node};
use serde_json::Number;

use crate::Patterns;

/// What a key stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// The top of `apb.yml`.
    Spec,
    /// A plan.
    Plan,
    /// A parameter.
    Parameter,
}

impl Level {
    /// The keys that mean something there.
    pub fn keys(self) -> impl Iterator<Item = &'static str> {
        let keys = match self {
            Self::Spec => "version name description bindable runs_on_bind async alpha tags metadata plans",
            // The Automation Broker's own examples mark a plan as the default, to no effect.
            Self::Plan => "name description free bindable metadata parameters bind_parameters updates_to default",
            Self::Parameter => {
                "name title description type default required updatable enum display_type display_group dependencies \
                 max_length maxlength min_length pattern multiple_of minimum maximum exclusive_minimum exclusive_maximum"
            }
        };
        keys.split(' ')
    }
}

/// Reads the values of one file.
#[derive(Default)]
pub struct Reader {
    /// What it has left out.
    pub warnings: Vec<Error>,
    pub(super) patterns: Patterns,
}

impl Reader {
    /// Bundles park anchors and notes under keys of their own, so only a near miss gets a warning.
    pub fn other_key(&mut self, level: Level, key: &str, node: &Node) {
        if key.starts_with('_') || key.len() > 32 || level.keys().any(|known| known == key) {
            return;
        }
        let bare = |key: &str| key.to_lowercase().replace(['_', '-'], "");
        let written = bare(key);
        let levels = [(Level::Parameter, "parameter"), (Level::Plan, "plan"), (Level::Spec, "bundle")];
        let why = if let Some(known) = level.keys().find(|known| bare(known) == written) {
            format!("write this key in snake_case, as {known}")
        } else if let Some((_, owner)) = levels.iter().find(|(other, _)| other.keys().any(|known| known == key)) {
            format!("this is a key of a {owner}")
        } else if let Some(known) = level.keys().find(|known| strsim::osa_distance(&bare(known), &written) == 1) {
            format!("did you mean {known}?")
        } else {
            return;
        };
        self.ignore(key, node, &why);
    }

    /// The items of a list that are keys with values.
    pub fn maps<'a>(&mut self, key: &str, node: &'a Node) -> Vec<&'a Node> {
        let items = self.list(key, node).iter();
        let map = |item: &'a Node| matches!(item.kind, Kind::Map(_)).then_some(Some(item));
        items.filter_map(|item| self.or_ignore(key, item, "keys with values", map(item))).collect()
    }

    /// Warns that a value is left out.
    pub fn ignore(&mut self, key: &str, node: &Node, why: &str) {
        if !node.is_null() {
            self.warnings.push(Error { line: node.line, key: key.to_owned(), cause: format!("ignored: {why}") });
        }
    }

    fn or_ignore<T: Default>(&mut self, key: &str, node: &Node, expected: &str, value: Option<T>) -> T {
        value.unwrap_or_else(|| {
            self.ignore(key, node, &format!("expected {expected}"));
            T::default()
        })
    }

    /// A text, or nothing.
    pub fn text(&mut self, key: &str, node: &Node) -> String {
        self.or_ignore(key, node, "text", node.text().map(str::to_owned))
    }

    /// A boolean, or false.
    pub fn flag(&mut self, key: &str, node: &Node) -> bool {
        self.or_ignore(key, node, "true or false, without quotes", node.to_json().as_bool())
    }

    pub(super) fn number(&mut self, key: &str, node: &Node) -> Option<Number> {
        self.or_ignore(key, node, "a number, without quotes", node.to_json().as_number().cloned().map(Some))
    }

    /// A mapping, or an empty one.
    pub fn object(&mut self, key: &str, node: &Node) -> Values {
        self.or_ignore(key, node, "keys with values", node.to_json().as_object().cloned().map(Values))
    }

    pub(super) fn list<'a>(&mut self, key: &str, node: &'a Node) -> &'a [Node] {
        self.or_ignore(key, node, "a list", matches!(node.kind, Kind::List(_)).then(|| node.one_or_many()))
    }

    /// The texts of a list.
    pub fn texts(&mut self, key: &str, node: &Node) -> Vec<String> {
        let items = self.list(key, node).iter();
        items
            .filter_map(|item| self.or_ignore(key, item, "text", item.text().map(|text| Some(text.to_owned()))))
            .collect()
    }
}
