//! What release 0.1 stored of a failed request still stands for that request.

use broker_core::ids::digest;
use serde_json::json;

use super::harness::*;

#[tokio::test]
async fn a_request_that_failed_under_release_0_1_is_not_sent_again() {
    let mut catalog = Catalog::alone(&[]).await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    team.order("db", scripted.plan("small")).await.ready().await;
    for action in ["provision", "bind"] {
        scripted.cue(action, Fault::Refuse(400, json!({})));
    }
    let instance = team.order("refused", scripted.plan("small")).await;
    instance.shows("ClusterServiceBrokerReturnedFailure").await;
    let binding =
        team.bind("app", "db", json!({"metadata": {"annotations": {"chandler.io/rotate": "e\u{301}"}}})).await;
    binding.shows("ServiceBindingReturnedFailure").await;

    catalog.kill();
    let change = digest(format!(r#"("{}-small", "", None)"#, scripted.name));
    let stored =
        [(&instance, digest(format!("{change}/0"))), (&binding, "284101cc489c0042aeb2f88e9ed3569f".to_owned())];
    for (object, request) in &stored {
        let status = json!({"status": {"failedRequest": request, "observedGeneration": 0}});
        object.by(&team.operator()).status().patch(status).await;
    }
    catalog.restart().await;

    for (object, request) in &stored {
        let status = object.when(|it| it["status"]["observedGeneration"] == 1).await["status"].take();
        assert_eq!([&status["lastConditionState"], &status["failedRequest"]], ["Failed", request]);
    }
    assert_eq!(scripted.changes(), ["provision", "provision", "bind"]);
}
