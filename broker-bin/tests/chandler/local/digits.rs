//! Numbers keep their digits on the way to a bundle and back.

use serde_json::{Value, json};

use crate::support::{
    assert_holds,
    customer::Customer,
    probe::{self, DIGITS, LONG},
    server::Setup,
    write,
};

fn number(text: &str) -> Value {
    text.parse::<serde_json::Number>().unwrap().into()
}

#[tokio::test]
async fn digits_survive_the_api_the_store_and_a_bundles_files() {
    let setup = Setup::local();
    let server = setup.start().await;
    server
        .put("db", json!({"size": number(LONG), "sleep": number("1.10"), "script": probe::ECHO_DIGITS}))
        .await
        .is(201);
    server.put("db/app", json!({"script": probe::ECHO_DIGITS, "sleep": number("1.10")})).await.is(201);
    server.put("huge", json!({"sleep": number("1e400"), "size": number("-1e400")})).await.refuses(400, "size");
    let unreadable = r#"{"service_id": "S", "plan_id": "P", "organization_guid": "o", "space_guid": "s",
        "context": {"a": 1, "$serde_json::private::Number": "a"}}"#;
    let [service, plan] = [&server.service["id"], &server.plan(0)["id"]].map(Value::to_string);
    let body = unreadable.replace(r#""S""#, &service).replace(r#""P""#, &plan);
    server.send("PUT", "/v2/service_instances/odd", Some(body)).await.refuses(400, "$serde_json::");
    drop(server);

    let server = setup.start().await;

    let parameters = server.fetch("db").await.is(200)["parameters"].take();
    assert_eq!([&parameters["size"], &parameters["sleep"]].map(Value::to_string), [LONG, "1.10"]);
    assert_eq!(server.fetch("db/app").await.is(200)["credentials"].to_string(), DIGITS);
}

#[tokio::test]
async fn digits_survive_flags_files_defaults_and_every_form_of_output() {
    let (setup, mut spec) = (Setup::local(), probe::spec());
    let rate = json!({"name": "rate", "type": "number", "default": number("2.50")});
    spec["plans"][0]["parameters"].as_array_mut().unwrap().push(rate);
    setup.rewrite_probe(spec);
    let server = setup.start().await;
    let user = Customer::of_broker(&server.url);
    write(user.path("values.yaml"), format!("size: {LONG}\nsleep: 1.10\n"));
    write(user.path("script"), probe::ECHO_DIGITS);

    user.ok("provision filed test-probe --plan small -f values.yaml").await;
    user.ok(&format!("provision flagged test-probe --plan small -p size={LONG} -p sleep=1.10")).await;

    for name in ["filed", "flagged"] {
        let shown = user.ok(&format!("get instance {name} -o yaml")).await;
        [&*format!("size: {LONG}\n"), "sleep: 1.10\n", "rate: 2.50\n"]
            .iter()
            .for_each(|line| assert_holds(&shown, line));
    }
    let variables = user.ok("bind filed -p sleep=1.10 --param-from-file script=script -o env").await;
    assert_holds(variables, &format!("long='{LONG}'\nshort='1.10'\n"));
    assert_holds(user.ok("get credentials filed").await, &format!("long: {LONG}\nshort: 1.10\n"));
    assert_eq!(user.json("get credentials filed").await.to_string(), DIGITS);
}
