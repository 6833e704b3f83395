//! What an unquoted scalar means in YAML 1.1.

use serde_json::{Number, Value};

pub(crate) fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

pub(crate) fn resolve(text: &str) -> Value {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if is_null(text) => Value::Null,
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

/// As [`resolve`], but a number that JSON can spell keeps its digits.
pub(crate) fn resolve_exactly(text: &str) -> Value {
    match resolve(text) {
        Value::Number(rounded) => text.parse().unwrap_or(rounded).into(),
        other => other,
    }
}

fn number(text: &str) -> Option<Value> {
    let digits = match text.as_bytes() {
        [b'.', b'0'..=b'9', ..] | [b'0'..=b'9' | b'-' | b'+', ..] => text.replace('_', "").to_ascii_lowercase(),
        _ => return None,
    };
    let unsigned = digits.strip_prefix(['-', '+']).unwrap_or(&digits);
    let (radix, start) = match unsigned.as_bytes() {
        [b'0', b'x', ..] => (16, 2),
        [b'0', b'o', ..] => (8, 2),
        [b'0', b'b', ..] => (2, 2),
        [b'0', _, ..] => (8, 1),
        _ => (10, 0),
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    // Rust would take a sign here too, and read `0+1` as 1.
    let whole = u64::from_str_radix(&unsigned[start..], radix).ok().filter(|_| !unsigned.contains('+'));
    let whole = whole.and_then(|whole| Number::from_i128(i128::from(whole) * sign));
    whole
        .filter(|whole| whole.is_i64() || whole.is_u64())
        .or_else(|| Number::from_f64(digits.parse().ok()?))
        .map(Value::Number)
}
