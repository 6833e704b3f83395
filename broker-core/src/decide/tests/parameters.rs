//! An instance's parameters after an update. Only `size` is updatable.

use serde_json::{Value, json};

use super::{
    Answer, TEMPLATE,
    case::{ruled, service},
    check, too_long, values,
};
use crate::{Schema, decide::parameters::Update, osb::Plan};

fn plan(schema: Value) -> Plan {
    let mut plan = Plan::new("p", "p", "p").with_parameters(schema);
    plan.schemas.service_instance.update.parameters = Schema::new(json!({"properties": {"size": {}}}));
    plan
}

fn in_place(stored: Value, given: Value) -> Answer {
    let plan =
        plan(json!({"properties": {"size": {"maximum": 10, "default": 1}, "zone": {"default": "a"}, "tag": {}}}));
    let (service, stored) = (service("1"), values(stored));
    let update = Update { from: &plan, service: ruled(&service), to: &plan, stored: &stored };
    Ok(update.in_place(&values(given))?.to_json())
}

/// Moves `stored` to a plan with `schema`.
fn moved(schema: &Value, stored: Value, given: Value) -> Answer {
    moved_from(&json!({"properties": {"size": {}, "zone": {}, "old": {}}}), schema, stored, given)
}

fn moved_from(old_schema: &Value, schema: &Value, stored: Value, given: Value) -> Answer {
    let (from, to) = (plan(old_schema.clone()), plan(schema.clone()));
    let (service, stored) = (service("1"), values(stored));
    let update = Update { from: &from, service: ruled(&service), to: &to, stored: &stored };
    Ok(update.moved(&values(given))?.to_json())
}

#[test]
fn in_place_only_changed_values_are_judged() {
    check([
        (in_place(json!({"size": 1, "tag": "t"}), json!({"size": 2})), r#"{"size":2,"tag":"t"}"#),
        (in_place(json!({"size": 1}), json!({"size": 11})), "InvalidFields: maximum of 10"),
        (in_place(json!({"size": 50}), json!({"size": 50})), r#"{"size":50}"#),
        (in_place(json!({"old": 1}), json!({"size": 2})), r#"{"old":1,"size":2}"#),
        (in_place(json!({}), json!({"old": 1})), r#"InvalidFields: unknown parameter "old""#),
        (in_place(json!({}), json!({"size": TEMPLATE})), r#"InvalidFields: "size" holds a template"#),
        (in_place(json!({"tag": too_long()}), json!({"size": 2})), "Invalid: the parameters may take at most"),
        // An imported instance does not get the defaults that it was made without.
        (in_place(json!({}), json!({})), "{}"),
    ]);
}

#[test]
fn a_fixed_parameter_can_only_be_sent_again() {
    let fixed = "InvalidFields: cannot be changed";
    check([
        (in_place(json!({"zone": "b"}), json!({"zone": "b"})), r#"{"zone":"b"}"#),
        (in_place(json!({"zone": "b"}), json!({"zone": "c"})), fixed),
        (in_place(json!({}), json!({"tag": "t"})), fixed),
        // Release 0.1 stored numbers rounded.
        (
            in_place(json!({"size": 1.1, "zone": 1.1}), r#"{"size":1.10,"zone":1.10}"#.parse().unwrap()),
            r#"{"size":1.10,"zone":1.1}"#,
        ),
    ]);
}

#[test]
fn null_removes_a_value_and_is_taken_for_what_is_absent_or_at_its_default() {
    check([
        (in_place(json!({"size": 5}), json!({"size": null})), r#"{"size":1}"#),
        (in_place(json!({"zone": "a"}), json!({"zone": null, "gone": null})), r#"{"zone":"a"}"#),
        (in_place(json!({"zone": "b"}), json!({"zone": null})), "InvalidFields: cannot be changed"),
        (moved(&json!({"properties": {"size": {}}}), json!({"size": 5}), json!({"size": null})), "{}"),
    ]);
}

#[test]
fn a_move_judges_every_value_and_the_same_request_can_mend_it() {
    let to = &json!({"properties": {"size": {"maximum": 10, "default": 1}, "zone": {"type": "string"}}});
    let bad_default = &json!({"properties": {"zone": {"type": "string", "default": 7}}});
    check([
        (moved(to, json!({"size": 50}), json!({})), "InvalidFields: maximum of 10 in the new plan"),
        (moved(to, json!({"size": 50}), json!({"size": 50})), "InvalidFields: maximum of 10 in the new plan"),
        (moved(to, json!({"size": 50}), json!({"size": 5})), r#"{"size":5}"#),
        (moved(to, json!({"size": 50}), json!({"size": null})), r#"{"size":1}"#),
        (moved(to, json!({"zone": 7}), json!({})), r#"InvalidFields: "zone" is not of type "string""#),
        (moved(to, json!({"zone": 7}), json!({"zone": "7"})), r#"{"size":1,"zone":"7"}"#),
        (moved(to, json!({"zone": "a"}), json!({"zone": "b"})), r#"InvalidFields: "zone" cannot be changed"#),
        (moved(bad_default, json!({"zone": 7}), json!({})), r#"{"zone":7}"#),
    ]);
    let refusal = moved(to, json!({"size": 50}), json!({"size": 11})).unwrap_err().to_string();
    assert!(refusal.ends_with("maximum of 10"), "a given value needs no advice to give one: {refusal}");
}

#[test]
fn a_move_drops_what_the_new_plan_does_not_declare() {
    let to = &json!({"properties": {"size": {}}});
    check([
        (moved(to, json!({"old": 1}), json!({})), "{}"),
        (moved(to, json!({"old": 1}), json!({"old": 1})), "{}"),
        (moved(to, json!({"old": 1}), json!({"old": null})), "{}"),
        (moved(to, json!({"old": 1}), json!({"old": 2})), r#"InvalidFields: unknown parameter "old""#),
        (moved(to, json!({"kept": 1}), json!({})), r#"{"kept":1}"#),
    ]);
}

#[test]
fn a_fixed_parameter_gets_its_first_value_when_a_move_brings_or_requires_it() {
    let optional = &json!({"properties": {"zone": {}, "new": {"default": 1}}});
    let required = &json!({"properties": {"zone": {}}, "required": ["zone"]});
    check([
        (moved(optional, json!({}), json!({})), r#"{"new":1}"#),
        (moved(optional, json!({}), json!({"new": 2})), r#"{"new":2}"#),
        (moved(optional, json!({"new": 3}), json!({"new": 2})), "InvalidFields: cannot be changed"),
        (moved(optional, json!({}), json!({"zone": "a"})), "InvalidFields: cannot be changed"),
        (moved(required, json!({}), json!({"zone": "a"})), r#"{"zone":"a"}"#),
        (moved(required, json!({}), json!({})), "InvalidFields: required"),
        (moved_from(required, required, json!({}), json!({"zone": "a"})), "InvalidFields: cannot be changed"),
        (moved(required, json!({"zone": "a"}), json!({"zone": "b"})), "InvalidFields: cannot be changed"),
    ]);
}
