//! Reading and changing untyped JSON, whatever shape it turns out to have.

use serde::de::DeserializeOwned;
use serde_json::{Map, Number, Value};

/// A string's text. Any other value has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list's items. Any other value has none.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A list's items, to be changed.
pub fn items_mut(value: Option<&mut Value>) -> &mut [Value] {
    value.and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// An object's entries. Any other value has none.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The value at a path of keys, with objects made on the way. Indexing would panic at a non-object.
pub fn at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Map::new().into();
        }
        &mut value[*key]
    })
}

/// Removes the entry at a path of keys, and returns it or null.
pub fn take(value: &mut Value, path: &[&str]) -> Value {
    let Some((last, parents)) = path.split_last() else { return Value::Null };
    let parent = parents.iter().try_fold(value, |value, key| value.get_mut(key));
    parent.and_then(|parent| parent.as_object_mut()?.remove(*last)).unwrap_or_default()
}

/// Whether a value says nothing: null, false, or an empty string, list or object.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        _ => false,
    }
}

/// The same value without the null entries of its objects.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(entries) => entries
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

/// Whether it is a number that is written without a fraction or an exponent, however long.
pub fn is_integer(value: &Value) -> bool {
    value.as_number().is_some_and(|number| !number.as_str().contains(['.', 'e', 'E']))
}

/// The value as a reader with 64-bit numbers has it, such as Go or release 0.1. `1.10` becomes `1.1`.
pub fn rounded(value: &Value) -> Value {
    match value {
        Value::Number(number) if !number.is_i64() && !number.is_u64() => {
            number.as_f64().and_then(Number::from_f64).unwrap_or_else(|| number.clone()).into()
        }
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key, rounded(value))).collect(),
        other => other.clone(),
    }
}

/// Reads a type that has flattened fields. `from_value` fails for those at any integer of 65 to 128 bits.
pub fn read<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    serde_json::from_str(&value.to_string())
}

/// Whether an entry has, or holds, a key by which serde_json marks its own types. It could be written and never read.
pub fn is_reserved((key, value): (&String, &Value)) -> bool {
    fn holds_one(value: &Value) -> bool {
        items(value).iter().any(holds_one) || entries(value).any(is_reserved)
    }
    key.starts_with("$serde_json::") || holds_one(value)
}

/// At least the number of values inside a JSON text, found without the memory that reading it would take.
pub fn most_values(text: &[u8]) -> usize {
    let (mut count, mut is_quoted, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b'[' | b'{' | b',' if !is_quoted => count += 1,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_made_or_missed_whatever_stands_in_its_way() {
        let mut value = json!({"a": [1], "b": {"c": 2}});
        *at(&mut value, &["a", "x"]) = 3.into();
        assert_eq!([take(&mut value, &["b", "c"]), take(&mut value, &["a", "x", "y"])], [json!(2), Value::Null]);
        assert_eq!(value, json!({"a": {"x": 3}, "b": {}}));
    }

    #[test]
    fn only_rounding_changes_a_numbers_digits() {
        let exact: Value = "[1.10, 123456789012345678901234567890, 7]".parse().unwrap();
        assert_eq!(items(&exact).iter().map(is_integer).collect::<Vec<_>>(), [false, true, true]);
        assert_eq!(rounded(&exact), json!([1.1, 1.2345678901234568e29, 7]));
    }

    #[test]
    fn values_are_counted_outside_text_alone() {
        assert_eq!(most_values(br#"{"a": [1, 2], "b": "\",[{"}"#), 4);
    }
}
