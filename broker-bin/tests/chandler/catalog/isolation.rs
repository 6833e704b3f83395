//! What one namespace cannot do to another, or through the controller.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Json, Router, response::Redirect, routing::get};
use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, osb::Osb, serve_mock};

/// This machine's address in the lab, which is internal to the cluster.
const OWN_ADDRESS: &str = "10.244.0.1";

#[tokio::test]
async fn a_namespaced_class_is_seen_and_used_only_in_its_namespace() {
    let catalog = Catalog::shared().await;
    let (team, other) = (catalog.team().await, catalog.team().await);
    let scripted = ScriptedBroker::within(&team).await;

    other.order("db", scripted.plan("small")).await.shows("ReferencesNonexistentServiceClass").await;
    team.order("db", scripted.cluster_plan("small")).await.shows("ReferencesNonexistentServiceClass").await;

    assert_eq!(other.api.get(&team.object("ServiceClass", &scripted.name).path).await.status, 403);
    assert_eq!(other.api.get(&format!("{API}/clusterserviceclasses")).await.status, 200);
    let broker = json!({"spec": {"url": scripted.url}});
    assert_refused(team.try_create("ClusterServiceBroker", "mine", broker.clone()).await, "forbidden");
    assert_refused(team.member("edit").await.try_create("ServiceBroker", "mine", broker).await, "forbidden");
    assert_eq!(scripted.changes(), [""; 0]);
}

#[tokio::test]
async fn nobody_reads_a_secret_or_writes_a_status_through_the_controller() {
    let catalog = Catalog::shared().await;
    let (team, other) = (catalog.team().await, catalog.team().await);
    let scripted = ScriptedBroker::within(&team).await;
    let blind =
        team.member_with(json!([{"apiGroups": ["servicecatalog.k8s.io"], "resources": ["*"], "verbs": ["*"]}])).await;
    team.secret("private", json!({"json": "{}"})).await;
    other.secret("theirs", json!({"shared": "value"})).await;
    let spec = with(scripted.plan("small"), from_secret("private"));
    let instance = team.order("db", spec.clone()).await;
    instance.ready().await;
    let transform = json!({"addKeysFrom": {"secretRef": {"namespace": other.name, "name": "theirs"}}});
    let copying = json!({"spec": {"instanceRef": {"name": "db"}, "secretTransforms": [transform]}});
    let broker = team.object("ServiceBroker", &scripted.name).by(&blind);

    for reply in [
        blind.try_create("ServiceInstance", "leak", json!({"spec": spec})).await,
        instance.by(&blind).try_patch(json!({"spec": {"updateRequests": 1}})).await,
        broker.try_patch(json!({"spec": {"url": "https://elsewhere.example"}})).await,
        team.try_create("ServiceBinding", "leak", copying.clone()).await,
    ] {
        assert_refused(reply, "may not get Secret");
    }
    let climbing = with(scripted.plan("small"), from_secret(&format!("../../{}/secrets/theirs", other.name)));
    assert_refused(team.try_create("ServiceInstance", "leak", json!({"spec": climbing})).await, "needs a valid name");
    let status = json!({"status": {"externalID": "theirs"}});
    assert_refused(instance.by(&blind).status().try_patch(status).await, "only the controller");
    let forged = instance.by(&blind).patch(json!({"spec": {"userInfo": {"username": "admin"}}})).await;
    assert_eq!(forged["spec"]["userInfo"]["username"], team.user);
    broker.patch(json!({"spec": {"relistRequests": 1}})).await;
    team.operator().create("ServiceBinding", "allowed", copying).await.ready().await;
    assert_eq!(team.object("Secret", "allowed").entries().await["shared"], "value");

    let webhook = Osb::new(format!("https://{OWN_ADDRESS}:9443"));
    assert_eq!(webhook.send("POST", "/guess/departures", Some("{}".into())).await.status, 404);
    assert_eq!(webhook.get("/healthz").await.status, 200);
}

#[tokio::test]
async fn nobody_reaches_an_instance_by_its_id() {
    let catalog = Catalog::shared().await;
    let (team, other) = (catalog.team().await, catalog.team().await);
    for is_retrievable in [true, false] {
        let scripted = ScriptedBroker::start().await;
        scripted.change_service(|service| service["instances_retrievable"] = is_retrievable.into());
        scripted.register(&team, "ClusterServiceBroker").await;
        let (id, name) = (format!("{}-id", scripted.name), &scripted.name);
        let spec = |id: &str| with(scripted.cluster_plan("small"), json!({"externalID": id}));
        let instance = team.order(name, spec(&id)).await;
        instance.ready().await;
        let twin = other.try_create("ServiceInstance", name, json!({"spec": spec(&id.to_uppercase())})).await;
        assert_refused(twin, "another object in the cluster has the externalID");

        instance.patch(annotated("abandon", "moved away")).await;
        instance.remove().await;
        scripted.cue("provision", Fault::Refuse(200, json!({})));
        let thief =
            other.create("ServiceInstance", name, with(json!({"spec": spec(&id)}), annotated("adopt", "true"))).await;
        assert_holds(thief.shows("AdoptionRefused").await, "needs the verb adopt");
        let unmarked = thief.patch(annotated("supplied-id", json!(null))).await;
        assert_eq!(unmarked["metadata"]["annotations"]["chandler.io/supplied-id"], "true");
        thief.remove().await;
        assert_eq!((scripted.count(), scripted.calls("deprovision").len()), (1, 0));
    }
}

#[tokio::test]
async fn a_namespaced_broker_reaches_only_its_namespace_and_allowed_hosts() {
    let catalog = Catalog::shared().await;
    let (team, other, hits) = (catalog.team().await, catalog.team().await, Arc::new(AtomicUsize::new(0)));
    let counter = hits.clone();
    let count = async move || {
        counter.fetch_add(1, Ordering::SeqCst);
        Json(json!({"services": []}))
    };
    let listener = tokio::net::TcpListener::bind("0.0.0.0:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, Router::new().route("/v2/catalog", get(count))).into_future());
    let redirect = Redirect::temporary(&format!("http://localhost:{port}/v2/catalog"));
    let redirecting = serve_mock(Router::new().route("/v2/catalog", get(redirect))).await;
    // A pod that is never scheduled, and whose address is the listener's.
    let pod = json!({"spec": {"schedulingGates": [{"name": "never"}], "containers": [{"name": "a", "image": "none"}]}});
    catalog.lab.service_account(&other.name, "broker").await;
    let pod =
        other.operator().create("Pod", "broker", with(pod, json!({"spec": {"serviceAccountName": "broker"}}))).await;
    pod.status().patch(json!({"status": {"podIP": OWN_ADDRESS, "podIPs": [{"ip": OWN_ADDRESS}]}})).await;
    team.create("Service", "front", json!({"spec": {"ports": [{"port": port}]}})).await;
    let slice = json!({
        "metadata": {"name": "front", "labels": {"kubernetes.io/service-name": "front"}},
        "addressType": "IPv4", "endpoints": [{"addresses": [OWN_ADDRESS]}], "ports": [{"port": port}],
    });
    catalog.lab.create(&format!("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices", team.name), slice).await;

    for (name, url, cause) in [
        ("name", format!("http://localhost:{port}"), "loopback"),
        ("spelling", format!("http://[::ffff:127.0.0.1]:{port}"), "loopback"),
        ("address", format!("http://{OWN_ADDRESS}:{port}"), "outside the namespace"),
        ("inner-name", format!("http://lab:{port}"), "outside the namespace"),
        ("service", format!("http://broker.{}.svc:{port}", other.name), "in another namespace"),
        ("front", format!("http://front.{}.svc:{port}", team.name), "outside the namespace"),
        ("redirect", redirecting, "redirects are not followed"),
    ] {
        let broker = team.register("ServiceBroker", name, &url, json!({})).await;
        assert_holds(broker.shows("ErrorFetchingCatalog").await, cause);
        broker.remove().await;
    }

    assert_eq!(hits.load(Ordering::SeqCst), 0);
    other.register("ServiceBroker", "own", &format!("http://lab:{port}"), json!({})).await.ready().await;
    team.register("ClusterServiceBroker", &team.name, &format!("http://localhost:{port}"), json!({}))
        .await
        .ready()
        .await;
}
