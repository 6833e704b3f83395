//! A flipped bit in a record, a backup or the store's file.

use std::{fs, sync::Arc};

use broker_core::{
    Store,
    store::{Selection, Write, entries},
};
use client_local::EmbeddedStore;
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::support::{assert_holds, osb::Osb, probe, server::Setup, write};

/// Flips a bit of the byte at `at` in each record whose key starts with one of `starts`.
async fn flip(store: &dyn Store, starts: &[&str], at: usize) {
    let all: Vec<_> = entries(store, Selection::Prefix("")).try_collect().await.unwrap();
    for start in starts {
        let chosen: Vec<_> = all
            .iter()
            .filter(|entry| entry.key == *start || (start.ends_with('/') && entry.key.starts_with(start)))
            .collect();
        assert!(!chosen.is_empty(), "there is no {start}");
        for entry in chosen {
            let mut value = entry.value.to_vec();
            value[at] ^= 2;
            let (unfinished, replaces) = (entry.value[5] == 1, Some(entry.version.clone()));
            store.put(Write { key: entry.key.clone(), value: value.into(), unfinished, replaces }).await.unwrap();
        }
    }
}

async fn listed(broker: &Osb) -> Vec<String> {
    let page = broker.get("/v2/service_instances").await.is(200);
    let id = |instance: &Value| instance["id"].as_str().unwrap().to_owned();
    let mut ids: Vec<_> = page["instances"].as_array().unwrap().iter().map(id).collect();
    ids.sort();
    ids
}

pub(crate) async fn costs_that_record_alone(setup: Setup, open: impl AsyncFn() -> Arc<dyn Store>) {
    let broker = setup.start().await;
    broker.put("old", json!({})).await.is(201);
    setup.rewrite_probe(json!({"description": "Newer"}));
    broker.refresh_until(|services| services[0]["description"] == "Newer").await;
    for subject in ["a", "b", "c", "a/x"] {
        broker.put(subject, json!({})).await.is(201);
    }
    broker.process.terminate().await;
    setup.run(&["backup", "good"]).ok();

    flip(&*open().await, &["broker", "bindings/", "catalog/", "instances/b"], 50).await;
    flip(&*open().await, &["instances/c"], 4).await;
    let broker = setup.start().await;
    assert_eq!(listed(&broker).await, ["a", "c", "old"]);
    broker.fetch("b").await.is(503);
    broker.delete("a").await.is(200);
    setup.run(&["keys", "rotate"]).ok();
    broker.process.wait_for_log("only the records that can be read are now encrypted with the newest key").await;
    broker.process.terminate().await;

    assert_holds(setup.run(&["doctor"]).fails_with("1 of the checks").stdout, "record instances/b");
    setup.run(&["backup", "bad"]).fails_with("record instances/b");
    setup.run(&["keys", "export", "keys.json"]).ok();
    let (other, [keys, bad]) =
        (Setup::local(), ["keys.json", "bad"].map(|name| setup.path(name).display().to_string()));
    other.run(&["restore", "--keys", &keys, &bad]).fails_with("record instances/b");
    assert_eq!(listed(&*other.start().await).await, ["c", "old"]);

    setup.run(&["repair-store"]).fails_with("2 records cannot be used");
    setup
        .run(&["repair-store", "--remove", "bindings/a/x", "--remove", "instances/c"])
        .fails_with("nothing was removed");
    setup.run(&["repair-store", "--remove", "bindings/a/x", "--from", "good"]).ok();
    setup.run(&["doctor"]).ok();

    // The catalog still has one of the two services.
    flip(&*open().await, &["services/"], 50).await;
    setup.run(&["repair-store"]).fails_with("record instances/old needs services/");
    let broker = setup.start().await;
    assert_eq!(listed(&broker).await, ["b", "c"]);
    broker.delete("b").await.is(200);
    broker.process.terminate().await;
    setup.run(&["repair-store", "--remove", "instances/old"]).ok();
    setup.run(&["backup", "clean"]).ok();
}

fn embedded(setup: &Setup) -> Arc<dyn Store> {
    Arc::new(EmbeddedStore::open(&setup.path("data/chandler.redb")).unwrap())
}

#[tokio::test]
async fn in_the_embedded_store_damage_costs_that_record_alone() {
    let setup = Setup::local();
    costs_that_record_alone(setup.clone(), async || embedded(&setup)).await;
}

#[tokio::test]
async fn a_damaged_unfinished_record_stops_no_sweep() {
    let setup = Setup::local();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let operation = broker.begin("PUT", "a", probe::held("provision", &gate)).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    drop(broker);
    write(gate, "");
    flip(&*embedded(&setup), &["instances/a"], 50).await;
    let run = setup.path("data/runs/chandler").join(operation.trim_start_matches("provision-"));
    assert!(run.exists());

    let broker = setup.start().await;

    broker.process.wait_for_log("an unfinished record is left alone").await;
    crate::support::until("the sweep", || async { !run.exists() }).await;
    broker.get("/readyz").await.is(200);
}

#[tokio::test]
async fn a_damaged_line_of_a_backup_costs_only_its_record() {
    let setup = Setup::local();
    let broker = setup.start().await;
    for id in ["a", "b"] {
        broker.put(id, json!({})).await.is(201);
    }
    drop(broker);
    setup.run(&["backup", "whole"]).ok();
    let whole = fs::read_to_string(setup.path("whole")).unwrap();
    let line = whole.find("instances/a").unwrap();

    for (at, bit) in [(line - 1, 1), (line + 10, 4), (line + 200, 1), (line + 200, 128)] {
        let (mut damaged, name) = (whole.clone().into_bytes(), format!("at-{at}-{bit}"));
        damaged[at] ^= bit;
        write(setup.path(&name), damaged);
        let new = setup.clone().with(json!({"dao": {"name": name}}));
        new.run(&["restore", &name]).fails_with("1 record of the backup could not be read");
        assert_eq!(listed(&*new.start().await).await, ["b"]);
    }
}

#[tokio::test]
async fn a_flipped_bit_in_the_file_of_a_killed_broker_costs_one_record() {
    let setup = Setup::local();
    let broker = setup.start().await;
    for id in ["a", "b", "c"] {
        broker.put(id, json!({"note": "x".repeat(5000)})).await.is(201);
    }
    drop(broker);
    let (file, value) =
        (setup.path("data/chandler.redb"), embedded(&setup).get("instances/b").await.unwrap().unwrap().value);
    let broker = setup.start().await;
    broker.put("d", json!({})).await.is(201);
    drop(broker);
    let mut bytes = fs::read(&file).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(&value[..40])).collect();
    places.iter().for_each(|at| bytes[at + 100] ^= 1);
    write(&file, &bytes);

    setup.run(&["serve"]).fails_with("`chandler repair-store` saves what can be read");
    setup.run(&["repair-store"]).fails_with("Rebuilt the store's file").fails_with("record instances/b");
    setup.run(&["repair-store", "--remove", "instances/b"]).ok();

    let broker = setup.start().await;
    assert_eq!(listed(&broker).await, ["a", "c", "d"]);
    broker.delete("a").await.is(200);
}

#[tokio::test]
async fn damaged_state_fails_the_runs_that_need_it_and_can_be_cleared() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a", json!({"script": "head -c 600000 /dev/zero >\"$BUNDLE_OUTPUT/state/dump\""})).await.is(201);
    broker.process.terminate().await;
    flip(&*embedded(&setup), &["state/"], 50).await;

    setup.start().await.delete("a").await.refuses(500, "is damaged");

    setup.run(&["repair-store"]).fails_with("record instances/a needs state/");
    setup.run(&["repair-store", "--remove", "instances/a"]).ok();
    assert!(embedded(&setup).list(Selection::Prefix("state/"), None, 1).await.unwrap().entries.is_empty());
}

#[tokio::test]
async fn damaged_state_that_is_newer_than_the_backup_sets_its_record_back() {
    let setup = Setup::local();
    let saving = |size: u32| json!({"script": format!("head -c {size} /dev/zero >\"$BUNDLE_OUTPUT/state/dump\"")});
    setup.start().await.process.terminate().await;
    setup.run(&["backup", "empty"]).ok();
    let broker = setup.start().await;
    broker.put("a", saving(5000)).await.is(201);
    broker.process.terminate().await;
    setup.run(&["backup", "older"]).ok();
    let broker = setup.start().await;
    broker.change("PATCH", "a", json!({"parameters": saving(600_000)}), false).await.is(200);
    broker.process.terminate().await;
    flip(&*embedded(&setup), &["state/"], 50).await;

    setup.run(&["repair-store", "--from", "empty"]).fails_with("cannot be used or taken from this backup");
    assert_holds(setup.run(&["repair-store", "--from", "older"]).stderr, "instances/a: its state is not in the backup");

    setup.run(&["repair-store"]).ok();
    assert_eq!(embedded(&setup).list(Selection::Prefix("state/"), None, 9).await.unwrap().entries.len(), 1);
    setup.start().await.delete("a").await.is(200);
}

#[tokio::test]
async fn a_record_whose_key_is_missing_is_taken_from_a_backup() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    broker.process.terminate().await;
    setup.run(&["backup", "good"]).ok();
    // The key's number, and the content.
    for at in [8, 50] {
        flip(&*embedded(&setup), &["instances/a"], at).await;
    }

    setup.run(&["restore", "good"]).fails_with("put that key back");
    setup.run(&["repair-store", "--from", "good"]).ok();

    setup.start().await.fetch("a").await.is(200);
}
