//! Bundles as local processes.

use serde_json::json;

use crate::support::{assert_holds, probe, server::Setup, until, write};

#[tokio::test]
async fn every_action_is_rejoined_after_a_kill() {
    let setup = Setup::local();
    let script = json!({"script": format!("hold '{}/'$action", setup.path("").display())});
    let held_unbind = format!("[ $action != unbind ] || hold '{}'", setup.path("unbind").display());
    let run = std::fs::read_to_string(setup.path("bundles/probe/run")).unwrap();
    write(setup.path("bundles/probe/run"), format!("{run}{held_unbind}\n"));
    let mut broker = setup.start().await;

    let steps = [
        ("provision", "PUT", "a", script.clone()),
        ("update", "PATCH", "a", json!({"size": 2})),
        ("bind", "PUT", "a/b", script),
        ("unbind", "DELETE", "a/b", json!({})),
        ("deprovision", "DELETE", "a", json!({})),
    ];
    for (action, method, subject, parameters) in steps {
        let operation = broker.begin(method, subject, parameters.clone()).await;
        broker.wait_for_progress(subject, &operation, "holding").await;
        assert_eq!(broker.begin(method, subject, parameters).await, operation);
        if action == "update" {
            broker.patch("a", json!({"size": 3})).await.refuses(422, "ConcurrencyError");
        }
        drop(broker);
        write(setup.path(action), "");
        broker = setup.start().await;
        broker.succeeds(subject, &operation).await;
    }
    assert_eq!(setup.runs(), ["provision a", "update a", "bind a", "unbind a", "deprovision a"]);
    until("the runs' folders to go", || async { setup.path("data/runs/chandler").read_dir().unwrap().count() == 0 })
        .await;
}

#[tokio::test]
async fn a_delete_stops_a_provision_and_then_runs() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let operation = broker.begin("PUT", "a", probe::held("provision", &setup.path("never"))).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    broker.complete("DELETE", "a", json!({})).await;
    assert_eq!(setup.runs(), ["provision a", "deprovision a"]);
}

#[tokio::test]
async fn runs_past_the_limit_wait_and_a_full_queue_refuses() {
    let setup = Setup::local().with(json!({"sandbox": {"max_runs": 1, "max_queued": 2}}));
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let first = broker.begin("PUT", "a", probe::held("provision", &gate)).await;
    broker.wait_for_progress("a", &first, "holding").await;
    let second = broker.begin("PUT", "b", json!({})).await;
    let refused = broker.change("PUT", "c", json!({}), true).await;
    assert!(refused.status == 429 && refused.headers.contains_key("retry-after"));
    let metrics = broker.get("/metrics").await.is(200);
    assert_holds(&metrics, "chandler_operations_running 1");
    assert_holds(&metrics, "chandler_operations_waiting 1");
    assert_eq!(setup.runs(), ["provision a"]);
    write(gate, "");
    broker.succeeds("b", &second).await;
}

#[tokio::test]
async fn a_run_past_its_deadline_fails() {
    let setup = Setup::local().with(json!({"sandbox": {"deadline": "1s"}}));
    let broker = setup.start().await;
    broker.put("a", probe::held("provision", &setup.path("never"))).await.refuses(500, "did not finish within 1 s");
}

#[tokio::test]
async fn a_run_sees_no_secret_in_its_arguments_or_environment_and_its_log_is_redacted() {
    let broker = Setup::local().with_variable("BROKER_OWN", "operator-token").start().await;
    let script = r#"env >"$HOME/seen"; cat /proc/$$/cmdline /proc/$PPID/cmdline >>"$HOME/seen"
        grep -aqe "$(var password)" -e BROKER_OWN "$HOME/seen" && exit 2
        echo "cannot sign in with $(var password)"; exit 1"#;
    let operation = broker.begin("PUT", "a", json!({"password": "canary-77", "script": script})).await;
    let report = broker.fails("a", &operation, "exit code 1").await;
    assert_eq!(report["log"], "cannot sign in with [redacted]\n");
}

#[tokio::test]
async fn one_bad_bundle_hides_no_other() {
    let setup = Setup::local();
    let mut spec = probe::spec();
    spec["plans"][0]["parameters"] = json!([{"name": "x"}]);
    probe::write_folder(&setup.path("bundles/broken"), &spec, &setup.path("runs.txt"));
    let broker = setup.start().await;
    assert_eq!(broker.service_names().await, ["test-probe"]);
    assert_holds(&broker.source(0).await["skipped"][0]["reason"], "needs a type");
    assert_holds(broker.get("/metrics").await.is(200), r#"chandler_source_skipped{source=\"test\"} 1"#);
}

#[tokio::test]
async fn operators_get_health_metrics_and_an_audit_line() {
    let broker = Setup::local().with(json!({"log": {"level": "error"}})).start().await;
    let anonymous = broker.with_header("authorization", "");
    anonymous.get("/healthz").await.is(200);
    anonymous.get("/readyz").await.is(200);
    anonymous.get("/metrics").await.is(401);

    broker.on_behalf_of("kim").with_header("x-broker-api-request-identity", "r-1").put("a", json!({})).await.is(201);
    broker.process.wait_for_log("outcome").await;
    assert_holds(
        broker.get("/metrics").await.is(200),
        r#"chandler_operations_total{action=\"provision\",outcome=\"succeeded\"} 1"#,
    );
    let line: serde_json::Value = serde_json::from_str(broker.process.log().lines().next().unwrap()).unwrap();
    let fields = ["target", "account", "user", "action", "instance"].map(|field| &line[field]);
    assert_eq!(fields, ["audit", "admin", "kim", "provision", "a"]);
    assert_eq!(line["span"]["request_id"], "r-1");
}

#[tokio::test]
async fn what_a_platform_would_refuse_or_confuse_is_left_out_of_the_catalog() {
    let setup = Setup::local();
    let long =
        json!([{"name": "p", "parameters": [{"name": "x", "type": "string", "description": "d".repeat(64_001)}]}]);
    let twin = |ending: &str| json!({"name": "t".repeat(60) + ending});
    for (folder, changes) in [
        ("a", json!({"name": "a", "tags": ["t".repeat(2049)]})),
        ("b", json!({"name": "b", "plans": long})),
        ("c", twin("1")),
        ("d", twin("2")),
    ] {
        let mut spec = probe::spec();
        crate::support::merge(&mut spec, changes);
        probe::write_folder(&setup.path(&format!("bundles/{folder}")), &spec, &setup.path("runs.txt"));
    }
    let broker = setup.start().await;
    assert_eq!(broker.services().await.len(), 2);
    let skipped = broker.source(0).await["skipped"].take();
    ["2048 characters", "64 kB", "is taken by"].iter().for_each(|cause| assert_holds(&skipped, cause));
}

#[tokio::test]
async fn a_broker_serves_on_as_many_threads_as_it_is_given() {
    let broker = Setup::local().with_variable("CHANDLER_THREADS", "40").start().await;
    broker.put("a", json!({})).await.is(201);
    assert!(std::fs::read_dir(format!("/proc/{}/task", broker.process.id())).unwrap().count() > 40);
    Setup::local().run(&["serve", "--threads", "0"]).fails_with("1..=256");
}
