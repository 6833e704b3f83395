use broker_core::{Publisher, Service, Values};
use proptest::prelude::*;
use serde_json::{Value, json};
use test_strategies::*;

use crate::Spec;

const SAMPLE: &str = include_str!("../../../examples/postgresql-apb/apb.yml");

fn service(file: &[u8]) -> Result<Service, format_yaml::Error> {
    Ok(Spec::read(file)?.service(&Publisher::default(), "kind", Value::Null, None))
}

/// Any of the keys, each with a value that may or may not suit it.
fn parameter() -> impl Strategy<Value = Value> {
    let key = "default|required|updatable|enum|m(in|ax)_length|(exclusive_)?m(in|ax)imum|multiple_of|pattern|title";
    let others = prop::collection::vec((key, json()), 0..5);
    ("[abc]", "string|enum|int|number|boolean|object|array", "[abc]", json(), others).prop_map(
        |(name, kind, other, value, others)| {
            let mut parameter = json!({"name": name, "type": kind, "dependencies": [{"key": other, "value": value}]});
            others.into_iter().for_each(|(key, value)| parameter[key] = value);
            parameter
        },
    )
}

fn spec() -> impl Strategy<Value = Value> {
    (awkward(), prop::collection::vec(parameter(), 0..4)).prop_map(|(description, parameters)| {
        json!({"version": 1.0, "name": "é", "description": description, "plans": [{"name": "p", "parameters": parameters}]})
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_spec_gives_the_same_service_however_it_is_saved(spec in spec(), saving in saving()) {
        prop_assert_eq!(json!(service(&saving.save(&block(&spec, 0)))?), json!(service(spec.to_string().as_bytes())?));
    }

    #[test]
    fn every_spec_that_is_read_has_schemas_that_compile(spec in spec()) {
        let service = service(spec.to_string().as_bytes())?;
        prop_assert_eq!(service.check(), Ok(()));
        let plan = &service.offering.plans[0];
        plan.create_schema().defaults()?;
        plan.update_schema().check(&Values::default(), &Values::default())?;
    }

    #[test]
    fn a_damaged_spec_is_read_or_refused_by_line(file in damaged(SAMPLE)) {
        for error in Spec::read(&file[..]).map_or_else(|error| vec![error], |spec| spec.warnings) {
            prop_assert!(has_line(&file, error.line), "{error}");
        }
    }
}
