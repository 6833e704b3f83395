//! Upgrades that fail, that need parameters, and that a deletion waits for.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{
    assert_holds,
    customer::Customer,
    probe,
    server::{Server, Setup},
    write,
};

async fn offer(team: &Team, scripted: &ScriptedBroker, version: &str, relist: u32) {
    scripted.change_service(|service| service["plans"][0]["maintenance_info"] = json!({"version": version}));
    let broker = team.object("ServiceBroker", &scripted.name);
    broker.patch(json!({"spec": {"relistRequests": relist}})).await;
    broker.ready().await;
}

async fn offered(instance: &ClusterObject) -> Value {
    instance.when(|it| it["status"]["availableUpgrade"].is_object()).await["status"]["availableUpgrade"]["version"]
        .take()
}

fn versions_sent(scripted: &ScriptedBroker) -> Value {
    scripted.calls("update").iter().map(|call| call.body["maintenance_info"]["version"].clone()).collect()
}

#[tokio::test]
async fn an_upgrade_that_failed_or_was_not_offered_runs_only_when_it_is_asked_for_again() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, user) = (ScriptedBroker::within(&team).await, editor(&team).await);
    offer(&team, &scripted, "1.0.0", 1).await;
    let instance = team.order("db", scripted.plan("small")).await;
    instance.ready().await;
    offer(&team, &scripted, "2.0.0", 2).await;
    offered(&instance).await;
    let change = async |size: u32| {
        instance.patch(json!({"spec": {"parameters": {"size": size}}})).await;
        instance.ready().await;
    };

    scripted.cue("update", Fault::Refuse(400, json!({"description": "not today"})));
    user.fails("upgrade db", 1, "not today").await;
    assert_holds(user.ok("describe instance db").await, "`chandler upgrade` tries again");
    change(1).await;
    assert_eq!(versions_sent(&scripted), json!(["2.0.0", null]));

    // The broker turns out to offer the old version, and later the new one again.
    scripted.change_service(|service| service["plans"][0]["maintenance_info"] = json!({"version": "1.0.0"}));
    (0..50).for_each(|_| scripted.cue("update", Fault::Refuse(422, json!({"error": "MaintenanceInfoConflict"}))));
    user.fails("upgrade db", 1, "does not offer version 2.0.0").await;
    scripted.clear_cues();
    let sent = scripted.calls("update").len();
    offer(&team, &scripted, "2.0.0", 3).await;
    offered(&instance).await;
    change(2).await;
    assert_eq!(versions_sent(&scripted).as_array().unwrap()[sent..], [Value::Null]);
    assert!(!scripted.calls("update")[2..sent].iter().any(|call| call.body["maintenance_info"].is_null()));

    instance.patch(json!({"spec": {"updateRequests": 9}})).await;
    assert_eq!(instance.ready().await["status"]["externalProperties"]["maintenanceVersion"], "2.0.0");
}

#[tokio::test]
async fn a_failed_upgrade_stays_failed_until_its_annotation_goes() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let instance = team.order("db", scripted.plan("small")).await;
    instance.ready().await;
    offer(&team, &scripted, "2.0.0", 1).await;
    scripted.cue("update", Fault::Refuse(400, json!({})));
    instance.patch(annotated("upgrade-to", offered(&instance).await)).await;
    instance.shows("UpdateInstanceCallFailed").await;

    instance.patch(annotated("unrelated", "it causes another look")).await;
    let seen = instance.when(|it| it["status"].to_string().contains("raise spec.updateRequests")).await;
    assert_eq!(seen["status"]["lastConditionState"], "Failed");
    instance.patch(annotated("upgrade-to", Value::Null)).await;

    instance.ready().await;
    assert_eq!(versions_sent(&scripted), json!(["2.0.0"]));
}

async fn publish(team: &Team, server: &Server, description: &str) {
    server.refresh_until(|services| services[0]["description"] == description).await;
    team.object("ServiceBroker", "own").patch(json!({"spec": {"relistRequests": 1}})).await;
}

#[tokio::test]
async fn an_upgrade_mends_the_values_that_the_new_version_forbids() {
    let catalog = Catalog::shared().await;
    let (team, setup, mut spec) = (catalog.team().await, Setup::local(), probe::spec());
    let server = own_broker(&team, &setup).await;
    let users = [editor(&team).await, Customer::of_broker(&server.url)];
    for user in &users {
        user.ok("provision db test-probe --plan small -p size=50 -p note=dropped").await;
    }
    let parameters = spec["plans"][0]["parameters"].as_array_mut().unwrap();
    parameters.retain(|it| it["name"] != "note");
    parameters.iter_mut().find(|it| it["name"] == "size").unwrap()["maximum"] = 10.into();
    setup.rewrite_probe(with(spec, json!({"description": "Smaller"})));
    publish(&team, &server, "Smaller").await;
    offered(&team.object("ServiceInstance", "db")).await;

    for user in &users {
        user.run("upgrade db").await.fails_with("size");
        assert_holds(user.ok("upgrade db -p size=10").await, "instance db upgraded to");
        assert_eq!(user.json("get instance db").await["parameters"]["size"], 10);
        user.fails("upgrade db -p size=9", 1, "nothing to upgrade").await;
        assert_eq!(user.ok("update db -p size=9").await, "instance db updated\n");
    }
    let instance = team.object("ServiceInstance", "db");
    instance.patch(json!({"spec": {"parameters": {"note": null}}})).await;
    instance.shows("UpdateRanNothing").await;
}

#[tokio::test]
async fn what_a_faulty_version_cannot_delete_is_deleted_by_the_fixed_one() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let fixed = break_deletions(&setup);
    let server = own_broker(&team, &setup).await;
    let (tenant, caller) = (editor(&team).await, Customer::of_broker(&server.url));
    let names = ["by-command", "by-kubectl", "bound", "orphan"];
    let [by_command, by_kubectl, bound, orphan] = names.map(|name| team.object("ServiceInstance", name));
    for (user, name) in [(&tenant, "by-command"), (&tenant, "by-kubectl"), (&tenant, "bound"), (&caller, "direct")] {
        user.ok(&format!("provision {name} test-probe --plan small")).await;
    }
    tenant.ok("bind bound").await;
    tenant.ok("provision orphan test-probe --plan small -p 'script=[ $action != provision ]' --no-wait").await;
    let binding = team.object("ServiceBinding", "bound");
    tokio::join!(by_command.delete(), by_kubectl.delete(), binding.delete(), bound.delete());
    caller.fails("deprovision direct", 1, "`chandler upgrade`").await;
    assert_holds(by_kubectl.shows("DeprovisionCallFailed").await, "chandler.io/upgrade-to");
    assert_holds(orphan.shows("OrphanMitigationFailed").await, "chandler.io/upgrade-to");
    binding.shows("UnbindCallFailed").await;
    // A broker that is held for its instances still brings them the fix.
    team.object("ServiceBroker", "own").delete().await;

    write(setup.path("bundles/probe/run"), fixed);
    setup.rewrite_probe(json!({"description": "Fixed"}));
    publish(&team, &server, "Fixed").await;
    tokio::join!(offered(&by_command), offered(&bound), offered(&orphan));
    tenant.ok("upgrade by-command bound orphan").await;
    by_kubectl.patch(annotated("upgrade-to", offered(&by_kubectl).await)).await;
    assert_holds(caller.ok("upgrade direct").await, "and nothing was run");
    caller.ok("deprovision direct").await;

    tokio::join!(by_command.gone(), by_kubectl.gone(), bound.gone());
    team.object("ServiceBroker", "own").gone().await;
    assert_eq!(caller.json("get instances").await, json!({"items": []}));
}
