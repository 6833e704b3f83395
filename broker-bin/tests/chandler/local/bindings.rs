//! The protocol, for bindings.

use serde_json::json;

use crate::support::{probe, server::Setup};

#[tokio::test]
async fn each_binding_has_its_own_credentials_until_it_is_removed() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a/x", json!({})).await.refuses(400, "no such instance");
    broker.put("a", json!({})).await.is(201);
    let first = broker.put("a/x", json!({"note": "one", "password": "hunter2"})).await.is(201);
    broker.complete("PUT", "a/y", json!({})).await;
    assert_ne!(broker.fetch("a/y").await.is(200)["credentials"], first["credentials"]);
    assert_eq!(broker.put("a/x", json!({"note": "one", "password": "hunter2"})).await.is(200), first);
    assert_eq!(broker.fetch("a/x").await.is(200)["parameters"], json!({"note": "one"}));
    broker.put("a/x", json!({"note": "two"})).await.is(409);

    broker.delete("a").await.refuses(422, "2 bindings");
    broker.delete("a/x").await.is(200);
    broker.delete("a/x").await.is(410);
    broker.fetch("a/x").await.is(404);
    broker.complete("DELETE", "a/y", json!({})).await;
    broker.delete("a").await.is(200);
    assert_eq!(setup.runs(), ["provision a", "bind a", "bind a", "unbind a", "unbind a", "deprovision a"]);
}

#[tokio::test]
async fn bindings_that_share_credentials_follow_their_own_instance() {
    let setup = Setup::local();
    setup.rewrite_probe(json!({"runs_on_bind": false}));
    let broker = setup.start().await;
    let script = "[ $(var size) != 3 ] || out credentials/renewed yes";
    broker.put("other", json!({"script": "out credentials/foreign yes"})).await.is(201);
    broker.put("a", json!({"script": script})).await.is(201);
    let first = broker.put("a/x", json!({})).await.is(201)["credentials"].take();
    assert_eq!(first.as_object().unwrap().keys().collect::<Vec<_>>(), ["password"]);

    broker.patch("a", json!({"size": 2})).await.is(200);
    assert_eq!(broker.fetch("a/x").await.is(200)["credentials"], first);
    broker.patch("a", json!({"size": 3})).await.is(200);
    assert_eq!(broker.fetch("a/x").await.is(200)["credentials"], json!({"renewed": "yes"}));
    broker.delete("a/x").await.is(200);
    assert!(!setup.runs().iter().any(|run| run.contains("bind")));
}

#[tokio::test]
async fn a_bundle_without_bind_and_unbind_gets_one_attempt_at_each() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    broker.complete("PUT", "a/x", json!({"script": "exit 8"})).await;
    let bound = broker.fetch("a/x").await.is(200);
    assert!(bound["credentials"]["password"].as_str().unwrap().starts_with("provision-"));
    broker.delete("a/x").await.is(200);
    assert_eq!(setup.runs(), ["provision a", "bind a", "unbind a"]);
}

#[tokio::test]
async fn a_rotation_keeps_the_parameters_and_both_bindings_work() {
    let broker = Setup::local().start().await;
    broker.put("a", json!({})).await.is(201);
    let expiring = |year| json!({"script": format!("out expires_at {year}-01-02T00:00:00Z; out renew_before {year}-01-01T00:00:00Z")});
    let old = broker.put("a/old", expiring(2999)).await.is(201);
    assert_eq!(
        old["metadata"],
        json!({"expires_at": "2999-01-02T00:00:00.0Z", "renew_before": "2999-01-01T00:00:00.0Z"})
    );

    let rotate =
        |from: &str, to: &'static str| broker.change("PUT", to, json!({"predecessor_binding_id": from}), false);
    let new = rotate("old", "a/new").await.is(201);
    assert_eq!(new["metadata"], old["metadata"]);
    assert_ne!(new["credentials"], old["credentials"]);
    assert_eq!(broker.fetch("a/old").await.is(200)["credentials"], old["credentials"]);

    broker.put("a/expired", expiring(2001)).await.is(201);
    rotate("expired", "a/late").await.refuses(400, "expired");
    rotate("unknown", "a/late").await.refuses(400, "predecessor_binding_id");
}

#[tokio::test]
async fn a_closing_instance_takes_no_binding() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("a", probe::held("deprovision", &setup.path("gate"))).await.is(201);
    let operation = broker.begin("DELETE", "a", json!({})).await;
    broker.put("a/x", json!({})).await.refuses(422, "ConcurrencyError");
    std::fs::write(setup.path("gate"), "").unwrap();
    broker.succeeds("a", &operation).await;
}

#[tokio::test]
async fn a_rotation_that_changes_nothing_and_a_bind_that_returns_nothing_fail() {
    let broker = Setup::local().start().await;
    broker.put("a", json!({})).await.is(201);
    for (old, script) in [("shared", "exit 8"), ("fixed", "out credentials/password always")] {
        let made = broker.put(&format!("a/{old}"), json!({"script": script})).await.is(201);
        let rotation = broker.change("PUT", &format!("a/{old}-2"), json!({"predecessor_binding_id": old}), false).await;
        rotation.refuses(500, "the same credentials");
        assert_eq!(broker.fetch(&format!("a/{old}")).await.is(200)["credentials"], made["credentials"]);
    }
    let script = r#"rm "$BUNDLE_OUTPUT"/credentials/*; out credentials.json {}"#;
    broker.put("a/empty", json!({"script": script})).await.refuses(500, "without returning credentials");
}

#[tokio::test]
async fn the_unbind_of_a_failed_binding_and_a_deprovision_wait_for_each_other() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let hold = |gate: &str| format!("hold '{}'", setup.path(gate).display());
    broker.put("a", probe::held("deprovision", &setup.path("never"))).await.is(201);
    let script = json!({"script": format!("case $action: in unbind:) {} ;; *) exit 1 ;; esac", hold("gate"))});
    for subject in ["a/x", "a/y"] {
        broker.put(subject, script.clone()).await.is(500);
    }
    let unbind = broker.begin("DELETE", "a/x", json!({})).await;
    broker.delete("a").await.refuses(422, "ConcurrencyError");
    std::fs::write(setup.path("gate"), "").unwrap();
    broker.succeeds("a/x", &unbind).await;

    let deprovision = broker.begin("DELETE", "a", json!({})).await;
    broker.delete("a/y").await.refuses(422, "ConcurrencyError");
    std::fs::write(setup.path("never"), "").unwrap();
    broker.succeeds("a", &deprovision).await;
}

#[tokio::test]
async fn a_bindable_plan_of_an_instance_without_credentials_refuses_bindings() {
    let setup = Setup::local();
    let plan = json!({"name": "p", "bindable": true, "parameters": [{"name": "script", "type": "string"}]});
    setup.rewrite_probe(json!({"bindable": false, "runs_on_bind": false, "plans": [plan]}));
    let broker = setup.start().await;
    broker.put("a", json!({"script": r#"rm "$BUNDLE_OUTPUT"/credentials/*"#})).await.is(201);
    broker.put("a/x", json!({})).await.refuses(422, "no credentials");
}
