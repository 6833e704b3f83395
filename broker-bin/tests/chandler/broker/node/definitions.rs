//! Service definitions of charts, from an order to a working client.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    assert_holds, chandler,
    charts::ChartSource,
    lab::{Lab, kubectl},
    repository, run,
    server::Setup,
    until, write,
};

const RUNNER: &str = "registry.lab:5000/base/helm:latest";

async fn broker(lab: &Lab) -> Setup {
    let folder = repository("broker-bin/tests/samples/definition");
    let source = json!({"type": "definition_folder", "name": "test", "path": folder, "runner": RUNNER});
    lab.admit(Setup::new()).await.with(json!({"registry": [source], "broker": {"auto_escalate": true}}))
}

async fn answers(credentials: &Value, statement: &str, expected: &str) {
    let arguments = [credentials["uri"].as_str().unwrap(), "-XAtc", statement];
    let ask = || run(Command::new("psql").args(arguments).env("PGCONNECT_TIMEOUT", "5")).stdout;
    until(expected, || async { ask().trim() == expected }).await;
}

#[tokio::test]
async fn an_unchanged_chart_gives_a_database_that_keeps_its_password_and_its_data() {
    let lab = Lab::new();
    let (server, team) = (broker(&lab).await.start().await, lab.namespace("team").await);
    let (broker, release) = (server.within(&team), format!("helm-{}", &broker_core::ids::digest("a")[..12]));
    broker.put("a", json!({"replicaCount": 3})).await.refuses(400, "unknown parameter");
    broker.put("a", json!({"database": "{{ .Release.Name }}"})).await.refuses(400, "cannot hold `{{`");
    broker.complete("PUT", "a", json!({"database": "my shop"})).await;
    let credentials = broker.put("a/b", json!({})).await.is(201)["credentials"].take();
    answers(&credentials, "create table notes as select 'kept' as text", "SELECT 1").await;

    run(Command::new("helm").args(["uninstall", &release, "-n", &team, "--wait=legacy", "--cascade=foreground"])).ok();
    broker.complete("PATCH", "a", json!({"connections": 30})).await;
    let renewed = broker.fetch("a/b").await.is(200)["credentials"].take();
    assert_eq!(renewed["password"], credentials["password"]);
    answers(&renewed, "select current_setting('max_connections'), text from notes", "30|kept").await;

    broker.delete("a/b").await.is(200);
    let operation = broker.begin("DELETE", "a", json!({})).await;
    broker.succeeds("a", &operation).await;
    until("the instance's end", || async { broker.get("/v2/service_instances/a/last_operation").await.status == 410 })
        .await;
    let report = broker.poll("a", &operation).await.is(200);
    assert_holds(&report["description"], &format!("stay, with their data: data-{release}-0"));
    assert_eq!(lab.contents(&team), [format!("persistentvolumeclaim/data-{release}-0")]);
}

#[test]
fn a_draft_of_that_chart_passes_its_test_as_it_is() {
    let (_lab, folder) = (Lab::new(), tempfile::tempdir().unwrap());
    let bundle = |arguments: &[&str]| run(chandler().arg("bundle").args(arguments).arg(folder.path().join("db"))).ok();
    bundle(&["init", "--from", repository("broker-bin/tests/samples/definition/database").to_str().unwrap()]);
    let steps = bundle(&["test", "--base", RUNNER]);
    assert_holds(&steps, "credentials: database, host, password, port, uri, username");
    assert_holds(&steps, "these volume claims stay");
}

#[tokio::test]
async fn progress_names_what_helm_waits_for() {
    let lab = Lab::new();
    let (server, team) = (broker(&lab).await.start().await, lab.namespace("team").await);
    let (broker, release) = (server.within(&team), format!("helm-{}", &broker_core::ids::digest("a")[..12]));
    let accepted = broker.change("PUT", "a", json!({"plan_id": server.plan(1)["id"]}), true).await.is(202);
    let cause = format!("Pod {release}-0: container postgresql cannot start");
    broker.wait_for_progress("a", accepted["operation"].as_str().unwrap(), &cause).await;

    let operation = broker.begin("DELETE", "a", json!({})).await;
    let cause = format!("Service {release}: it is held by the finalizer example.com/hold");
    broker.wait_for_progress("a", &operation, &cause).await;
    kubectl(
        &["patch", "service", &release, "-n", &team, "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#],
        "",
    )
    .ok();
    broker.succeeds("a", &operation).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chart_comes_from_a_repository_with_its_sources_login_or_from_a_registry() {
    let lab = Lab::new();
    let (setup, team) = (lab.admit(Setup::new()).await, lab.namespace("team").await);
    let (private, public) = (ChartSource::in_repository(&setup).await, ChartSource::in_registry(&setup));
    for (name, source, version) in
        [("private", &private, "1.2.0"), ("public", &public, "1.2.0"), ("absent", &public, "9.0.0")]
    {
        ["1.2.0", "1.9.0"].iter().for_each(|version| source.publish(version));
        let chart =
            json!({"repository": source.entry["url"], "name": "greeter", "version": version, "plain_http": true});
        let values = json!({"token": "opensesame"});
        let definition = json!({"name": name, "description": "Greets", "chart": chart, "values": values});
        write(setup.path(&format!("definitions/{name}/service.yaml")), definition.to_string());
    }
    let (mut login, folder) = (private.entry.clone(), setup.path("definitions"));
    login["white_list"] = json!([]);
    let definitions = json!({"type": "definition_folder", "name": "our", "path": folder, "runner": RUNNER});
    let server = setup.with(json!({"registry": [definitions, login], "broker": {"auto_escalate": true}})).start().await;
    assert_holds(&server.source(0).await["skipped"], "has no version 9.0.0 of greeter");

    let order = async |name: &str| server.within(&team).of_service(name).await.put(name, json!({})).await.is(201);
    tokio::join!(order("our-private"), order("our-public"));
    assert_eq!(public.helm(&["list", "-n", &team]).matches("greeter-1.2.0").count(), 2);
}
