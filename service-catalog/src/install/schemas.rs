//! The schemas of the kinds, derived from their Rust types. They take the zero values that Go clients always send.

use format_json::at;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Value, json};

use crate::api::{
    BindingSpec, BrokerSpec, ClassSpec, EntryDetails, Family, InstanceSpec, Kind, PlanSpec, PolicySpec, ReferenceStyle,
    shapes::{FreeForm, ObjectName},
};

pub(super) fn of(kind: Kind) -> Value {
    let (description, spec) = match kind.family {
        Family::Broker => ("An Open Service Broker, whose catalog becomes classes and plans.", broker(kind)),
        Family::Class => ("A service that a broker offers.", entry::<ClassSpec>(kind)),
        Family::Plan => ("A variant of a service.", entry::<PlanSpec>(kind)),
        Family::Instance => ("A service that has been ordered.", instance(kind)),
        Family::Binding => ("Credentials for an instance, delivered as a Secret.", order::<BindingSpec>(kind)),
        _ => ("Who may order which cluster-wide plans, and how many.", derived::<PolicySpec>()),
    };
    let status = match kind.family {
        Family::Class | Family::Plan => derived::<EntryDetails>(),
        // A newer controller's fields must not be pruned by an older definition.
        _ => described::<FreeForm>("Written by the controller."),
    };
    let properties = json!({"spec": spec, "status": status});
    json!({"type": "object", "description": description, "required": ["spec"], "properties": properties})
}

fn derived<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(fit_to_kubernetes)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn described<T: JsonSchema>(description: &str) -> Value {
    let mut schema = derived::<T>();
    schema["description"] = description.into();
    schema
}

fn fit_to_kubernetes(schema: &mut Schema) {
    schema.remove("title");
    // Serde's defaults say how we read. The API server stores only those that a type gives as `serverDefault`.
    schema.remove("default");
    if let Some(default) = schema.remove("serverDefault") {
        schema.insert("default".to_owned(), default);
    }
    // An option is a field that may be left out, and the API server drops a null.
    if let Some(types) = schema.get("type").and_then(Value::as_array) {
        let only = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".to_owned(), only);
    }
    // Every number of this API counts something.
    if schema.get("type").is_some_and(|name| name == "integer") {
        schema.insert("format".to_owned(), "int64".into());
        schema.insert("minimum".to_owned(), 0.into());
    }
}

/// Takes a field out of an object's schema, and returns the field's own.
fn remove_field(schema: &mut Value, name: &str) -> Option<Value> {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|field| field != name);
    }
    schema.get_mut("properties")?.as_object_mut()?.remove(name)
}

fn broker(kind: Kind) -> Value {
    let mut spec = derived::<BrokerSpec>();
    if kind.namespaced {
        for login in ["basic", "bearer"] {
            let path = ["properties", "authInfo", "properties", login, "properties", "secretRef"];
            remove_field(at(&mut spec, &path), "namespace");
        }
    }
    spec
}

/// An entry's fields for its broker and its class are named after the kinds of its scope.
fn entry<T: JsonSchema>(kind: Kind) -> Value {
    let mut spec = derived::<T>();
    if kind.family == Family::Class {
        remove_field(&mut spec, "serviceClassRef");
    }
    for (family, suffix) in [(Family::Broker, "Name"), (Family::Class, "Ref")] {
        let Some(field) = remove_field(&mut spec, &(family.namespaced().field() + suffix)) else { continue };
        let name = Kind { family, ..kind }.field() + suffix;
        spec["properties"][&name] = field;
        if let Value::Array(required) = &mut spec["required"] {
            required.push(name.into());
        }
    }
    spec
}

fn order<T: JsonSchema>(kind: Kind) -> Value {
    let mut spec = derived::<T>();
    if kind.namespaced {
        let path = ["properties", "parametersFrom", "items", "properties", "secretKeyRef"];
        remove_field(at(&mut spec, &path), "namespace");
    }
    spec
}

fn instance(kind: Kind) -> Value {
    let mut spec = order::<InstanceSpec>(kind);
    if kind.namespaced {
        remove_field(&mut spec, "namespaceSelector");
        remove_field(&mut spec, "contextNamespace");
    }
    for form in ReferenceStyle::all().filter(|form| kind.namespaced || !form.namespaced) {
        for family in [Family::Class, Family::Plan] {
            let target = Kind { family, namespaced: form.namespaced };
            let fields = &mut spec["properties"];
            fields[form.field(family)] = described::<String>(&format!("The {} of a {}.", form.suffix, target.name()));
            fields[target.field() + "Ref"] = described::<ObjectName>("The object that was found. Set by admission.");
        }
    }
    spec
}

#[cfg(test)]
mod tests {
    use format_json::{entries, items, text};

    use super::*;

    fn check_structure(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        for foreign in ["$ref", "allOf", "anyOf", "oneOf", "title", "serverDefault"] {
            assert!(schema.get(foreign).is_none(), "{schema}");
        }
        for name in items(&schema["required"]) {
            assert!(schema["properties"][text(name)].is_object(), "{name} in {schema}");
        }
        for (name, field) in entries(&schema["properties"]) {
            assert!(field["description"].is_string(), "{name}");
            check_structure(field);
        }
        schema.get("items").into_iter().for_each(check_structure);
    }

    #[test]
    fn every_schema_is_structural_and_describes_each_field() {
        Kind::DEFINED.into_iter().for_each(|kind| check_structure(&of(kind)));
    }

    #[test]
    fn only_a_cluster_wide_kind_can_name_the_namespace_of_its_secret() {
        for (family, path) in [
            (Family::Broker, "authInfo/properties/basic/properties/secretRef"),
            (Family::Instance, "parametersFrom/items/properties/secretKeyRef"),
        ] {
            let path = format!("/properties/spec/properties/{path}/properties/namespace");
            assert!(of(family.cluster_wide()).pointer(&path).is_some(), "{path}");
            assert!(of(family.namespaced()).pointer(&path).is_none(), "{path}");
        }
    }

    #[test]
    fn the_api_server_gets_only_the_defaults_that_are_meant_for_it() {
        let schema = of(Family::Broker.namespaced());
        let fields = entries(&schema["properties"]["spec"]["properties"]);
        let defaults: Value = fields.filter_map(|(name, field)| Some((name, field.get("default")?.clone()))).collect();
        assert_eq!(defaults, json!({"relistBehavior": "Duration", "relistRequests": 0}));
    }
}
