//! What the console's forms send to the broker, and what comes back in them.

use serde_json::json;

use super::{Pages, after, order_path, parameters, with_every_field};
use crate::support::{assert_holds, probe, server::Setup, until};

#[tokio::test]
async fn a_wrong_form_comes_back_with_its_values_but_not_its_secrets() {
    let setup = with_every_field();
    let broker = setup.start().await;
    let (pages, order) = (Pages::new(&broker), order_path(&broker));
    let good = [("name", "db"), ("p.note", "kept"), ("p.password", "hunter2")];
    let cases = [
        (("p.size", "-1"), "p.size", "less than the minimum of 0"),
        (("p.size", "1.5"), "p.size", "whole number"),
        (("p.region", "\"west\""), "p.region", "is not one of"),
        (("p.labels", "{"), "p.labels", "not JSON"),
        (("json", "{\"password\": \"hunter2\"}"), "json", "also set in its own field"),
        (("name", ".."), "name", "start with a letter"),
        (("namespace", "No Such"), "namespace", "lower-case"),
    ];

    for (wrong, key, cause) in cases {
        let page = pages.post(&order, &[&good[..], &[wrong]].concat(), 400).await;
        let beside = page.split_once(&format!("id=\"about.{key}\"")).unwrap().1.split("</div>").next().unwrap();
        assert_holds(beside, cause);
        assert_eq!(after(&page, "id=\"p.note\"", "value"), "kept");
        assert!(page.contains("Enter this again") && !page.contains("hunter2"));
    }
    assert_eq!(broker.get("/v2/service_instances").await.is(200)["instances"], json!([]));
    assert!(!broker.process.log().contains("hunter2"));
}

#[tokio::test]
async fn a_form_that_is_sent_twice_acts_once() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let (pages, order) = (Pages::new(&broker), order_path(&broker));
    let name = after(&pages.get(&order, 200).await, "id=\"name\"", "value").to_owned();
    let instance = format!("/console/instances/{name}");
    let steps = [
        (order.clone(), ("name", name.as_str()), "provision"),
        (format!("{instance}/update"), ("p.size", "2"), "update"),
        (format!("{instance}/bind"), ("name", "b"), "bind"),
        (format!("{instance}/bindings/b/delete"), ("", ""), "unbind"),
        (format!("{instance}/delete"), ("confirmation", name.as_str()), "deprovision"),
    ];

    for (path, field, action) in &steps {
        let fields = [*field];
        tokio::join!(pages.post(path, &fields, 303), pages.post(path, &fields, 303));
        broker.succeeds(&if action.ends_with("bind") { format!("{name}/b") } else { name.clone() }, action).await;
        pages.post(path, &fields, 303).await;
        if *action == "provision" {
            assert_holds(pages.post(path, &[*field, ("p.size", "7")], 409).await, "Choose another name");
        }
    }
    assert_eq!(setup.runs(), steps.map(|(.., action)| format!("{action} {name}")));
}

#[tokio::test]
async fn an_update_sends_only_what_was_changed_in_its_form() {
    let broker = Setup::local().start().await;
    let script = "[ \"$(var password)\" = hunter2 ]";
    broker.put("db", json!({"size": 2, "note": "old", "password": "hunter2", "script": script})).await.is(201);
    let (pages, update) = (Pages::new(&broker), "/console/instances/db/update");
    let form = pages.get(update, 200).await;
    assert!(!form.contains("p.region") && !form.contains("value=\"hunter2"));
    let was = |key: &str| after(&form, &format!("name=\"was.{key}\""), "value");
    broker.patch("db", json!({"size": 3})).await.is(200);

    let untouched =
        [("was.p.size", was("p.size")), ("p.size", "2"), ("was.p.password", was("p.password")), ("p.password", "")];
    let changed = [("was.p.note", was("p.note")), ("p.note", ""), ("was.p.backups", was("p.backups"))];
    let large = broker.plan(1)["id"].as_str().unwrap();
    pages.post(&format!("{update}?plan={large}"), &[&untouched[..], &changed].concat(), 303).await;

    broker.succeeds("db", "update").await;
    assert_eq!(
        parameters(&broker, "db").await,
        json!({"size": 3, "backups": false, "region": "north", "script": script})
    );
    assert_eq!(broker.fetch("db").await.is(200)["plan_id"], large);
}

#[tokio::test]
async fn an_upgrade_asks_for_new_parameters_and_installs_the_version_that_it_showed() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("db", json!({})).await.is(201);
    let (pages, mut spec) = (Pages::new(&broker), probe::spec());
    pages.get("/console/instances/db/upgrade", 404).await;
    spec["plans"][0]["parameters"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "zone", "type": "string", "required": true}));
    setup.rewrite_probe(spec);
    pages.post("/console/sources/refresh", &[], 303).await;
    pages.wait_for("/console/instances", "Upgrade available").await;

    let form = pages.shows("/console/instances/db/upgrade", &["p.zone"]).await;
    let upgrade = after(&form, "<form", "action");
    pages.post("/console/instances/db/upgrade?version=0.1.0", &[("p.zone", "a")], 422).await;
    assert_holds(pages.post(upgrade, &[], 400).await, "This is required");
    pages.post(upgrade, &[("p.zone", "a")], 303).await;

    broker.succeeds("db", "update").await;
    assert_eq!(parameters(&broker, "db").await["zone"], "a");
    assert!(!pages.get("/console/instances", 200).await.contains("Upgrade available"));
}

#[tokio::test]
async fn credentials_are_shown_only_on_request_and_a_deletion_needs_the_name() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.put("db", json!({"password": "hunter2"})).await.is(201);
    broker.put("db/b", json!({"password": "hunter2"})).await.is(201);
    let (pages, instance) = (Pages::new(&broker), "/console/instances/db");

    for page in ["", "/update", "/bindings/b", "/bindings/b/credentials"] {
        let page = pages.get(&format!("{instance}{page}"), 200).await;
        assert!(!page.contains("-secret-") && !page.contains("hunter2"));
    }
    let shown = pages.0.send("POST", &format!("{instance}/bindings/b/credentials"), None).await;
    assert_eq!(shown.headers["cache-control"], "no-store");
    assert_holds(shown.is(200), "bind-secret-");
    until("the audit line", || async { broker.process.log().contains("reveal") }).await;

    assert_holds(pages.post(&format!("{instance}/delete"), &[("confirmation", "d")], 400).await, "not the instance");
    assert_holds(pages.post(&format!("{instance}/delete"), &[("confirmation", "db")], 422).await, "unbind first");
    assert_eq!(setup.runs(), ["provision db", "bind db"]);
}

#[tokio::test]
async fn a_number_keeps_its_digits() {
    let broker = Setup::local().start().await;
    let pages = Pages::new(&broker);

    pages.post(&order_path(&broker), &[("name", "db"), ("p.size", probe::LONG), ("p.sleep", "1.10")], 303).await;

    let stored = parameters(&broker, "db").await;
    assert_eq!([stored["size"].to_string(), stored["sleep"].to_string()], [probe::LONG, "1.10"]);
    pages.shows("/console/instances/db", &[probe::LONG, "1.10"]).await;
}
