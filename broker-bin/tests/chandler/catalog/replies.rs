//! Replies that are too large, that hold a secret, or that ask for patience.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, customer::Customer, write};

#[tokio::test]
async fn no_oversized_reply_has_a_request_sent_for_ever() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let long = |bytes| format!("https://example.org/{}", "x".repeat(bytes));

    scripted.cue("provision", Fault::Refuse(201, json!({"dashboard_url": long(1_000_000)})));
    let instance = team.order("db", scripted.plan("small")).await;
    assert!(instance.ready().await["status"]["dashboardURL"].is_null());

    for (name, reply) in
        [("url", json!({"dashboard_url": long(1 << 20)})), ("token", json!({"operation": long(10_000)}))]
    {
        scripted.cue("provision", Fault::Refuse(202, reply));
        let failed = team.order(name, scripted.plan("small")).await;
        failed
            .when(|it| {
                it["status"]["lastConditionState"] == "Failed" && it["status"]["deprovisionStatus"] == "NotRequired"
            })
            .await;
    }
    scripted.cue("bind", Fault::Refuse(201, json!({"credentials": {"uri": long(1_000_000)}})));
    let binding = team.bind("app", "db", json!({})).await;
    assert_holds(binding.shows("ServiceBindingReturnedFailure").await, "over 900 KiB");
    binding.when(|it| it["status"]["unbindStatus"] == "NotRequired").await;
    scripted.cue("update", Fault::Refuse(200, json!({"dashboard_url": long(1 << 20)})));
    instance.patch(json!({"spec": {"updateRequests": 1}})).await;
    instance.when(|it| it["status"]["lastConditionState"] == "Failed").await;

    let sent = ["provision", "provision", "deprovision", "provision", "deprovision", "bind", "unbind", "update"];
    assert_eq!(scripted.changes(), sent);
}

#[tokio::test]
async fn a_failed_bind_or_rotation_backs_off_and_keeps_to_retry_after() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let brokers =
        [ScriptedBroker::within(&team).await, ScriptedBroker::within(&team).await, ScriptedBroker::within(&team).await];
    for scripted in &brokers {
        team.order(&scripted.name, scripted.plan("small")).await.ready().await;
    }
    let [patient, failing, clock] = &brokers;
    let rotated = team.bind("rotated", &patient.name, json!({})).await;
    rotated.ready().await;
    patient.script().retry_after = Some("3600");
    for scripted in [patient, failing] {
        (0..200).for_each(|_| scripted.cue("bind", Fault::Botch(503)));
    }
    rotated.patch(annotated("rotate", "now")).await;
    let first = team.bind("first", &patient.name, json!({})).await;
    tokio::join!(first.shows("BindCallFailed"), rotated.shows("BindCallFailed"));
    // A refusal that leaves no orphan is the measure: it has always backed off.
    (0..3).for_each(|_| clock.cue("bind", Fault::Refuse(429, json!({}))));
    let measure = team.bind("clock", &clock.name, json!({})).await;
    team.bind("failing", &failing.name, json!({})).await;
    team.object("Secret", "rotated").delete().await;

    failing.wait_for(5, "bind").await;

    assert_eq!((clock.calls("bind").len(), patient.calls("bind").len()), (4, 3));
    assert!(team.object("Secret", "rotated").entries().await["password"].is_string());
    measure.ready().await;
    brokers.iter().for_each(ScriptedBroker::clear_cues);
    first.patch(annotated("rotate", "a person asks")).await;
    first.ready().await;
}

#[tokio::test]
async fn no_password_is_shown_in_a_dashboard_url_or_inside_a_parameter() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.change_service(|service| service["instances_retrievable"] = true.into());
    scripted.register(&team, "ServiceBroker").await;
    let parameters = json!({"credentials": {"user": "a-canary"}, "peer": {"host": "there", "password": "a-canary"}});
    let reply =
        json!({"dashboard_url": "https://admin:a-canary@example.org/?password=a-canary", "parameters": parameters});
    let (tenant, caller) = (editor(&team).await, Customer::of_broker(&scripted.url));
    (0..2).for_each(|_| scripted.cue("provision", Fault::Refuse(201, reply.clone())));
    let instance = team.order("db", with(scripted.plan("small"), json!({"parameters": parameters}))).await;
    let mut shown = instance.ready().await["status"].to_string();
    write(caller.path("values.json"), parameters.to_string());
    shown += &caller.ok(&format!("provision db {} --plan small -f values.json", scripted.name)).await;

    (0..50).for_each(|_| scripted.cue("fetch", Fault::Refuse(200, reply.clone())));
    for user in [&tenant, &caller] {
        let described = user.ok("describe instance db").await;
        assert_holds(&described, "https://example.org/");
        assert_holds(&described, "<redacted>");
        shown += &(described + &user.ok("get instance db -o yaml").await);
    }

    assert!(!shown.contains("a-canary"), "{shown}");
}

#[tokio::test]
async fn a_deletion_that_the_broker_no_longer_knows_is_sent_again_from_the_command_line() {
    let scripted = ScriptedBroker::start().await;
    let user = Customer::of_broker(&scripted.url);
    user.ok(&format!("provision db {} --plan small", scripted.name)).await;
    user.ok("bind db").await;
    // The first is gone when it is polled. The second is still there, and only its operation was forgotten.
    scripted.cue("unbind", Fault::Botch(202));
    scripted.cue("deprovision", Fault::Refuse(202, json!({})));
    (0..2).for_each(|_| scripted.cue("poll", Fault::Refuse(404, json!({}))));

    assert_eq!(user.ok("deprovision db --unbind").await, "binding db deleted\ninstance db deleted\n");

    assert_eq!(
        (&scripted.changes()[2..], scripted.count()),
        (&["unbind", "unbind", "deprovision", "deprovision"][..], 0)
    );
}
