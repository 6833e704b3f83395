//! The controller in front of Chandler's own broker, and of one on another library.

use std::process::Command;

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{
    Process,
    customer::Customer,
    free_port,
    server::{PASSWORD, Server, Setup},
};

fn small(server: &Server) -> Value {
    json!({"serviceClassExternalName": server.service["name"], "servicePlanExternalName": "small"})
}

async fn order_from_chandler(team: &Team, setup: &Setup, changes: Value) -> (Server, ClusterObject) {
    let server = setup.start().await;
    team.register("ServiceBroker", "chandler", &server.url, json!({"insecureSkipTLSVerify": true})).await;
    let instance = team.order("db", with(small(&server), changes)).await;
    instance.ready().await;
    (server, instance)
}

fn actions(setup: &Setup) -> Vec<String> {
    setup.runs().iter().map(|run| run.split(' ').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn deleting_a_namespace_unbinds_deprovisions_and_finishes() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    team.secret("extra", json!({"json": r#"{"password": "a-canary"}"#})).await;
    let _running = order_from_chandler(&team, &setup, from_secret("extra")).await;
    team.bind("app", "db", json!({})).await.ready().await;

    team.delete_namespace().await;

    assert_eq!(actions(&setup), ["provision", "bind", "unbind", "deprovision"]);
}

#[tokio::test]
async fn an_upgrade_is_shown_and_taken_on_request() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, instance) = order_from_chandler(&team, &setup, json!({})).await;
    setup.rewrite_probe(json!({"description": "The second revision"}));
    server.refresh_until(|services| services[0]["description"] == "The second revision").await;

    // The broker refuses the version that the controller knows, which makes it relist.
    team.order("new", small(&server)).await.ready().await;
    let offered = instance.when(|it| it["status"]["availableUpgrade"].is_object()).await["status"].take();
    assert_eq!((&offered["lastConditionState"], actions(&setup).len()), (&json!("Ready"), 2));
    let version = &offered["availableUpgrade"]["version"];
    instance.patch(annotated("upgrade-to", version.clone())).await;

    let upgraded = instance.when(|it| it["status"]["externalProperties"]["maintenanceVersion"] == *version).await;
    assert!(upgraded["status"]["availableUpgrade"].is_null());
    assert_eq!(actions(&setup), ["provision", "provision", "update"]);
    let at_broker = server.fetch(upgraded["spec"]["externalID"].as_str().unwrap()).await.is(200);
    assert_eq!(at_broker["maintenance_info"]["version"], *version);
}

#[tokio::test]
async fn a_binding_is_rotated_for_its_renew_before_while_the_old_one_still_works() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, instance) = order_from_chandler(&team, &setup, json!({})).await;
    let script = "out renew_before $(date -u -d '+5 seconds' +%FT%TZ); out expires_at 2999-01-01T00:00:00Z";
    let binding = team.bind("app", "db", json!({"spec": {"parameters": {"script": script}}})).await;
    let (first, secret) = (binding.ready().await, team.object("Secret", "app"));
    let old = secret.entries().await;

    secret.entries_when(|entries| *entries != old).await;

    let ids = [instance.get().await, first].map(|it| it["status"]["externalID"].as_str().unwrap().to_owned()).join("/");
    assert_eq!(server.fetch(&ids).await.is(200)["credentials"]["password"], old["password"]);
    binding.remove().await;
    instance.remove().await;
    let count = |action| actions(&setup).iter().filter(|done| *done == action).count();
    assert_eq!((count("unbind"), count("deprovision")), (count("bind"), 1));
}

async fn python_broker(folder: &std::path::Path) -> (Process, String) {
    let (port, mut command) =
        (free_port().to_string(), Command::new(std::env::var_os("CHANDLER_OPENBROKERAPI_PYTHON").unwrap()));
    command.args(["-c", include_str!("openbrokerapi_broker.py"), &port, PASSWORD]);
    let broker = Process::spawn(command, folder.join("log"));
    broker.wait_for_log("Running on").await;
    (broker, format!("http://127.0.0.1:{port}"))
}

#[tokio::test]
async fn the_commands_work_by_name_straight_at_a_broker_that_lists_and_shows_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (broker, url) = python_broker(folder.path()).await;
    let user = Customer::of_broker(&url);

    user.ok("provision jobs queue --plan small --no-wait").await;
    assert_eq!(user.json("get instances").await["items"][0]["status"], "Ready");
    user.ok("update jobs --plan large").await;
    assert_eq!(user.ok("bind jobs -o env").await, "uri='queue://jobs'\n");
    user.fails("get credentials jobs", 1, "only in answer to a bind").await;
    user.fails("rotate jobs", 2, "does not rotate").await;
    user.ok("deprovision jobs --unbind").await;

    assert_eq!(user.ok("get instances").await, "");
    let log = broker.log();
    let done: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("did ")).collect();
    assert_eq!(
        done,
        [
            "provision queue-small chandler",
            "update queue-small queue-large",
            "bind queue-large",
            "unbind",
            "deprovision"
        ]
    );
}

#[tokio::test]
async fn a_broker_on_openbrokerapi_goes_through_a_whole_life() {
    let catalog = Catalog::shared().await;
    let (team, folder) = (catalog.team().await, tempfile::tempdir().unwrap());
    let (broker, url) = python_broker(folder.path()).await;
    team.register("ServiceBroker", "python", &url, json!({})).await;

    let instance =
        team.order("jobs", json!({"serviceClassExternalName": "queue", "servicePlanExternalName": "small"})).await;
    let id = instance.ready().await["spec"]["externalID"].take();
    instance.patch(json!({"spec": {"servicePlanExternalName": "large"}})).await;
    instance.ready().await;
    let binding = team.bind("app", "jobs", json!({})).await;
    assert_eq!(team.object("Secret", "app").entries().await["uri"], format!("queue://{}", id.as_str().unwrap()));
    tokio::join!(binding.remove(), instance.remove());

    let log = broker.log();
    let done: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("did ")).collect();
    assert_eq!(
        done,
        [
            "provision queue-small kubernetes",
            "update queue-small queue-large",
            "bind queue-large",
            "unbind",
            "deprovision"
        ]
    );
}
