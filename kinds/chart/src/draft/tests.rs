//! Each chart here is its `values.yaml`, and a function in place of its templates.

use std::cell::Cell;

use format_json::text;
use serde_json::{Value, json};

use super::{
    DraftFrom,
    chart::{Chart, fill},
    origin::Origin,
    rendering::RELEASE,
    steps,
};

fn try_draft(
    values: &str,
    templates: impl Fn(&Value) -> Result<Vec<Value>, String>,
) -> Result<(Value, String), String> {
    let files = [("Chart.yaml", "{name: store, version: 1.0.0, description: \"a: b # c\"}"), ("values.yaml", values)];
    let chart = Chart::of_files(&files.map(|(path, text)| (path.to_owned(), text.to_owned())).into())?;
    let render = |given: &Value| {
        let mut all = given.clone();
        fill(&mut all, format_yaml::parse(values).unwrap().to_json());
        Ok(templates(&all)?.iter().map(|object| format!("---\n{object}\n")).collect())
    };
    let written = steps::draft(&chart, &render)?.write("store", &chart, &Origin::Local("store".into()));
    let (doubts, rest) = written.split_at(written.find("\nname:").unwrap());
    Ok((format_yaml::parse(&written).unwrap().to_json(), doubts.replace("\n#  ", "") + rest))
}

/// The definition, and its text with each doubt on one line.
fn draft(values: &str, templates: impl Fn(&Value) -> Vec<Value>) -> (Value, String) {
    try_draft(values, |values| Ok(templates(values))).unwrap()
}

fn named(kind: &str, name: &str, mut rest: Value) -> Value {
    fill(&mut rest, json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}));
    rest
}

fn service(suffix: &str, ports: &[(&str, u16)]) -> Value {
    let ports: Vec<_> = ports.iter().map(|(name, port)| json!({"name": name, "port": port})).collect();
    named("Service", &format!("{RELEASE}{suffix}"), json!({"spec": {"ports": ports}}))
}

fn secret(data: Value) -> Value {
    named("Secret", RELEASE, json!({"stringData": data}))
}

fn claim(size: &Value) -> Value {
    named("PersistentVolumeClaim", RELEASE, json!({"spec": {"resources": {"requests": {"storage": size}}}}))
}

fn parameters(definition: &Value) -> Vec<&str> {
    format_json::items(&definition["parameters"]).iter().map(|it| text(&it["name"])).collect()
}

#[test]
fn a_database_gets_a_form_and_a_uri() {
    let values = "auth: {username: '', password: '', database: shop, rootPassword: changeme}\n\
                  persistence: {size: 1500Mi}\nreplicaCount: 1";
    let (definition, written) = draft(values, |it| {
        vec![service("", &[("sql", 3306)]), secret(it["auth"].clone()), claim(&it["persistence"]["size"])]
    });
    assert_eq!(parameters(&definition), ["database", "username", "storage_gib"]);
    assert_eq!(definition["parameters"][2]["default"], 2);
    assert_eq!(definition["description"], "a: b # c");
    let auth = json!({
        "database": "${.parameters.database}", "username": "${.parameters.username}",
        "password": "${.generated.auth_password}", "rootPassword": "${.generated.auth_root_password}",
    });
    assert_eq!(definition["values"], json!({"auth": auth, "persistence": {"size": "${.parameters.storage_gib}Gi"}}));
    assert_eq!(definition["objects"]["secret"]["name"], "${.instance.name}");
    assert_eq!(definition["credentials"]["password"], "${.objects.secret.data.password}");
    let uri = "mysql://${.credentials.username}:${.credentials.password}@${.credentials.host}:${.credentials.port}\
               /${.credentials.database}";
    assert_eq!(definition["credentials"]["uri"], uri);
    assert!(!written.contains("To check"), "{written}");
}

#[test]
fn a_name_counts_only_if_its_marker_lands_where_it_should() {
    let values = "{password: '', auth: {password: '', database: ''}, config: {auth: {pass: ''}}, storage: {size: 1Gi}}";
    let (definition, _) = draft(values, |it| {
        let env = json!([{"valueFrom": {"secretKeyRef": {"key": it["auth"]["password"]}}}, {"value": it["config"]["auth"]["pass"]}]);
        vec![
            service("", &[("sql", 5432)]),
            named("Pod", RELEASE, json!({"env": env, "sizeLimit": it["storage"]["size"]})),
        ]
    });
    assert_eq!(definition["values"], json!({"config": {"auth": {"pass": "${.generated.config_auth_pass}"}}}));
    assert_eq!(definition["credentials"]["password"], "${.generated.config_auth_pass}");
    assert_eq!(definition["credentials"]["username"], "postgres");
}

#[test]
fn a_secret_key_that_follows_the_user_is_not_read() {
    let (definition, _) = draft("{user: '', password: ''}", |it| {
        vec![service("", &[("amqp", 5672)]), secret(json!({format!("{}-password", text(&it["user"])): it["password"]}))]
    });
    assert_eq!(parameters(&definition), ["username"]);
    assert_eq!(definition["credentials"]["password"], "${.generated.password}");
}

#[test]
fn what_is_drawn_at_random_is_generated_or_reported() {
    let draws = Cell::new(0);
    let values = "{replication: {password: '', key: ''}, signingKey: '', metrics: {password: ''}, smtp: {password: x}}";
    let (definition, written) = draft(values, |it| {
        let drawn = |given: &Value, end: &str| match text(given) {
            "" => format!("r{}{end}", draws.replace(draws.get() + 1)),
            given => given.to_owned(),
        };
        let data = json!({
            "a": drawn(&it["replication"]["password"], ""), "b": drawn(&it["replication"]["key"], ""),
            "c": drawn(&it["signingKey"], "=="), "d": it["metrics"]["password"], "e": it["smtp"]["password"],
        });
        vec![service("", &[("redis", 6379)]), secret(data)]
    });
    let generated = json!({"key": "${.generated.replication_key}", "password": "${.generated.replication_password}"});
    assert_eq!(definition["values"], json!({"replication": generated}));
    assert!(written.contains("looks the old ones up: data.c of Secret NAME."), "{written}");
}

#[test]
fn a_login_that_is_off_and_only_in_a_comment_is_turned_on() {
    let values = "auth:\n  enabled: false\n  users: {}\n  # Example:\n  # default:\n  #   rights: all # or none\n  \
                  #   password: hunter2\n";
    let (definition, written) = try_draft(values, |it| {
        let user = &it["auth"]["users"]["default"];
        match (it["auth"]["enabled"] == true, user["rights"].is_null()) {
            (true, true) => Err("a user needs rights and a password".to_owned()),
            (true, false) => Ok(vec![service("", &[("tcp", 6379)]), secret(user.clone())]),
            (false, _) => Ok(vec![service("", &[("tcp", 6379)])]),
        }
    })
    .unwrap();
    let user = json!({"password": "${.generated.auth_users_default_password}", "rights": "all"});
    assert_eq!(definition["values"]["auth"], json!({"enabled": true, "users": {"default": user}}));
    assert!(text(&definition["credentials"]["uri"]).starts_with("redis://default:${.credentials.password}@"));
    assert!(!written.contains("hunter2"));
}

#[test]
fn a_default_user_in_a_list_is_replaced_and_no_secret_of_it_is_copied() {
    let values = "users: [{accessKey: console, secretKey: console123, apiToken: t0ken, policy: all}]";
    let (definition, _) = draft(values, |it| vec![service("", &[("api", 9000)]), secret(it["users"][0].clone())]);
    let user =
        json!({"accessKey": "${.parameters.username}", "secretKey": "${.generated.users_secret_key}", "policy": "all"});
    assert_eq!(definition["values"], json!({"users": [user]}));
}

#[test]
fn required_values_are_given_if_they_can_be_guessed() {
    let values = "{cluster: {uuid: ''}, peer: {token: ''}, token: '', rootPassword: '', host: ''}";
    let requiring = |required: &'static [(&str, &str)]| {
        try_draft(values, |it| match required.iter().find(|(pointer, _)| it.pointer(pointer).unwrap() == "") {
            Some((_, refusal)) => Err((*refusal).to_owned()),
            None => Ok(vec![secret(it["peer"].clone())]),
        })
    };
    let required = &[
        ("/cluster/uuid", "set .Values.cluster.uuid."),
        ("/peer/token", "at '/peer': missing property 'token'"),
        ("/rootPassword", "a password is needed"),
    ];
    let expected = json!({
        "cluster": {"uuid": "${.instance.id}"}, "peer": {"token": "${.generated.peer_token}"},
        "rootPassword": "${.generated.root_password}",
    });
    assert_eq!(requiring(required).unwrap().0["values"], expected);
    assert!(requiring(&[("/host", "host is required")]).unwrap_err().ends_with("cannot guess; host is required"));
}

#[test]
fn clients_get_the_service_that_takes_writes() {
    let (definition, written) = draft("", |_| {
        let mut headless = service("-hl", &[("redis", 6379)]);
        headless["spec"]["clusterIP"] = "None".into();
        let primary = service("-primary", &[("metrics", 9121), ("http", 80), ("redis", 6379)]);
        vec![headless, service("-read", &[("redis", 6379)]), service("-ui", &[("http", 80)]), primary]
    });
    assert_eq!(definition["objects"]["service"]["name"], "${.instance.name}-primary");
    assert_eq!(definition["credentials"]["port"], r#"${.objects.service.spec.ports[?(@.name=="redis")].port}"#);
    assert!(written.contains("bindings get none") && written.contains("claims no volume"), "{written}");
}

#[test]
fn a_chart_is_made_to_fit_its_sandbox_and_a_shared_namespace() {
    let values = "{fullnameOverride: '', rbac: {create: true}, webhook: {enabled: true}, service: {type: NodePort}}";
    let (definition, written) = draft(values, |it| {
        let name = Some(text(&it["fullnameOverride"])).filter(|name| !name.is_empty()).unwrap_or("store");
        let mut objects =
            vec![named("Service", name, json!({"spec": it["service"]})), named("ConfigMap", "fixed", json!({}))];
        objects.extend((it["rbac"]["create"] == true).then(|| named("Role", name, json!({}))));
        // Turning this off would take a workload with it.
        if it["webhook"]["enabled"] == true {
            objects.extend(["ClusterRole", "Deployment"].map(|kind| named(kind, name, json!({}))));
        }
        objects
    });
    let values =
        json!({"fullnameOverride": "${.instance.name}", "rbac": {"create": false}, "service": {"type": "ClusterIP"}});
    assert_eq!(definition["values"], values);
    for doubt in ["Turned off: Role NAME.", "to turn off: ClusterRole NAME.", "to rename: ConfigMap fixed."] {
        assert!(written.contains(doubt), "{written}");
    }
}

#[test]
fn an_operators_resource_is_bound_and_watched_only_if_its_kind_is_known() {
    let with_group = |group: &str| {
        draft("initdb: {}\n  # database: app\n", |it| {
            let resource =
                json!({"apiVersion": format!("{group}/v1"), "spec": {"bootstrap": {"initdb": it["initdb"]}}});
            vec![named("Cluster", RELEASE, resource)]
        })
    };
    let (known, _) = with_group("postgresql.cnpg.io");
    assert_eq!(parameters(&known), ["database"]);
    assert_eq!(known["objects"]["service"]["name"], "${.instance.name}-rw");
    assert_eq!(known["health"][0]["equals"], "True");

    let (unknown, written) = with_group("db.example");
    assert!(unknown["health"].is_null() && unknown["credentials"].is_null(), "{written}");
    let suggested =
        format_yaml::parse(&written[written.find("# objects:").unwrap()..].replace("# ", "")).unwrap().to_json();
    assert_eq!(suggested["objects"]["resource"]["apiVersion"], "db.example/v1");
    assert_eq!(suggested["health"], known["health"]);
}

#[test]
fn a_charts_text_adds_neither_keys_nor_expressions() {
    let name = format!("{RELEASE}-${{.generated.x}}\nhealth: []");
    let (definition, _) = draft("", |_| {
        vec![named("Service", &name, json!({"spec": {"ports": [{"port": 1}]}})), named("Role", &name, json!({}))]
    });
    assert_eq!(definition["objects"]["service"]["name"], "${.instance.name}-$${.generated.x}\nhealth: []");
    assert!(definition["health"].is_null());
}

#[test]
fn an_address_is_split_or_refused() {
    let read = |chart, version, plain_http| Origin::read(DraftFrom { chart, version, plain_http });
    let (repository, name) = ("oci://host:5000/a/b".to_owned(), "db".to_owned());
    let expected = Origin::Remote { repository, name, version: Some("1.2.3".to_owned()), plain_http: true };
    assert_eq!(read("oci://host:5000/a/b/db/", Some("1.2.3"), true), Ok(expected));
    for bad in ["oci://host", "oci://host/db:1.0", "https://host/--untar", "https://host/db-1.tgz", "ftp://host/db"] {
        assert!(read(bad, None, false).unwrap_err().starts_with("name the chart as"), "{bad}");
    }
    assert!(!read("https://me:hunter2@host/db", None, false).unwrap_err().contains("hunter2"));
    assert!(read("https://host/db", None, true).is_err() && read("folder", Some("1.0.0"), false).is_err());
}
