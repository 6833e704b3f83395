//! What an update means to each kind of broker, from the controller and straight from the command line.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, customer::Customer, probe, server::Setup};

/// Someone who orders from it through the team's catalog, and someone who calls it.
async fn customers(catalog: &Catalog, style: UpdateStyle) -> [(StrictBroker, Customer); 2] {
    let (team, listed, called) =
        (catalog.team().await, StrictBroker::start(style).await, StrictBroker::start(style).await);
    team.register("ServiceBroker", "strict", &listed.url, json!({})).await.ready().await;
    let direct = Customer::of_broker(&called.url);
    [(listed, editor(&team).await), (called, direct)]
}

#[tokio::test]
async fn both_clients_work_with_a_broker_as_strict_as_cloud_service_broker() {
    let catalog = Catalog::shared().await;
    for (broker, user) in customers(&catalog, UpdateStyle::CloudServiceBroker).await {
        user.ok("provision db sql --plan small -p region=north -p size=1 -p password=first").await;

        assert_eq!(user.ok("update db -p size=2 --partial").await, "instance db updated\n");
        user.ok("update db --plan large -p password=second").await;
        user.ok("update db --plan small").await;
        user.ok("update db --plan large").await;

        assert_eq!(broker.state(), json!(["large", {"region": "north", "size": "2", "password": "second"}]));
        assert_holds(user.ok("bind db -o env").await, "uri='sql://db'");
        let refused = user.run("update db -p region=south -p password=second").await.fails_with("re-creation");
        assert_eq!((&*refused.stdout, &broker.state()[1]["region"]), ("", &json!("north")));
    }
}

#[tokio::test]
async fn both_clients_lose_nothing_at_a_broker_that_replaces_all_parameters() {
    let catalog = Catalog::shared().await;
    let [(listed, tenant), (called, caller)] = customers(&catalog, UpdateStyle::Replacing).await;
    for (broker, user) in [(&listed, &tenant), (&called, &caller)] {
        user.ok("provision db sql --plan small -p region=north -p size=1").await;
        user.ok("update db -p size=2").await;
        user.ok("update db -p password=a-canary").await;
        assert_eq!(broker.state()[1], json!({"region": "north", "size": "2", "password": "a-canary"}));
    }

    tenant.ok("update db -p size=3").await;
    caller.fails("update db -p size=3", 2, "does not show the value of password").await;
    assert_eq!(crate::support::run(&mut caller.shell("! grep -r a-canary .")).ok(), "");
    caller.ok("update db -p size=3 -p password=a-canary").await;
    for broker in [&listed, &called] {
        assert_eq!(broker.state()[1], json!({"region": "north", "size": "3", "password": "a-canary"}));
    }
    caller.ok("update db -p size=4 --partial").await;
    assert_eq!(called.state()[1], json!({"size": "4"}));
    assert_eq!(caller.ok("update db --unset size --partial").await, "instance db may have been updated\n");
}

#[tokio::test]
async fn a_removed_parameter_goes_back_to_its_default_or_is_said_to_be_in_doubt() {
    let catalog = Catalog::shared().await;
    let (team, setup, strict) =
        (catalog.team().await, Setup::local(), StrictBroker::start(UpdateStyle::CloudServiceBroker).await);
    let server = own_broker(&team, &setup).await;
    team.register("ServiceBroker", "strict", &strict.url, json!({})).await.ready().await;
    let order = async |name, class| {
        let parameters = json!({"backups": false, "note": "kept", "region": "north"});
        let spec =
            json!({"serviceClassExternalName": class, "servicePlanExternalName": "small", "parameters": parameters});
        let instance = team.order(name, spec).await;
        instance.ready().await;
        instance.patch(json!({"spec": {"parameters": {"backups": null, "note": "new"}}})).await;
        instance
    };
    let (own, other) = (order("own", "test-probe").await, order("other", "sql").await);

    let id = own.ready().await["status"]["externalID"].take();
    let at_broker = server.fetch(id.as_str().unwrap()).await.is(200)["parameters"].take();
    assert_eq!(at_broker, json!({"backups": true, "note": "new", "region": "north", "size": 1}));
    own.shows("InstanceUpdatedSuccessfully").await;
    assert_holds(other.shows("ParametersMayRemain").await, "may have kept the earlier value of backups");
    assert_eq!(strict.state()[1], json!({"backups": false, "note": "new", "region": "north"}));
}

#[tokio::test]
async fn an_update_that_ran_nothing_is_not_called_updated() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let server = own_broker(&team, &setup).await;
    for user in [editor(&team).await, Customer::of_broker(&server.url)] {
        user.ok("provision db test-probe --plan small -p size=2").await;
        assert_eq!(user.ok("update db -p size=2").await, "nothing was run for instance db\n");
        assert_eq!(user.ok("update db -p size=3").await, "instance db updated\n");
    }
    assert_eq!(setup.runs().len(), 4);
    team.wait_for_event("UpdateRanNothing").await;
}

/// With the instance `db`, at another product's broker that shows instances.
async fn caller_with_instance(parameters: &str) -> (ScriptedBroker, Customer) {
    let scripted = ScriptedBroker::start().await;
    scripted.change_service(|service| service["instances_retrievable"] = true.into());
    let user = Customer::of_broker(&scripted.url);
    user.ok(&format!("provision db {} --plan small {parameters}", scripted.name)).await;
    (scripted, user)
}

/// Has every fetch, and every unknown route, answered with this.
fn show(scripted: &ScriptedBroker, instance: &serde_json::Value) {
    scripted.clear_cues();
    (0..50).for_each(|_| scripted.cue("fetch", Fault::Refuse(200, instance.clone())));
}

#[tokio::test]
async fn an_update_keeps_the_plan_and_the_version_that_were_set_elsewhere() {
    let (scripted, user) = caller_with_instance("").await;
    let large = format!("{}-large", scripted.name);
    show(&scripted, &json!({"plan_id": large, "maintenance_info": {"version": "2.0.0"}}));
    assert_eq!(user.json("get instance db").await["plan"], "large");

    user.ok("update db").await;
    user.ok("update db -p size=2").await;

    for call in scripted.wait_for(2, "update").await {
        let previous = &call.body["previous_values"];
        let sent = json!([call.body["plan_id"], previous["plan_id"], previous["maintenance_info"]["version"]]);
        assert_eq!(sent, json!([large, large, "2.0.0"]));
    }
}

#[tokio::test]
async fn what_a_broker_shows_for_a_secret_is_never_sent_back() {
    let (scripted, user) = caller_with_instance("-p region=north -p password=real").await;
    for mask in ["xxxxxxxx", ""] {
        show(&scripted, &json!({"parameters": {"region": "north", "password": mask}}));
        user.fails("update db -p size=2", 2, "does not show the value of password").await;
    }

    user.ok("update db -p size=2 -p password=real").await;
    user.ok("update db -p size=3 --partial").await;

    let sent: Vec<_> = scripted.calls("update").iter().map(|call| call.body["parameters"].clone()).collect();
    assert_eq!(sent, [json!({"region": "north", "password": "real", "size": "2"}), json!({"size": "3"})]);
}

#[tokio::test]
async fn an_update_is_sent_again_only_if_the_broker_objects_to_an_unchanged_parameter() {
    let (scripted, user) = caller_with_instance("-p region=north").await;
    let refuse = |description| scripted.cue("update", Fault::Refuse(400, json!({"description": description})));

    refuse("total storage exceeds the quota");
    user.fails("update db -p size=2", 2, "quota").await;
    assert_eq!(scripted.calls("update").len(), 1);

    refuse("region cannot be updated; only size can");
    user.ok("update db -p size=2").await;
    assert_eq!(scripted.calls("update")[2].body["parameters"], json!({"size": "2"}));
}

#[tokio::test]
async fn a_value_that_one_plan_dropped_comes_back_with_a_plan_that_takes_it() {
    let catalog = Catalog::shared().await;
    let (team, setup, mut spec) = (catalog.team().await, Setup::local(), probe::spec());
    spec["plans"][1]["parameters"].as_array_mut().unwrap().retain(|it| it["name"] != "backups");
    spec["plans"][1]["updates_to"] = json!(["small"]);
    setup.rewrite_probe(spec);
    let server = own_broker(&team, &setup).await;
    let parameters = json!({"backups": false});
    let order =
        json!({"serviceClassExternalName": "test-probe", "servicePlanExternalName": "small", "parameters": parameters});
    let instance = team.order("db", order).await;
    let id = instance.ready().await["status"]["externalID"].take();

    for (plan, backups) in [("large", json!(null)), ("small", json!(false))] {
        instance.patch(json!({"spec": {"servicePlanExternalName": plan}})).await;
        instance.ready().await;
        assert_eq!(server.fetch(id.as_str().unwrap()).await.is(200)["parameters"]["backups"], backups);
    }
}
