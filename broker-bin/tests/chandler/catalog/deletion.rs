//! Deletion always ends, and deletes nothing by surprise.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, chandler, lab::kubectl, run as run_command, until};

#[tokio::test]
async fn a_failed_delete_is_retried_and_a_broker_in_use_is_held() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let (broker, instance) =
        (team.object("ServiceBroker", &scripted.name), team.order("db", scripted.plan("small")).await);
    let binding = team.bind("app", "db", json!({})).await;
    binding.ready().await;

    broker.patch(json!({"metadata": {"finalizers": null}})).await;
    broker.when(|it| it["metadata"]["finalizers"] == json!([FINALIZER])).await;
    broker.delete().await;
    assert_holds(broker.shows("BrokerInUse").await, &format!("ServiceInstance {}/db", team.name));
    assert_holds(
        team.order("late", scripted.plan("small")).await.shows("ReferencesNonexistentBroker").await,
        "being deleted",
    );
    instance.delete().await;
    instance.shows("DeprovisionBlockedByExistingCredentials").await;
    assert_refused(
        team.try_create("ServiceBinding", "late", json!({"spec": {"instanceRef": {"name": "db"}}})).await,
        "being deleted",
    );
    team.object("Secret", &format!("{}-login", scripted.name)).remove().await;
    scripted.cue("unbind", Fault::Refuse(500, json!({})));
    scripted.cue("deprovision", Fault::Refuse(202, json!({})));
    scripted.cue("poll", Fault::Refuse(400, json!({})));
    binding.delete().await;

    broker.gone().await;
    assert_eq!((scripted.count(), team.list("ServicePlan").await.len()), (0, 0));
    assert_eq!(scripted.changes(), ["provision", "bind", "unbind", "unbind", "deprovision", "deprovision"]);
}

#[tokio::test]
async fn a_deletion_is_sent_during_a_provision_an_update_or_a_bind() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let updated = team.order("updated", scripted.plan("small")).await;
    updated.ready().await;
    scripted.script().poll = Some(json!({"state": "in progress"}));
    let (made, binding) =
        (team.order("made", scripted.plan("small")).await, team.bind("app", "updated", json!({})).await);
    tokio::join!(made.shows("Provisioning"), binding.shows("Binding"));
    updated.patch(json!({"spec": {"updateRequests": 1}})).await;
    updated.shows("UpdatingInstance").await;

    scripted.cue("unbind", Fault::Botch(200));
    binding.remove().await;
    tokio::join!(made.delete(), updated.delete());

    tokio::join!(made.shows("Deprovisioning"), updated.shows("Deprovisioning"));
    scripted.script().poll = None;
    tokio::join!(made.gone(), updated.gone());
    assert_eq!((scripted.count(), scripted.calls("deprovision").len(), scripted.calls("unbind").len()), (0, 2, 1));
}

#[tokio::test]
async fn a_deletion_waits_for_a_broker_that_is_busy_or_does_not_yet_know_the_instance() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    scripted.script().poll = Some(json!({"state": "in progress"}));
    let instance = team.order("db", scripted.plan("small")).await;
    instance.shows("Provisioning").await;
    scripted.cue("deprovision", Fault::Refuse(410, json!({})));
    (0..100).for_each(|_| scripted.cue("deprovision", Fault::Refuse(422, json!({"error": "ConcurrencyError"}))));

    instance.delete().await;

    scripted.wait_for(3, "deprovision").await;
    assert_eq!(instance.get().await["status"]["lastConditionState"], "Provisioning");
    scripted.script().poll = None;
    scripted.clear_cues();
    instance.gone().await;
    assert_eq!(scripted.count(), 0);
}

#[tokio::test]
async fn no_kind_is_in_all_even_after_an_upgrade() {
    let mut catalog = Catalog::alone(&[]).await;
    let team = catalog.team().await;
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    for definition in catalog.lab.list(&format!("{definitions}?labelSelector=chandler.io/catalog")).await {
        let path = format!("{definitions}/{}", definition["metadata"]["name"].as_str().unwrap());
        catalog.lab.patch(&path, json!({"spec": {"names": {"categories": ["all", "svcat"]}}})).await;
    }
    let run = |arguments: &[&str]| {
        let cache = tempfile::tempdir().unwrap();
        kubectl(&[arguments, &["-n", &team.name, "--cache-dir", cache.path().to_str().unwrap()]].concat(), "")
    };
    let kinds_in_all = || run(&["api-resources", "--categories=all", "-o", "name"]).stdout;
    until("the old definitions", || async { kinds_in_all().contains("clusterservicebrokers") }).await;
    catalog.restart().await;
    assert_holds(catalog.controller().log(), "`kubectl delete all` deletes brokers");

    run_command(chandler().args(["controller", "--install-only"])).ok();

    until("the new definitions", || async {
        let kinds = kinds_in_all();
        kinds.contains("pods") && !kinds.contains("servicecatalog") && !kinds.contains("chandler")
    })
    .await;
    let scripted = ScriptedBroker::start().await;
    let broker = scripted.register(&team, "ClusterServiceBroker").await;
    let instance = team.order("db", scripted.cluster_plan("small")).await;
    run(&["get", "all", "--as", &team.user]).ok();
    run(&["delete", "all", "--all"]).ok();
    for object in [broker.get().await, instance.ready().await] {
        assert!(object.is_object() && object["metadata"]["deletionTimestamp"].is_null());
    }
}

#[tokio::test]
async fn a_broker_whose_deletion_is_held_goes_on_serving_its_instances() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let (broker, instance) =
        (team.object("ServiceBroker", &scripted.name), team.order("db", scripted.plan("small")).await);
    instance.ready().await;
    broker.delete().await;
    broker.shows("BrokerInUse").await;

    team.object("ServiceClass", &scripted.name).delete().await;
    team.object("ServicePlan", &format!("{}-small", scripted.name)).delete().await;
    instance.patch(json!({"spec": {"servicePlanExternalName": "large"}})).await;
    instance.ready().await;
    let binding = team.bind("app", "db", json!({})).await;
    binding.ready().await;

    assert_eq!(broker.get().await["status"]["lastConditionState"], "BrokerInUse");
    tokio::join!(binding.remove(), instance.remove(), broker.gone());
}

#[tokio::test]
async fn an_abandon_is_audited_and_protection_refuses_a_deletion() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let (instance, other) =
        (team.order("db", scripted.plan("small")).await, team.order("other", scripted.plan("small")).await);
    tokio::join!(instance.ready(), other.ready());
    instance.patch(annotated("deletion-protection", "true")).await;
    assert_refused(instance.try_delete().await, "protected from deletion");
    instance.patch(annotated("deletion-protection", "false")).await;
    scripted.script().password = "lost".to_owned();
    instance.delete().await;
    instance.shows("DeprovisionCallFailed").await;

    instance.patch(annotated("abandon", "the broker is gone")).await;
    instance.gone().await;
    other.patch(json!({"metadata": {"finalizers": null}})).await;
    other.remove().await;

    assert_holds(&team.wait_for_event("Abandoned").await["message"], "the broker is gone");
    let log = catalog.controller().log();
    let audit: String = log.lines().filter(|line| line.contains(broker_core::AUDIT_TARGET)).collect();
    assert_holds(&audit, &format!("{} asked that a deletion not reach the broker: the broker is gone", team.user));
    assert_holds(&audit, &format!("{} removed the finalizer", team.user));
    assert_eq!(scripted.count(), 2);
}

#[tokio::test]
async fn a_foreground_deletion_leaves_a_broker_in_use_its_entries_and_its_login() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    let broker = scripted.register(&team, "ClusterServiceBroker").await;
    let instance = team.order("db", scripted.cluster_plan("small")).await;
    instance.ready().await;

    kubectl(&["delete", "clusterservicebroker", &scripted.name, "--cascade=foreground", "--wait=false"], "").ok();
    broker.shows("BrokerInUse").await;
    broker.when(|it| it["metadata"]["finalizers"] == json!([FINALIZER])).await;

    let plan = team
        .object("ClusterServicePlan", instance.get().await["spec"]["clusterServicePlanRef"]["name"].as_str().unwrap());
    assert!(plan.get().await.is_object());
    team.object("Secret", &format!("{}-login", scripted.name)).remove().await;
    instance.remove().await;
    tokio::join!(broker.gone(), plan.gone());
    assert_eq!(scripted.count(), 0);
}

#[tokio::test]
async fn a_broker_whose_finalizer_is_removed_by_hand_leaves_no_entry_and_no_login() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let broker = team.object("ServiceBroker", &scripted.name);
    let uid = broker.get().await["metadata"]["uid"].take();
    let login = format!("/api/v1/namespaces/chandler-system/secrets/servicebroker-{}", uid.as_str().unwrap());
    team.order("db", scripted.plan("small")).await.ready().await;
    broker.delete().await;
    broker.shows("BrokerInUse").await;
    assert!(team.lab.get(&login).await.is_some());

    broker.patch(json!({"metadata": {"finalizers": null}})).await;

    team.lab.wait_until_gone(&login).await;
    until("the classes to go", || async { team.list("ServiceClass").await.is_empty() }).await;
}

#[tokio::test]
async fn applying_a_manifest_with_finalizers_of_its_own_keeps_the_deprovision() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let apply = |finalizers: &[&str]| {
        let metadata = json!({"name": "db", "namespace": team.name, "finalizers": finalizers});
        let manifest = json!({"apiVersion": &API[6..], "kind": "ServiceInstance", "metadata": metadata, "spec": scripted.plan("small")});
        kubectl(&["apply", "--as", &team.user, "-f", "-"], &manifest.to_string()).ok();
    };
    let instance = team.object("ServiceInstance", "db");
    apply(&["example.org/own"]);
    instance.ready().await;

    apply(&["example.org/own"]);
    assert_eq!(instance.get().await["metadata"]["finalizers"], json!(["example.org/own", FINALIZER]));
    apply(&[]);
    instance.remove().await;

    assert_eq!(scripted.changes(), ["provision", "deprovision"]);
}

#[tokio::test]
async fn a_failed_delete_is_tried_again_at_once_on_request() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let instance = team.order("db", scripted.plan("small")).await;
    instance.ready().await;
    scripted.script().retry_after = Some("3600");
    scripted.script().password = "lost".to_owned();
    instance.delete().await;
    instance.shows("DeprovisionCallFailed").await;
    scripted.script().password = crate::support::server::PASSWORD.to_owned();

    instance.try_patch(json!({"spec": {"updateRequests": 1}})).await;

    instance.gone().await;
    assert_eq!(scripted.count(), 0);
}
