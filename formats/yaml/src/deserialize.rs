//! Serde over the tree. Messages never repeat a scalar, which may be a password.

use std::collections::HashSet;

use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

use super::{Error, Kind, Node};

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(cause: T) -> Self {
        Self::at(0, cause.to_string())
    }

    fn invalid_type(_: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }
}

impl Error {
    /// Places an error that arose in `node`, which its parent holds under `key`.
    pub fn within(mut self, node: &Node, key: &str) -> Self {
        if self.line == 0 {
            self.line = node.line;
        }
        let separator = if key.is_empty() || self.key.is_empty() { "" } else { "." };
        self.key = format!("{key}{separator}{}", self.key);
        self
    }
}

fn expected(what: &str) -> Error {
    Error::at(0, format!("expected {what}"))
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.kind {
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
            Kind::Scalar { text, .. } => match self.to_json() {
                Value::Null => visitor.visit_unit(),
                Value::Bool(value) => visitor.visit_bool(value),
                Value::Number(number) => number.deserialize_any(visitor).map_err(de::Error::custom),
                _ => visitor.visit_borrowed_str(text),
            },
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.to_json().as_bool().ok_or_else(|| expected("true or false, without quotes"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(if self.is_null() { "" } else { self.text().ok_or_else(|| expected("text"))? })
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.kind {
            Kind::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            _ if self.is_null() => visitor.visit_seq(Items([].iter().enumerate())),
            _ => Err(expected("a list")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !matches!(self.kind, Kind::Map(_)) && !self.is_null() {
            return Err(expected("keys with values"));
        }
        visitor.visit_map(Entries { rest: self.entries().into_iter(), current: None, seen: HashSet::new() })
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    /// Names a unit variant, in any case.
    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        let text = self.text().unwrap_or_default();
        let name = names.iter().copied().find(|name| name.eq_ignore_ascii_case(text));
        visitor.visit_enum(name.map_or_else(|| text.to_lowercase(), str::to_owned).into_deserializer())
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_u64(self.to_json().as_u64().ok_or_else(|| expected("a whole number, without quotes"))?)
    }

    fn deserialize_u16<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_u64(visitor)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u32 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

struct Items<'de>(std::iter::Enumerate<std::slice::Iter<'de, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some((index, node)) = self.0.next() else { return Ok(None) };
        seed.deserialize(node).map(Some).map_err(|error| error.within(node, &index.to_string()))
    }
}

struct Entries<'de> {
    rest: std::vec::IntoIter<(&'de str, &'de Node)>,
    current: Option<(&'de str, &'de Node)>,
    seen: HashSet<&'de str>,
}

impl<'de> de::MapAccess<'de> for Entries<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.current = self.rest.next();
        let Some((key, node)) = self.current else { return Ok(None) };
        if !self.seen.insert(key) {
            return Err(Error::at(0, "this key is given twice").within(node, key));
        }
        seed.deserialize(key.into_deserializer()).map(Some).map_err(|error: Error| error.within(node, key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (key, node) = self.current.take().ok_or_else(|| expected("a key"))?;
        seed.deserialize(node).map_err(|error| error.within(node, key))
    }
}
