//! Data as YAML, with its keys in their order and its numbers with all their digits.

use std::cell::RefCell;

use broker_core::ids;
use serde::{
    Deserializer, Serialize, Serializer,
    de::{MapAccess, Visitor},
    ser::Error,
};
use serde_json::value::RawValue;

/// The writer has no type for a number of any length. It is given `mark` for each, which is replaced afterwards.
#[derive(Clone, Copy)]
struct Part<'a> {
    json: &'a RawValue,
    mark: &'a str,
    numbers: &'a RefCell<Vec<String>>,
}

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect()
    }
}

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, writer: S) -> Result<S::Ok, S::Error> {
        let text = self.json.get();
        match text.bytes().next() {
            Some(b'{') => {
                let entries =
                    serde_json::Deserializer::from_str(text).deserialize_map(Entries).map_err(Error::custom)?;
                writer.collect_map(entries.into_iter().map(|(key, json)| (key, Part { json, ..*self })))
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(Error::custom)?;
                writer.collect_seq(items.into_iter().map(|json| Part { json, ..*self }))
            }
            Some(b'-' | b'0'..=b'9') => {
                self.numbers.borrow_mut().push(text.to_owned());
                writer.serialize_str(self.mark)
            }
            _ => serde_json::from_str::<serde_json::Value>(text).map_err(Error::custom)?.serialize(writer),
        }
    }
}

pub(crate) fn to_string(data: &impl Serialize) -> Result<String, String> {
    let json = serde_json::value::to_raw_value(data).map_err(|error| error.to_string())?;
    let (mark, numbers) = (format!("n{}", ids::random()), RefCell::default());
    let marked = serde_saphyr::to_string(&Part { json: &json, mark: &mark, numbers: &numbers });
    let marked = marked.map_err(|error| error.to_string())?;
    let numbers = numbers.take();
    let after = numbers.iter().map(String::as_str).chain([""]);
    Ok(marked.split(&mark).zip(after).flat_map(|(text, number)| [text, number]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits_and_keys_their_order() {
        let long = "9".repeat(200);
        let json = &format!(r#"{{"z":1.10,"a":[{long},-1,2e+3,"1.10",null],"m":{{}},"t":true}}"#);
        let yaml = to_string(&RawValue::from_string(json.clone()).unwrap()).unwrap();
        assert!(yaml.starts_with("z: 1.10\na:"), "{yaml}");
        let read = format_yaml::parse(&yaml).unwrap().to_exact_json();
        assert_eq!(read, serde_json::from_str::<serde_json::Value>(json).unwrap());
    }
}
