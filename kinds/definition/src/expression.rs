//! `${.PATH}` in text: a path in kubectl's JSONPath.

use format_jsonpath::Part;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

/// No shell has a variable that starts so.
const OPENING: &str = "${.";
/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// With its braces.
    Path(&'a str),
}

/// The length of the `{…}` that `text` starts with. A filter may quote a brace.
fn braced_length(text: &str) -> Option<usize> {
    let mut quote = None;
    let is_end = |(_, next): &(usize, char)| {
        match (quote, *next) {
            (None, '"' | '\'') => quote = Some(*next),
            (Some(open), _) if open == *next => quote = None,
            _ => {}
        }
        quote.is_none() && *next == '}'
    };
    text.char_indices().find(is_end).map(|(index, _)| index + 1)
}

pub(crate) fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some(start) = text.find(OPENING) {
        let (before, braced) = (&text[..start], &text[start + 1..]);
        if before.ends_with('$') {
            pieces.push(Piece::Text(before));
            text = braced;
            continue;
        }
        let (path, rest) = braced.split_at(braced_length(braced).ok_or("an expression lacks its closing `}`")?);
        pieces.extend([Piece::Text(before), Piece::Path(path)]);
        text = rest;
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

/// Whether a text depends on the instance.
pub fn holds_expression(text: &str) -> bool {
    pieces(text).is_ok_and(|pieces| pieces.iter().any(|piece| matches!(piece, Piece::Path(_))))
}

/// Refuses a user's text that a node would evaluate in a container's arguments or variables.
pub fn check_text(text: &str) -> Result<(), &'static str> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it));
    match text.split("$(").skip(1).any(|rest| rest.split_once(')').is_some_and(|(name, _)| is_name(name))) {
        true => Err("cannot hold `$(NAME)`, which Kubernetes would replace by a variable"),
        false => Ok(()),
    }
}

/// Two texts that are harmless apart could make an opening together.
fn join(filled: &mut String, next: &str) -> Result<(), String> {
    if [('{', '{'), ('$', '(')].iter().any(|(last, first)| filled.ends_with(*last) && next.starts_with(*first)) {
        return Err("a value and its neighbour would make `{{` or `$(`, which could be evaluated".to_owned());
    }
    *filled += next;
    Ok(())
}

pub(crate) fn look_up(path: &str, scope: &Value) -> Result<Option<Value>, String> {
    let parts = format_jsonpath::evaluate(path, scope).map_err(|error| format!("${path}: {error}"))?;
    match parts.first() {
        Some(Part::Matches(found)) if found.len() > 1 => Err(format!("${path} has {} values", found.len())),
        Some(Part::Matches(found)) => Ok(found.first().copied().filter(|value| !value.is_null()).cloned()),
        _ => Ok(None),
    }
}

fn starts_with_scheme(text: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|next| next.is_ascii_alphanumeric() || "+-.:".contains(next))
    };
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// `None` if the text is one expression, which has no value. What an expression gives is never read again.
fn fill_text(text: &str, scope: &Value) -> Result<Option<Value>, String> {
    let (pieces, mut filled) = (pieces(text)?, String::new());
    if let [Piece::Path(only)] = pieces[..] {
        return look_up(only, scope);
    }
    let is_uri = starts_with_scheme(text);
    for piece in pieces {
        let value = match piece {
            Piece::Text(text) => {
                join(&mut filled, text)?;
                continue;
            }
            Piece::Path(path) => match look_up(path, scope)? {
                Some(Value::String(text)) => text,
                Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
                Some(_) => return Err(format!("${path} is a list or an object, and stands in text")),
                None => return Err(format!("${path} has no value")),
            },
        };
        if is_uri { filled.extend(utf8_percent_encode(&value, RESERVED)) } else { join(&mut filled, &value)? }
    }
    Ok(Some(filled.into()))
}

/// `value` with the expressions in its texts replaced. An entry or an item that gets no value is left out.
pub(crate) fn fill(value: &Value, scope: &Value) -> Result<Option<Value>, String> {
    match value {
        Value::String(text) => fill_text(text, scope),
        Value::Array(items) => {
            items.iter().filter_map(|item| fill(item, scope).transpose()).collect::<Result<_, _>>().map(Some)
        }
        Value::Object(entries) => {
            let mut filled = Map::new();
            for (key, value) in entries {
                filled.extend(fill(value, scope)?.map(|value| (key.clone(), value)));
            }
            Ok(Some(filled.into()))
        }
        scalar => Ok(Some(scalar.clone())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_expressions_are_replaced_and_a_whole_one_keeps_its_type() {
        let scope = json!({"n": 3, "brace": "{", "text": "${.n}", "ports": [{"name": "a}", "port": 1}, {"name": "b", "port": 2}]});
        for (text, expected) in [
            ("${.n}", Ok(Some(json!(3)))),
            ("${.n}Gi", Ok(Some(json!("3Gi")))),
            ("${HOME} {.n} $${.n}", Ok(Some(json!("${HOME} {.n} ${.n}")))),
            ("is ${.text}", Ok(Some(json!("is ${.n}")))),
            (r#"${.ports[?(@.name=="a}")].port}"#, Ok(Some(json!(1)))),
            ("${.absent}", Ok(None)),
            ("a ${.absent}", Err("${.absent} has no value")),
            ("${.ports[*].port}", Err("${.ports[*].port} has 2 values")),
            ("a ${.ports}", Err("${.ports} is a list or an object, and stands in text")),
            ("${.brace}${.brace}", Err("a value and its neighbour would make `{{` or `$(`, which could be evaluated")),
            ("${.n", Err("an expression lacks its closing `}`")),
        ] {
            assert_eq!(fill(&json!(text), &scope), expected.map_err(str::to_owned), "{text}");
        }
        assert_eq!(fill(&json!({"a": "${.absent}", "b": null}), &scope), Ok(Some(json!({"b": null}))));
    }

    #[test]
    fn only_a_reference_to_a_variable_is_refused() {
        assert_eq!(
            ["a$(ROOT_PASSWORD)", "$(", "$(a b)", "$ (A)"].map(|text| check_text(text).is_ok()),
            [false, true, true, true]
        );
    }

    proptest! {
        #![proptest_config(test_strategies::seeded())]

        #[test]
        fn a_uri_holds_any_password(password in ".*") {
            let uri = fill(&json!("jdbc:sql://app:${.password}@db/app"), &json!({"password": password})).unwrap().unwrap();
            let encoded = uri.as_str().unwrap().strip_prefix("jdbc:sql://app:").unwrap().strip_suffix("@db/app").unwrap();
            prop_assert!(!encoded.contains(['@', '/', ':', '?', '#', '&', '+', ' ']));
            prop_assert_eq!(percent_encoding::percent_decode_str(encoded).decode_utf8().unwrap(), password);
        }

        #[test]
        fn no_text_panics(text in r#"[$\{\}.a"'\[\]é]{0,24}"#) {
            let is_plain = !text.contains(OPENING);
            let filled = fill(&json!(text), &json!({"a": 1}));
            prop_assert!(!is_plain || filled == Ok(Some(json!(text))));
        }
    }
}
