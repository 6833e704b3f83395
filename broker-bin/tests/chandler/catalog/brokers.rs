//! Brokers, and their catalogs as classes and plans.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::get,
};
use serde_json::{Value, json};

use super::harness::*;
use crate::support::{assert_holds, lab::kubectl, serve_mock, unique};

fn names(objects: &[Value]) -> Vec<&str> {
    let mut names: Vec<_> = objects.iter().map(|it| it["spec"]["externalName"].as_str().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_catalog_becomes_labelled_classes_and_plans_despite_bad_entries() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    let plans = ["a.b", "A_b/c=", &"x".repeat(300)].map(|id| json!({"id": id, "name": id.len().to_string()}));
    let schema = json!({"service_binding": {"create": {"parameters": {"type": "object", "default": null}}}});
    scripted.script().catalog = json!({"services": [
        {"id": "My_Plan", "name": "default", "description": "", "tags": null, "plans": plans},
        {"id": "bare", "name": "bare", "plans": []},
        {"id": "other", "name": "other", "plans": [{"id": "a.b", "name": "same-id", "free": false, "schemas": schema}]},
    ]});

    assert_holds(scripted.register(&team, "ServiceBroker").await.shows("FetchedCatalog").await, "bare has no plans");

    let class = team.object("ServiceClass", "z4dzyz5fzz50zlan").get().await;
    let label = &class["metadata"]["labels"]["servicecatalog.k8s.io/spec.externalName"];
    assert_eq!(label, "f0e8b3c2dda2512b55e4dc5d4859b1877e98109c7c4e755ccd2a5763");
    let plans = team.list("ServicePlan").await;
    assert_eq!(names(&plans), ["3", "300", "6", "same-id"]);
    for spec in plans.iter().map(|plan| &plan["spec"]) {
        assert_eq!(spec["free"], spec["externalName"] != "same-id");
        assert_eq!(spec["serviceBindingCreateParameterSchema"]["type"] == "object", spec["externalName"] == "same-id");
    }
    let table = kubectl(&["get", "servicebrokers,serviceplans", "-n", &team.name], "").ok();
    let words = table.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["NAME URL STATUS AGE", &format!("{} Ready", scripted.url), "NAME EXTERNAL-NAME BROKER CLASS AGE"] {
        assert_holds(&words, part);
    }
}

#[tokio::test]
async fn a_relist_writes_only_changes_and_keeps_what_is_in_use() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let (broker, class) = (team.object("ServiceBroker", &scripted.name), team.object("ServiceClass", &scripted.name));
    let relist = async |count: u32| {
        broker.patch(json!({"spec": {"relistRequests": count}})).await;
        broker.ready().await;
    };
    let mut copy = json!({"spec": class.get().await["spec"]});
    copy["spec"]["externalName"] = "copy".into();
    let copy = team.create("ServiceClass", "copy", copy).await;
    class.patch(json!({"spec": {"description": "edited", "defaultProvisionParameters": {"a": 1}}})).await;
    relist(1).await;
    let spec = &class.get().await["spec"];
    assert_eq!(
        (&spec["description"], &spec["defaultProvisionParameters"]),
        (&json!("Does as it is told"), &json!({"a": 1}))
    );

    let before = (team.list("ServiceClass").await, team.list("ServicePlan").await);
    relist(2).await;
    assert_eq!((team.list("ServiceClass").await, team.list("ServicePlan").await), before);
    assert_refused(broker.try_patch(json!({"spec": {"relistRequests": 1}})).await, "cannot go below 2");

    let [small, large] =
        ["small", "large"].map(|plan| team.object("ServicePlan", &format!("{}-{plan}", scripted.name)));
    large.delete().await;
    large.when(|plan| !plan.is_null()).await;

    let (instance, neighbour) = (team.order("db", scripted.plan("small")).await, catalog.team().await);
    scripted.register(&neighbour, "ServiceBroker").await;
    neighbour.order("db", scripted.plan("large")).await.ready().await;
    instance.ready().await;
    let listed = std::mem::replace(&mut scripted.script().catalog, json!({"services": []}));
    relist(3).await;
    large.gone().await;
    assert_eq!(small.get().await["status"]["removedFromBrokerCatalog"], true);
    assert_eq!(copy.get().await["status"]["removedFromBrokerCatalog"], false);
    team.order("late", scripted.plan("small")).await.shows("ReferencesDeletedServiceClass").await;
    instance.patch(json!({"spec": {"parameters": {"b": 2}}})).await;
    instance.ready().await;
    team.object("ServiceInstance", "late").remove().await;

    let empty = std::mem::replace(&mut scripted.script().catalog, listed);
    relist(4).await;
    assert_eq!(small.get().await["status"]["removedFromBrokerCatalog"], false);
    scripted.script().catalog = empty;
    relist(5).await;
    instance.remove().await;
    tokio::join!(small.gone(), class.gone());
}

#[tokio::test]
async fn restrictions_filter_and_mistakes_in_a_broker_are_refused() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.change_service(|service| service["plans"][1]["free"] = false.into());
    let free = json!({"catalogRestrictions": {"servicePlan": ["spec.free=true"]}});
    let broker = team.register("ServiceBroker", "free", &scripted.url, free).await;
    broker.ready().await;
    assert_eq!(names(&team.list("ServicePlan").await), ["small"]);
    let only = team.order("db", json!({"serviceClassExternalName": scripted.name})).await;
    assert_eq!(only.ready().await["spec"]["servicePlanExternalName"], "small");

    for (changes, cause) in [
        (json!({"catalogRestrictions": {"serviceClass": ["spec.free=true"]}}), "where P is one of name"),
        (json!({"url": "ftp://example.org"}), "must start with https://"),
        (json!({"relistDuration": "soon"}), "spec.relistDuration must be a duration"),
        (json!({"authInfo": {"basic": null}}), "needs basic or bearer"),
        (json!({"caBundle": "YQ==", "insecureSkipTLSVerify": true}), "cannot be used with"),
        (json!({"caBundle": "YQ=="}), "holds no certificate"),
    ] {
        assert_refused(broker.try_patch(json!({"spec": changes})).await, cause);
    }
}

#[tokio::test]
async fn brokers_that_share_ids_do_not_disturb_each_other() {
    let catalog = Catalog::shared().await;
    let (one, two, scripted) = (catalog.team().await, catalog.team().await, ScriptedBroker::start().await);
    let cluster_wide = scripted.register(&one.operator(), "ClusterServiceBroker").await;
    let first = one.register("ServiceBroker", "first", &scripted.url, json!({})).await;
    let twin = one.register("ServiceBroker", "twin", &scripted.url, json!({})).await;
    tokio::join!(first.ready(), twin.ready(), scripted.register(&two, "ServiceBroker"));
    assert_eq!(one.list("ServicePlan").await.len(), 4);
    let instance = one.order("db", scripted.plan("small")).await;
    assert_holds(instance.shows("ReferencesNonexistentServiceClass").await, "more than one ServiceClass");

    first.remove().await;

    instance.ready().await;
    assert_eq!((one.list("ServicePlan").await.len(), two.list("ServicePlan").await.len()), (2, 2));
    cluster_wide.remove().await;
    assert!(one.object("ClusterServiceClass", &scripted.name).get().await.is_null());
    two.order("db", scripted.plan("small")).await.ready().await;
}

#[tokio::test]
async fn a_changed_password_takes_effect_and_an_outage_heals_itself() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.cue("catalog", Fault::Refuse(503, json!({"description": "the-admin-password is resting"})));
    let broker = team.register("ServiceBroker", "it", &scripted.url, json!({"relistBehavior": "Manual"})).await;
    assert_eq!(
        team.wait_for_event("ErrorFetchingCatalog").await["message"],
        "the broker answered 503: [redacted] is resting"
    );
    broker.ready().await;

    scripted.script().password = "another".to_owned();
    let instance = team.order("db", scripted.plan("small")).await;
    assert_holds(instance.shows("ProvisionCallFailed").await, "401");
    team.object("Secret", "it-login").patch(json!({"stringData": {"password": "another\n"}})).await;

    instance.ready().await;
}

#[tokio::test]
async fn an_old_broker_with_a_token_is_relisted_on_schedule_by_etag() {
    let catalog = Catalog::shared().await;
    let (team, statuses) = (catalog.team().await, Arc::new(Mutex::new(Vec::new())));
    let seen = statuses.clone();
    let answer = async move |headers: HeaderMap| {
        let status = match headers.get("if-none-match") {
            _ if headers["authorization"] != "Bearer opaque" => 401,
            _ if headers["x-broker-api-version"] != "2.14" => 412,
            Some(etag) if etag == "\"one\"" => 304,
            _ => 200,
        };
        seen.lock().unwrap().push(status);
        let services = json!({"services": [{"id": "a", "name": "a", "plans": [{"id": "b", "name": "b"}]}]});
        (StatusCode::from_u16(status).unwrap(), [("etag", "\"one\"")], Json(services)).into_response()
    };
    let url = serve_mock(Router::new().route("/v2/catalog", get(answer))).await;
    team.secret("token", json!({"token": "opaque"})).await;
    let spec = json!({"url": url, "relistDuration": "1s", "authInfo": {"bearer": {"secretRef": {"name": "token"}}}});
    let broker = team.create("ServiceBroker", "old", json!({"spec": spec})).await;

    crate::support::until("a relist", || async { statuses.lock().unwrap().contains(&304) }).await;

    assert_eq!(broker.ready().await["status"]["osbVersion"], "2.14");
    assert_eq!(team.list("ServicePlan").await.len(), 1);
    broker.remove().await;
}

#[tokio::test]
async fn hostile_brokers_are_cut_off_and_delay_no_other() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let endless = async || Body::from_stream(futures::stream::repeat_with(|| std::io::Result::Ok(vec![b' '; 65_536])));
    let plans: Vec<_> = (0..3000).map(|id| json!({"id": id.to_string(), "name": "plan"})).collect();
    let huge = Json(json!({"services": [{"id": "a", "name": "a", "plans": plans}]}));
    let url =
        serve_mock(Router::new().route("/endless/v2/catalog", get(endless)).route("/huge/v2/catalog", get(huge))).await;
    let (hung, healthy) = (ScriptedBroker::within(&team).await, ScriptedBroker::within(&team).await);
    // More than may reconcile at once.
    for _ in 0..30 {
        hung.cue("provision", Fault::Hang);
        team.order(&unique("hung"), hung.plan("small")).await;
    }
    hung.wait_for(16, "provision").await;

    team.order("healthy", healthy.plan("small")).await.ready().await;

    assert_eq!(hung.changes(), ["provision"; 16]);
    for (name, reason, cause) in
        [("endless", "ErrorFetchingCatalog", "limit of 8192 KiB"), ("huge", "ErrorSyncingCatalog", "limit is 3000")]
    {
        let broker = team.register("ServiceBroker", name, &format!("{url}/{name}"), json!({})).await;
        assert_holds(broker.shows(reason).await, cause);
        broker.remove().await;
    }
    for instance in team.list("ServiceInstance").await {
        let instance = team.object("ServiceInstance", instance["metadata"]["name"].as_str().unwrap());
        instance.patch(json!({"metadata": {"finalizers": null}})).await;
        instance.remove().await;
    }
}
