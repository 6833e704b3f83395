//! The probe: a bundle that records each run and does what its `script` parameter says.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use super::write;

pub(crate) const LONG: &str = "123456789012345678901234567890";
/// A script that returns a long number and the parameter `sleep` as its only credentials.
pub(crate) const ECHO_DIGITS: &str = r#"rm -f "$BUNDLE_OUTPUT/credentials/password"
    out credentials.json "{\"long\": 123456789012345678901234567890, \"short\": $(var sleep)}""#;
/// What it returns for 1.10.
pub(crate) const DIGITS: &str = r#"{"long":123456789012345678901234567890,"short":1.10}"#;

pub(crate) fn spec() -> Value {
    let text = |name| json!({"name": name, "type": "string", "updatable": true});
    let password = json!({"name": "password", "type": "string", "display_type": "password", "updatable": true});
    let shared =
        [text("script"), text("record_in"), text("note"), password, json!({"name": "sleep", "type": "number"})];
    let own = [
        json!({"name": "size", "type": "int", "default": 1, "minimum": 0, "updatable": true}),
        json!({"name": "backups", "type": "boolean", "default": true, "updatable": true}),
        json!({"name": "region", "type": "enum", "enum": ["north", "south"], "default": "north"}),
    ];
    let parameters = [&shared[..], &own].concat();
    let plan = |name, updates_to: &[&str]| json!({"name": name, "description": name, "updates_to": updates_to, "parameters": parameters, "bind_parameters": shared});
    json!({
        "version": "1.0", "name": "probe", "description": "Does as it is told", "bindable": true,
        "runs_on_bind": true, "async": "optional", "plans": [plan("small", &["large"]), plan("large", &[])],
    })
}

/// The probe as a local bundle. It appends `ACTION INSTANCE` to the file `runs`.
pub(crate) fn write_folder(folder: &Path, spec: &Value, runs: &Path) {
    let program = r#"#!/bin/sh
var() { cat "$BUNDLE_INPUT/vars/$1" 2>/dev/null; }
out() { printf %s "$2" >"$BUNDLE_OUTPUT/$1"; }
hold() { out progress holding; until [ -e "$1" ]; do sleep 0.05; done; }
action=$1
echo "$action $(var _apb_service_instance_id)" >>'RUNS'
case $action in provision | bind) out credentials/password "$action-secret-$$" ;; esac
# An unbind has no parameters, so a bind's script reaches it through its state.
[ $action != bind ] || ! var script | grep -q unbind: || out binding_state/script "$(var script)"
eval "$(var script || cat "$BUNDLE_INPUT/binding_state/script" 2>/dev/null)"
"#;
    write(folder.join("apb.yml"), spec.to_string());
    write(folder.join("run"), program.replace("RUNS", runs.to_str().unwrap()));
    fs::set_permissions(folder.join("run"), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Parameters with which the local probe waits in `action` until the file `gate` exists.
pub(crate) fn held(action: &str, gate: &Path) -> Value {
    json!({"script": format!("[ $action != {action} ] || hold '{}'", gate.display())})
}
