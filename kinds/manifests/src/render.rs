//! The objects of one instance.

use broker_core::Fault;
use format_json::{items, items_mut, text};
use serde_json::Value;
use service_definition::{Instance, Kept, holds_expression};

use crate::{MANIFESTS, isolation, patch};

/// Kubernetes takes only text in these places, and a parameter may be a number.
fn numbers_as_text(key: &str, value: &mut Value) {
    let to_text = |value: &mut Value| {
        if value.is_number() || value.is_boolean() {
            *value = value.to_string().into();
        }
    };
    if key == "env" {
        items_mut(Some(value)).iter_mut().filter_map(|variable| variable.get_mut("value")).for_each(to_text);
    }
    match value {
        Value::Object(fields) if ["stringData", "data"].contains(&key) => fields.values_mut().for_each(to_text),
        Value::Array(list) if ["args", "command"].contains(&key) => list.iter_mut().for_each(to_text),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(inner, field)| numbers_as_text(inner, field));
        }
        Value::Array(list) => list.iter_mut().for_each(|item| numbers_as_text("", item)),
        _ => {}
    }
}

/// Those of the instance called `name`, from a service's payload. `kept` learns the names that could change.
pub fn render(
    payload: &Value,
    instance: &Instance,
    name: &str,
    namespace: &str,
    kept: &mut Kept,
) -> Result<Vec<Value>, Fault> {
    let (values, mut objects) = (instance.values()?, Vec::new());
    for written in items(&payload[MANIFESTS]) {
        let (key, mut object) = (patch::key(written), instance.fill(written)?);
        match values.get(&key) {
            Some(Value::Null) => continue,
            changes => changes.into_iter().for_each(|changes| patch::merge(&mut object, changes)),
        }
        // An operator's own fields keep their types.
        if !text(&object["apiVersion"]).contains('.') {
            numbers_as_text("", &mut object);
        }
        let replacement = instance.written_values()[&key]["metadata"]["name"].as_str();
        let (written_name, own_name) =
            (replacement.unwrap_or(text(&written["metadata"]["name"])), text(&object["metadata"]["name"]));
        let entry = format!("name.{key}");
        if kept.get(&entry).is_some_and(|before| before != own_name) {
            return Err(Fault::permanent(format!("{key} would get another name, which would replace it and its data")));
        } else if replacement.is_some() || holds_expression(written_name) {
            kept.insert(entry, own_name.to_owned());
        }
        // Only the author's own words decide whether a name is the instance's alone.
        let is_own = isolation::is_own(written_name);
        objects.push((object, is_own));
    }
    Ok(isolation::set_apart(objects, name, namespace))
}
