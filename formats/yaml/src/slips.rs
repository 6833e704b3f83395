//! What people write and do not mean.

use std::collections::BTreeSet;

use granit_parser::{ErrorKind, ScanError};

use super::{Error, Kind, MERGE_KEY, Node};

const MAX_WARNINGS: usize = 100;
const COMMENT: &str = "a comment starts with `#`";

/// Text copied from a web page has these, and YAML takes them for letters.
fn is_invisible(character: char) -> bool {
    !character.is_ascii() && (character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}'))
}

/// The first invisible character that stands where a space would mean something.
fn false_space(text: &str) -> Option<String> {
    if text.is_ascii() {
        return None;
    }
    let after_marks = text.match_indices(':').filter_map(|(index, _)| text[index + 1..].chars().next());
    let mut places = text.trim_start_matches('-').chars().take(1).chain(after_marks).chain(text.chars().next_back());
    let found = places.find(|character| is_invisible(*character))?;
    Some(format!("U+{:04X} looks like a space or like nothing, and is read as a letter; retype it", u32::from(found)))
}

fn slip_in_key(key: &str, value: &Node) -> Option<String> {
    // The parser gives a missing value as `~`.
    let has_no_value = matches!(&value.kind, Kind::Scalar { text, plain: true } if ["", "~"].contains(&text.as_str()));
    if has_no_value && key.trim_end_matches(':').contains(':') {
        return Some("put a space after `:`".to_owned());
    }
    // In JSON, such a comment becomes a part of the next key.
    let is_comment = (key.starts_with("//") || key.starts_with("/*")) && key.ends_with('"');
    false_space(key).or_else(|| is_comment.then(|| COMMENT.to_owned()))
}

/// A syntax error, with its likely cause. The parser notices some only a line later.
pub(crate) fn explain(text: &str, error: &ScanError) -> Error {
    let (line, info) = (error.marker().line(), error.info());
    let near = text.lines().zip(1..).skip(line.saturating_sub(2)).take(2);
    let mut hints = near.filter_map(|(written, number)| {
        let cause = match written.trim_matches([' ', '\t']) {
            code if code.starts_with("```") => "remove this Markdown fence".to_owned(),
            code if code.starts_with("//") => COMMENT.to_owned(),
            code => false_space(code)?,
        };
        Some(Error::at(number, format!("{cause} ({info})")))
    });
    hints.next().unwrap_or_else(|| match error.kind() {
        ErrorKind::UnknownQuotedScalarEscape => Error::at(line, format!("{info}; use single quotes around a `\\`")),
        // The parser names the line of the value before.
        ErrorKind::TabInPlainScalar => {
            let is_tabbed = |(written, _): &(&str, usize)| written.trim_start_matches(' ').starts_with('\t');
            let tabbed = text.lines().zip(1..).skip(line).find(is_tabbed);
            Error::at(tabbed.map_or(line, |(_, number)| number), "indent with spaces, not with tabs")
        }
        _ => Error::at(line, info),
    })
}

impl Node {
    /// All in this value that is valid YAML and looks like a slip, such as a repeated key.
    pub fn slips(&self) -> Vec<Error> {
        let mut found = Vec::new();
        self.find_slips("", &mut found);
        found
    }

    fn find_slips(&self, key: &str, found: &mut Vec<Error>) {
        if found.len() > MAX_WARNINGS {
            return;
        }
        let slip = |node: &Node, key: &str, cause| Error { line: node.line, key: key.to_owned(), cause };
        match &self.kind {
            Kind::Scalar { text, plain } => {
                found.extend(false_space(text).filter(|_| *plain).map(|cause| slip(self, key, cause)));
            }
            Kind::List(items) => items.iter().for_each(|item| item.find_slips(key, found)),
            Kind::Map(entries) => {
                let mut seen = BTreeSet::new();
                for (key, node) in entries {
                    if entries.len() > 1 && key != MERGE_KEY && !seen.insert(key) {
                        found.push(slip(node, key, "this key is given twice".to_owned()));
                    }
                    // What follows the colon may be a password.
                    let name = key.split(':').next().unwrap_or_default();
                    found.extend(slip_in_key(key, node).map(|cause| slip(node, name, cause)));
                    node.find_slips(key, found);
                }
            }
        }
    }
}

/// Puts warnings in the file's order, each once, and no more than anyone would read.
pub fn tidy(mut warnings: Vec<Error>) -> Vec<Error> {
    warnings.sort_by(|a, b| (a.line, &a.key, &a.cause).cmp(&(b.line, &b.key, &b.cause)));
    warnings.dedup();
    if let Some(line) = warnings.get(MAX_WARNINGS).map(|next| next.line) {
        warnings.truncate(MAX_WARNINGS);
        warnings.push(Error::at(line, "further warnings are left out"));
    }
    warnings
}

impl Error {
    /// A key that seems to be missing may be there, with an invisible character beside it.
    pub fn or_slip(mut self, root: &Node) -> Self {
        if let Some(slip) = root.slips().into_iter().find(|slip| slip.cause.starts_with("U+")) {
            self.cause = format!("{}; see {slip}", self.cause);
        }
        self
    }
}
