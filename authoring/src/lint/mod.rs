//! Finding what would be refused, and what would silently not work.

mod platform;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use broker_core::{Schema, Values, osb::SchemaError};
use format_yaml::{Error, Node};

pub use self::platform::Places;

/// One mistake, at a line of a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The file.
    pub file: PathBuf,
    /// The line, the key and the cause.
    pub mistake: Error,
    /// Whether the service cannot work. Otherwise it is served, with a part ignored.
    pub is_fatal: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Error { line, key, cause }, level) = (&self.mistake, if self.is_fatal { "error" } else { "warning" });
        let key = if key.is_empty() { String::new() } else { format!("{key}: ") };
        write!(f, "{}:{}: {level}: {key}{cause}", self.file.display(), line.max(&1))
    }
}

/// The mistakes that have been found so far.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Whether any of them is an error.
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(|finding| finding.is_fatal)
    }

    /// All of them, by file and line, with one for each key.
    pub(crate) fn in_order(self) -> Vec<Finding> {
        let Self(mut all) = self;
        all.sort_by_key(|it| (it.file.clone(), it.mistake.line, it.mistake.key.clone(), !it.is_fatal));
        all.dedup_by(|a, b| {
            (&a.file, a.mistake.line, &a.mistake.key) == (&b.file, b.mistake.line, &b.mistake.key)
                && !a.mistake.key.is_empty()
        });
        all
    }

    /// Notes what platforms would refuse of the service that `file` describes.
    pub fn check_platforms(&mut self, file: &Path, tree: &Node, service: &broker_core::Service, places: &Places) {
        platform::check(file, tree, service, places, self);
    }

    /// Notes a mistake with which the service cannot work.
    pub fn error(&mut self, file: &Path, mistake: Error) {
        self.0.push(Finding { file: file.to_owned(), mistake, is_fatal: true });
    }

    /// Notes something that would be ignored.
    pub fn warning(&mut self, file: &Path, mistake: Error) {
        self.0.push(Finding { file: file.to_owned(), mistake, is_fatal: false });
    }

    /// The value, or else notes the error.
    pub fn unless_error<T>(&mut self, file: &Path, result: Result<T, Error>) -> Option<T> {
        result.map_err(|mistake| self.error(file, mistake)).ok()
    }

    /// A file's bytes, or else notes why it cannot be read.
    pub fn content(&mut self, file: &Path) -> Option<Vec<u8>> {
        self.unless_error(file, fs::read(file).map_err(|error| Error::at(1, error.to_string())))
    }

    /// The same, with the YAML or JSON that it holds.
    pub fn tree(&mut self, file: &Path) -> Option<(Vec<u8>, Node)> {
        let bytes = self.content(file)?;
        let tree =
            self.unless_error(file, format_yaml::text(&bytes).and_then(|text| format_yaml::parse_first(&text)))?;
        Some((bytes, tree))
    }
}

/// The items of the list under `name`. Any other value has none.
pub fn children<'a>(node: &'a Node, name: &str) -> &'a [Node] {
    match node.get(name).map(|child| &child.kind) {
        Some(format_yaml::Kind::List(items)) => items,
        _ => &[],
    }
}

/// The text under `name`. Any other value has none.
pub fn text_of<'a>(node: &'a Node, name: &str) -> &'a str {
    node.get(name).and_then(Node::text).unwrap_or_default()
}

/// Why a parameter's default breaks its own rules, if it does.
pub fn unfit_default(schema: &Schema, name: &str) -> Option<String> {
    let value = schema.defaults().ok()?.remove(name)?;
    let alone = Schema::new(serde_json::json!({"properties": serde_json::to_value(schema).ok()?["properties"]}));
    let given = Values::from([(name, value)]);
    match alone.check(&given, &given) {
        Err(SchemaError::Values(cause)) => Some(format!("the default would be refused if it were given: {cause}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn findings_come_in_order_and_an_error_outranks_a_warning_of_its_key() {
        let (mut findings, file) = (Findings::default(), Path::new("a.yml"));
        let of_name = |cause: &str| Error { line: 2, key: "name".to_owned(), cause: cause.to_owned() };
        findings.warning(file, of_name("odd"));
        findings.error(file, of_name("wrong"));
        findings.warning(file, Error::at(1, "first"));
        let lines: Vec<_> = findings.in_order().iter().map(Finding::to_string).collect();
        assert_eq!(lines, ["a.yml:1: warning: first", "a.yml:2: error: name: wrong"]);
    }

    #[test]
    fn a_default_is_judged_by_its_own_rules_alone() {
        let properties = json!({"good": {"default": 1}, "bad": {"default": 9, "maximum": 5}});
        let schema = Schema::new(json!({"properties": properties, "required": ["other"]}));
        assert_eq!(["good", "bad"].map(|name| unfit_default(&schema, name).is_some()), [false, true]);
    }
}
