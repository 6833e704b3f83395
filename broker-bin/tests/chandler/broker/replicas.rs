//! Several replicas on one store. The bundles are local processes, so no node is needed.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    Etcd,
    lab::Lab,
    osb::{Osb, path},
    probe,
    server::Setup,
    until, write,
};

const TAKEOVER: &str = "took over from a replica that is gone";

pub(crate) async fn work_moves_between_replicas(setup: Setup) {
    let (one, two, three) = (setup.replica(), setup.replica(), setup.replica());
    // They start together, and so must agree on the first key.
    let (killed, paused, stopped, survivor) = tokio::join!(one.start(), two.start(), three.start(), setup.start());
    let gate = setup.path("gate");
    let mut operations = Vec::new();
    for (replica, id) in [(&killed, "killed"), (&paused, "paused"), (&stopped, "stopped")] {
        let operation = replica.begin("PUT", id, probe::held("provision", &gate)).await;
        survivor.wait_for_progress(id, &operation, "holding").await;
        operations.push((id, operation));
    }

    paused.process.signal(Signal::STOP);
    drop(killed);
    assert!(stopped.process.terminate().await.success());
    write(gate, "");
    for (id, operation) in &operations {
        survivor.succeeds(id, operation).await;
        survivor.fetch(id).await.is(200);
    }
    assert_eq!(survivor.process.log().matches(TAKEOVER).count(), 3);

    survivor.delete("paused").await.is(200);
    paused.process.signal(Signal::CONT);
    paused.fetch("paused").await.is(404);
    paused.patch("killed", json!({"size": 2})).await.is(200);
    assert_eq!(survivor.fetch("killed").await.is(200)["parameters"]["size"], 2);
    let mut runs = setup.runs();
    runs.sort();
    assert_eq!(
        runs,
        ["deprovision paused", "provision killed", "provision paused", "provision stopped", "update killed"]
    );
}

#[tokio::test]
async fn on_etcd_a_killed_paused_or_stopped_replica_loses_nothing() {
    let etcd = Etcd::start().await;
    work_moves_between_replicas(Setup::local().with(etcd.dao())).await;
}

#[tokio::test]
async fn on_the_cluster_store_a_killed_paused_or_stopped_replica_loses_nothing() {
    let lab = Lab::new();
    work_moves_between_replicas(lab.with_cluster_store(lab.admit(Setup::local()).await)).await;
}

#[tokio::test]
async fn two_brokers_in_one_etcd_share_nothing() {
    let etcd = Etcd::start().await;
    let named = |name| Setup::local().with(etcd.dao()).with(json!({"dao": {"name": name}}));
    let (a, b) = (named("a").start().await, named("ab").start().await);
    a.put("x", json!({})).await.is(201);
    b.fetch("x").await.is(404);
}

async fn refresh(replica: &Osb) -> Value {
    replica.with_header("x-chandler-refresh", "true").get("/v2/catalog").await.is(200)
}

pub(crate) async fn all_give_one_answer(setup: Setup) {
    // Its own copies of the bundles, as on another machine.
    let apart = setup.replica().with(json!({"dao": {"directory": setup.path("other")}}));
    let (one, mut two) = (setup.start().await, apart.start().await);
    two.put("old", json!({})).await.is(201);

    setup.rewrite_probe(json!({"description": "Newer"}));
    probe::write_folder(
        &setup.path("bundles/added"),
        &json!({"version": "1.0", "name": "added", "plans": probe::spec()["plans"]}),
        &setup.path("runs.txt"),
    );
    let catalog = refresh(&one).await;
    assert_eq!(two.get("/v2/catalog").await.is(200), catalog);
    two.osb.service = catalog["services"][0].clone();
    two.put("added", json!({})).await.is(201);
    two.osb.service = catalog["services"][1].clone();
    let newer = json!({"maintenance_info": two.plan(0)["maintenance_info"]});
    assert_ne!(one.plan(0)["maintenance_info"], newer["maintenance_info"]);
    two.change("PATCH", "old", newer.clone(), false).await.is(200);
    assert_eq!(one.fetch("old").await.is(200)["maintenance_info"], newer["maintenance_info"]);

    let made = one.begin("PUT", "polled", json!({})).await;
    one.succeeds("polled", &made).await;
    two.succeeds("polled", &made).await;
    one.delete("polled").await.is(200);
    until("the record's removal", || async { one.poll("polled", &made).await.status == 404 }).await;
    two.poll("polled", &made).await.is(404);
    drop(two);
    for replica in [&one, &apart.start().await] {
        replica.get(&format!("{}/last_operation", path("polled"))).await.is(410);
        replica.get(&format!("{}/last_operation", path("never"))).await.is(404);
    }
}

#[tokio::test]
async fn on_etcd_replicas_serve_one_catalog_and_answer_polls_alike() {
    let etcd = Etcd::start().await;
    let setup = Setup::local().with(etcd.dao());
    let keys = json!({"dao": {"key_directory": setup.path("keys")}});
    all_give_one_answer(setup.with(keys)).await;
}

#[tokio::test]
async fn on_the_cluster_store_replicas_serve_one_catalog_and_answer_polls_alike() {
    let lab = Lab::new();
    all_give_one_answer(lab.with_cluster_store(lab.admit(Setup::local()).await)).await;
}

#[tokio::test]
async fn in_a_rolling_upgrade_all_serve_the_newer_configuration_until_it_is_rolled_back() {
    let etcd = Etcd::start().await;
    let old = Setup::local().with(etcd.dao());
    let mut new = old.replica();
    new.config["registry"][0]["name"] = "renamed".into();
    let (first, second) = (old.start().await, new.start().await);

    assert_eq!(refresh(&first).await["services"][0]["name"], "renamed-probe");
    assert_eq!(old.replica().start().await.service_names().await, ["renamed-probe"]);
    first.of_service("renamed-probe").await.put("a", json!({})).await.is(503);
    second.put("a", json!({})).await.is(201);

    drop(second);
    until("the earlier catalog", || async { first.service_names().await == ["test-probe"] }).await;
    first.put("b", json!({})).await.is(201);
}
