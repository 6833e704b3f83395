//! What Go's YAML readers take and the specification does not. Files made for the Automation Broker, `oc` and Helm have it.

use granit_parser::{ErrorKind, ScanError};

/// The text with the place of `error` put right, on the same lines, if Go reads it as it is.
pub(crate) fn mend(text: &str, error: &ScanError) -> Option<String> {
    let (before, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let mended = match error.kind() {
        ErrorKind::TabInBlockIndentation => return without_tabs_in_brackets(text, before.rfind('\n')? + 1),
        ErrorKind::TabInPlainScalar => return without_tabs_in_brackets(text, before.len() + rest.find('\n')? + 1),
        ErrorKind::CommentNotSeparated => format!(" {rest}"),
        ErrorKind::UnknownQuotedScalarEscape => without_escaped_apostrophes(rest.strip_prefix('"')?)?,
        _ => return None,
    };
    Some(format!("{before}{mended}"))
}

/// Between brackets, indentation has no meaning. The parser does not say where it is, but the marks around the line do.
fn without_tabs_in_brackets(text: &str, line_start: usize) -> Option<String> {
    let (before, line) = text.split_at(line_start);
    let (indentation, rest) = line.split_at(line.find(|character| !matches!(character, ' ' | '\t'))?);
    let is_in_brackets = before.trim_end().ends_with([',', '[', '{']) || rest.starts_with([']', '}']);
    (is_in_brackets && indentation.contains('\t')).then(|| format!("{before}{}{rest}", indentation.replace('\t', " ")))
}

/// To Go these are line ends too, so at either end of a line they do nothing.
pub(crate) fn without_unicode_line_ends(text: &str) -> String {
    let is_end = |character| matches!(character, '\u{85}' | '\u{2028}' | '\u{2029}');
    let parts = text.split_inclusive(['\r', '\n']).flat_map(|line| {
        let (content, end) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
        [content.trim_matches(is_end), end]
    });
    parts.collect()
}

/// Takes what follows an opening double quote.
fn without_escaped_apostrophes(inside: &str) -> Option<String> {
    let (mut mended, mut characters) = (String::from('"'), inside.chars());
    while let Some(character) = characters.next() {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('\'')) => mended.push('\''),
            (_, escaped) => mended.extend([character].into_iter().chain(escaped)),
        }
        if character == '"' {
            break;
        }
    }
    mended += characters.as_str();
    (mended.len() <= inside.len()).then_some(mended)
}
