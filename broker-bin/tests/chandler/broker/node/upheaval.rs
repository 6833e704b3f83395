//! Operations whose pod, namespace or broker goes away.

use serde_json::json;

use crate::support::lab::{Lab, pod_of};

const SLOW_PROVISION: &str = "[ $action != provision ] || { annotate apb_last_operation up; sleep 600 & wait; }";

#[tokio::test]
async fn a_delete_during_a_provision_stops_it_and_still_runs() {
    let lab = Lab::new();
    let (server, team) = (lab.probe_broker().await.start().await, lab.namespace("team").await);
    let provision = server.within(&team).begin("PUT", "a", json!({"script": SLOW_PROVISION})).await;
    server.wait_for_progress("a", &provision, "up").await;
    server.complete("DELETE", "a", json!({})).await;
    lab.wait_for_clean_up(&provision).await;
    assert_eq!(lab.runs(&team).await, ["deprovision a", "provision a"]);
}

#[tokio::test]
async fn an_evicted_pod_fails_its_operation_and_is_not_run_again() {
    let lab = Lab::new();
    let (server, team) = (lab.probe_broker().await.start().await, lab.namespace("team").await);
    let operation = server.within(&team).begin("PUT", "a", json!({"script": SLOW_PROVISION})).await;
    server.wait_for_progress("a", &operation, "up").await;
    let name = pod_of(&operation).rsplit('/').next().unwrap().to_owned();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    lab.create(&format!("{}/eviction", pod_of(&operation)), eviction).await;
    server.fails("a", &operation, "evicted").await;
    server.complete("DELETE", "a", json!({})).await;
    assert_eq!(lab.runs(&team).await, ["deprovision a", "provision a"]);
}

#[tokio::test]
async fn outside_resources_are_freed_when_the_target_is_terminating_or_gone() {
    let lab = Lab::new();
    let (server, outside) = (lab.probe_broker().await.start().await, lab.open_namespace().await);
    // It looks in its own namespace first, as real bundles do.
    let script = format!(
        r#"api GET "/api/v1/namespaces/$(var namespace)/secrets" >/dev/null
        create {outside} configmaps "{{\"metadata\": {{\"name\": \"$action-$(var _apb_service_instance_id)\"}}}}"
        case $action in provision | bind) credentials '{{"user": "app"}}' ;; esac"#
    );
    let lifecycle = async |id: &str, finalizers: &[&str]| {
        let team = lab.namespace("team").await;
        let (path, blocker) =
            (format!("/api/v1/namespaces/{team}"), json!({"metadata": {"name": "blocker", "finalizers": finalizers}}));
        lab.create(&format!("{path}/configmaps"), blocker).await;
        server.within(&team).complete("PUT", id, json!({"script": script, "record_in": outside})).await;
        let binding = format!("{id}/b");
        server.complete("PUT", &binding, json!({"script": script, "record_in": outside})).await;
        lab.delete(&path).await;
        if finalizers.is_empty() {
            lab.wait_until_gone(&path).await;
        }
        server.complete("DELETE", &binding, json!({})).await;
        let operation = server.begin("DELETE", id, json!({})).await;
        server.succeeds(id, &operation).await;
        lab.wait_for_clean_up(&operation).await;
        for action in ["unbind", "deprovision"] {
            assert!(lab.get(&format!("/api/v1/namespaces/{outside}/configmaps/{action}-{id}")).await.is_some());
        }
        server.delete(id).await.is(410);
    };
    tokio::join!(lifecycle("terminating", &["example.com/hold"]), lifecycle("gone", &[]));
}

#[tokio::test]
async fn a_killed_broker_rejoins_its_pod() {
    let lab = Lab::new();
    let (setup, team) = (lab.probe_broker().await, lab.namespace("team").await);
    let server = setup.start().await;
    let script = r#"annotate apb_last_operation up
        until api GET "/api/v1/namespaces/$(var namespace)/configmaps/go"; do sleep 0.2; done; credentials {}"#;
    let operation = server.within(&team).begin("PUT", "a", json!({"script": script})).await;
    server.wait_for_progress("a", &operation, "up").await;
    drop(server);
    lab.create(&format!("/api/v1/namespaces/{team}/configmaps"), json!({"metadata": {"name": "go"}})).await;

    let server = setup.start().await;
    server.succeeds("a", &operation).await;
    lab.wait_for_clean_up(&operation).await;
    assert_eq!(lab.runs(&team).await, ["provision a"]);
}
