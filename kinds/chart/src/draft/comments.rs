//! The keys that `values.yaml` has only in comments. Prose gives some too, which then land nowhere.

/// Each key's path, and the text after its colon.
pub(super) fn commented(values: &str) -> Vec<(Vec<String>, &str)> {
    [read(values, 0), read(values, 2)].concat()
}

/// An example right below `key: {}` may or may not be indented as its content. It is read `deeper` by this much.
fn read(values: &str, deeper: usize) -> Vec<(Vec<String>, &str)> {
    let (mut found, mut real, mut open, mut shift) = (Vec::new(), Vec::<(usize, &str)>::new(), Vec::new(), 0);
    let indentation = |text: &str| text.len() - text.trim_start().len();
    for line in values.lines() {
        let is_comment = line.trim_start().starts_with('#');
        if !is_comment {
            shift = if line.trim_end().ends_with(": {}") { deeper } else { 0 };
        }
        let content = line.trim_start().trim_start_matches('#');
        // Some put a space after the sign, and some do not.
        let depth = indentation(line) + if is_comment { indentation(content) / 2 * 2 + shift } else { 0 };
        let (key, rest) = match content.trim().split_once(':') {
            _ if content.trim().starts_with("- ") => ("-", ""),
            Some((key, rest)) if is_key(key) && (rest.is_empty() || rest.starts_with(' ')) => (key, rest),
            _ => continue,
        };
        let above = if is_comment { &mut open } else { &mut real };
        above.retain(|(outer, _)| *outer < depth);
        above.push((depth, key));
        match is_comment {
            true if open.iter().any(|(_, key)| *key == "-") => {}
            true => found.push((open.iter().map(|(_, key)| (*key).to_owned()).collect(), rest)),
            false => open.clone_from(&real),
        }
    }
    found
}

/// `Example:` is none.
fn is_key(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        && (text.starts_with(|first: char| first.is_ascii_lowercase()) || text.contains('_'))
}
