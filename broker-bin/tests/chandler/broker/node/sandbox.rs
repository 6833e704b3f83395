//! What a run may do, and what is left of it.

use serde_json::json;

use crate::support::{
    assert_holds,
    lab::{Lab, RBAC, operation_id, pod_of},
    probe,
    registry::{LAB, Registry},
    unique, until,
};

#[tokio::test]
async fn a_run_has_rights_only_in_its_sandbox_and_target_and_only_its_own_role() {
    let (lab, registry, folder) = (Lab::new(), Registry::at(LAB), unique("roles"));
    for name in ["probe", "trusted"] {
        let mut spec = probe::spec();
        spec["name"] = name.into();
        registry.push_probe(&format!("{folder}/{name}"), &spec).await;
    }
    let setup =
        lab.broker_of(&format!("{folder}/.*")).await.with(json!({"sandbox": {"roles": {"test-trusted": "admin"}}}));
    lab.let_bind(&setup, "admin").await;
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let script = r#"may() { api GET "$1" >/dev/null && echo true || echo false; }
        credentials "{\"own\": $(may /api/v1/namespaces/$(var namespace)/secrets), \"other\": $(may /api/v1/namespaces/default/secrets),
            \"cluster\": $(may /api/v1/nodes), \"admin\": $(may /apis/rbac.authorization.k8s.io/v1/namespaces/$(var namespace)/rolebindings)}""#;
    for (name, is_admin) in [("test-probe", false), ("test-trusted", true)] {
        let broker = server.of_service(name).await.within(&team);
        broker.put(name, json!({})).await.is(201);
        let seen = broker.put(&format!("{name}/b"), json!({"script": script})).await.is(201);
        assert_eq!(seen["credentials"], json!({"own": true, "other": false, "cluster": false, "admin": is_admin}));
    }
}

#[tokio::test]
async fn a_role_that_cannot_be_granted_stops_the_run_and_leaves_nothing() {
    let lab = Lab::new();
    let setup = lab.probe_broker().await.with(json!({"openshift": {"sandbox_role": "admin"}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.fails("a", &operation, "creating RoleBinding").await;
    lab.wait_for_clean_up(&operation).await;
    assert!(lab.runs(&team).await.is_empty());
}

#[tokio::test]
async fn a_pod_is_restricted_and_waits_for_a_node_until_its_deadline() {
    let lab = Lab::new();
    let sandbox = json!({"node_selector": {"disk": "none"}, "deadline": "15s", "pull_secrets": ["pull"]});
    let setup = lab.probe_broker().await.with(json!({"sandbox": sandbox}));
    let pull = json!({"metadata": {"name": "pull"}, "type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"}});
    lab.create(&format!("/api/v1/namespaces/{}/secrets", setup.home()), pull).await;
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let policies = format!("/apis/networking.k8s.io/v1/namespaces/{team}/networkpolicies");
    lab.create(
        &policies,
        json!({"metadata": {"name": "closed"}, "spec": {"podSelector": {"matchLabels": {"a": "b"}}}}),
    )
    .await;

    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.wait_for_progress("a", &operation, "cannot be scheduled").await;
    let namespace = format!("/api/v1/namespaces/bundle-{}", operation_id(&operation));
    assert_eq!(
        lab.get(&namespace).await.unwrap()["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "restricted"
    );
    assert!(lab.get(&format!("{namespace}/secrets/pull")).await.is_some());
    let pod = lab.get(&pod_of(&operation)).await.unwrap()["spec"].take();
    assert_eq!(pod["containers"][0]["resources"]["requests"], json!({"cpu": "10m", "memory": "32Mi"}));
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_holds(&pod["containers"][0]["image"], "@sha256:");
    let [ours, theirs] = <[_; 2]>::try_from(lab.list(&policies).await).unwrap().map(|mut policy| policy["spec"].take());
    let (admitted, labels) = (&ours["ingress"][0]["from"][0]["namespaceSelector"], lab.get(&namespace).await.unwrap());
    let label = "kubernetes.io/metadata.name";
    assert_eq!(*admitted, json!({"matchLabels": {label: labels["metadata"]["labels"][label]}}));
    assert_eq!(ours["podSelector"], theirs["podSelector"]);

    server.fails("a", &operation, "deadline of 15 s: its pod cannot be scheduled").await;
    lab.wait_for_clean_up(&operation).await;
    assert_eq!(lab.list(&policies).await.len(), 1);
}

#[tokio::test]
async fn a_kept_sandbox_loses_its_secrets_and_rights() {
    let lab = Lab::new();
    let setup = lab.probe_broker().await.with(json!({"openshift": {"keep_namespace_on_error": true}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let operation = server.within(&team).begin("PUT", "a", json!({"script": "exit 1"})).await;
    server.fails("a", &operation, "exit code 1").await;
    let secrets = format!("/api/v1/namespaces/bundle-{}/secrets", operation_id(&operation));
    let grants = format!("{RBAC}/namespaces/{team}/rolebindings");
    until("the clean-up", || async { lab.list(&secrets).await.is_empty() && lab.list(&grants).await.is_empty() }).await;
    assert!(lab.get(&pod_of(&operation)).await.is_some());
}

#[tokio::test]
async fn the_sweep_takes_only_this_brokers_orphans() {
    let lab = Lab::new();
    let setup = lab.probe_broker().await.with(json!({"sandbox": {"sweep_interval": "300ms"}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let running =
        server.within(&team).begin("PUT", "a", json!({"script": "annotate apb_last_operation up; sleep 600"})).await;
    server.wait_for_progress("a", &running, "up").await;
    let ours = lab.get(&pod_of(&running)).await.unwrap()["metadata"]["labels"]["chandler.io/broker"].take();

    let [foreign, orphan] = [(); 2].map(|()| broker_core::ids::random());
    for (broker, operation) in [(json!("another"), &foreign), (ours, &orphan)] {
        let metadata = json!({"name": format!("bundle-{operation}"), "labels": {"chandler.io/broker": broker, "chandler.io/operation": operation}});
        lab.create("/api/v1/namespaces", json!({"metadata": metadata})).await;
        let binding = json!({"metadata": metadata, "roleRef": {"kind": "ClusterRole", "name": "edit"}});
        lab.create(&format!("{RBAC}/namespaces/{team}/rolebindings"), binding).await;
    }
    lab.wait_for_clean_up(&format!("any-{orphan}")).await;
    assert_eq!(lab.leftovers(&format!("chandler.io/operation={foreign}")).await.len(), 2);
    assert_eq!(server.poll("a", &running).await.is(200)["state"], "in progress");
}
