//! What fetches, logs and the console hide, and what they do not.

use serde_json::json;

use crate::support::{assert_holds, probe, server::Setup};

fn setup() -> Setup {
    let (setup, mut plans) = (Setup::local(), probe::spec()["plans"].take());
    let added = [("keyspace", "string"), ("proxy_bypass", "string"), ("credentials", "object"), ("backend", "object")];
    let added = added.map(|(name, kind)| json!({"name": name, "type": kind, "updatable": true}));
    plans[0]["parameters"].as_array_mut().unwrap().extend(added);
    setup.rewrite_probe(json!({"plans": plans}));
    setup
}

#[tokio::test]
async fn a_fetch_and_the_console_show_no_nested_secret_and_no_password_of_a_dashboard() {
    let broker = setup().start().await;
    let script = r#"p=$(var password); login=root:$p@; out dashboard_url "https://${login}db.example/home?tab=1&p=$p""#;
    let given = json!({
        "script": script, "password": "canary-1", "credentials": {"id": "canary-2"},
        "backend": {"users": [{"token": "canary-3"}]}, "keyspace": "orders", "proxy_bypass": "localhost",
    });

    let made = broker.put("a", given).await.is(201);

    let fetched = broker.fetch("a").await.is(200);
    assert_eq!([&made["dashboard_url"], &fetched["dashboard_url"]], ["https://db.example/home?tab=1"; 2]);
    assert_eq!([&fetched["parameters"]["keyspace"], &fetched["parameters"]["proxy_bypass"]], ["orders", "localhost"]);
    let (page, form) = ("/console/instances/a", "/console/instances/a/update");
    for text in [fetched, broker.get(page).await.is(200), broker.get(form).await.is(200)].map(|it| it.to_string()) {
        assert!(!text.contains("canary"), "{text}");
        assert_holds(text, "orders");
    }
}

#[tokio::test]
async fn a_failure_keeps_its_ordinary_words() {
    let broker = setup().start().await;
    let script = r#"out credentials/username admin
        out error "No capacity in region $(var region)"
        echo "Secret db-secret: already exists"; echo "ask an administrator about $(var keyspace)"
        set -x; login "$(var password)" 2>&-; exit 1"#;
    let given = json!({"script": script, "region": "south", "keyspace": "orders", "password": "it's a canary"});

    let report = broker.fails("a", &broker.begin("PUT", "a", given).await, "No capacity in region south").await;

    assert_holds(&report["log"], "Secret db-secret: already exists\\nask an administrator about orders");
    assert!(report["log"].to_string().contains("+ login") && !report.to_string().contains("canary"), "{report}");
}

#[tokio::test]
async fn a_long_password_is_hidden_where_the_log_is_cut_and_in_wrapped_base64() {
    let broker = setup().start().await;
    let password: String = std::iter::repeat_with(broker_core::ids::random).take(1250).collect();
    for (id, printer) in [("plain", "cat"), ("wrapped", "base64"), ("folded", "fold")] {
        let script = format!("var password | {printer}; echo; echo was refused; exit 1");

        let operation = broker.begin("PUT", id, json!({"script": script, "password": password})).await;

        let report = broker.fails(id, &operation, "exit code 1").await;
        let log = report["log"].as_str().unwrap();
        assert!(log.ends_with("was refused\n") && log.len() < 40, "{log}");
    }
}
