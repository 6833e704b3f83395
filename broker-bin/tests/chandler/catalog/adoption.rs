//! Objects that come from elsewhere: the original controller, an export, or a GitOps tool.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{lab::kubectl, server::Setup};

#[tokio::test]
async fn what_the_original_left_is_taken_over_without_a_call() {
    let mut catalog = Catalog::alone(&[]).await;
    let (team, scripted) = (catalog.team().await.operator(), ScriptedBroker::start().await);
    catalog.kill();
    kubectl(&["delete", "mutatingwebhookconfiguration", "chandler-catalog"], "").ok();
    let (name, plan) = (&scripted.name, format!("{}-small", scripted.name));
    let leave = async |kind: &str, name: &str, spec: Value, status: Value| {
        let object = team.create(kind, name, json!({"metadata": {"finalizers": [FINALIZER]}, "spec": spec})).await;
        object.status().patch(json!({"status": status})).await;
        object
    };
    let ready = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "reconciledGeneration": 1,
        "observedGeneration": 1,
    });
    let broker = team.register("ClusterServiceBroker", name, &scripted.url, json!({})).await;
    broker.status().patch(json!({"status": ready})).await;
    let entry = |id: &str, external: &str| {
        json!({
            "externalID": id,
            "externalName": external,
            "clusterServiceBrokerName": name,
        })
    };
    team.create("ClusterServiceClass", name, json!({"spec": entry(name, name)})).await;
    team.create(
        "ClusterServicePlan",
        &plan,
        json!({"spec": with(entry(&plan, "small"), json!({"clusterServiceClassRef": {"name": name}}))}),
    )
    .await;
    let references = json!({"clusterServiceClassRef": {"name": name}, "clusterServicePlanRef": {"name": plan}});
    let spec = |id: &str| {
        scripted.script().made.insert(id.to_owned(), json!({}));
        with(
            with(scripted.cluster_plan("small"), references.clone()),
            json!({"externalID": id, "parameters": {"a": "<1>"}, "updateRequests": 3}),
        )
    };
    let properties = json!({"clusterServicePlanExternalID": plan, "parameterChecksum": "of another time"});
    let provisioned = with(
        ready.clone(),
        json!({"provisionStatus": "Provisioned", "deprovisionStatus": "Required", "externalProperties": properties}),
    );
    let instance = leave("ServiceInstance", "db", spec("left-db"), provisioned.clone()).await;
    let stuck = leave(
        "ServiceInstance",
        "stuck",
        spec("left-stuck"),
        with(provisioned, json!({"deprovisionStatus": "Failed"})),
    )
    .await;
    stuck.delete().await;
    let polling = json!({
        "conditions": null, "currentOperation": "Provision", "asyncOpInProgress": true,
        "lastOperation": "left", "observedGeneration": 1,
        "deprovisionStatus": "Required", "provisionStatus": "",
        "inProgressProperties": {"clusterServicePlanExternalID": plan},
    });
    let half = leave("ServiceInstance", "half", with(spec("left-half"), json!({"parameters": null})), polling).await;
    let bound = with(ready, json!({"unbindStatus": "Required", "externalProperties": {}}));
    let binding = leave(
        "ServiceBinding",
        "app",
        json!({"instanceRef": {"name": "db"}, "externalID": "left-app", "secretName": "app"}),
        bound,
    )
    .await;
    let owner = json!({
        "apiVersion": &API[6..],
        "kind": "ServiceBinding",
        "name": "app",
        "uid": binding.get().await["metadata"]["uid"],
        "controller": true,
    });
    let secret = team
        .create("Secret", "app", json!({"metadata": {"ownerReferences": [owner]}, "stringData": {"key": "old"}}))
        .await;

    catalog.restart().await;

    tokio::join!(stuck.gone(), half.ready(), binding.when(|it| it["status"]["binding"].is_object()));
    assert_eq!(instance.ready().await["status"]["externalID"], "left-db");
    assert_eq!(team.list("Event").await.iter().find(|event| event["type"] == "Warning"), None);
    let as_svcat_asks =
        format!("{API}/serviceinstances?labelSelector=servicecatalog.k8s.io/spec.clusterServicePlanRef.name={plan}");
    crate::support::until("the labels", || async { catalog.lab.list(&as_svcat_asks).await.len() == 2 }).await;
    secret.delete().await;
    assert_eq!(secret.entries().await, json!({"key": "old"}));
    assert_eq!((scripted.changes(), &*scripted.calls("poll")[0].query["operation"]), (vec!["deprovision"], "left"));
    team.object("ClusterServicePlan", &format!("{name}-large")).when(Value::is_object).await;
    binding.remove().await;
    instance.remove().await;
    assert_eq!((&*scripted.calls("unbind")[0].id, &*scripted.calls("deprovision")[1].id), ("left-app", "left-db"));
}

/// An object as a backup tool would apply it.
fn exported(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let metadata = json!({
        "name": metadata["name"],
        "annotations": metadata["annotations"],
        "labels": metadata["labels"],
        "finalizers": metadata["finalizers"],
    });
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]})
}

#[tokio::test]
async fn uninstalling_deprovisions_nothing_and_an_export_adopts_it_all() {
    let mut catalog = Catalog::alone(&[]).await;
    let (team, setup, scripted) = (catalog.team().await.operator(), Setup::local(), ScriptedBroker::start().await);
    let server = setup.start().await;
    team.register("ServiceBroker", "real", &server.url, json!({"insecureSkipTLSVerify": true})).await.ready().await;
    scripted.register(&team, "ServiceBroker").await;
    let real = team
        .order("real", json!({"serviceClassExternalName": server.service["name"], "servicePlanExternalName": "small"}))
        .await;
    // This one shows no instance, answers 409 to other parameters, and ends up with an id that is not its spec's.
    scripted.cue("provision", Fault::Botch(500));
    let plain = team.order("plain", scripted.plan("small")).await;
    let bindings = [team.bind("real", "real", json!({})).await, team.bind("plain", "plain", json!({})).await];
    tokio::join!(bindings[0].ready(), bindings[1].ready());
    let secrets =
        async || [team.object("Secret", "real").entries().await, team.object("Secret", "plain").entries().await];
    let first = secrets().await;
    bindings[0].patch(with(annotated("rotate", "once"), annotated("rotation-overlap", "1ms"))).await;
    plain.patch(with(json!({"spec": {"parameters": {"a": 1}}}), annotated("deletion-protection", "true"))).await;
    plain.ready().await;
    team.object("Secret", "real").entries_when(|entries| *entries != first[0]).await;
    bindings[0].when(|it| it["status"]["retired"].is_null()).await;
    let (credentials, runs, mut items) = (secrets().await, setup.runs(), Vec::new());
    for kind in ["ServiceBroker", "ServiceInstance", "ServiceBinding"] {
        items.extend(team.list(kind).await.iter().map(exported));
    }

    kubectl(&["delete", "crd", "-l", "chandler.io/catalog", "--timeout=120s"], "").ok();
    catalog.kill();
    assert_eq!(secrets().await, credentials);
    Controller::install().await;
    catalog.restart().await;
    scripted.cue("provision", Fault::Refuse(500, json!({})));
    kubectl(
        &["create", "-n", &team.name, "-f", "-"],
        &json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
    )
    .ok();

    tokio::join!(real.ready(), plain.ready(), bindings[0].ready(), bindings[1].ready());
    assert_eq!((secrets().await, setup.runs(), scripted.count()), (credentials, runs, 2));
    assert_eq!(scripted.calls("deprovision").len(), 1);
}

#[tokio::test]
async fn a_gitops_tool_sees_no_drift() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let object =
        |kind: &str, spec| json!({"apiVersion": &API[6..], "kind": kind, "metadata": {"name": "db"}, "spec": spec});
    let mut instance = object("ServiceInstance", with(scripted.plan("small"), json!({"parameters": {"a": 1}})));
    instance["metadata"]["finalizers"] = json!(["example.org/own"]);
    let items = [instance, object("ServiceBinding", json!({"instanceRef": {"name": "db"}}))];
    let manifest = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let run = |arguments: &[&str]| kubectl(&[arguments, &["-n", &team.name, "-f", "-"]].concat(), &manifest).ok();

    run(&["apply", "--server-side"]);
    team.object("ServiceBinding", "db").ready().await;

    assert_eq!(run(&["diff", "--server-side"]), "");
    run(&["apply", "--server-side"]);
    run(&["replace"]);
    let stored = team.object("ServiceInstance", "db").ready().await["metadata"].take();
    assert_eq!((&stored["generation"], &stored["finalizers"]), (&json!(1), &json!(["example.org/own", FINALIZER])));
    assert_eq!(scripted.changes(), ["provision", "bind"]);
    team.object("ServiceInstance", "db").patch(json!({"metadata": {"finalizers": [FINALIZER]}})).await;
}
