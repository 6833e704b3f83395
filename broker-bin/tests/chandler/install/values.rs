//! What the chart makes of its values.

use serde_json::{Value, json};

use super::helm;
use crate::support::{
    Ran, assert_holds,
    lab::{Lab, kubectl},
    merge,
    server::Setup,
};

fn render(changes: Value) -> Ran {
    let mut values = json!({"image": {"repository": "registry.example/chandler"}});
    merge(&mut values, changes);
    helm("template", "default", &values, &[])
}

fn objects(values: Value) -> Vec<Value> {
    let text = render(values).ok();
    kubectl(&["create", "--dry-run=server", "-f", "-"], &text).ok();
    text.split("\n---\n").map(|text| format_yaml::parse(text).unwrap().to_json()).collect()
}

fn workloads(objects: &[Value]) -> Vec<&str> {
    let found = objects.iter().filter(|it| it["kind"] == "Deployment" || it["kind"] == "Job");
    let mut names: Vec<_> = found.map(|it| it["metadata"]["name"].as_str().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn each_half_installs_alone() {
    let controller = json!({"broker": {"enabled": false}, "controller": {"apiServerCidrs": ["192.0.2.0/24"]}});
    assert_eq!(workloads(&objects(controller)), ["chandler-controller", "chandler-install", "chandler-release"]);

    let mut broker = json!({"controller": {"enabled": false}});
    assert_eq!(workloads(&objects(broker.clone())), ["chandler-broker"]);

    let own = json!({"existingSecret": "own"});
    broker["broker"] = json!({"registration": {"enabled": true}, "login": own, "tls": own});
    let registered = objects(broker);
    assert_eq!(workloads(&registered), ["chandler-broker", "chandler-register"]);
    assert_eq!(registered.iter().filter(|it| it["kind"] == "Secret").count(), 1);
}

#[test]
fn the_broker_gets_the_rights_that_its_configuration_needs() {
    let source = json!({"type": "template_configmap", "name": "shared", "namespaces": ["kube-public"]});
    let config =
        json!({"registry": [source], "openshift": {"sandbox_role": "narrow"}, "sandbox": {"roles": {"a": "admin"}}});

    let objects = objects(json!({"broker": {"config": config}}));

    let rules = |kind: &str| {
        let is_role = |it: &&Value| it["kind"] == kind && it["metadata"]["name"] == "chandler-broker:default";
        objects.iter().find(is_role).unwrap()["rules"].as_array().unwrap()
    };
    let binds = rules("ClusterRole").iter().find(|rule| rule["verbs"][0] == "bind").unwrap();
    assert_eq!(binds["resourceNames"], json!(["admin", "edit", "narrow"]));
    assert_eq!(rules("Role")[..], [json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]})]);
}

#[test]
fn a_mistake_is_refused_by_name() {
    let config = |config: Value| json!({"broker": {"config": config}});
    for (values, cause) in [
        (json!({"image": {"repository": ""}}), "set image.repository"),
        (json!({"image": {"repository": "registry.example/chandler:1"}}), "repository"),
        (json!({"broker": {"replica": 3}}), "replica"),
        (json!({"broker": {"enabled": false}, "controller": {"enabled": false}}), "nothing to install"),
        (config(json!({"dao": {"type": "embedded"}})), "dao"),
        (config(json!({"registry": [{"type": "folder", "name": "near"}]})), "the source near is a folder"),
    ] {
        render(values).fails_with(cause);
    }
}

#[tokio::test]
async fn the_doctor_misses_the_role_that_every_sandbox_needs() {
    let lab = Lab::new();
    let setup = lab.admit(Setup::new()).await.with(json!({"openshift": {"sandbox_role": "admin"}}));
    let setup = lab.with_cluster_store(setup);
    let (_, token) = lab.service_account(setup.home(), "other").await;
    lab.write_kubeconfig(&setup.path("kubeconfig"), &token);

    let report = setup.run(&["doctor"]).stdout;

    assert_holds(&report, "bind clusterroles admin");
    assert_holds(&report, "bind clusterroles edit");
}
