//! What a Rust file takes from the root of its crate, read from its tokens.

use std::collections::BTreeSet;

/// The names that the root imports, each with the first part of its path.
pub(crate) fn of_root(source: &str) -> Vec<(String, String)> {
    let tokens = tokens(source);
    let mut names = Vec::new();
    for statement in tokens.split(|token| *token == ";") {
        let Some(start) = statement.iter().position(|token| *token == "use") else { continue };
        let mut path = statement[start + 1..].iter().filter(|token| !matches!(**token, "crate" | "self" | "::"));
        if let Some(module) = path.next() {
            let words = path.filter(|token| token.starts_with(char::is_alphabetic));
            names.extend(words.map(|name| (name.to_string(), module.to_string())));
        }
    }
    names
}

/// The names in the root that a module reaches by `crate::` or `super::`. It is `depth` levels below the root.
pub(crate) fn from_root(source: &str, depth: usize) -> BTreeSet<String> {
    let tokens = tokens(source);
    let mut names = BTreeSet::new();
    // For each brace that is open, whether it is a module's.
    let mut braces = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let (before, rest) = tokens.split_at(index);
        match *token {
            "{" => braces.push(matches!(before, [.., "mod", _])),
            "}" => _ = braces.pop(),
            "crate" if rest.get(1) == Some(&"::") => names.extend(first_names(&rest[2..])),
            "super" if before.last() != Some(&"::") => {
                let steps = rest.chunks(2).take_while(|step| *step == ["super", "::"]).count();
                if steps == depth + braces.iter().filter(|is_module| **is_module).count() {
                    names.extend(first_names(&rest[2 * steps..]));
                }
            }
            _ => {}
        }
    }
    names
}

/// How a path starts, or how each path of a group in braces does.
fn first_names(tokens: &[&str]) -> Vec<String> {
    if tokens.first() != Some(&"{") {
        return Vec::from_iter(tokens.first().map(|name| name.to_string()));
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, _) => break,
            (1, "{" | ",") => names.push(pair[1].to_owned()),
            _ => {}
        }
    }
    names
}

/// A comment or a literal is one token, so that nothing inside it is taken for code.
fn tokens(source: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), source.trim_start());
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest).unwrap_or(rest.len()));
        if !token.starts_with("//") && !token.starts_with("/*") {
            tokens.push(token);
        }
        rest = after.trim_start();
    }
    tokens
}

/// `None` if the first token has no end.
fn token_length(text: &str) -> Option<usize> {
    let through = |from: usize, end: &str| Some(from + text.get(from..)?.find(end)? + end.len());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let raw = text.strip_prefix('r').or(text.strip_prefix("br")).and_then(|rest| rest.split_once('"'));
    if let Some((hashes, body)) = raw.filter(|(hashes, _)| hashes.bytes().all(|byte| byte == b'#')) {
        return through(text.len() - body.len(), &format!("\"{hashes}"));
    }
    let mut characters = text.chars();
    match (characters.next()?, characters.next(), characters.next()) {
        ('/', Some('/'), _) => through(2, "\n"),
        ('/', Some('*'), _) => through(2, "*/"),
        (':', Some(':'), _) => Some(2),
        ('"', ..) => string_length(text),
        ('\'', Some('\\'), _) => through(3, "'"),
        ('\'', Some(character), Some('\'')) => Some(character.len_utf8() + 2),
        (first, ..) if is_word(first) => text.find(|c| !is_word(c)),
        (first, ..) => Some(first.len_utf8()),
    }
}

fn string_length(text: &str) -> Option<usize> {
    let mut characters = text.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (index, '"') => return Some(index + 1),
            _ => {}
        }
    }
}
