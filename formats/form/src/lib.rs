//! A plan's JSON Schema as the fields of a form, for a page and a terminal alike.
//!
//! ```
//! use format_form::{Form, ValueType};
//! use serde_json::json;
//!
//! let schema = json!({"properties": {"size": {"type": "integer", "title": "Size"}}, "required": ["size"]});
//! let size = Form::new(&schema, &json!(null)).field("size").value_type();
//! assert_eq!(size, ValueType::Integer);
//! ```

mod field;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use field::Widget;
pub use field::{Field, ValueType};
use format_json::{entries, items, text};
use serde_json::Value;

/// The schema of one call's parameters, with what its plan says of how to show them.
#[derive(Debug, Clone, Copy)]
pub struct Form<'a> {
    schema: &'a Value,
    layout: &'a Value,
}

/// The most guarded widget that any entry below `layout` gives a parameter.
fn widget_in(layout: &Value, name: &str) -> Widget {
    let own = if layout["key"] == name { Widget::of(layout) } else { Widget::Plain };
    let inner = items(layout).iter().chain(entries(layout).map(|(_, inner)| inner));
    inner.map(|inner| widget_in(inner, name)).fold(own, Widget::max)
}

impl<'a> Form<'a> {
    /// `layout` is an `openshift_form_definition`, or null. Only [`fields`](Self::fields) needs the definition itself:
    /// for the rest, anything that holds it will do, such as the plan's metadata.
    pub fn new(schema: &'a Value, layout: &'a Value) -> Self {
        Self { schema, layout }
    }

    /// The names of the parameters that the schema declares.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        entries(&self.schema["properties"]).map(|(name, _)| name.as_str())
    }

    /// The names of those that it requires.
    pub fn required(self) -> impl Iterator<Item = &'a str> {
        items(&self.schema["required"]).iter().map(text)
    }

    /// Whether it may take names that it does not declare.
    pub fn takes_other_names(self) -> bool {
        self.schema["additionalProperties"] != false || !self.schema["patternProperties"].is_null()
    }

    /// One parameter. If it is not declared, it takes any text.
    pub fn field(self, name: &'a str) -> Field<'a> {
        self.field_in(None, name, widget_in(self.layout, name))
    }

    /// Each declared parameter once: those of the layout in its order, then the required ones, then the rest.
    pub fn fields(self) -> Vec<Field<'a>> {
        let mut left: BTreeSet<_> = self.names().collect();
        let mut fields = Vec::new();
        items(self.layout).iter().for_each(|entry| self.lay_out(entry, None, &mut fields));
        fields.extend(self.required().chain(self.names()).map(|name| self.field_in(None, name, Widget::Plain)));
        fields.retain(|field| left.remove(field.name));
        fields
    }

    /// An entry is a name, an object with a `key`, or a group with `items`.
    fn lay_out(self, entry: &'a Value, group: Option<&'a str>, fields: &mut Vec<Field<'a>>) {
        for inner in items(&entry["items"]) {
            self.lay_out(inner, entry["title"].as_str().or(group), fields);
        }
        let name = entry.as_str().or(entry["key"].as_str());
        fields.extend(name.map(|name| self.field_in(group, name, Widget::of(entry))));
    }

    fn field_in(self, group: Option<&'a str>, name: &'a str, widget: Widget) -> Field<'a> {
        let is_required = self.required().any(|required| required == name);
        Field { name, schema: &self.schema["properties"][name], group, is_required, widget }
    }
}
