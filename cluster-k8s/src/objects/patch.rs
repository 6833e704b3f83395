//! Merge patches that bring an object up to date, and take that back.
//!
//! Server-side apply would refuse the misplaced fields that published templates are full of, and
//! does not work on several OpenShift kinds. So each object remembers which fields were set.

use format_json::{at, entries, is_blank, take, text};
use serde_json::Value;

use super::containers;

/// The keys that were last set, without their values.
const FIELDS: &str = "chandler.io/fields";

fn outline(value: &Value) -> Value {
    entries(value).map(|(key, value)| (key, outline(value))).collect()
}

/// Records in an object which fields it sets.
pub(super) fn remember_fields(object: &mut Value) {
    at(object, &["metadata", "annotations", FIELDS]).take();
    let fields = outline(object).to_string();
    *at(object, &["metadata", "annotations", FIELDS]) = fields.into();
}

fn clear_dropped(patch: &mut Value, earlier: &Value) {
    let Some(patch) = patch.as_object_mut() else { return };
    for (key, earlier) in entries(earlier) {
        clear_dropped(patch.entry(key).or_insert(Value::Null), earlier);
    }
}

/// Sets what `wanted` has, clears what it no longer has, and leaves other fields alone.
pub(super) fn towards(wanted: &Value, live: &Value) -> Value {
    let mut patch = wanted.clone();
    clear_dropped(
        &mut patch,
        &serde_json::from_str(text(&live["metadata"]["annotations"][FIELDS])).unwrap_or_default(),
    );
    // A patch replaces the whole list, and a blank image is one that a trigger fills in.
    let running = containers(live);
    for (pointer, container) in containers(wanted).into_iter().filter(|(_, container)| is_blank(&container["image"])) {
        let same = running.iter().find(|(_, running)| running["name"] == container["name"]);
        if let Some(((_, same), target)) = same.zip(patch.pointer_mut(&pointer)) {
            *at(target, &["image"]) = same["image"].clone();
        }
    }
    // A Pod's lists hold what admission added, and cannot be replaced.
    if super::is(wanted, "", "Pod") && holds(&live["spec"], &wanted["spec"]) {
        take(&mut patch, &["spec"]);
    }
    // The server's defaults for one strategy are invalid for the other.
    for field in ["strategy", "updateStrategy"] {
        if ["Recreate", "OnDelete"].contains(&text(&wanted["spec"][field]["type"])) && super::pod_spec(wanted).is_some()
        {
            at(&mut patch, &["spec", field, "rollingUpdate"]).take();
        }
    }
    // The server refuses a patch for an object that has been replaced meanwhile.
    *at(&mut patch, &["metadata", "uid"]) = live["metadata"]["uid"].clone();
    patch
}

/// The patch that puts back what `patch` changes in `live`, if it changes anything.
pub(super) fn inverse(patch: &Value, live: &Value) -> Option<Value> {
    if !patch.is_object() || !live.is_object() {
        return (patch != live).then(|| live.clone());
    }
    let changed: Value = entries(patch).filter_map(|(key, value)| Some((key, inverse(value, &live[key])?))).collect();
    (!is_blank(&changed)).then_some(changed)
}

/// Whether `live` has all that `wanted` has, and perhaps more.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(_) => entries(wanted).all(|(key, wanted)| holds(&live[key], wanted)),
        Value::Array(all) => all.iter().enumerate().all(|(index, wanted)| holds(&live[index], wanted)),
        _ => live == wanted || (live.is_null() && is_blank(wanted)),
    }
}
