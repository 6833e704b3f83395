//! The protocol, for the catalog and instances.

use serde_json::{Value, json};

use crate::support::{osb::Osb, probe, server::Setup};

#[tokio::test]
async fn every_call_needs_an_account_and_a_version() {
    let broker = Setup::local().start().await;
    broker.with_header("authorization", "").get("/v2/catalog").await.is(401);
    broker.signed_in("admin", "wrong").get("/v2/catalog").await.is(401);
    for (version, status) in [("", 412), ("2.11", 412), ("3.0", 412), ("2.12", 200), ("2.17", 200)] {
        for path in ["/v2/catalog", "/osb/v2/catalog"] {
            broker.with_header("x-broker-api-version", version).get(path).await.is(status);
        }
    }
    let reply = broker.with_header("x-broker-api-request-identity", "trace-1").get("/v2/catalog").await;
    assert_eq!(reply.headers["x-broker-api-request-identity"], "trace-1");
    broker.with_header("x-broker-api-originating-identity", "kubernetes !").get("/v2/catalog").await.is(400);
}

#[tokio::test]
async fn an_unchanged_catalog_is_not_sent_again() {
    let broker = Setup::local().start().await;
    let tag = broker.get("/v2/catalog").await.headers["etag"].to_str().unwrap().to_owned();
    broker.with_header("if-none-match", &tag).get("/v2/catalog").await.is(304);
    broker.with_header("if-none-match", "\"other\"").get("/v2/catalog").await.is(200);
}

#[tokio::test]
async fn repeats_join_the_first_request_and_differences_conflict() {
    let setup = Setup::local();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let held = probe::held("provision", &gate);
    let operation = broker.begin("PUT", "a", held.clone()).await;
    broker.wait_for_progress("a", &operation, "holding").await;
    assert_eq!(broker.begin("PUT", "a", held.clone()).await, operation);
    assert!(broker.poll("a", &operation).await.headers.contains_key("retry-after"));
    broker.put("a", json!({"size": 2})).await.is(409);
    broker.fetch("a").await.is(404);
    broker.patch("a", json!({"size": 2})).await.refuses(422, "ConcurrencyError");
    broker.put("a/b", json!({})).await.refuses(422, "ConcurrencyError");

    std::fs::write(gate, "").unwrap();
    broker.succeeds("a", &operation).await;
    for is_async in [false, true] {
        broker.change("PUT", "a", json!({"parameters": held}), is_async).await.is(200);
    }
    broker.on_behalf_of("another").put("a", held.clone()).await.is(200);
    broker.within("elsewhere").put("a", held).await.refuses(409, "another namespace");
    broker.poll("a", "provision-unknown").await.is(400);
    broker.poll("a", "provision").await.is(200);
    assert_eq!(setup.runs(), ["provision a"]);
}

#[tokio::test]
async fn concurrent_deletes_share_one_run() {
    let setup = Setup::local();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    broker.put("a", probe::held("deprovision", &gate)).await.is(201);
    let tokens = futures::future::join_all((0..4).map(|_| broker.begin("DELETE", "a", json!({})))).await;
    assert!(tokens.iter().all(|token| *token == tokens[0]));
    std::fs::write(gate, "").unwrap();
    broker.succeeds("a", &tokens[0]).await;
    assert_eq!(broker.delete("a").await.is(410), json!({}));
    broker.fetch("a").await.is(404);
    assert_eq!(setup.runs(), ["provision a", "deprovision a"]);
}

#[tokio::test]
async fn parameters_keep_their_types_and_a_fetch_leaves_out_passwords() {
    let broker = Setup::local().start().await;
    let script = r#"out credentials.json "$(cat "$BUNDLE_INPUT/vars.json")""#;
    let given = json!({"size": 9007199254740993u64, "backups": false, "password": "hunter2", "script": script});
    broker.put("a", given).await.is(201);
    let shown = json!({"size": 9007199254740993u64, "backups": false, "region": "north", "script": script});
    assert_eq!(broker.fetch("a").await.is(200)["parameters"], shown);

    let seen = broker.put("a/b", json!({"script": script})).await.is(201)["credentials"]["_apb_provision_creds"].take();
    assert_eq!([&seen["size"], &seen["backups"]], [&shown["size"], &json!(false)]);
    assert_eq!([&seen["_apb_plan_id"], &seen["cluster"]], ["small", "local"]);
}

#[tokio::test]
async fn a_bad_request_names_its_cause_and_runs_nothing() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let cases = [
        (json!({"parameters": {"sise": 1}}), "unknown parameter \"sise\""),
        (json!({"parameters": {"namespace": "other"}}), "unknown parameter \"namespace\""),
        (json!({"parameters": {"size": "1"}}), "parameter \"size\" is not of type \"integer\""),
        (json!({"parameters": {"size": -1}}), "minimum"),
        (json!({"parameters": {"region": "west"}}), "parameter \"region\""),
        (json!({"parameters": {"note": "x".repeat(70_000)}}), "64 KiB"),
        (json!({"parameters": []}), "JSON objects"),
        (json!({"plan_id": "none"}), "no plan"),
        (json!({"service_id": "none"}), "no service"),
        (json!({"space_guid": ""}), "space_guid"),
        (json!({"context": {"namespace": "../x"}}), "context.namespace"),
    ];
    for (changes, cause) in cases {
        broker.change("PUT", "a", changes, true).await.refuses(400, cause);
    }
    broker.put(&"x".repeat(513), json!({})).await.refuses(400, "512 bytes");
    broker.send("PUT", "/v2/service_instances/a", Some("{".to_owned())).await.is(400);
    broker.send("DELETE", "/v2/service_instances/a", None).await.refuses(400, "plan_id");
    broker
        .change("PUT", "a", json!({"maintenance_info": {"version": "9.9.9"}}), true)
        .await
        .refuses(422, "MaintenanceInfoConflict");
    assert!(setup.runs().is_empty());
}

#[tokio::test]
async fn ids_are_opaque_text() {
    let setup = Setup::local();
    let broker = setup.start().await;
    for id in ["crn%3Av1%3Aa%2Fb%3A%3A", "crn%3Av1%3AA%2Fb%3A%3A", "%24%28id%29%20%C3%A9"] {
        broker.put(id, json!({})).await.is(201);
        broker.put(&format!("{id}/{id}"), json!({})).await.is(201);
    }
    let provisions: Vec<_> = setup.runs().into_iter().step_by(2).collect();
    assert_eq!(provisions, ["provision crn:v1:a/b::", "provision crn:v1:A/b::", "provision $(id) é"]);
}

#[tokio::test]
async fn an_update_takes_effect_only_when_it_succeeds() {
    let broker = Setup::local().start().await;
    broker.put("a", json!({"script": "[ $(var size) != 13 ] || { out error unlucky; exit 3; }"})).await.is(201);
    let to_large = |size| json!({"plan_id": broker.plan(1)["id"], "parameters": {"size": size, "region": "north"}});
    let plan_and_size = || async {
        let shown = broker.fetch("a").await.is(200);
        (shown["plan_id"].clone(), shown["parameters"]["size"].clone())
    };

    let accepted = broker.change("PATCH", "a", to_large(13), true).await.is(202);
    let report = broker.fails("a", accepted["operation"].as_str().unwrap(), "unlucky (exit code 3)").await;
    assert_eq!([&report["instance_usable"], &report["update_repeatable"]], [true, true]);
    assert_eq!(plan_and_size().await, (broker.plan(0)["id"].clone(), json!(1)));

    broker.change("PATCH", "a", to_large(2), false).await.is(200);
    assert_eq!(plan_and_size().await, (broker.plan(1)["id"].clone(), json!(2)));
    for _repeat in 0..2 {
        broker.patch("a", json!({"size": null, "script": null})).await.is(200);
    }
    assert_eq!(broker.fetch("a").await.is(200)["parameters"], json!({"size": 1, "backups": true, "region": "north"}));
    broker.patch("a", json!({"region": "south"})).await.refuses(400, "cannot be changed");
    broker.change("PATCH", "a", json!({"plan_id": broker.plan(0)["id"]}), false).await.refuses(422, "cannot change");
}

#[tokio::test]
async fn a_change_of_plan_judges_every_value_and_an_update_says_when_it_ran_nothing() {
    let setup = Setup::local();
    let size = |maximum: u32| json!({"name": "size", "type": "int", "maximum": maximum});
    let paid =
        json!({"name": "paid", "updates_to": ["free"], "parameters": [size(100), {"name": "zone", "type": "string"}]});
    setup.rewrite_probe(json!({"plans": [paid, {"name": "free", "parameters": [size(10)]}]}));
    let broker = setup.start().await;
    broker.put("a", json!({"size": 50, "zone": "north"})).await.is(201);
    assert_eq!(broker.patch("a", json!({"size": 50})).await.is(200)["ran"], false);

    let to_free = |parameters| json!({"plan_id": broker.plan(1)["id"], "parameters": parameters});
    broker.change("PATCH", "a", to_free(json!({})), false).await.refuses(400, "\"size\" is greater than the maximum");
    assert_eq!(broker.change("PATCH", "a", to_free(json!({"size": 10})), false).await.is(200), json!({}));
    assert_eq!(broker.fetch("a").await.is(200)["parameters"], json!({"size": 10}));
}

#[tokio::test]
async fn a_bundle_may_demand_asynchronous_calls() {
    let setup = Setup::local();
    setup.rewrite_probe(json!({"async": "required"}));
    let broker = setup.start().await;
    broker.put("a", json!({})).await.refuses(422, "AsyncRequired");
    broker.complete("PUT", "a", json!({})).await;
    broker.delete("a").await.refuses(422, "AsyncRequired");
}

#[tokio::test]
async fn a_failed_provision_is_not_repeated_and_can_be_deleted() {
    let setup = Setup::local();
    let broker = setup.start().await;
    let script = "case $action in provision) out state/disk d-17; exit 1 ;; *) grep -q d-17 \"$BUNDLE_INPUT/state/disk\" ;; esac";
    for _ in 0..2 {
        broker.put("a", json!({"script": script})).await.refuses(500, "exit code 1");
    }
    broker.put("a/b", json!({})).await.refuses(422, "failed");
    broker.delete("a").await.is(200);
    assert_eq!(setup.runs(), ["provision a", "deprovision a"]);
}

#[tokio::test]
async fn a_failed_deprovision_keeps_the_instance_for_another_try() {
    let setup = Setup::local();
    let (broker, gate) = (setup.start().await, setup.path("gate"));
    let check = format!(r#"grep -q d-17 "$BUNDLE_INPUT/state/disk" && [ -e '{}' ]"#, gate.display());
    let script = format!("if [ $action = provision ]; then out state/disk d-17; else {check}; fi");
    broker.put("a", json!({"script": script})).await.is(201);
    broker.delete("a").await.is(500);
    broker.fetch("a").await.is(200);
    std::fs::write(gate, "").unwrap();
    broker.delete("a").await.is(200);
}

async fn version(broker: &Osb) -> Value {
    broker.fetch("a").await.is(200)["maintenance_info"].take()
}

#[tokio::test]
async fn a_new_version_is_taken_only_when_asked_and_a_removed_bundle_can_still_be_deleted() {
    let setup = Setup::local();
    let broker = setup.start().await;
    broker.change("PUT", "a", json!({"maintenance_info": {}}), false).await.is(201);
    let old = version(&broker).await;

    setup.rewrite_probe(json!({"description": "Newer"}));
    let offered =
        broker.refresh_until(|services| services[0]["description"] == "Newer").await[0]["plans"][0]["maintenance_info"]
            .take();
    assert_ne!(offered, old);
    broker.patch("a", json!({"size": 2})).await.is(200);
    assert_eq!(version(&broker).await, old);
    broker.change("PATCH", "a", json!({"maintenance_info": offered}), false).await.is(200);
    assert_eq!(version(&broker).await, offered);

    std::fs::remove_dir_all(setup.path("bundles/probe")).unwrap();
    broker.refresh_until(<[Value]>::is_empty).await;
    broker.delete("a").await.is(200);
    assert_eq!(setup.runs(), ["provision a", "update a", "update a", "deprovision a"]);
}

#[tokio::test]
async fn only_recent_operations_are_remembered() {
    let broker = Setup::local().start().await;
    let first = broker.begin("PUT", "a", json!({})).await;
    broker.succeeds("a", &first).await;
    for size in 2..12 {
        broker.patch("a", json!({"size": size})).await.is(200);
    }
    broker.poll("a", &first).await.refuses(400, "no such operation");
}

#[tokio::test]
async fn a_bundles_schema_can_be_met_and_means_what_its_spec_says() {
    let setup = Setup::local();
    let parameters = json!([
        {"name": "nodes", "type": "int", "enum": [1, 2]},
        {"name": "ratio", "type": "number", "exclusive_minimum": 0},
        {"name": "labels", "type": "object"},
        {"name": "zone", "type": "string", "required": true, "dependencies": [{"key": "nodes", "value": [2]}]},
    ]);
    setup.rewrite_probe(json!({"plans": [{"name": "p", "parameters": parameters, "bind_parameters": parameters}]}));
    let broker = setup.start().await;
    let schema = &broker.plan(0)["schemas"]["service_instance"]["create"]["parameters"];
    assert_eq!(
        (&broker.plan(0)["free"], &schema["properties"]["ratio"]["exclusiveMinimum"]),
        (&json!(false), &json!(true))
    );

    for subject in ["a", "a/b"] {
        broker.put(subject, json!({"nodes": 2})).await.is(400);
        broker.put(subject, json!({"ratio": 0})).await.is(400);
        broker.put(subject, json!({"nodes": 2, "zone": "z", "labels": {"a": 1}})).await.is(201);
    }
    broker.put("single", json!({"nodes": 1})).await.is(201);
}
