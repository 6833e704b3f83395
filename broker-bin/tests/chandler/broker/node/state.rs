//! State in pods, and the end of a pod that is not the end of its run.

use serde_json::json;

use crate::support::{
    lab::{self, Lab},
    state, until,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_gets_and_returns_a_full_state_through_the_cluster_store() {
    let lab = Lab::new();
    let setup = lab.with_cluster_store(lab.file_probe_broker().await);
    let server = setup.start().await;
    state::lifecycle(&server.within(&lab.namespace("team").await)).await;
    let records = format!("/apis/chandler.io/v1/namespaces/{}/brokerrecords", setup.home());
    until("the chunks to go", || async { json!(lab.list(&records).await).to_string().len() < 200_000 }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_of_a_pod_that_cannot_be_kept_fails_by_name_and_the_delete_gets_the_rest() {
    let lab = Lab::new();
    let broker = lab.file_probe_broker().await.start().await;
    state::mishaps(&broker.within(&lab.namespace("team").await)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pod_that_is_killed_or_will_not_stop_keeps_its_state() {
    let lab = Lab::new();
    let server = lab.file_probe_broker().await.start().await;
    let broker = server.within(&lab.namespace("team").await);
    let script = r#"[ $action = provision ] || exec grep -q h-1 "$BUNDLE_INPUT/state/$(var note)"
        trap '' TERM; out "state/$(var note)" h-1; hold never"#;
    let stubborn = async {
        // A name with a space is not published early.
        let operation = broker.begin("PUT", "stubborn", json!({"script": script, "note": "a handle"})).await;
        broker.wait_for_progress("stubborn", &operation, "holding").await;
        broker.delete("stubborn").await.is(200);
    };
    let killed = async {
        let operation = broker.begin("PUT", "killed", json!({"script": script, "note": "handle"})).await;
        let early = lab::pod_of(&operation).replace("/pods/", "/secrets/") + "-early";
        until("the early state", || async { lab.get(&early).await.is_some() }).await;
        lab.delete(&format!("{}?gracePeriodSeconds=1", lab::pod_of(&operation))).await;
        broker.fails("killed", &operation, "deleted or evicted").await;
        broker.delete("killed").await.is(200);
    };
    tokio::join!(stubborn, killed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_that_is_down_holds_no_instance_whose_pod_has_ended() {
    let lab = Lab::new();
    let setup = lab.file_probe_broker().await.with(json!({"cluster": {"ingress_domain": "apps.example"}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let service = json!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}});
    lab.create(&format!("/api/v1/namespaces/{team}/services"), service).await;
    let webhook = json!({
        "name": "down.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": team}},
        "rules": [{"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["ingresses"]}],
    });
    let webhooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    lab.create(webhooks, json!({"metadata": {"name": team}, "webhooks": [webhook]})).await;

    let broker = server.within(&team);
    let script =
        r#"[ $action = provision ] || exec test -f "$BUNDLE_INPUT/state/handle"; out state/handle h; out expose web"#;
    let operation = broker.begin("PUT", "a", json!({"script": script})).await;
    broker.wait_for_progress("a", &operation, "down.example.com").await;
    broker.delete("a").await.is(200);
}
