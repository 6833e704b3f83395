//! The console in real Chromium.

use axum::{Router, response::Html};
use broker_http::{Accounts, Api, Credential};
use serde_json::json;

use super::{
    order_path, parameters,
    webdriver::{Browser, ENTER},
    with_every_field,
};
use crate::{
    local::listings::crowded,
    support::{
        probe, serve_mock,
        server::{PASSWORD, Setup},
        write,
    },
};

#[tokio::test]
async fn an_instance_is_ordered_followed_bound_rotated_and_deleted() {
    let setup = with_every_field();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let script = format!("[ $action != provision ] || {{ seq 41 42; hold '{}'; }}", gate.display());
    let browser = Browser::signed_in(&broker.url, true).await;

    browser.click("test-probe").await;
    let fields = [("Name", "db"), ("script", &script), ("password", "hunter2"), ("size", "-1"), ("sleep", "0.5")];
    for (label, text) in fields.into_iter().chain([("Greeting", "\nhéllo\nworld"), ("labels", "{\"a\": [1]}")]) {
        browser.fill(label, text).await;
    }
    for choice in ["backups", "south", "Order"] {
        browser.click(choice).await;
    }
    browser.wait_for("less than the minimum").await;
    assert_eq!(browser.evaluate("document.querySelector('[type=password]').value").await, "");
    browser.fill("size", "3").await;
    browser.fill("password", "hunter2").await;
    browser.click("Order").await;

    browser.wait_for("Provisioning").await;
    browser.evaluate("window.isSamePage = true").await;
    browser.wait_for("41\n42").await;
    browser.wait_for("Holding").await;
    write(&gate, "");
    browser.wait_for("Provision succeeded").await;
    assert_eq!(browser.evaluate("window.isSamePage").await, true);
    let mut expected = json!({"script": script, "size": 3, "sleep": 0.5, "backups": false, "region": "south", "motd": "\nhéllo\nworld", "labels": {"a": [1]}});
    assert_eq!(parameters(&broker, "db").await, expected);

    browser.click("Update").await;
    browser.fill("note", "new").await;
    browser.click("Update").await;
    browser.wait_for("Update succeeded").await;
    expected["note"] = "new".into();
    assert_eq!(parameters(&broker, "db").await, expected);

    browser.click("New binding").await;
    browser.fill("Name", "first").await;
    browser.click("Create binding").await;
    browser.click("Show credentials").await;
    browser.wait_for("bind-secret-").await;
    browser.click("Rotate").await;
    browser.wait_for("The old one keeps working").await;
    browser.back().await;
    assert_eq!(browser.evaluate("document.documentElement.innerHTML.includes('bind-secret-')").await, false);
    browser.open("/console/instances/db/bindings/first/rotate").await;
    browser.fill("Name", "second").await;
    browser.click("Rotate").await;
    browser.wait_for("Bind succeeded").await;

    for binding in ["first", "second"] {
        browser.open(&format!("/console/instances/db/bindings/{binding}/delete")).await;
        browser.click("Unbind").await;
        browser.wait_for("New binding").await;
    }
    browser.click("Delete").await;
    browser.fill("Type “db”", "db").await;
    browser.click("Delete instance").await;
    browser.wait_for("The instance is deleted").await;
    let actions = ["provision", "update", "bind", "bind", "unbind", "unbind", "deprovision"];
    assert_eq!(setup.runs(), actions.map(|action| format!("{action} db")));
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}

#[tokio::test]
async fn it_works_by_keyboard_without_scripts_on_a_dark_phone() {
    let setup = Setup::local();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let browser = Browser::signed_in(&broker.url, false).await;
    let background = "getComputedStyle(document.body).backgroundColor";
    assert_eq!(browser.evaluate(background).await, "rgb(245, 246, 248)");
    browser.emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]})).await;
    browser
        .emulate(
            "setDeviceMetricsOverride",
            json!({"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": true}),
        )
        .await;
    assert_eq!(browser.evaluate(background).await, "rgb(14, 17, 22)");

    browser.tab_to("[type=search]").await;
    browser.press(&format!("told{ENTER}")).await;
    browser.wait_for("1 service for").await;
    browser.tab_to(".card a").await;
    browser.press(ENTER).await;
    browser.wait_for("Namespace").await;
    let name = "a".repeat(63);
    browser.tab_to("#name").await;
    browser.press(&name).await;
    browser.tab_to("[name='p.script']").await;
    browser.press(&format!("{}{ENTER}", probe::held("provision", &gate)["script"].as_str().unwrap())).await;
    browser.wait_for("Holding").await;
    assert_eq!(browser.evaluate("document.querySelectorAll('noscript meta').length").await, 1);
    write(&gate, "");
    browser.wait_for("Provision succeeded").await;

    broker.put(&format!("{name}/b"), json!({})).await.is(201);
    let of_instance = ["", "/update", "/delete", "/bindings/b"].map(|page| format!("/instances/{name}{page}"));
    let others = ["", "/instances", "/sources"].map(str::to_owned);
    let pages = of_instance.into_iter().chain(others).map(|page| format!("/console{page}"));
    for page in pages.chain([order_path(&broker)]) {
        browser.open(&page).await;
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth").await, 320, "{page}");
        let unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), select, textarea')].filter(field => !field.labels.length && !field.ariaLabel).length";
        assert_eq!(browser.evaluate(unlabelled).await, 0, "{page}");
    }
}

#[tokio::test]
async fn a_form_on_another_site_orders_nothing() {
    let broker = Setup::local().start().await;
    let action = format!("{}{}", broker.url, order_path(&broker));
    let form = format!("<form method=post action='{action}'><input name=name value=db><button>Send</button></form>");
    let other_site = serve_mock(Router::new().fallback(async move || Html(form))).await;
    let browser = Browser::signed_in(&broker.url, true).await;

    browser.visit(&other_site).await;
    browser.click("Send").await;

    browser.wait_for("nothing was done").await;
    assert_eq!(broker.get("/v2/service_instances").await.is(200)["instances"], json!([]));
}

#[tokio::test]
async fn pages_that_hold_only_other_tenants_instances_are_passed() {
    let (broker, caller) = crowded().await;
    let accounts = Accounts::new((*caller.account).clone(), Credential::basic("admin", PASSWORD));
    let browser =
        Browser::signed_in(&serve_mock(broker_console::router(&Api::new(broker, accounts))).await, true).await;

    browser.click("Instances").await;

    browser.wait_for("Provisioning").await;
    assert_eq!(browser.evaluate("[...document.querySelectorAll('td a')].map(link => link.text)").await, json!(["z"]));
}
