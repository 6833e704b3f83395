//! One release's life: install, upgrade during a provision, uninstall and install again.

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    install::helm,
    support::{
        lab::{Lab, kubectl, psql},
        probe,
        registry::{self, Registry},
        repository, run, until, write,
    },
};

const HOME: &str = "chandler-system";
const API: &str = "servicecatalog.k8s.io/v1beta1";
const USER: &str = "developer";

/// The built program and its libraries, with the user and entry point of `deploy/Containerfile`.
fn push_image() {
    let (root, program) = (tempfile::tempdir().unwrap(), env!("CARGO_BIN_EXE_chandler"));
    let libraries = run(Command::new("ldd").arg(program)).ok();
    let libraries = libraries.split_whitespace().filter_map(|word| Some((word, word.strip_prefix('/')?)));
    for (file, place) in libraries.chain([(program, "usr/bin/chandler")]) {
        write(root.path().join(place), "");
        fs::copy(file, root.path().join(place)).unwrap();
    }
    let mut push = Command::new(repository("xtask/lab/cluster"));
    push.args(["image", concat!("chandler:", env!("CARGO_PKG_VERSION"))]).arg(root.path());
    run(push.args(["--config.entrypoint", "/usr/bin/chandler", "--config.user", "65532:65532"])).ok();
}

fn release(verb: &str, annotations: Value) {
    let source = json!({"type": "apiv2", "name": "lab", "url": registry::LAB, "white_list": ["^chart/probe$"]});
    let template = fs::read_to_string(repository("examples/templates/postgresql.yaml")).unwrap();
    let starter = |file: &str| fs::read_to_string(repository("kinds/manifests/starter").join(file)).unwrap();
    let definition = json!({"service.yaml": starter("service.yaml"), "objects.yaml": starter("objects.yaml")});
    let values = json!({
        "image": {"repository": "registry.lab:5000/chandler"},
        "broker": {"config": {"registry": [source]}, "templates": {"postgresql": template}, "definitions": {"token": definition}, "podAnnotations": annotations},
        "controller": {"podAnnotations": annotations},
    });
    let ran = helm(verb, HOME, &values, &["--wait"]);
    let logs = || kubectl(&["logs", "-n", HOME, "--prefix", "-l", "app.kubernetes.io/name=chandler"], "").stdout;
    assert_eq!(ran.code, Some(0), "{}{}", ran.stderr, logs());
}

fn apply(namespace: &str, kind: &str, name: &str, spec: Value) {
    let object = json!({"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec});
    kubectl(&["apply", "--as", USER, "-n", namespace, "-f", "-"], &object.to_string()).ok();
}

async fn wait_until_ready(lab: &Lab, namespace: &str, object: &str) {
    until(object, || async {
        let status = lab.get(&format!("/apis/{API}/namespaces/{namespace}/{object}")).await.unwrap()["status"].take();
        assert_ne!(status["lastConditionState"], "Failed", "{status:#}");
        status["lastConditionState"] == "Ready"
    })
    .await;
}

async fn secret(lab: &Lab, namespace: &str, name: &str) -> Value {
    let secret = lab.get(&format!("/api/v1/namespaces/{namespace}/secrets/{name}")).await.unwrap();
    let decode =
        |value: &Value| String::from_utf8_lossy(&BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).into_owned();
    secret["data"].as_object().unwrap().iter().map(|(key, value)| (key, decode(value))).collect()
}

async fn bind(lab: &Lab, namespace: &str, name: &str) -> Value {
    apply(namespace, "ServiceBinding", name, json!({"instanceRef": {"name": "db"}}));
    wait_until_ready(lab, namespace, &format!("servicebindings/{name}")).await;
    secret(lab, namespace, name).await
}

async fn identity(lab: &Lab) -> [Value; 3] {
    let kept = |name| secret(lab, HOME, name);
    [kept("chandler-broker-login").await, kept("chandler-broker-tls").await, kept("chandler-keys").await]
}

async fn server_pods(lab: &Lab) -> Vec<Value> {
    let pods = lab.list(&format!("/api/v1/namespaces/{HOME}/pods?labelSelector=!job-name")).await;
    pods.into_iter().map(|mut pod| pod["metadata"]["uid"].take()).collect()
}

#[tokio::test]
async fn services_outlive_an_upgrade_and_an_uninstall_and_are_found_again() {
    let lab = Lab::new();
    push_image();
    Registry::at(registry::LAB).push_probe("chart/probe", &probe::spec()).await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    lab.create("/api/v1/namespaces", json!({"metadata": {"name": HOME, "labels": labels}})).await;
    let (shop, slow) = (lab.namespace("shop").await, lab.namespace("slow").await);
    lab.grant("edit", USER, Some(&shop)).await;
    lab.grant("edit", USER, Some(&slow)).await;

    release("install", json!({}));
    let (first_identity, first_pods) = (identity(&lab).await, server_pods(&lab).await);
    assert_eq!(first_pods.len(), 4);
    let doctor = ["chandler", "doctor", "--config=/etc/chandler/config/config.yaml"];
    run(Command::new("kubectl").args(["exec", "-n", HOME, "deployment/chandler-broker", "--"]).args(doctor)).ok();
    let parameters = json!({"IMAGE": "registry.lab:5000/lab/postgresql:latest"});
    let database = json!({"clusterServiceClassExternalName": "templates-postgresql", "parameters": parameters});
    apply(&shop, "ServiceInstance", "db", database);
    apply(&shop, "ServiceInstance", "token", json!({"clusterServiceClassExternalName": "defined-new-service"}));
    let gates = format!("/api/v1/namespaces/{slow}/configmaps");
    let held = json!({
        "clusterServiceClassExternalName": "lab-probe",
        "clusterServicePlanExternalName": "small",
        "parameters": {"script": format!("until api GET {gates}/gate; do sleep 1; done; credentials '{{\"a\": 1}}'")},
    });
    apply(&slow, "ServiceInstance", "held", held);
    until("the bundle to start", || async { !lab.runs(&slow).await.is_empty() }).await;

    release("upgrade", json!({"example.org/rolled": "yes"}));
    until("the old pods to end", || async { !server_pods(&lab).await.iter().any(|it| first_pods.contains(it)) }).await;
    lab.create(&gates, json!({"metadata": {"name": "gate"}})).await;
    wait_until_ready(&lab, &slow, "serviceinstances/held").await;
    assert_eq!(lab.runs(&slow).await.len(), 1);
    wait_until_ready(&lab, &shop, "serviceinstances/token").await;
    let login = bind(&lab, &shop, "before").await;
    psql(&login, "create table orders as select 42 as number").ok();

    run(Command::new("helm").args(["uninstall", "chandler", "-n", HOME, "--wait"])).ok();
    until("every pod to end", || async { server_pods(&lab).await.is_empty() }).await;
    assert_eq!(psql(&secret(&lab, &shop, "before").await, "table orders").ok(), "42\n");
    let roles = kubectl(&["get", "clusterrolebindings", "-l", "app.kubernetes.io/name=chandler", "-o", "name"], "");
    assert_eq!(roles.ok(), "");
    lab.delete(&format!("/api/v1/namespaces/{slow}")).await;
    lab.wait_until_gone(&format!("/api/v1/namespaces/{slow}")).await;

    release("install", json!({}));
    assert!(identity(&lab).await == first_identity, "the login, the certificate or the key changed");
    assert_eq!(bind(&lab, &shop, "after").await, login);
    let instance = format!("/apis/{API}/namespaces/{shop}/serviceinstances/db");
    until("the finalizer", || async { lab.get(&instance).await.unwrap()["metadata"]["finalizers"].is_array() }).await;
    kubectl(&["delete", "--as", USER, "-n", &shop, "--timeout=240s", "servicebindings,serviceinstances", "--all"], "")
        .ok();
    assert!(lab.list(&format!("/apis/apps/v1/namespaces/{shop}/deployments")).await.is_empty());
}
