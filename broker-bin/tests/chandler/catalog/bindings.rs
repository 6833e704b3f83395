//! Bindings and their Secrets.

use serde_json::json;

use super::harness::*;
use crate::support::assert_holds;

async fn with_instance(catalog: &Catalog) -> (Team, ScriptedBroker) {
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    team.order("db", scripted.plan("small")).await.ready().await;
    (team, scripted)
}

#[tokio::test]
async fn credentials_are_transformed_and_their_secret_is_kept_whole() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = with_instance(&catalog).await;
    scripted.script().credentials = json!({"a/b": 1, "n": {"x": true}, "host": "db", "spare": "x"});
    let extra = team.secret("extra", json!({"region": "north"})).await;
    let transforms = json!([
        {"renameKey": {"from": "host", "to": "HOST"}},
        {"addKey": {"key": "uri", "jsonPathExpression": "sql://{.HOST}/{.n.x}"}},
        {"addKey": {"key": "text", "stringValue": "plain"}},
        {"addKey": {"key": "bytes", "value": "YQ=="}},
        {"addKeysFrom": {"secretRef": {"namespace": team.name, "name": "extra"}}},
        {"removeKey": {"key": "spare"}},
        {"removeKey": {"key": "password"}},
    ]);
    let binding =
        team.bind("app", "db", json!({"spec": {"secretName": "login", "secretTransforms": transforms}})).await;

    assert_eq!(binding.ready().await["status"]["binding"], json!({"name": "login"}));
    let secret = team.object("Secret", "login");
    let mut expected = json!({
        "a_b": "1", "n": r#"{"x":true}"#, "HOST": "db", "uri": "sql://db/true", "text": "plain", "bytes": "a",
        "region": "north", "type": scripted.name,
    });
    assert_eq!(secret.entries().await, expected);
    secret.delete().await;
    assert_eq!(secret.entries().await, expected);
    secret.patch(json!({"stringData": {"HOST": "edited", "more": "x"}})).await;
    secret.entries_when(|entries| *entries == expected).await;
    extra.patch(json!({"stringData": {"region": "south"}})).await;
    expected["region"] = "south".into();
    secret.entries_when(|entries| *entries == expected).await;
    binding.patch(annotated("credentials-json-key", "all.json")).await;
    assert_holds(
        secret.entries_when(|it| it["all.json"].is_string()).await["all.json"].as_str().unwrap(),
        r#""a/b":1"#,
    );

    let edit = binding.try_patch(json!({"spec": {"secretName": "other"}})).await;
    assert_holds(edit.headers["warning"].to_str().unwrap(), "cannot be changed");
    assert_eq!(edit.is(200)["spec"]["secretName"], "login");
    let uid = binding.get().await["metadata"]["uid"].take();
    binding.remove().await;
    assert!(secret.get().await.is_null());
    assert_eq!(scripted.changes(), ["provision", "bind", "unbind"]);
    let copy = format!("/api/v1/namespaces/chandler-system/secrets/servicebinding-{}", uid.as_str().unwrap());
    assert_eq!(catalog.lab.get(&copy).await, None);
}

#[tokio::test]
async fn a_secret_that_is_anothers_is_neither_written_nor_deleted() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = with_instance(&catalog).await;
    let secret = team.secret("app", json!({"precious": "yes"})).await;
    let binding = team.bind("app", "db", json!({})).await;

    assert_holds(binding.shows("ErrorInjectingBindResult").await, "does not belong to this binding");
    binding.remove().await;

    assert_eq!((secret.entries().await, scripted.changes()), (json!({"precious": "yes"}), vec!["provision"]));
}

#[tokio::test]
async fn a_failed_bind_is_retried_or_mitigated() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = with_instance(&catalog).await;
    scripted.cue("bind", Fault::Refuse(422, json!({"error": "ConcurrencyError"})));
    scripted.cue("bind", Fault::Botch(500));
    team.bind("app", "db", json!({})).await.ready().await;
    assert_eq!(scripted.changes(), ["provision", "bind", "bind", "unbind", "bind"]);
    let last = scripted.calls("bind").pop().unwrap();
    assert_ne!(last.id, scripted.calls("unbind")[0].id);
    assert_eq!(team.object("Secret", "app").entries().await["password"], format!("secret-of-{}", last.id));

    scripted.script().poll = Some(json!({"state": "succeeded"}));
    scripted.cue("poll", Fault::Refuse(200, json!({"state": "failed", "description": "no seats"})));
    let failing = team.bind("failing", "db", json!({})).await;
    assert_holds(failing.shows("ServiceBindingReturnedFailure").await, "no seats");
    failing.when(|it| it["status"]["unbindStatus"] == "NotRequired").await;
    assert_eq!(scripted.count(), 2);
    failing.patch(annotated("rotate", "again")).await;
    failing.ready().await;
}

#[tokio::test]
async fn rotation_overlaps_and_a_failure_leaves_the_old_credentials_ready() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = with_instance(&catalog).await;
    let parameters = team.secret("role", json!({"json": r#"{"role": "reader"}"#})).await;
    let (binding, secret) =
        (team.bind("app", "db", json!({"spec": from_secret("role")})).await, team.object("Secret", "app"));
    let first = secret.entries().await;

    scripted.cue("bind", Fault::Refuse(400, json!({"description": "not now"})));
    parameters.patch(json!({"stringData": {"json": r#"{"role": "writer"}"#}})).await;
    team.wait_for_event("BindCallFailed").await;
    assert_eq!(binding.get().await["status"]["lastConditionState"], "Ready");
    let second = secret.entries_when(|entries| *entries != first).await;
    assert_eq!(scripted.calls("bind").pop().unwrap().body["parameters"], json!({"role": "writer"}));
    assert_eq!((scripted.count(), scripted.calls("unbind").len()), (3, 0));

    assert_refused(binding.try_patch(annotated("rotate-every", "often")).await, "must be a duration");
    binding.patch(annotated("rotate-every", "2s")).await;
    let unbound = scripted.wait_for(1, "unbind").await.remove(0);
    assert_eq!(second["password"], format!("secret-of-{}", unbound.id));
    assert_ne!(secret.entries().await, second);

    // An unbind that never ends holds up no rotation.
    scripted.cue("unbind", Fault::Refuse(202, json!({})));
    (0..1000).for_each(|_| scripted.cue("poll", Fault::Refuse(200, json!({"state": "in progress"}))));
    scripted.wait_for(1, "poll").await;
    scripted.wait_for(scripted.calls("bind").len() + 1, "bind").await;
    binding.remove().await;
    assert_eq!(scripted.count(), 1);
}

#[tokio::test]
async fn an_update_of_the_instance_refreshes_its_bindings() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.change_service(|service| {
        (service["bindings_retrievable"], service["plans"][1]["bindable"]) = (true.into(), false.into());
    });
    scripted.register(&team, "ServiceBroker").await;
    let (binding, instance) = (team.bind("app", "db", json!({})).await, team.order("db", scripted.plan("small")).await);
    binding.ready().await;

    scripted.script().credentials = json!({"replica": "db-2"});
    instance.patch(json!({"spec": {"servicePlanExternalName": "large"}})).await;

    team.object("Secret", "app").entries_when(|entries| entries["replica"] == "db-2").await;
    team.bind("late", "db", json!({})).await.shows("ErrorNonbindableServiceClass").await;
}
