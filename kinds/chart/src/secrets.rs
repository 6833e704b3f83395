//! Which of a chart's parameters a fetch leaves out.

use std::collections::BTreeSet;

use broker_core::is_secret_name;
use format_json::{entries, items, text};
use serde_json::Value;

use crate::{VALUES_PARAMETER, archive::Archive, names::TopLevel};

/// `whole` is the schema of a plan that sets nothing.
pub(crate) fn passwords(archive: &Archive, whole: &Value) -> BTreeSet<String> {
    let [root, defaults] = [&archive.schema, &archive.defaults].map(|file| file.as_ref().unwrap_or(&Value::Null));
    let declarations = TopLevel::of(archive).declarations;
    let declared: BTreeSet<_> = declarations.iter().map(|(name, _)| *name).collect();
    // Of a value that only `values.yaml` has, the default tells whether it is a structure.
    let is_plain = |name: &str| {
        let is_scalar = matches!(defaults[name], Value::Bool(_) | Value::Number(_) | Value::String(_));
        is_scalar && !declared.contains(name) && !is_secret_name(name)
    };
    let secret = entries(&root["properties"])
        .chain(entries(&whole["properties"]))
        .filter(|(name, schema)| !is_plain(name) && may_hold_secret(name, schema))
        .map(|(name, _)| name.as_str());
    let marked = declarations.iter().filter(|(_, schema)| is_marked(schema)).map(|(name, _)| *name);
    let takes_others = !whole["additionalProperties"].is_null() && whole["additionalProperties"] != false;
    secret.chain(marked).chain([VALUES_PARAMETER]).chain(takes_others.then_some("*")).map(str::to_owned).collect()
}

fn is_marked(schema: &Value) -> bool {
    schema["writeOnly"] == true || schema["format"] == "password"
}

/// Whether a value of this name and schema may hold a secret, at any depth.
fn may_hold_secret(name: &str, schema: &Value) -> bool {
    let mut types = items(&schema["type"]).iter().chain([&schema["type"]]).map(text);
    let is_structure = schema["type"].is_null() || types.any(|it| ["object", "array"].contains(&it));
    let is_closed = schema["additionalProperties"] == false;
    is_secret_name(name)
        || is_marked(schema)
        || (is_structure && !is_closed)
        || entries(&schema["properties"]).any(|(name, schema)| may_hold_secret(name, schema))
}
