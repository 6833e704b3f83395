//! Reading and changing untyped JSON, whatever shape it turns out to have.

use serde_json::{Map, Value};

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
