use broker_core::{Service, Values, osb::FieldErrors};
use serde_json::{Value, json};

use crate::{
    VALUE_RULES, judge_parameters,
    properties::{File, package, publish},
};

fn service(schema: &Value, more: &[File]) -> Service {
    publish(&package(&[&[("values.schema.json", schema.to_string().as_bytes())], more].concat())).unwrap()
}

fn judge(service: &Service, parameters: Value) -> Result<(), FieldErrors> {
    judge_parameters(service, &service.offering.plans[0], &serde_json::from_value::<Values>(parameters).unwrap())
}

fn properties(service: &Service) -> Value {
    json!(service.offering.plans[0].create_schema())["properties"].take()
}

#[test]
fn a_refusal_has_the_path_and_never_a_value() {
    let login = json!({"properties": {"pin": {"anyOf": [{"type": "integer"}]}}, "required": ["user"], "additionalProperties": false});
    let service = service(&json!({"properties": {"login": login}}), &[]);
    let errors = judge(&service, json!({"login": {"pin": "hunter2", "other": "hunter2"}})).unwrap_err();
    let mut paths: Vec<_> = errors.0.iter().map(|error| error.path.join(" ")).collect();
    paths.sort();
    assert_eq!(paths, ["parameters login other", "parameters login pin", "parameters login user"]);
    assert!(!errors.to_string().contains("hunter2"), "{errors}");
}

#[test]
fn values_kept_as_yaml_count_and_the_plan_wins() {
    let schema = json!({"properties": {"size": {"maximum": 5}}, "required": ["owner"]});
    let service = service(&schema, &[("plans/small.yaml", b"size: 1")]);
    assert_eq!(judge(&service, json!({"values": "owner: a\nsize: 9"})), Ok(()));
    assert!(judge(&service, json!({"values": "size: 1"})).is_err());
}

#[test]
fn what_cannot_be_judged_is_left_to_helm() {
    let chain = |width: usize, length: usize| -> Value {
        let link = |step| json!({"allOf": vec![json!({"$ref": format!("#/$defs/{step}")}); width]});
        (0..length).map(|step| (step.to_string(), link(step + 1))).chain([(length.to_string(), json!({}))]).collect()
    };
    let large = format!("a: {}", "x".repeat(500 << 10));
    let cases: [(_, &[File]); 9] = [
        (json!({"$ref": "https://a.example/schema.json"}), &[]),
        (json!({"$ref": "other.json"}), &[]),
        (json!({"$schema": "https://a.example/draft"}), &[]),
        (json!({"minLength": "one"}), &[]),
        (json!({"pattern": "(?=a)"}), &[]),
        (json!({"$ref": "#/$defs/0", "$defs": chain(2, 25)}), &[]),
        (json!({"$ref": "#/$defs/0", "$defs": chain(1, 5000)}), &[]),
        (json!({}), &[("values.yaml", large.as_bytes())]),
        (json!({}), &[("charts/db-1.0.0.tgz", b"damaged")]),
    ];
    for (mut schema, files) in cases {
        schema["minProperties"] = 9.into();
        let service = service(&schema, files);
        assert_eq!((service.check(), judge(&service, json!({}))), (Ok(()), Ok(())), "{:.80}", schema.to_string());
    }
    assert!(judge(&service(&json!({"minProperties": 9}), &[]), json!({})).is_err());
}

#[test]
fn a_reference_to_itself_ends() {
    let schema = json!({"allOf": [{"$ref": "#"}], "properties": {"a": {"$ref": "#/properties/a"}}, "required": ["b"]});
    assert!(judge(&service(&schema, &[]), json!({"a": 1})).is_err());
}

#[test]
fn the_version_is_that_of_a_service_without_value_rules_which_still_runs() {
    let mut service = service(&json!({"minProperties": 1}), &[]);
    assert!(format_json::take(&mut service.payload, &[VALUE_RULES]).is_string());
    let digest = broker_core::ids::digest(service.payload.to_string());
    assert_eq!(service.offering.plans[0].maintenance_info.as_ref().unwrap().version, format!("1.0.0+{}", &digest[..8]));
    assert_eq!(judge(&service, json!({})), Ok(()));
}

#[test]
fn definitions_that_refer_to_each_other_leave_the_rest_whole() {
    let links: Value = (0..6).map(|to| (to.to_string(), json!({"$ref": format!("#/$defs/{to}")}))).collect();
    let mut definitions: Value = (0..6).map(|name| (name.to_string(), json!({"properties": links}))).collect();
    let deep = json!({"properties": {"b": {"properties": {"c": {"type": "integer", "title": "C"}}}}});
    definitions["deep"] = deep.clone();
    let schema =
        json!({"$defs": definitions, "properties": {"a": {"$ref": "#/$defs/0"}, "z": {"$ref": "#/$defs/deep"}}});
    assert_eq!(properties(&service(&schema, &[]))["z"], deep);
}

#[test]
fn many_plans_get_less_detail_so_that_the_service_fits() {
    let schema = json!({"properties": {"a": {"type": "string", "description": "x".repeat(60_000)}}});
    let service = service(
        &schema,
        &["plans/a.yaml", "plans/b.yaml", "plans/c.yaml", "plans/d.yaml", "plans/e.yaml"].map(|it| (it, &b""[..])),
    );
    assert_eq!((service.check(), &properties(&service)["a"]), (Ok(()), &json!({"type": "string"})));
}

#[test]
fn a_plan_takes_the_names_that_the_chart_knows_and_a_fetch_shows_the_plain_ones() {
    let schema =
        json!({"properties": {"size": {"type": "integer"}}, "anyOf": [{"properties": {"pin": {"writeOnly": true}}}]});
    let files: &[File] = &[
        ("values.yaml", b"{size: 1, debug: false, pin: 1, password: a, auth: {}}"),
        ("templates/a.yaml", b"name: {{ .Values.nameOverride | quote }}"),
    ];
    let service = service(&schema, files);
    let properties = properties(&service);
    let names = Vec::from_iter(properties.as_object().unwrap().keys());
    assert_eq!(names, ["auth", "debug", "global", "nameOverride", "password", "pin", "size"]);
    assert_eq!(properties["debug"], json!({"anyOf": [{"type": "boolean"}, {}]}));
    assert_eq!(service.offering.plans[0].create_schema().declares("sise"), Ok(false));
    assert_eq!(Vec::from_iter(&service.passwords), ["auth", "global", "nameOverride", "password", "pin", "values"]);
}

#[test]
fn only_an_annotation_that_may_reach_an_object_makes_a_chart_bindable() {
    for (path, content, expected) in [
        ("templates/a.yaml", "  annotations:\n    KEY: '{.data.a}'", true),
        ("templates/a.yaml", "  annotations: {a: b, \"KEY\": '{.data.a}'} # note", true),
        ("templates/a.yaml", "    {{ if .Values.a }}KEY-{{ .Values.b }}: a{{ end }}", true),
        ("templates/a.yaml", "{{ dict \"KEY\" \"{.data.a}\" | toYaml }}", true),
        ("templates/a.yaml", "kind: Pod\n  helm.sh/hook: test\n---\nkind: Secret\n  KEY: a", true),
        ("templates/_helpers.tpl", "{{/* Note */}}{{ define \"a\" }}\nKEY: a\n{{ end }}", true),
        ("values.yaml", "secret: {annotations: {KEY: a}}", true),
        ("values.yaml", "annotations: |\n  KEY: a", true),
        ("plans/a.yaml", "annotations: {KEY: a}", true),
        ("charts/db/templates/a.yaml", "KEY: a", true),
        ("templates/a.yaml", "# KEY: a\na: b # KEY: a", false),
        ("templates/a.yaml", "help: Set KEY: it makes a credential", false),
        ("templates/a.yaml", "kind: Pod\n  \"helm.sh/hook\": test\n  KEY: a", false),
        ("templates/_helpers.tpl", "{{- /*\nKEY: a\n*/ -}}", false),
        ("templates/NOTES.txt", "KEY: a", false),
        ("templates/tests/a.yaml", "KEY: a", false),
        ("tests/a_test.yaml", "KEY: a", false),
        ("README.txt", "KEY: a", false),
        ("values.yaml", "annotations: {}\n# KEY: a", false),
        ("plans/a.yaml", "# Has no KEY: a\nannotations: {KEY: null}", false),
        ("values.schema.json", r#"{"description": "KEY: a"}"#, false),
    ] {
        let content = content.replace("KEY", "template.openshift.io/expose-a");
        let service = publish(&package(&[(path, content.as_bytes())])).unwrap();
        assert_eq!(service.offering.bindable, expected, "{path}: {content}");
    }
}

#[test]
fn what_chart_yaml_declares_decides_whether_it_is_bindable() {
    for (declared, template, expected) in [("'true'", "", true), ("false", "template.openshift.io/expose-a: b", false)]
    {
        let about = format!("{{name: a, version: 1.0.0, annotations: {{template.openshift.io/bindable: {declared}}}}}");
        let package =
            crate::properties::pack(&[("Chart.yaml", about.as_bytes()), ("templates/a", template.as_bytes())]);
        assert_eq!(publish(&package).unwrap().offering.bindable, expected);
    }
}
