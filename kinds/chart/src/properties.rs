use broker_core::{Fault, Publisher, Service};
use proptest::prelude::*;
use serde_json::{Value, json};
use test_strategies::*;

use crate::Charts;

pub(crate) type File<'a> = (&'a str, &'a [u8]);

/// A chart with these files beside its `Chart.yaml`.
pub(crate) fn package(files: &[File]) -> Vec<u8> {
    pack(&[&[("Chart.yaml", &b"name: a\nversion: 1.0.0"[..])], files].concat())
}

pub(crate) fn pack(files: &[File]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, format!("a/{path}"), *content).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub(crate) fn publish(package: &[u8]) -> Result<Service, Fault> {
    Charts::default().service(package, String::new(), &Publisher::default())
}

/// A valid schema of a recent draft.
fn schema() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(json!(true)),
        "#|#/properties/[ab]|https://a\\.example".prop_map(|target| json!({"$ref": target})),
        json().prop_map(|only| json!({"const": only})),
        awkward().prop_map(|pattern| json!({"type": ["string", "null"], "pattern": pattern})),
        any::<i8>().prop_map(|least| json!({"type": "integer", "exclusiveMinimum": least})),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        (inner.clone(), "items|additionalProperties|not", inner.clone(), inner).prop_map(|(a, key, other, b)| {
            json!({"properties": {"a": a}, key: other, "allOf": [{"properties": {"b": b}}], "required": ["a"]})
        })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_plan_is_the_same_however_it_is_saved(value in json(), saving in saving()) {
        let (values, saving) = (json!({"v": value}), saving.without_comment());
        let service = publish(&package(&[("plans/small.yaml", &saving.save(&format!("# Petit café{}", block(&values, 0))))]))?;
        prop_assert_eq!(&service.offering.plans[0].description, "Petit café");
        prop_assert_eq!(&service.payload["chart"]["plans"]["small"], &values);
    }

    #[test]
    fn a_translated_schema_compiles(schema in schema(), values in json()) {
        let (schema, values) = (schema.to_string(), json!({"a": values}).to_string());
        let files = [("values.schema.json", schema.as_bytes()), ("plans/a.yaml", values.as_bytes()), ("plans/b.yaml", b"")];
        for plan in &publish(&package(&files))?.offering.plans {
            plan.create_schema().defaults()?;
        }
    }

    #[test]
    fn a_damaged_package_is_refused_or_means_the_same(place: prop::sample::Index, byte: u8, is_cut: bool) {
        let whole = package(&[("plans/small.yaml", b"size: 1"), ("plans/large.yaml", b"size: 5")]);
        let (mut changed, place) = (whole.clone(), place.index(whole.len()));
        if is_cut { changed.truncate(place) } else { changed[place] = byte }
        if let Ok(service) = publish(&changed) {
            prop_assert_eq!(&service.payload["chart"]["plans"], &publish(&whole)?.payload["chart"]["plans"]);
        }
    }
}

#[test]
fn a_chart_past_a_limit_or_with_a_slip_in_a_plan_is_refused() {
    let (large, plan) = (vec![0; 33 << 20], format!("a: {}", "x".repeat(300 << 10)));
    let cases: [(&[File], _); 5] = [
        (&[("padding", &large)], "32 MiB unpacked"),
        (&[("plans/a.yaml", plan.as_bytes()), ("plans/b.yaml", plan.as_bytes())], "480 KiB in all"),
        (&[("plans/a.yaml", b"a: 1\n---\nb: 2")], "plans/a.yaml, line 3: a second document"),
        (&[("plans/a.yaml", b"a: 1\na: 2")], "plans/a.yaml, line 2: a: this key is given twice"),
        (&[("Chart.yaml", b"")], "Chart.yaml twice"),
    ];
    for (files, cause) in cases {
        let refusal = publish(&package(files)).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
