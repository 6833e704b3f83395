//! Checks on the text that a caller supplies.

use serde_json::{Value, json};

use super::{
    Answer, TEMPLATE,
    case::{ruled, service},
    check, too_long, values,
};
use crate::{Schema, Service, decide::text};

fn admit(schema: Value, given: Value) -> Answer {
    Ok(text::admit(ruled(&service("1")), &Schema::new(schema), &values(given))?.to_json())
}

#[test]
fn values_must_fit_in_a_record() {
    let size = |value: Value| text::check_size("context", &[("a", value)].into()).map(|()| "fits".to_owned());
    let of_bytes = |bytes: usize| json!("x".repeat(bytes - r#"{"a":""}"#.len()));
    let nested = |depth: usize| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    check([
        (size(of_bytes(65_536)), "fits"),
        (size(of_bytes(65_537)), "Invalid: the context may take at most 64 KiB"),
        (size(nested(64)), "fits"),
        (size(nested(65)), "Invalid: the context may be nested at most 64 deep"),
    ]);
}

#[test]
fn templates_are_found_at_any_depth() {
    let inert = |evaluates_templates: bool, given: Value| {
        let (service, defaults) = (Service { evaluates_templates, ..service("1") }, [("own", TEMPLATE)].into());
        text::check_inert_values(ruled(&service), &values(given), &defaults).map(|()| "inert".to_owned())
    };
    let refused = r#"InvalidFields: parameter "a" holds a template"#;
    check([
        (inert(true, json!({"a": ["text", 1, true, null, {"b": "text"}]})), "inert"),
        (inert(true, json!({"a": TEMPLATE})), refused),
        (inert(true, json!({"a": ["text", TEMPLATE]})), refused),
        (inert(true, json!({"a": {"b": TEMPLATE}})), refused),
        (inert(true, json!({"a": {TEMPLATE: 1}})), refused),
        (inert(true, json!({"own": TEMPLATE})), "inert"),
        (inert(true, json!({"own": "{{ 2 }}"})), r#"InvalidFields: parameter "own" holds a template"#),
        (inert(false, json!({"a": TEMPLATE})), "inert"),
    ]);
}

#[test]
fn a_repeat_is_compared_after_defaults_and_rounding() {
    for (given, stored, is_repeat) in [
        (r#"{"size":2}"#, r#"{"size":2}"#, true),
        (r#"{"size":3}"#, r#"{"size":2}"#, false),
        ("{}", r#"{"size":1}"#, true),
        ("{}", r#"{"size":2}"#, false),
        (r#"{"size":1}"#, "{}", true),
        (r#"{"size":1.10}"#, r#"{"size":1.10}"#, true),
        (r#"{"size":1.10}"#, r#"{"size":1.1}"#, true),
        (r#"{"size":1.1}"#, r#"{"size":1.10}"#, false),
    ] {
        let [given_values, stored_values] = [given, stored].map(|json| values(json.parse().unwrap()));
        let answer = text::is_repeat([("size", 1)].into(), &given_values, &stored_values);
        assert_eq!(answer, is_repeat, "{given} after {stored}");
    }
}

#[test]
fn a_create_gets_defaults_and_only_its_own_choices_are_judged() {
    let schema = || json!({"properties": {"size": {"maximum": 10, "default": 50}, "zone": {}}});
    check([
        (admit(schema(), json!({"zone": "a"})), r#"{"size":50,"zone":"a"}"#),
        (admit(schema(), json!({"size": 5})), r#"{"size":5}"#),
        (admit(schema(), json!({"size": 50})), r#"{"size":50}"#),
        (admit(schema(), json!({"size": 51})), "InvalidFields: maximum of 10"),
        (admit(schema(), json!({"other": 1})), "InvalidFields: unknown parameter"),
        (admit(schema(), json!({"zone": TEMPLATE})), "InvalidFields: holds a template"),
        (admit(schema(), json!({"zone": too_long()})), "Invalid: the parameters may take at most"),
        (admit(json!({"required": ["zone"]}), json!({})), "InvalidFields: required"),
        (admit(json!({"type": 7}), json!({})), "Unprocessable: the plan's schema is invalid"),
    ]);
}
