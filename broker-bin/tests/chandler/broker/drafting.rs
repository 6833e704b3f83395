//! `chandler bundle init --from`, with the real `helm`.

use std::{fs, process::Command};

use axum::http::{StatusCode, Uri};
use serde_json::json;

use crate::support::{customer::Customer, read_yaml, registry::LAB, run, serve_mock, unique, write};

const VALUES: &str = "
fullnameOverride: ''
auth: {username: admin, password: '', database: ''}
# replicationPassword: secret
persistence: {size: 2Gi}
rbac: {create: true}
";
const TEMPLATES: &str = r#"
{{- $name := .Values.fullnameOverride | default "store" }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-login}
data:
  user: {{ .Values.auth.username | b64enc | quote }}
  database: {{ .Values.auth.database | b64enc | quote }}
  user-password: {{ required "a password is needed" .Values.auth.password | b64enc | quote }}
  replication: {{ .Values.replicationPassword | default (randAlphaNum 16) | b64enc | quote }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {ports: [{name: metrics, port: 9187}, {name: sql, port: 5432}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $name }}}
spec: {resources: {requests: {storage: {{ .Values.persistence.size }}}}}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}}
{{- end }}
"#;

fn author_with_chart(folder: &str) -> Customer {
    let author = Customer::new();
    write(author.path(folder).join("Chart.yaml"), "apiVersion: v2\nname: store\nversion: 1.0.0\n");
    write(author.path(folder).join("values.yaml"), VALUES);
    write(author.path(folder).join("templates/all.yaml"), TEMPLATES);
    author
}

fn helm(author: &Customer, arguments: &[&str]) {
    run(Command::new("helm").args(arguments).current_dir(author.path(""))).ok();
}

#[tokio::test]
async fn a_local_chart_becomes_a_clean_definition_and_nothing_is_overwritten() {
    let author = author_with_chart("--help");
    assert_eq!(author.ok("bundle init db --from=--help").await, "db/service.yaml\ndb/store-1.0.0.tgz\n");
    assert_eq!(author.ok("bundle lint db").await, "");
    let definition = read_yaml(author.path("db/service.yaml"));
    let values = json!({
        "fullnameOverride": "${.instance.name}",
        "auth": {
            "username": "${.parameters.username}",
            "database": "${.parameters.database}",
            "password": "${.generated.auth_password}",
            },
    "replicationPassword": "${.generated.replication_password}",
        "persistence": {"size": "${.parameters.storage_gib}Gi"},
        "rbac": {"create": false},
    });
    assert_eq!(definition["values"], values);
    assert_eq!(definition["objects"]["secret"]["name"], "${.instance.name}-login");
    assert_eq!(definition["credentials"]["password"], "${.objects.secret.data.user-password}");

    author.fails("bundle init db --from=--help", 1, "service.yaml exists").await;
    write(author.path("taken/store-1.0.0.tgz"), "mine");
    author.fails("bundle init taken --from db/store-1.0.0.tgz", 1, "store-1.0.0.tgz exists").await;
    assert!(!author.path("taken/service.yaml").exists());
    fs::remove_file(author.path("db/service.yaml")).unwrap();
    assert_eq!(author.ok("bundle init db --from db/store-1.0.0.tgz").await, "db/service.yaml\n");
}

#[tokio::test]
async fn a_large_chart_and_a_missing_helm_are_explained() {
    let author = author_with_chart("store");
    let without_helm = r#"program=$(command -v chandler); PATH=/nowhere "$program" bundle init db --from store"#;
    run(&mut author.shell(without_helm)).fails_with("`helm`, which is not on the PATH");
    write(author.path("store/noise"), (0..400 << 10).map(|_| rand::random()).collect::<Vec<u8>>());
    author.fails("bundle init db --from store", 1, "push it to a registry").await;
    assert!(!author.path("db").exists());
}

#[tokio::test]
async fn a_chart_in_a_repository_is_named_by_an_exact_version() {
    let author = author_with_chart("store");
    for version in ["1.0.0", "1.1.0", "2.0.0-rc.1"] {
        helm(&author, &["package", "store", "--version", version, "--destination", "served"]);
    }
    helm(&author, &["repo", "index", "served"]);
    let folder = author.path("served");
    let serve = async move |uri: Uri| fs::read(folder.join(&uri.path()[1..])).map_err(|_| StatusCode::NOT_FOUND);
    let url = serve_mock(axum::Router::new().fallback(serve)).await;

    for (folder, flag, version) in [("newest", "", "1.1.0"), ("older", "--version '~1.0'", "1.0.0")] {
        author.ok(&format!("bundle init {folder} --from {url}/store {flag}")).await;
        let chart = &read_yaml(author.path(folder).join("service.yaml"))["chart"];
        assert_eq!(*chart, json!({"repository": url, "name": "store", "version": version}));
    }
    author.fails(&format!("bundle init none --from {url}/other"), 1, "not found").await;
}

#[tokio::test]
async fn a_chart_in_a_registry_is_drafted() {
    let (author, repository) =
        (author_with_chart("store"), format!("{}/{}", LAB.replace("http", "oci"), unique("drafts")));
    helm(&author, &["package", "store"]);
    helm(&author, &["push", "store-1.0.0.tgz", &repository, "--plain-http"]);
    author.ok(&format!("bundle init db --from {repository}/store --plain-http")).await;
    let expected = json!({"repository": repository, "name": "store", "version": "1.0.0", "plain_http": true});
    assert_eq!(read_yaml(author.path("db/service.yaml"))["chart"], expected);
}
