//! Merges a definition's values into an object.

use format_json::{at, entries, items, take, text};
use serde_json::Value;

/// The key of `values` that changes this object.
pub(crate) fn key(object: &Value) -> String {
    format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

fn is_named_list(value: &Value) -> bool {
    !items(value).is_empty() && items(value).iter().all(|item| item["name"].is_string())
}

pub(crate) fn merge(object: &mut Value, changes: &Value) {
    let are_named_lists = is_named_list(object) && is_named_list(changes);
    match object {
        Value::Array(list) if are_named_lists => {
            for change in items(changes) {
                match list.iter_mut().find(|item| item["name"] == change["name"]) {
                    Some(item) => merge(item, change),
                    None => list.push(change.clone()),
                }
            }
        }
        Value::Object(_) if changes.is_object() => {
            for (key, change) in entries(changes) {
                if change.is_null() { drop(take(object, &[key])) } else { merge(at(object, &[key]), change) }
            }
        }
        _ => *object = changes.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn named_items_are_merged_and_other_lists_replaced() {
        let mut object = json!({"env": [{"name": "a", "value": "1"}, {"name": "b"}], "args": ["x"], "gone": 1});
        merge(&mut object, &json!({"env": [{"name": "b", "value": "2"}, {"name": "c"}], "args": ["y"], "gone": null}));
        let env = json!([{"name": "a", "value": "1"}, {"name": "b", "value": "2"}, {"name": "c"}]);
        assert_eq!(object, json!({"env": env, "args": ["y"]}));
    }
}
