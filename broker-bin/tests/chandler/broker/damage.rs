//! Shared stores that are damaged, full or set back in time.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use client_etcd::{EtcdStore, Settings};
use cluster_k8s::ClusterStore;
use serde_json::{Value, json};

use crate::{
    local::damage::costs_that_record_alone,
    support::{
        Etcd, assert_holds,
        lab::{Lab, kubectl},
        probe,
        server::Setup,
        until, write,
    },
};

#[tokio::test]
async fn on_etcd_damage_costs_that_record_alone() {
    let etcd = Etcd::start().await;
    let settings = Settings { endpoints: etcd.urls.clone(), ..Settings::default() };
    let setup = Setup::local().with(etcd.dao());
    let open = async || Arc::new(EtcdStore::connect(settings.clone()).await.unwrap()) as _;
    costs_that_record_alone(setup.clone(), open).await;

    let put = json!({"key": BASE64_STANDARD.encode(b"/chandler/records/instances/\xe1"), "value": "AAAA"});
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.post(format!("{}/v3/kv/put", etcd.urls[0])).json(&put).send().await.unwrap().error_for_status().unwrap();
    setup.run(&["repair-store"]).fails_with("record instances/á is damaged");
    setup.run(&["repair-store", "--remove", "instances/á"]).ok();
}

#[tokio::test]
async fn on_the_cluster_store_damage_costs_that_record_alone() {
    let lab = Lab::new();
    let setup = lab.with_cluster_store(lab.admit(Setup::local()).await);
    let cluster = client_kubernetes::Cluster::connect().await.unwrap();
    let open = async || Arc::new(ClusterStore::open(&cluster, setup.home(), "chandler").await.unwrap()) as _;
    costs_that_record_alone(setup.clone(), open).await;

    let (name, change) = (broker_core::ids::digest("chandler\ninstances/c"), r#"{"spec": {"key": "instances/b"}}"#);
    kubectl(&["patch", "brokerrecord", &name, "-n", setup.home(), "--type=merge", "-p", change], "").ok();
    setup.run(&["repair-store"]).fails_with(&format!("record misnamed/{name}"));
    setup.run(&["repair-store", "--remove", &format!("misnamed/{name}")]).ok();
}

#[tokio::test]
async fn an_operation_whose_copy_in_etcd_is_damaged_is_still_taken_over() {
    let etcd = Etcd::start().await;
    let setup = Setup::local().with(etcd.dao());
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let operation = broker.begin("PUT", "a", probe::held("provision", &gate)).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    drop(broker);
    etcd.control(&["put", "/chandler/unfinished/instances/a", "damaged"]).ok();
    write(gate, "");

    setup.start().await.succeeds("a", &operation).await;
}

#[tokio::test]
async fn after_a_snapshot_is_restored_a_running_broker_writes_again_what_it_needs_and_repeats_no_run() {
    let mut etcd = Etcd::start().await;
    let setup = Setup::local().with(etcd.dao()).with(json!({"sandbox": {"max_runs": 1}}));
    let (broker, snapshot) = (setup.start().await, setup.path("snapshot").display().to_string());
    let running = broker.begin("PUT", "running", probe::held("provision", &setup.path("gate"))).await;
    broker.wait_for_progress("running", &running, "holding").await;
    let waiting = broker.begin("PUT", "waiting", json!({})).await;
    etcd.control(&["snapshot", "save", &snapshot]).ok();
    write(setup.path("gate"), "");
    broker.succeeds("waiting", &waiting).await;
    setup.rewrite_probe(json!({"description": "Newer"}));
    let services = broker.refresh_until(|services| services[0]["description"] == "Newer").await;
    let made = broker.begin("PUT", "lost", json!({})).await;
    broker.succeeds("lost", &made).await;

    etcd.restore(&snapshot).await;

    until("the store", || async { broker.fetch("lost").await.status == 404 }).await;
    broker.poll("lost", &made).await.is(404);
    assert_eq!(broker.services().await, services);
    broker.fails("waiting", &waiting, "it was not run again").await;
    broker.outcome("running", &running).await;
    assert_eq!(setup.runs(), ["provision running", "provision waiting", "provision lost"]);
    broker.put("a", json!({})).await.is(201);
    std::fs::remove_dir_all(setup.path("bundles")).unwrap();
    let fresh = setup.replica().start().await;
    until("the newer catalog", || async { fresh.services().await == services }).await;
    fresh.delete("a").await.is(200);
}

#[tokio::test]
async fn with_etcd_full_a_broker_is_not_ready_yet_starts_and_answers_reads() {
    let etcd = Etcd::start_with(1, "http", &["--quota-backend-bytes=1000000".to_owned()]).await;
    let setup = Setup::local().with(etcd.dao());
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    let filler = "x".repeat(100_000);
    until("the quota", || async { etcd.control(&["put", "/filler", &filler]).code != Some(0) }).await;

    until("readiness to fail", || async { broker.get("/readyz").await.status == 503 }).await;
    drop(broker);
    let broker = setup.start().await;
    broker.get("/readyz").await.is(503);
    assert_holds(broker.process.log(), "database space exceeded");
    broker.fetch("a").await.is(200);
    broker.put("b", json!({})).await.is(503);

    let deleted: Value = serde_json::from_str(&etcd.control(&["del", "/filler", "-w", "json"]).ok()).unwrap();
    etcd.control(&["compact", "--physical", &deleted["header"]["revision"].to_string()]).ok();
    etcd.control(&["defrag"]).ok();
    etcd.control(&["alarm", "disarm"]).ok();
    until("readiness", || async { broker.get("/readyz").await.status == 200 }).await;
    broker.put("b", json!({})).await.is(201);
}
