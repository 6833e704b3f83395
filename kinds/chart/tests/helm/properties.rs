//! Random charts and values. They share a few names and scalars, so that they often meet.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};
use test_strategies::seeded;

use crate::chart::Chart;

const DRAFTS: [&str; 6] = [
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/schema#",
];

fn name() -> impl Strategy<Value = &'static str> {
    select(&["a", "b", "c"][..])
}

fn scalar() -> BoxedStrategy<Value> {
    select(vec![json!(null), json!(null), json!(1), json!(2), json!("x"), json!(true), json!(false)]).boxed()
}

fn table(value: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    vec((name(), value), 0..4).prop_map(Value::from_iter).boxed()
}

fn value(depth: usize) -> BoxedStrategy<Value> {
    match depth {
        0 => scalar(),
        _ => prop_oneof![3 => scalar(), 4 => table(value(depth - 1)), 1 => vec(value(depth - 1), 0..3).prop_map(Value::from)].boxed(),
    }
}

/// Values with globals, and with those of each of `subcharts`.
fn values(subcharts: &'static [&'static str]) -> BoxedStrategy<Value> {
    let inner: Vec<_> = subcharts.iter().map(|_| option::of(values(&[]))).collect();
    (table(value(2)), option::of(table(value(1))), inner)
        .prop_map(move |(mut all, global, inner)| {
            let named = subcharts.iter().zip(inner).chain([(&"global", global)]);
            named.filter_map(|(name, values)| Some((name, values?))).for_each(|(name, values)| all[name] = values);
            all
        })
        .boxed()
}

/// A schema of up to two groups of keywords. `inner` gives those of its members, and `same` those of the same value.
fn keywords(inner: BoxedStrategy<Value>, same: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    let group = prop_oneof![
        6 => table(inner.clone()).prop_map(|properties| json!({"properties": properties})),
        1 => name().prop_map(|name| json!({"required": [name]})),
        1 => select(&["additionalProperties", "unevaluatedProperties"][..]).prop_map(|key| json!({key: false})),
        1 => inner.clone().prop_map(|other| json!({"additionalProperties": other})),
        1 => inner.clone().prop_map(|other| json!({"patternProperties": {"^[ab]$": other}})),
        1 => (inner.clone(), inner).prop_map(|(first, rest)| json!({"prefixItems": [first], "items": rest})),
        3 => ("allOf|anyOf|oneOf", vec(same.clone(), 1..3)).prop_map(|(key, parts)| json!({key: parts})),
        1 => (same.clone(), same.clone()).prop_map(|(test, then)| json!({"if": test, "then": then})),
        1 => ("dependentSchemas|dependencies", name(), same).prop_map(|(key, name, it)| json!({key: {name: it}})),
        1 => ("minProperties|maxProperties", 1..3).prop_map(|(key, count)| json!({key: count})),
    ];
    vec(group, 1..3).prop_map(|groups| groups.iter().flat_map(|it| it.as_object().unwrap().clone()).collect()).boxed()
}

fn member() -> BoxedStrategy<Value> {
    let leaf = prop_oneof![
        4 => "integer|string|boolean|object|object".prop_map(|name| json!({"type": name})),
        1 => value(1).prop_map(|only| json!({"const": only})),
        1 => Just(json!({"enum": [1, "x", {"a": 1}]})),
        1 => Just(json!({"minimum": 2})),
        1 => Just(json!({"$ref": "#/definitions/shared"})),
        1 => Just(json!({"$ref": "#/definitions/tree", "type": "object"})),
    ];
    leaf.prop_recursive(2, 12, 3, |inner| keywords(inner.clone(), inner)).boxed()
}

fn schema() -> impl Strategy<Value = Value> {
    let part = keywords(member(), Just(json!({})).boxed());
    let shared = keywords(Just(json!({"type": "integer"})).boxed(), Just(json!({"required": ["a"]})).boxed());
    (keywords(member(), part), shared, select(&DRAFTS[..])).prop_map(|(mut root, shared, draft)| {
        let tree = json!({"properties": {"a": {"$ref": "#/definitions/tree"}, "b": {"type": "integer"}}});
        (root["$schema"], root["definitions"]) = (draft.into(), json!({"shared": shared, "tree": tree}));
        root
    })
}

/// A chart with one subchart under one or two names, which has a subchart of its own.
fn family() -> impl Strategy<Value = Chart> {
    let listings = vec![
        json!(null),
        json!([]),
        json!([{"name": "db"}]),
        json!([{"name": "db", "condition": "db.a,b"}]),
        json!([{"name": "db", "condition": "a"}, {"name": "db", "alias": "twin", "condition": "twin.b"}]),
    ];
    (values(&["db", "twin"]), values(&["lib"]), values(&[]), select(listings)).prop_map(|(own, db, lib, listed)| {
        let (subcharts, inner) = (vec![Chart::new("lib", None, lib)], json!([{"name": "lib", "condition": "c"}]));
        let db = Chart { subcharts, listed: inner, ..Chart::new("db", None, db) };
        Chart { subcharts: vec![db], listed, ..Chart::new("top", None, own) }
    })
}

/// The catalog refuses on purpose what the plan sets, and a name that the chart has nowhere.
fn is_meant(refusal: &str, chart: &Chart, given: &Value, plan: &Value) -> bool {
    let mut names = given.as_object().unwrap().keys();
    names.any(|name| {
        let is_unknown =
            chart.defaults.get(name).is_none() && refusal.starts_with(&format!("unknown parameter {name:?}"));
        is_unknown || plan.get(name).is_some()
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_broker_takes_what_helm_takes_and_no_more(
        schema in schema(),
        defaults in table(value(2)),
        plan in prop_oneof![3 => Just(json!({})), 1 => table(value(1))],
        orders in vec(table(value(2)), 2),
    ) {
        let chart = Chart::new("top", Some(schema), defaults);
        for given in orders {
            let (helm, [catalog, own]) = (chart.helm(&given, &plan), chart.broker(&given, &plan));
            if helm.is_ok() {
                prop_assert_eq!(own, Ok(()), "{}", given);
                prop_assert!(catalog.as_ref().err().is_none_or(|it| is_meant(it, &chart, &given, &plan)), "{given}: {catalog:?}");
            } else {
                // A schema may be invalid in its draft.
                prop_assert!(own.is_err() || helm.as_ref().is_err_and(|it| it.contains("metaschema")), "{given}: {helm:?}");
            }
        }
    }

    #[test]
    fn values_are_merged_as_helm_merges_them(mut chart in family(), given in values(&["db", "twin"]), plan in values(&["db"])) {
        let merged = chart.helm(&given, &plan).map_err(TestCaseError::fail)?;
        chart.schema = Some(json!({"const": merged}));
        prop_assert_eq!(&chart.broker(&given, &plan)[1], &Ok(()), "{}", merged);
        chart.schema = Some(json!({"not": {"const": merged}}));
        prop_assert!(chart.broker(&given, &plan)[1].is_err());
    }
}
