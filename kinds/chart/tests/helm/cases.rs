//! Values that a plain copy of the schema gets wrong.

use serde_json::{Value, json};

use crate::chart::Chart;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// Helm and the broker must both take `good` and both refuse `bad`.
fn agree(chart: &Chart, good: Value, bad: Value) {
    let plan = json!({});
    assert_eq!(chart.helm(&good, &plan).map(drop), Ok(()), "{good} {chart:?}");
    assert_eq!(chart.broker(&good, &plan), [Ok(()), Ok(())], "{good} {chart:?}");
    assert!(chart.helm(&bad, &plan).is_err(), "{bad} {chart:?}");
    assert!(chart.broker(&bad, &plan)[1].is_err(), "{bad} {chart:?}");
}

#[test]
fn a_null_removes_a_default() {
    let limits = json!({"properties": {"cpu": {"enum": ["1"]}, "memory": {"type": "string"}}, "required": ["memory"]});
    let schema = json!({"properties": {"limits": limits, "size": {"type": "integer"}}});
    let chart = Chart::new("top", Some(schema), json!({"limits": {"cpu": "1", "memory": "1Gi"}, "size": 1}));
    agree(&chart, json!({"limits": {"cpu": null}, "size": null}), json!({"limits": {"memory": null}}));
}

#[test]
fn a_name_may_be_declared_under_any_condition() {
    let part = json!({"properties": {"size": {"type": "integer"}}});
    for schema in [
        json!({"anyOf": [part, {"required": ["other"]}]}),
        json!({"oneOf": [part, {"required": ["other"]}]}),
        json!({"if": {"required": ["mode"]}, "then": part}),
        json!({"dependentSchemas": {"mode": part}}),
        json!({"allOf": [{"allOf": [part]}], "properties": {"mode": {}}, "unevaluatedProperties": false}),
        json!({"$ref": "#/$defs/mode", "$defs": {"mode": {"required": ["mode"]}}, "allOf": [part]}),
    ] {
        agree(&Chart::new("top", Some(schema), json!({"mode": "a"})), json!({"size": 1}), json!({"size": "x"}));
    }
}

#[test]
fn a_value_is_judged_in_the_draft_of_its_schema() {
    let addresses = json!({"oneOf": [{"format": "ipv4"}, {"format": "ipv6"}], "type": "string"});
    let latest = "https://json-schema.org/draft/2020-12/schema";
    for (draft, property, good, bad) in [
        (
            latest,
            json!({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}),
            json!(["a", 1]),
            json!([1]),
        ),
        (latest, json!({"$ref": "#/definitions/count", "maximum": 5}), json!(5), json!(6)),
        (latest, json!({"multipleOf": 0.1, "type": "number"}), json!(0.3), json!("x")),
        (latest, json!({"pattern": r"^[a-z\-]+\d\.\p{L}$"}), json!("ab1.é"), json!("1")),
        (DRAFT_7, json!({"$ref": "#/definitions/count", "maximum": 5}), json!(6), json!("x")),
        (DRAFT_7, addresses, json!("192.0.2.1"), json!(1)),
        (DRAFT_7, json!({"contentEncoding": "base64", "type": "string"}), json!("?"), json!(1)),
        (DRAFT_4, json!({"const": 1, "minimum": 0, "exclusiveMinimum": true}), json!(2), json!(0)),
        (DRAFT_4, json!({"anyOf": [{"type": "integer"}]}), json!(2.0), json!(2.5)),
    ] {
        let schema =
            json!({"$schema": draft, "properties": {"a": property}, "definitions": {"count": {"type": "integer"}}});
        agree(&Chart::new("top", Some(schema), json!({})), json!({"a": good}), json!({"a": bad}));
    }
}

#[test]
fn a_subchart_has_its_own_defaults_and_schema_while_it_is_on() {
    let zone = json!({"properties": {"zone": {"type": "string"}}});
    let own = json!({"properties": {"port": {"type": "integer"}, "global": zone}, "required": ["port"]});
    let subcharts = vec![Chart::new("db", Some(own), json!({"port": 1, "user": "a"}))];
    let listed = json!([{"name": "db", "alias": "store", "condition": "store.enabled", "tags": ["back"]}]);
    let store = json!({"properties": {"user": {"type": "string"}}, "dependentRequired": {"size": ["port"]}});
    let chart =
        Chart { subcharts, listed, ..Chart::new("top", Some(json!({"properties": {"store": store}})), json!({})) };
    agree(&chart, json!({"store": {"size": 1, "user": null}}), json!({"store": {"port": null}}));
    agree(&chart, json!({"store": {"enabled": false, "port": "x"}}), json!({"store": {"port": "x"}}));
    agree(&chart, json!({"tags": {"back": false}, "global": {"zone": 1}}), json!({"global": {"zone": 1}}));
}

#[test]
fn imported_values_are_left_to_helm() {
    let subcharts = vec![Chart::new("db", None, json!({"login": {"user": "a"}}))];
    let listed = json!([{"name": "db", "import-values": [{"child": "login", "parent": "auth"}]}]);
    let schema = json!({"properties": {"auth": {"required": ["user"]}}, "required": ["auth"]});
    let (chart, plan) = (Chart { subcharts, listed, ..Chart::new("top", Some(schema), json!({})) }, json!({}));
    for given in [json!({}), json!({"auth": {"password": "b"}})] {
        assert_eq!(chart.helm(&given, &plan).map(drop), Ok(()));
        assert_eq!(chart.broker(&given, &plan), [Ok(()), Ok(())]);
    }
}

#[test]
fn a_pattern_in_the_syntax_of_go_is_left_to_helm() {
    for pattern in ["^[[:alpha:]]+$", "^[-[:alpha:]_]+$", r"\Aab\z", r"\Qab\E", r"^\pL+$", "(?i)^AB$"] {
        let chart = Chart::new("top", Some(json!({"properties": {"a": {"pattern": pattern}}})), json!({}));
        let (given, plan) = (json!({"a": "ab"}), json!({}));
        assert_eq!(chart.helm(&given, &plan).map(drop), Ok(()));
        assert_eq!(chart.broker(&given, &plan), [Ok(()), Ok(())], "{pattern}");
    }
}
