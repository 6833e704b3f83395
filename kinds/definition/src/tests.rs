//! From a definition's text to a service, and to one instance's values and credentials.

use std::{collections::BTreeMap, sync::Arc};

use broker_core::{Artifact, Fault, Kind, Publisher, Service, Values};
use format_yaml::Node;
use serde_json::{Value, json};

use crate::{Content, Context, Definitions, Instance, Kept, Recipe, Runnable};

const TEXT: &str = "\
name: db
description: A database
thing: {}
parameters:
  - {name: size, type: int, default: 1, maximum: 5, updatable: true}
  - {name: note, type: string}
values:
  storage: {size: '${.parameters.size}Gi', class: fast}
  note: ${.parameters.note}
  password: ${.generated.password}
plans:
  - {name: large, description: Large}
  - name: small
    description: Small
    values: {storage: {size: 1Gi}}
objects:
  secret: {kind: Secret, name: '${.instance.name}'}
health:
  - {value: '${.objects.secret.immutable}', equals: 'true'}
credentials:
  password: ${.objects.secret.data.password}
  uri: db://app:${.credentials.password}@${.instance.name}
";

struct Thing;

impl Content for Thing {
    fn key(&self) -> &'static str {
        "thing"
    }

    fn read(&self, _: &Node, _: &Context) -> Result<Runnable, Fault> {
        Ok(Runnable::default())
    }
}

fn read(artifact: Artifact) -> Result<Service, String> {
    let read = Definitions(vec![Arc::new(Thing)]).read(&artifact, &Publisher::new("team")).unwrap();
    read.map_err(|fault| fault.to_string())
}

fn service(text: &str) -> Result<Service, String> {
    read(Artifact::Files(BTreeMap::from([("service.yaml".to_owned(), text.to_owned().into())])))
}

fn instance(plan: &str, parameters: Values, kept: &mut Kept) -> Instance {
    let recipe = Recipe::of(&service(TEXT).unwrap()).unwrap().unwrap();
    recipe.draw(kept);
    recipe.for_instance(json!({"name": "db-1", "plan": plan}), &parameters, kept).unwrap()
}

#[test]
fn a_plan_takes_only_the_parameters_that_it_uses() {
    let plans = service(TEXT).unwrap().offering.plans;
    let takes = |plan: usize, name: &str, value: Value| {
        let given = Values::from([(name, value)]);
        plans[plan].create_schema().check(&given, &given).is_ok()
    };
    assert!(takes(0, "size", json!(5)) && takes(1, "note", json!("a: b")));
    assert!(!takes(0, "size", json!(6)) && !takes(1, "size", json!(1)) && !takes(0, "storage", json!({})));
    assert!(!takes(0, "note", json!("a\nreplicas: 3")) && !takes(0, "note", json!("a\u{2028}b")));
}

#[test]
fn values_are_merged_and_a_generated_one_is_drawn_once() {
    let mut kept = Kept::new();
    let large = instance("large", [("size", 2)].into(), &mut kept).values().unwrap();
    let password = large["password"].as_str().unwrap();
    assert_eq!((password.len(), &large["storage"]), (32, &json!({"size": "2Gi", "class": "fast"})));
    let small = instance("small", [("note", "${.generated.password}")].into(), &mut kept).values().unwrap();
    let expected =
        json!({"storage": {"size": "1Gi", "class": "fast"}, "note": "${.generated.password}", "password": password});
    assert_eq!(small, expected);
    assert_ne!(instance("small", Values::default(), &mut Kept::new()).values().unwrap()["password"], password);
}

#[test]
fn credentials_and_health_come_from_objects() {
    let instance = instance("small", Values::default(), &mut Kept::new());
    let objects = json!({"secret": {"immutable": true, "data": {"password": "p@ss/"}}});
    assert_eq!(instance.credentials(&objects).unwrap()["uri"], "db://app:p%40ss%2F@db-1");
    assert_eq!(instance.unmet_condition(&objects), None);

    let objects = json!({"secret": {"data": {"password": ""}}});
    assert_eq!(
        instance.credentials(&objects).unwrap_err(),
        "credential password: ${.objects.secret.data.password} has no value"
    );
    assert_eq!(instance.unmet_condition(&objects).unwrap(), "${.objects.secret.immutable} is not \"true\"");
}

#[test]
fn health_without_a_wanted_value_needs_a_yes() {
    let holds = |condition: &str, value: Value| {
        let service = service(&TEXT.replace(", equals: 'true'", condition)).unwrap();
        let instance = Recipe::of(&service).unwrap().unwrap().for_instance(
            json!({"plan": "small"}),
            &Values::default(),
            &Kept::new(),
        );
        instance.unwrap().unmet_condition(&json!({"secret": {"immutable": value, "wanted": 3}})).is_none()
    };
    assert!([json!("True"), json!(true), json!(2), json!("10.0.0.1")].into_iter().all(|value| holds("", value)));
    assert!(
        ![json!("False"), json!("Unknown"), json!(false), json!(0), json!(""), Value::Null]
            .into_iter()
            .any(|value| holds("", value))
    );
    assert_eq!([2, 3].map(|count| holds(", equals: '${.objects.secret.wanted}'", count.into())), [false, true]);
}

#[test]
fn a_mistake_names_its_line() {
    for (from, to, expected) in [
        ("health:", "helth:", "line 18: helth: unknown key; did you mean health?"),
        ("name: db", "name: DB", "line 1: name: expected a letter"),
        ("thing: {}", "", "give exactly one of thing"),
        ("maximum: 5", "maximun: 5", "line 5: maximun: unknown key"),
        ("default: 1", "default: one", "line 5: default: it is not of the parameter's type"),
        ("default: 1, ", "", "line 8: values.storage.size: plan large may have no value for size"),
        (".parameters.note", ".parameters.nite", "line 9: values.note: there is no .parameters.nite"),
        (".generated.password", ".objects.secret", "line 10: values.password: an expression here starts with"),
        ("size: 1Gi", "size: '${.instance.nam}'", "line 15: plans.1.values.storage.size: there is no .instance.nam"),
        (".credentials.password", ".credentials.uri", "line 22: credentials.uri: there is no .credentials.uri further"),
        (".data.password}", ".data[}", "line 21: credentials.password: ${.objects.secret.data[}: invalid JSONPath"),
        ("Large}", "Large, updates_to: [huge]}", "line 12: updates_to: there is no plan huge"),
        ("${.generated.password}", "${generated.password}", "line 10: values.password: an expression starts with"),
        (".generated.password", ".generated.a.b", "line 10: values.password: expected ${.generated.NAME}"),
        ("'${.objects.secret.immutable}'", "'{.immutable}'", "line 19: health.0.value: expected an expression"),
        ("name: small", "name: large", "line 13: name: another plan"),
    ] {
        let cause = service(&TEXT.replace(from, to)).unwrap_err();
        assert!(cause.contains(expected), "{cause}");
    }
}

#[test]
fn only_a_change_to_what_is_run_or_allowed_is_an_upgrade() {
    let version = |text: &str| service(text).unwrap().offering.plans[0].maintenance_info.clone().unwrap().version;
    let saved = format!("\u{feff}# Ours\r\n{}\r\n", TEXT.replace('\n', "\r\n"));
    assert_eq!([version(&saved), version(&TEXT.replace("A database", "Ours"))], [version(TEXT), version(TEXT)]);
    assert_ne!(version(&TEXT.replace("fast", "slow")), version(TEXT));
    assert_ne!(version(&TEXT.replace("maximum: 5", "maximum: 6")), version(TEXT));
}

#[test]
fn a_recipe_as_it_is_stored_still_gives_the_same() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "name": "a"});
    let stored = json!({
        "name": "a-very-long-name-of-a-service",
        "plans": {"small": {"values": {"password": "${.generated.password}"}, "objects": {"secret": secret}}},
        "credentials": [["user", "app"]],
        "health": [{"value": "${.objects.secret.type}", "equals": null}],
        "generated": ["password"],
    });
    let recipe =
        Recipe::of(&Service { payload: json!({"definition": stored}), ..Service::default() }).unwrap().unwrap();
    assert_eq!(recipe.instance_name("a"), "a-very-long-name-ca978112");
    let mut kept = Kept::from([("generated.password".to_owned(), "as before".to_owned())]);
    recipe.draw(&mut kept);
    let instance = recipe.for_instance(json!({"plan": "small"}), &Values::default(), &kept).unwrap();
    assert_eq!(instance.values().unwrap(), json!({"password": "as before"}));
    assert_eq!(instance.credentials(&Value::Null).unwrap()["user"], "app");
}

#[test]
fn a_link_cannot_bring_in_a_file_from_outside() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(folder.path().join("service.yaml"), TEXT).unwrap();
    assert_eq!(read(Artifact::Folder(folder.path().into())).unwrap().offering.name, "team-db");
    std::os::unix::fs::symlink(outside.path(), folder.path().join("token")).unwrap();
    assert!(
        read(Artifact::Folder(folder.path().into())).unwrap_err().ends_with("token is a link to outside the folder")
    );
}
