//! Provisioning and updating, with what the broker is told and what happens when it fails.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, lab::kubectl};

#[tokio::test]
async fn a_broker_is_told_the_real_users_and_only_what_changed() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, editor, remover) =
        (ScriptedBroker::within(&team).await, team.member("edit").await, team.member("edit").await);
    let [small, large] = ["small", "large"].map(|plan| format!("{}-{plan}", scripted.name));
    let defaults = |values| json!({"spec": {"defaultProvisionParameters": values}});
    team.object("ServiceClass", &scripted.name)
        .patch(defaults(json!({"disk": {"size": 1, "fast": true}, "zone": "a"})))
        .await;
    team.object("ServicePlan", &small).patch(defaults(json!({"zone": "b"}))).await;
    let secret = team.secret("extra", json!({"json": r#"{"key": "first-canary"}"#})).await;
    let given = json!({"disk": {"size": 9_007_199_254_740_993_u64}});
    let spec = json!({"parameters": given, "userInfo": {"username": "forged"}, "servicePlanRef": {"name": large}});
    let instance = team.order("db", with(with(scripted.plan("small"), from_secret("extra")), spec)).await;

    let ready = instance.ready().await;
    let (call, namespace) =
        (&scripted.calls("provision")[0], catalog.lab.get(&format!("/api/v1/namespaces/{}", team.name)).await);
    let mut sent =
        json!({"disk": {"size": 9_007_199_254_740_993_u64, "fast": true}, "zone": "b", "key": "first-canary"});
    let cluster = &call.body["organization_guid"];
    let context =
        json!({"platform": "kubernetes", "namespace": team.name, "clusterid": cluster, "instance_name": "db"});
    let space = &namespace.unwrap()["metadata"]["uid"];
    let expected = json!({
        "service_id": scripted.name,
        "plan_id": small,
        "context": context,
        "parameters": sent,
        "organization_guid": cluster,
        "space_guid": space,
    });
    assert_eq!((&call.body, &call.user["username"]), (&expected, &json!(team.user)));
    assert!(call.headers.contains_key("x-broker-api-request-identity") && call.query["accepts_incomplete"] == "true");
    assert_eq!((&ready["spec"]["parameters"], &ready["metadata"]["generation"]), (&given, &json!(1)));
    assert_eq!(ready["status"]["externalProperties"]["parameters"]["key"], "<redacted>");
    assert_holds(
        kubectl(&["get", "serviceinstances", "-n", &team.name], "").ok(),
        &format!("ServiceClass/{}   small   Ready", scripted.name),
    );

    secret.patch(json!({"stringData": {"json": r#"{"key": "second-canary"}"#}})).await;
    instance.when(|it| it["status"]["revision"] == 1).await;
    scripted.script().poll = Some(json!({"state": "in progress", "description": "moving second-canary"}));
    instance.by(&editor).patch(json!({"spec": {"servicePlanExternalName": "large"}})).await;
    assert_eq!(instance.shows("UpdatingInstance").await, "moving [redacted]");
    scripted.script().poll = None;
    assert_eq!(instance.ready().await["status"]["dashboardURL"], "https://example.org/board");
    instance.patch(json!({"spec": {"updateRequests": 1}})).await;
    let seen = format!("{} {:?}", instance.ready().await, team.list("Event").await);
    instance.by(&remover).remove().await;

    let (updates, poll) = (scripted.calls("update"), &scripted.calls("poll")[0]);
    sent["key"] = "second-canary".into();
    let changed = |index: usize| json!([updates[index].body["plan_id"], updates[index].body["parameters"]]);
    assert_eq!([0, 1, 2].map(changed), [json!([small, sent]), json!([large, sent]), json!([large, null])]);
    assert_eq!(
        (&updates[1].body["previous_values"]["plan_id"], &updates[1].user["username"]),
        (&json!(small), &json!(editor.user))
    );
    assert_eq!((&poll.query["plan_id"], &*poll.query["operation"]), (&small, "a token & more"));
    assert_eq!(scripted.calls("deprovision")[0].user["username"], remover.user);
    assert_eq!(scripted.changes(), ["provision", "update", "update", "update", "deprovision"]);
    assert!(!(seen + &catalog.controller().log()).contains("-canary"));
}

#[tokio::test]
async fn every_form_of_reference_resolves_and_mistakes_are_named() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    let early = team.order("early", scripted.plan("small")).await;
    early.shows("ReferencesNonexistentServiceClass").await;
    scripted.change_service(|service| service["plans"][0]["plan_updateable"] = false.into());
    scripted.register(&team, "ServiceBroker").await;
    early.ready().await;
    let (class, plan) = (&scripted.name, format!("{}-small", scripted.name));
    team.order("by-id", json!({"serviceClassExternalID": class, "servicePlanExternalID": plan})).await.ready().await;
    let by_name =
        team.order("by-name", json!({"serviceClassName": class, "servicePlanName": plan, "externalID": ""})).await;
    assert_eq!(by_name.ready().await["spec"]["servicePlanRef"]["name"], plan);
    let edited =
        by_name.patch(json!({"spec": {"serviceClassRef": {"name": "a"}, "servicePlanRef": {"name": "b"}}})).await;
    assert_eq!([&edited["spec"]["serviceClassRef"]["name"], &edited["spec"]["servicePlanRef"]["name"]], [class, &plan]);

    for (spec, cause) in [
        (json!({}), "name a class"),
        (json!({"serviceClassName": class, "servicePlanExternalName": "small"}), "one scope and one form"),
        (json!({"serviceClassName": class}), "more than one plan"),
        (with(scripted.plan("small"), json!({"externalID": "a/../b"})), "an externalID has at most"),
        (with(scripted.plan("small"), json!({"updateRequests": "many"})), "cannot be read"),
    ] {
        assert_refused(team.try_create("ServiceInstance", "bad", json!({"spec": spec})).await, cause);
    }
    for (changes, cause) in [
        (json!({"serviceClassExternalName": "other"}), "cannot be changed"),
        (json!({"externalID": "other"}), "cannot be changed"),
        (json!({"servicePlanExternalName": "large"}), "cannot change its plan"),
    ] {
        assert_refused(early.try_patch(json!({"spec": changes})).await, cause);
    }
    let other = ScriptedBroker::within(&team).await;
    let mixed = team.order("mixed", json!({"serviceClassName": other.name, "servicePlanName": plan})).await;
    mixed.shows("ReferencesNonexistentServicePlan").await;
    team.secret("twice", json!({"json": r#"{"a": 1}"#})).await;
    let twice = team
        .order("twice", with(with(other.plan("small"), from_secret("twice")), json!({"parameters": {"a": 2}})))
        .await;
    assert_eq!(twice.shows("ErrorWithParameters").await, "the parameter a is given twice");
    assert_eq!(other.changes(), [""; 0]);
}

#[tokio::test]
async fn an_orphan_is_deleted_and_its_id_is_not_used_again() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    scripted.cue("provision", Fault::Refuse(422, json!({"error": "ConcurrencyError"})));
    scripted.cue("provision", Fault::Botch(500));
    scripted.cue("deprovision", Fault::Refuse(500, json!({})));

    let ready = team.order("db", scripted.plan("small")).await.ready().await;

    assert_eq!(scripted.changes(), ["provision", "provision", "deprovision", "deprovision", "provision"]);
    let calls = scripted.calls("provision");
    assert_eq!((&calls[0].id, &scripted.calls("deprovision")[1].id, scripted.count()), (&calls[1].id, &calls[1].id, 1));
    assert_ne!(calls[2].id, calls[1].id);
    assert_eq!(ready["metadata"]["annotations"]["chandler.io/current-id"], calls[2].id);
}

#[tokio::test]
async fn a_refusal_or_a_failed_operation_is_final_until_the_user_asks_again() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    scripted.cue("provision", Fault::Refuse(400, json!({"description": "too small"})));
    let instance = team.order("db", scripted.plan("small")).await;
    assert_holds(instance.shows("ClusterServiceBrokerReturnedFailure").await, "too small");
    assert_eq!(instance.get().await["status"]["deprovisionStatus"], "NotRequired");

    scripted.cue("poll", Fault::Refuse(200, json!({"state": "failed", "description": "no disk"})));
    scripted.script().poll = Some(json!({"state": "succeeded"}));
    instance.patch(json!({"spec": {"updateRequests": 1}})).await;
    team.wait_for_event("OrphanMitigationSuccessful").await;
    assert_eq!((&instance.get().await["status"]["lastConditionState"], scripted.count()), (&json!("Failed"), 0));
    instance.patch(json!({"spec": {"updateRequests": 2}})).await;
    instance.ready().await;

    scripted.cue(
        "poll",
        Fault::Refuse(200, json!({"state": "failed", "update_repeatable": false, "instance_usable": false})),
    );
    instance.patch(json!({"spec": {"parameters": {"a": 1}}})).await;
    instance.shows("UpdateInstanceCallFailed").await;
    let binding = team.bind("app", "db", json!({})).await;
    binding.shows("ErrorInstanceNotReady").await;
    instance.patch(json!({"spec": {"updateRequests": 3}})).await;
    instance.when(|it| it["status"].to_string().contains("must not be repeated")).await;
    instance.patch(json!({"spec": {"parameters": {"a": 2}}})).await;
    binding.ready().await;
    assert_eq!(scripted.changes(), ["provision", "provision", "deprovision", "provision", "update", "update", "bind"]);
}

#[tokio::test]
async fn an_operation_fails_at_its_plans_polling_limit() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.change_service(|service| service["plans"][0]["maximum_polling_duration"] = 1.into());
    scripted.register(&team, "ServiceBroker").await;
    scripted.script().poll = Some(json!({"state": "in progress"}));

    let instance = team.order("db", scripted.plan("small")).await;

    assert_holds(instance.shows("ProvisionCallFailed").await, "did not finish in 1s");
    scripted.wait_for(1, "deprovision").await;
    scripted.script().poll = None;
    instance.remove().await;
}

#[tokio::test]
async fn a_broker_that_asks_to_be_left_alone_is() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (patient, eager) = (ScriptedBroker::within(&team).await, ScriptedBroker::within(&team).await);
    patient.script().retry_after = Some("3600");
    for scripted in [&patient, &eager] {
        scripted.script().poll = Some(json!({"state": "in progress"}));
        team.order(&scripted.name, scripted.plan("small")).await.shows("Provisioning").await;
    }
    // The events of its own creation may have caused a second look.
    eager.wait_for(5, "poll").await;
    let polls = patient.calls("poll").len();

    eager.wait_for(25, "poll").await;

    assert_eq!(patient.calls("poll").len(), polls);
}

#[tokio::test]
async fn a_supplied_id_is_not_deleted_as_an_orphan_and_is_not_forgotten() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    scripted.script().poll = Some(json!({"state": "failed"}));
    let instance = team.order("db", with(scripted.plan("small"), json!({"externalID": scripted.name}))).await;
    instance.shows("ProvisionCallFailed").await;

    instance.patch(json!({"spec": {"parameters": {"a": 1}}})).await;
    assert_holds(instance.shows("ClusterServiceBrokerReturnedFailure").await, "409");
    assert_eq!(scripted.changes(), ["provision", "provision"]);

    scripted.script().poll = None;
    instance.remove().await;
    assert_eq!(scripted.count(), 0);
}
