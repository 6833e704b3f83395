//! Encryption keys, backups and restores.

use std::fs;

use serde_json::json;

use crate::support::{assert_holds, probe, server::Setup, write};

#[tokio::test]
async fn a_missing_or_wrong_key_stops_the_start() {
    let setup = Setup::local();
    setup.start().await.put("a", json!({})).await.is(201);
    let (file, key) = (setup.path("data/keys/1"), fs::read(setup.path("data/keys/1")).unwrap());

    fs::remove_file(&file).unwrap();
    setup.run(&["serve"]).fails_with("put that key back");
    setup.run(&["keys", "rotate"]).fails_with("holds no encryption key");
    write(&file, format!("{}=", "A".repeat(43)));
    setup.run(&["serve"]).fails_with("wrong key");
    write(&file, key);
    setup.start().await.fetch("a").await.is(200);
}

#[tokio::test]
async fn after_a_rotation_while_serving_the_old_key_is_not_needed() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    assert_holds(setup.run(&["keys", "rotate"]).stderr, "Run `chandler keys export` again");
    let bound = broker.put("a/b", json!({})).await.is(201);
    broker.process.wait_for_log("encrypted with the newest key").await;
    drop(broker);

    fs::remove_file(setup.path("data/keys/1")).unwrap();
    assert_eq!(setup.start().await.fetch("a/b").await.is(200)["credentials"], bound["credentials"]);
}

#[tokio::test]
async fn a_restore_takes_a_whole_backup_with_its_keys_and_overwrites_nothing() {
    let (old, new) = (Setup::local(), Setup::local());
    old.start().await.put("a", json!({"size": 7})).await.is(201);
    let [backup, keys, cut] = ["backup", "keys.json", "cut"].map(|name| old.path(name).display().to_string());
    old.run(&["backup", &backup]).ok();
    old.run(&["backup", &backup]).fails_with("exists");
    old.run(&["keys", "export", &keys]).ok();
    let text = fs::read_to_string(&backup).unwrap();
    write(&cut, text.trim_end().rsplit_once('\n').unwrap().0);

    new.run(&["restore", &backup]).fails_with("wrong key");
    new.run(&["restore", "--keys", &keys, &cut]).fails_with("incomplete");
    new.start().await.fetch("a").await.is(404);
    new.run(&["restore", "--keys", &keys, &backup]).ok();
    let broker = new.start().await;
    assert_eq!(broker.fetch("a").await.is(200)["parameters"]["size"], 7);

    broker.change("PATCH", "a", json!({"context": {"space_name": "renamed"}}), false).await.is(200);
    drop(broker);
    new.run(&["restore", "--keys", &keys, &backup]).fails_with("already holds a different");
}

#[tokio::test]
async fn a_restore_does_not_run_what_was_waiting_in_the_backup() {
    let (old, gate) = (Setup::local().with(json!({"sandbox": {"max_runs": 1}})), "gate");
    let broker = old.start().await;
    broker.put("kept", json!({})).await.is(201);
    let running = broker.begin("PUT", "running", probe::held("provision", &old.path(gate))).await;
    broker.wait_for_progress("running", &running, "holding").await;
    let waiting = [
        ("new", broker.begin("PUT", "new", json!({})).await),
        ("kept", broker.begin("DELETE", "kept", json!({})).await),
    ];
    drop(broker);
    old.run(&["backup", "backup"]).ok();
    let broker = old.start().await;
    write(old.path(gate), "");
    for (id, operation) in waiting.iter().chain([&("running", running.clone())]) {
        broker.succeeds(id, operation).await;
    }
    drop(broker);
    let runs = old.runs();

    let new = old.clone().with(json!({"dao": {"name": "restored"}}));
    for _ in 0..2 {
        let restored = new.run(&["restore", "backup"]);
        assert_holds(&restored.stderr, "instances/new: an operation was waiting");
        restored.ok();
    }
    let broker = new.start().await;
    for (id, operation) in &waiting {
        broker.fails(id, operation, "it was not run again").await;
    }
    broker.outcome("running", &running).await;
    broker.fetch("kept").await.is(200);
    assert_eq!(old.runs(), runs);
    broker.delete("new").await.is(200);
}
