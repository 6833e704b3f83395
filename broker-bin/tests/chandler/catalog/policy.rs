//! Access policies, and instances that namespaces share.

use futures::future::join_all;
use serde_json::{Value, json};

use super::harness::*;
use crate::support::assert_holds;

async fn label(team: &Team, name: &str) {
    team.lab.patch(&format!("/api/v1/namespaces/{}", team.name), json!({"metadata": {"labels": {name: "yes"}}})).await;
}

async fn policy(team: &Team, scripted: &ScriptedBroker, name: &str, spec: Value) -> ClusterObject {
    let spec = with(json!({"classes": [scripted.name]}), spec);
    team.operator().create("ServiceAccessPolicy", &format!("{}-{name}", scripted.name), json!({"spec": spec})).await
}

#[tokio::test]
async fn a_restricted_plan_needs_a_selected_namespace_or_a_group() {
    let catalog = Catalog::shared().await;
    let (team, other, scripted) = (catalog.team().await, catalog.team().await, ScriptedBroker::start().await);
    policy(
        &team,
        &scripted,
        "gold",
        json!({"plans": ["large"], "namespaceSelector": {"matchLabels": {&scripted.name: "yes"}}}),
    )
    .await;
    policy(&team, &scripted, "dba", json!({"plans": ["large"], "groups": ["dba"], "maxInstancesPerGroup": 1})).await;
    policy(&team, &scripted, "roomy", json!({"maxInstances": 9})).await;
    // Admission cannot judge an instance that comes before its class.
    let early = team.order("early", scripted.cluster_plan("large")).await;
    scripted.register(&team, "ClusterServiceBroker").await;
    assert_holds(early.shows("RefusedByAccessPolicy").await, "-gold");

    let large = json!({"spec": scripted.cluster_plan("large")});
    assert_refused(
        other.try_create("ServiceInstance", "db", large.clone()).await,
        &format!("{}-gold does not let", scripted.name),
    );
    let small = other.order("small", scripted.cluster_plan("small")).await;
    small.ready().await;
    assert_refused(small.try_patch(large.clone()).await, "ServiceAccessPolicy");
    assert_eq!(scripted.count(), 1);

    let dba = Team { api: other.api.with_header("impersonate-group", "dba"), ..other.clone() };
    let ordered = dba.create("ServiceInstance", "db", large.clone()).await;
    ordered.ready().await;
    ordered.by(&other).patch(json!({"spec": {"updateRequests": 1}})).await;
    ordered.ready().await;
    let elsewhere = Team { api: team.api.with_header("impersonate-group", "dba"), ..team.clone() };
    assert_refused(elsewhere.try_create("ServiceInstance", "db", large).await, "limits the group dba to 1");
    label(&team, &scripted.name).await;
    early.ready().await;
}

#[tokio::test]
async fn a_limit_holds_under_concurrent_creates_and_plan_changes() {
    let catalog = Catalog::shared().await;
    let (team, early, scripted) = (catalog.team().await, catalog.team().await, ScriptedBroker::start().await);
    policy(&team, &scripted, "two", json!({"plans": ["large"], "maxInstances": 2})).await;
    let (names, large) = (["a", "b", "c", "d", "e", "f"], json!({"spec": scripted.cluster_plan("large")}));
    join_all(names.map(|name| early.create("ServiceInstance", name, large.clone()))).await;
    scripted.register(&team, "ClusterServiceBroker").await;

    let replies = join_all(names.map(|name| team.try_create("ServiceInstance", name, large.clone()))).await;

    let (admitted, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 201);
    assert_eq!(admitted.len(), 2);
    refused.into_iter().for_each(|reply| assert_refused(reply, "-two limits this namespace to 2"));
    let is_decided = |it: &Value| {
        ["Ready", "RefusedByAccessPolicy"].iter().any(|state| it["status"]["lastConditionState"] == *state)
    };
    let decided = join_all(names.map(async |name| early.object("ServiceInstance", name).when(is_decided).await)).await;
    assert_eq!(decided.iter().filter(|it| it["status"]["lastConditionState"] == "Ready").count(), 2);
    assert_eq!(scripted.wait_for(4, "provision").await.len(), 4);

    let small = team.order("small", scripted.cluster_plan("small")).await;
    small.ready().await;
    assert_refused(small.try_patch(large.clone()).await, "limits this namespace");
    team.object("ServiceInstance", admitted[0].body["metadata"]["name"].as_str().unwrap()).remove().await;
    small.patch(large).await;
    small.ready().await;
}

#[tokio::test]
async fn a_policy_says_which_of_its_names_match_nothing() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await.operator(), ScriptedBroker::start().await);
    let spec = json!({"spec": {"brokers": [scripted.name], "classes": [scripted.name], "plans": ["large", "huge"]}});

    let created = team.try_create("ServiceAccessPolicy", &scripted.name, spec).await;

    let all = format!("nothing matches broker {0}, class {0}, plan large, plan huge,", scripted.name);
    assert_holds(created.headers["warning"].to_str().unwrap(), &all);
    let policy = team.object("ServiceAccessPolicy", &scripted.name);
    assert_holds(policy.shows("NameMatchesNothing").await, &all);
    let broker = scripted.register(&team, "ClusterServiceBroker").await;
    policy.when(|it| it["status"].to_string().contains("nothing matches plan huge,")).await;
    assert!(!policy.try_patch(json!({"spec": {"plans": ["large"]}})).await.headers.contains_key("warning"));
    policy.ready().await;
    broker.remove().await;
    policy.shows("NameMatchesNothing").await;
}

#[tokio::test]
async fn abandoning_is_no_way_round_a_limit() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    policy(&team, &scripted, "one", json!({"plans": ["large"], "maxInstances": 1})).await;
    scripted.register(&team, "ClusterServiceBroker").await;
    let (abandon, large) = (annotated("abandon", "to make room"), json!({"spec": scripted.cluster_plan("large")}));
    let instance = team.create("ServiceInstance", "db", with(large, abandon.clone())).await;
    assert_holds(instance.shows("RefusedByAccessPolicy").await, "no annotation chandler.io/abandon");
    instance.patch(annotated("abandon", Value::Null)).await;
    instance.ready().await;

    assert_refused(instance.try_patch(abandon.clone()).await, "needs the verb abandon");
    assert_refused(instance.try_patch(json!({"metadata": {"finalizers": null}})).await, "needs the verb abandon");

    let unlimited = team.order("small", scripted.cluster_plan("small")).await;
    unlimited.ready().await;
    unlimited.patch(abandon.clone()).await;
    let rule = json!({"apiGroups": ["servicecatalog.k8s.io"], "resources": ["serviceinstances"], "verbs": ["get", "patch", "abandon"]});
    instance.by(&team.member_with(json!([rule])).await).patch(abandon).await;
    tokio::join!(instance.remove(), unlimited.remove());
    assert_eq!(scripted.count(), 2);
}

#[tokio::test]
async fn selected_namespaces_bind_to_a_cluster_instance() {
    let catalog = Catalog::shared().await;
    let (team, other, scripted) = (catalog.team().await, catalog.team().await, ScriptedBroker::start().await);
    scripted.register(&team, "ClusterServiceBroker").await;
    let (name, shared) = (&scripted.name, annotated("instance-kind", "ClusterServiceInstance"));
    label(&team, name).await;
    let outsider = other.bind("early", name, shared.clone()).await;
    let selector = json!({"namespaceSelector": {"matchLabels": {name: "yes"}}});
    let spec = json!({"spec": with(scripted.cluster_plan("small"), selector)});
    assert_refused(team.try_create("ClusterServiceInstance", name, spec.clone()).await, "forbidden");
    let instance = team.operator().create("ClusterServiceInstance", name, spec).await;

    team.bind("app", name, shared.clone()).await.ready().await;

    assert!(scripted.calls("provision")[0].body["context"]["namespace"].is_null());
    outsider.shows("NamespaceNotSelected").await;
    let late = with(json!({"spec": {"instanceRef": {"name": name}}}), shared.clone());
    assert_refused(other.try_create("ServiceBinding", "late", late).await, "does not select namespace");
    team.bind("guess", name, with(shared, json!({"spec": {"externalID": name}}))).await.shows("AdoptionRefused").await;
    instance.delete().await;
    assert_holds(instance.shows("DeprovisionBlockedByExistingCredentials").await, &format!("{}/app", team.name));
    team.object("ServiceBinding", "app").remove().await;
    instance.gone().await;
    assert_eq!(scripted.changes(), ["provision", "bind", "unbind", "deprovision"]);
}
