//! Numbers keep their digits through the catalog, whose API server would round them.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{
    probe::{self, LONG},
    server::Setup,
    write,
};

#[tokio::test]
async fn digits_survive_from_the_command_line_to_the_broker_and_into_a_secret() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    write(user.path("script"), probe::ECHO_DIGITS);

    user.ok(&format!("provision db test-probe --plan small -p size={LONG} -p sleep=1.10")).await;
    user.ok("bind db -p sleep=1.10 --param-from-file script=script").await;

    let id = team.object("ServiceInstance", "db").get().await["status"]["externalID"].take();
    let parameters = server.fetch(id.as_str().unwrap()).await.is(200)["parameters"].take();
    assert_eq!([&parameters["size"], &parameters["sleep"]].map(Value::to_string), [LONG, "1.10"]);
    assert_eq!(
        team.object("Secret", "db").entries().await,
        json!({"long": LONG, "short": "1.10", "type": "test-probe"})
    );
}

#[tokio::test]
async fn a_checksum_of_rounded_numbers_causes_no_update_and_hides_none() {
    let mut catalog = Catalog::alone(&[]).await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let secret = team.secret("rate", json!({"json": r#"{"rate": 1.1}"#})).await;
    // The API server writes this one in 21 digits, which is past 64 bits.
    let instance = team
        .order("db", with(with(scripted.plan("small"), from_secret("rate")), json!({"parameters": {"a": 1e20}})))
        .await;
    let binding = team.bind("app", "db", json!({"spec": from_secret("rate")})).await;
    binding.ready().await;
    let rate = async |text: &str| secret.patch(json!({"stringData": {"json": format!(r#"{{"rate": {text}}}"#)}})).await;
    instance.patch(json!({"spec": {"parameters": null}})).await;
    instance.ready().await;

    // As release 0.1 left them: with the checksum of 1.1 for 1.10.
    catalog.kill();
    rate("1.10").await;
    for object in [&instance, &binding] {
        object.by(&team.operator()).status().patch(json!({"status": {"inheritedParameters": null}})).await;
    }
    catalog.restart().await;
    for object in [&instance, &binding] {
        object.when(|it| it["status"]["inheritedParameters"].is_string()).await;
    }
    assert_eq!(scripted.changes(), ["provision", "bind", "update"]);

    rate("1.100").await;
    for action in ["update", "bind"] {
        assert_eq!(scripted.wait_for(2, action).await[1].body["parameters"].to_string(), r#"{"rate":1.100}"#);
    }
}
