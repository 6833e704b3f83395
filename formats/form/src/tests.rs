use serde_json::{Value, json};

use crate::{Field, Form, ValueType};

fn with_field<T>(property: &Value, look: impl Fn(Field) -> T) -> T {
    look(Form::new(&json!({"properties": {"a": property}}), &Value::Null).field("a"))
}

#[test]
fn fields_follow_the_layout_and_then_the_required_ones() {
    let schema = json!({"properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}}, "required": ["b", "gone", "e"]});
    let layout = json!(["e", {"title": "More", "items": [{"key": "d"}, {"items": ["c", "e"]}]}, "gone", 7]);
    let fields = Form::new(&schema, &layout).fields();
    assert_eq!(
        Vec::from_iter(fields.iter().map(|field| (field.name, field.group, field.is_required))),
        [
            ("e", None, true),
            ("d", Some("More"), false),
            ("c", Some("More"), false),
            ("b", None, true),
            ("a", None, false)
        ]
    );
}

#[test]
fn the_schema_or_the_layout_marks_a_secret() {
    let schema = json!({"properties": {"a": {"format": "password"}, "b": {"writeOnly": true}, "c": {}, "d": {}}});
    let layout = json!([{"items": [{"key": "c", "type": "Password"}, {"key": "d", "type": "textarea"}]}]);
    let metadata = json!({"schemas": {"create": layout}});
    for field in Form::new(&schema, &layout).fields() {
        for field in [field, Form::new(&schema, &metadata).field(field.name)] {
            assert_eq!((field.is_marked_secret(), field.is_multiline()), (field.name != "d", field.name == "d"));
        }
    }
}

#[test]
fn typed_text_takes_the_declared_type() {
    for (property, value_type, typed, expected) in [
        (json!({"type": "string"}), ValueType::Text, "1", Some(json!("1"))),
        (json!({"type": ["integer", "null"]}), ValueType::Integer, "1", Some(json!(1))),
        (json!({"type": "number"}), ValueType::Number, "one", None),
        (json!({"type": "boolean"}), ValueType::Boolean, "true", Some(json!(true))),
        (json!({"type": ["string", "integer"]}), ValueType::Json, "1", Some(json!("1"))),
        (json!({"enum": ["a", 1]}), ValueType::Json, "1", Some(json!(1))),
        (json!({"enum": ["a", 1]}), ValueType::Json, "a", Some(json!("a"))),
        (json!({"anyOf": [{"type": "boolean"}, {}]}), ValueType::Boolean, "false", Some(json!(false))),
        (json!(true), ValueType::Json, "[]", Some(json!("[]"))),
    ] {
        let found = with_field(&property, |field| (field.value_type(), field.parse(typed)));
        assert_eq!(found, (value_type, expected), "{property}");
    }
}

#[test]
fn limits_are_put_in_words() {
    for (property, expected) in [
        (json!({"minimum": 0, "maximum": 9}), "0 to 9"),
        (json!({"minimum": 0}), "At least 0"),
        (json!({"minLength": 1}), ""),
        (json!({"maxLength": 8, "pattern": "^a"}), "At most 8 characters; Must match ^a"),
        (json!({"properties": {"x": {}, "y": {}}}), "Keys: x, y"),
    ] {
        assert_eq!(with_field(&property, |field| field.limits().join("; ")), expected);
    }
}
