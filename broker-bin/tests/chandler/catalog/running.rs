//! Crashes, replicas, and a controller that is down or cannot be reached.

use rustix::process::Signal;
use serde_json::json;

use super::harness::*;
use crate::support::{Authority, assert_holds, chandler, free_port, lab::kubectl, osb::Osb, run, server::Setup, write};

#[tokio::test]
async fn a_kill_during_any_call_neither_repeats_nor_orphans_its_effect() {
    let mut catalog = Catalog::alone(&[]).await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let actions = ["provision", "update", "bind", "unbind", "deprovision"];
    actions.iter().for_each(|action| scripted.cue(action, Fault::Hang));
    let mut kill_during = async |action| {
        scripted.wait_for(1, action).await;
        catalog.restart().await;
    };

    let instance = team.order("db", scripted.plan("small")).await;
    kill_during("provision").await;
    instance.ready().await;
    instance.patch(json!({"spec": {"parameters": {"a": 1}}})).await;
    kill_during("update").await;
    instance.ready().await;
    let binding = team.bind("app", "db", json!({})).await;
    kill_during("bind").await;
    binding.ready().await;
    assert_eq!(scripted.count(), 2);
    binding.delete().await;
    kill_during("unbind").await;
    instance.delete().await;
    kill_during("deprovision").await;
    instance.gone().await;

    assert_eq!(scripted.count(), 0);
    for calls in actions.map(|action| scripted.calls(action)) {
        assert_eq!(calls.len(), 2);
        assert_eq!((&calls[0].id, &calls[0].body, &calls[0].user), (&calls[1].id, &calls[1].body, &calls[1].user));
    }

    scripted.script().poll = Some(json!({"state": "in progress"}));
    let slow = team.order("slow", scripted.plan("small")).await;
    slow.shows("Provisioning").await;
    catalog.restart().await;
    scripted.script().poll = None;
    slow.ready().await;
    assert_eq!(scripted.calls("provision").len(), 3);
}

#[tokio::test]
async fn a_second_replica_takes_over_from_one_that_stalls_and_hands_back() {
    let catalog = Catalog::alone(&[]).await;
    let (team, first) = (catalog.team().await, catalog.controller());
    // It is reached through a Service, as a replica in a pod would be.
    let service =
        json!({"metadata": {"name": team.name}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
    catalog.lab.create("/api/v1/namespaces/chandler-system/services", service).await;
    let second = Controller::spawn(&catalog.lab, &["--webhook-service", &team.name, "--listen", "127.0.0.1:443"]).await;
    let scripted = ScriptedBroker::within(&team).await;
    second.wait_for_log("waiting for the lease").await;
    scripted.script().poll = Some(json!({"state": "in progress"}));
    let instance = team.order("db", scripted.plan("small")).await;
    instance.shows("Provisioning").await;
    assert!(!second.log().contains(r#""ready""#));

    first.signal(Signal::STOP);
    second.leads().await;
    scripted.script().poll = None;
    team.bind("app", "db", json!({})).await.ready().await;
    first.signal(Signal::CONT);
    first.wait_for_log("lost the lease").await;
    assert!(second.terminate().await.success());

    team.object("ServiceBinding", "app").remove().await;
    assert_eq!(scripted.changes(), ["provision", "bind", "unbind"]);
}

#[tokio::test]
async fn admission_that_is_down_blocks_only_new_orders() {
    let mut catalog = Catalog::alone(&[]).await;
    let team = catalog.team().await;
    let scripted = ScriptedBroker::within(&team).await;
    let (instance, other) =
        (team.order("db", scripted.plan("small")).await, team.order("other", scripted.plan("small")).await);
    tokio::join!(instance.ready(), other.ready());
    other.patch(annotated("deletion-protection", "true")).await;

    catalog.kill();

    let refusal = team.try_create("ServiceInstance", "new", json!({"spec": scripted.plan("small")})).await.is(500);
    let shown_url = refusal["message"].as_str().unwrap().split('"').find(|part| part.starts_with("https://")).unwrap();
    team.secret("any-other-kind", json!({})).await;
    instance.delete().await;
    assert_refused(other.try_delete().await, "protected from deletion");
    other.patch(with(annotated("deletion-protection", json!(null)), json!({"metadata": {"finalizers": null}}))).await;
    other.remove().await;
    let folder = tempfile::tempdir().unwrap();
    let (unserved, served) = (format!("https://127.0.0.1:{}", free_port()), format!("127.0.0.1:{}", free_port()));
    kubectl(&["delete", "lease", "-n", "chandler-system", "chandler-controller"], "").ok();
    let mut unreachable = Controller::command(&catalog.lab, &folder).await;
    let ended = run(unreachable.args(["--webhook-url", &unserved, "--listen", &served]));
    ended.fails_with(&format!(
        "cannot reach admission at {unserved}/; give an address that it can reach with --webhook-url"
    ));

    catalog.restart().await;
    instance.gone().await;
    assert!(scripted.calls("deprovision")[0].user.is_null());
    let departures = Osb::new(shown_url.replace("/orders", "/departures"));
    assert_eq!(departures.send("POST", "", Some("{}".into())).await.status, 404);
}

#[tokio::test]
async fn a_broker_is_trusted_by_its_bundle_or_by_the_operators_authority() {
    let (authority, setup) = (Authority::new(), Setup::local());
    let [roots, identity] = ["roots.pem", "identity.pem"].map(|name| setup.path(name));
    write(&roots, &authority.pem);
    write(&identity, authority.issue("broker"));
    let catalog = Catalog::alone(&[
        "--broker-ca",
        roots.to_str().unwrap(),
        "--broker-timeout",
        "2s",
        "--operation-timeout",
        "1s",
        "--cluster-id",
        "ours",
    ])
    .await;
    let (team, setup) =
        (catalog.team().await, setup.with(json!({"broker": {"ssl_cert": identity, "ssl_cert_key": identity}})));
    let server = setup.start().await;
    let bundle = |pem: String| json!({"spec": {"caBundle": k8s_openapi::ByteString(pem.into_bytes())}});

    let broker = team.register("ServiceBroker", "it", &server.url, json!({})).await;
    broker.ready().await;
    broker.patch(bundle(Authority::new().pem)).await;
    assert_holds(broker.shows("ErrorFetchingCatalog").await, "certificate");
    broker.shows("ErrorReconciliationRetryTimeout").await;
    broker.patch(bundle(authority.pem)).await;
    broker.ready().await;

    let scripted = ScriptedBroker::within(&team).await;
    scripted.cue("provision", Fault::Hang);
    team.order("timed-out", scripted.plan("small")).await.ready().await;
    assert_eq!(scripted.changes(), ["provision", "deprovision", "provision"]);
    assert_eq!(scripted.calls("provision")[0].body["context"]["clusterid"], "ours");

    // Only a lower bound, which no slow machine can break: the waits are at least 1 s and 2 s.
    let began = std::time::Instant::now();
    (0..2).for_each(|_| scripted.cue("provision", Fault::Refuse(429, json!({}))));
    team.order("backed-off", scripted.plan("small")).await.ready().await;
    assert!(began.elapsed().as_secs() >= 3);

    let (broker, password) =
        (team.object("ServiceBroker", &scripted.name), std::mem::take(&mut scripted.script().password));
    broker.patch(json!({"spec": {"relistRequests": 1}})).await;
    broker.shows("ErrorReconciliationRetryTimeout").await;
    scripted.script().password = password;
    broker.ready().await;
}

#[tokio::test]
async fn the_manifests_can_be_printed_and_bad_flags_are_named() {
    let _catalog = Catalog::shared().await;
    let printed = run(chandler().args(["controller", "--print-manifests"])).ok();
    let accepted =
        kubectl(&["apply", "--server-side", "--dry-run=server", "--force-conflicts", "-f", "-"], &printed).ok();
    assert_eq!(accepted.matches("customresourcedefinition").count(), 10);
    for (flag, value, cause) in [
        ("--webhook-url", "http://example.org", "expected https://"),
        ("--allow-broker-host", "https://example.org", "no scheme"),
        ("--broker-timeout", "0s", "expected a second"),
        ("--broker-ca", "/no/such.pem", "reading /no/such.pem"),
    ] {
        run(chandler().args(["controller", flag, value])).fails_with(cause);
    }
}
