//! Whose lines reach the log.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::server::{Server, Setup};

/// The crates that have logged, once the broker has ended.
async fn speakers(broker: Server) -> Vec<String> {
    broker.put("a", json!({})).await.is(201);
    assert!(broker.process.terminate().await.success());
    let speaker = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        line["target"].as_str().unwrap().split("::").next().unwrap().to_owned()
    };
    Vec::from_iter(broker.process.log().lines().map(speaker).collect::<BTreeSet<_>>())
}

#[tokio::test]
async fn the_brokers_own_crates_are_heard_and_no_library_is() {
    // The cluster's client logs each request, and the body of a reply that it cannot read.
    let setup = Setup::local().with(json!({"openshift": {"namespace": "home"}, "broker": {"auto_escalate": true}}));
    let heard = speakers(setup.with_mock_cluster(axum::Router::new()).await.start().await).await;

    let lock_file = std::fs::read_to_string(crate::support::repository("Cargo.lock")).unwrap();
    for package in lock_file.split("[[package]]").filter(|package| package.contains("\nsource = ")) {
        let library = package.split('"').nth(1).unwrap().replace('-', "_");
        assert!(!heard.contains(&library), "{library} was heard");
    }
    for own in ["audit", "broker_core", "broker_http", "chandler"] {
        assert!(heard.iter().any(|name| name == own), "{own} is not among {heard:?}");
    }
}

#[tokio::test]
async fn audit_lines_are_written_at_every_level() {
    let broker = Setup::local().with(json!({"log": {"level": "error"}})).start().await;
    assert_eq!(speakers(broker).await, ["audit"]);
}
