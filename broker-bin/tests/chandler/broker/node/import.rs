//! Importing what a real Automation Broker 1.4.5 wrote: one instance with a binding, and one that failed.

use serde_json::{Value, json};

use crate::support::{
    Etcd, assert_holds,
    lab::{Lab, kubectl},
    osb::insecure_client,
    probe, read_yaml,
    registry::{LAB, Registry},
    repository,
    server::Setup,
    template::{definition, install},
};

const INSTANCE: &str = "00000000-0000-4000-8000-000000000001";
const FAILED: &str = "00000000-0000-4000-8000-000000000002";
const BINDING: &str = "00000000-0000-4000-8000-000000000001/00000000-0000-4000-8000-000000000003";

/// Puts a sample's objects in a new broker's namespace, and returns the broker and the sample.
async fn old_broker(lab: &Lab, store: &str) -> (Setup, Value) {
    let sample = read_yaml(repository(&format!("broker-bin/tests/samples/automation-broker/{store}.json")));
    Registry::at(LAB).push_probe("old/probe", &probe::spec()).await;
    lab.create("/api/v1/namespaces", json!({"metadata": {"name": format!("old-team-{store}")}})).await;
    let setup = lab.broker_of("old/probe").await;
    kubectl(
        &["create", "-n", setup.home(), "-f", "-"],
        &json!({"apiVersion": "v1", "kind": "List", "items": sample["objects"]}).to_string(),
    )
    .ok();
    (setup, sample)
}

async fn carries_on(setup: &Setup, password: &str) {
    let broker = setup.start().await;
    let instance = broker.fetch(INSTANCE).await.is(200);
    assert_eq!([&instance["service_id"], &instance["plan_id"]], [&broker.service["id"], &broker.plan(0)["id"]]);
    assert_eq!(instance["parameters"].as_object().unwrap().keys().collect::<Vec<_>>(), ["script"]);
    assert_eq!(broker.fetch(BINDING).await.is(200)["credentials"], json!({"password": password}));
    assert_eq!(broker.poll(FAILED, "").await.is(200)["state"], "failed");

    // The script fails unless it is given the state that it saved under the old broker.
    broker.change("PATCH", INSTANCE, json!({"plan_id": broker.plan(1)["id"]}), false).await.is(200);
    broker.delete(INSTANCE).await.refuses(422, "1 binding");
    for subject in [BINDING, INSTANCE, FAILED] {
        broker.delete(subject).await.is(200);
    }
}

#[tokio::test]
async fn records_in_etcd_block_the_start_until_all_are_imported() {
    let (lab, etcd) = (Lab::new(), Etcd::start_with(1, "http", &["--enable-v2".to_owned()]).await);
    let (setup, sample) = old_broker(&lab, "etcd").await;
    let (setup, http) = (setup.with(etcd.dao()), insecure_client().build().unwrap());
    for pair in sample["etcd"].as_array().unwrap().iter().chain([&json!(["/service_instance/broken", "{"])]) {
        let put = http
            .put(format!("{}/v2/keys{}", etcd.urls[0], pair[0].as_str().unwrap()))
            .query(&[("value", pair[1].as_str())]);
        put.send().await.unwrap().error_for_status().unwrap();
    }
    let source = async || {
        http.get(format!("{}/v2/keys?recursive=true&sorted=true", etcd.urls[0]))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    };
    let before = source().await;

    assert_holds(
        setup.run(&["import", "--dry-run", "--leave-skipped"]).ok(),
        "Would import 2 instances and 1 bindings",
    );
    setup.run(&["import"]).fails_with("skipped /service_instance/broken: it is not a JSON object");
    assert_eq!(etcd.control(&["get", "--prefix", "/"]).ok(), "");
    setup.run(&["serve"]).fails_with("run `chandler import`");
    setup.run(&["import", "--leave-skipped"]).ok();
    carries_on(&setup, "from-provision").await;

    assert_holds(setup.run(&["import", "--leave-skipped"]).ok(), "imported the 0 that were new");
    assert_eq!(source().await, before);
}

#[tokio::test]
async fn resources_are_imported_into_another_store() {
    let lab = Lab::new();
    ["Bundle", "BundleInstance", "BundleBinding"]
        .iter()
        .for_each(|kind| install(&definition("automationbroker.io/v1alpha1", kind, "Namespaced")));
    let setup = old_broker(&lab, "crd").await.0.with(json!({"broker": {"launch_apb_on_bind": true}}));
    crate::support::write(
        setup.path("old.yaml"),
        setup.clone().with(json!({"dao": {"type": "crd"}})).config.to_string(),
    );

    setup.run(&["serve"]).fails_with("run `chandler import`");
    setup.run(&["import", "--from", "old.yaml"]).ok();
    carries_on(&setup, "from-bind").await;
    assert_holds(lab.runs("old-team-crd").await.join(","), "unbind");
}
