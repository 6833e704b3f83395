//! Binds that give no credentials, and rotations that give no new ones.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, customer::Customer, server::Setup, until, write};

/// With the instance `db` of a plan that rotates, once in the team's catalog and once straight from the broker.
async fn customers(team: &Team) -> (ScriptedBroker, Customer, Customer) {
    let scripted = ScriptedBroker::start().await;
    scripted.change_service(|service| service["plans"][0]["binding_rotatable"] = true.into());
    scripted.register(team, "ServiceBroker").await;
    let (tenant, caller) = (editor(team).await, Customer::of_broker(&scripted.url));
    for user in [&tenant, &caller] {
        user.ok(&format!("provision db {} --plan small", scripted.name)).await;
    }
    (scripted, tenant, caller)
}

#[tokio::test]
async fn a_binding_without_credentials_is_not_ready() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, tenant, caller) = customers(&team).await;
    for user in [&tenant, &caller] {
        scripted.cue("bind", Fault::Refuse(201, json!({})));
        user.fails("bind db", 1, "gave no credentials").await;
        assert_eq!(user.json("get bindings").await["items"][0]["status"], "Failed");
    }
    assert!(team.object("Secret", "db").get().await.is_null());
    tenant.ok("rotate db").await;
    caller.ok("unbind db").await;

    caller.ok("bind db").await;
    scripted.cue("bind", Fault::Refuse(200, json!({})));
    caller.fails("bind db", 1, "no credentials this time").await;
    assert_eq!(caller.json("get bindings").await["items"][0]["status"], "Ready");
}

#[tokio::test]
async fn a_rotation_without_credentials_leaves_the_working_ones() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, tenant, caller) = customers(&team).await;
    tokio::join!(tenant.ok("bind db"), caller.ok("bind db"));
    let (binding, secret) = (team.object("ServiceBinding", "db"), team.object("Secret", "db"));
    binding.patch(annotated("rotation-overlap", "1ms")).await;
    let (working, id) = (secret.entries().await, binding.get().await["status"]["externalID"].take());
    (0..3).for_each(|_| scripted.cue("bind", Fault::Refuse(201, json!({}))));

    for user in [&tenant, &caller] {
        user.fails("rotate db", 1, "gave no credentials").await;
    }

    binding.shows("RotationRefused").await;
    assert_eq!((secret.entries().await, &binding.ready().await["status"]["externalID"]), (working, &id));
    assert!(scripted.calls("unbind").iter().all(|call| call.id != id));
}

#[tokio::test]
async fn the_same_credentials_are_not_called_new_and_nothing_that_has_them_is_unbound() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, tenant, caller) = customers(&team).await;
    (0..4).for_each(|_| scripted.cue("bind", Fault::Refuse(201, json!({"credentials": {"password": "shared"}}))));
    for user in [&tenant, &caller] {
        user.ok("bind db").await;
    }
    let binding = team.object("ServiceBinding", "db");
    binding.patch(annotated("rotation-overlap", "1ms")).await;

    tenant.fails("rotate db", 1, "the same credentials again").await;
    caller.fails("rotate db", 1, "the credentials of binding db again").await;

    assert_holds(tenant.ok("describe binding db").await, "it works, and cannot be rotated");
    assert_eq!((scripted.calls("bind").len(), scripted.calls("unbind").len()), (4, 0));
    assert_holds(tenant.ok("rotate db").await, "given new credentials");
    scripted.wait_for(2, "unbind").await;
}

#[tokio::test]
async fn the_same_credentials_with_a_later_expiry_are_taken_and_not_called_new() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, tenant, _) = customers(&team).await;
    for year in [2998, 2999] {
        let metadata = json!({"expires_at": format!("{year}-01-01T00:00:00Z")});
        scripted.cue("bind", Fault::Refuse(201, json!({"credentials": {"password": "leased"}, "metadata": metadata})));
    }
    tenant.ok("bind db").await;

    tenant.fails("rotate db", 1, "with a later expiry").await;

    assert_eq!(team.object("ServiceBinding", "db").ready().await["status"]["expiresAt"], "2999-01-01T00:00:00Z");
}

#[tokio::test]
async fn an_adopted_binding_keeps_its_secret_at_a_broker_that_shows_it_without_credentials() {
    let catalog = Catalog::shared().await;
    let (team, scripted) = (catalog.team().await, ScriptedBroker::start().await);
    scripted.change_service(|service| service["bindings_retrievable"] = true.into());
    scripted.register(&team, "ServiceBroker").await;
    team.order("db", scripted.plan("small")).await.ready().await;
    let restored = with(annotated("binding", "app"), json!({"stringData": {"password": "restored"}}));
    let secret = team.create("Secret", "app", restored).await;
    scripted.cue("fetch", Fault::Refuse(200, json!({"parameters": {}})));

    team.bind("app", "db", json!({"spec": {"externalID": scripted.name}})).await.ready().await;

    assert_eq!((secret.entries().await, scripted.changes()), (json!({"password": "restored"}), vec!["provision"]));
}

#[tokio::test]
async fn a_bundle_that_has_no_bind_of_its_own_is_not_said_to_rotate() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let server = own_broker(&team, &setup).await;
    for user in [editor(&team).await, Customer::of_broker(&server.url)] {
        user.ok("provision db test-probe --plan small").await;
        let working = user.json("bind db -p 'script=exit 8' --show-credentials").await;

        assert_holds(user.fails("rotate db", 1, "the broker gave the").await.stderr, " again, so ");

        assert_eq!(user.json("get credentials db").await, working);
        user.ok("deprovision db --unbind").await;
    }
}

#[tokio::test]
async fn a_rotation_that_chandlers_broker_refuses_is_not_unbound() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let server = own_broker(&team, &setup).await;
    let (tenant, caller) = (editor(&team).await, Customer::of_broker(&server.url));
    for user in [&tenant, &caller] {
        write(user.path("script"), "out credentials/password fixed");
        user.ok("provision db test-probe --plan small").await;
        user.ok("bind db --param-from-file script=script").await;
    }

    tenant.fails("rotate db", 1, "the same credentials again").await;
    let refused = caller.fails("rotate db", 1, "unbinding either may revoke both").await.stderr;
    caller.ok("rotate db --no-wait").await;
    until("the third binding to fail", || async { caller.ok("describe binding db db-3").await.contains("Failed") })
        .await;

    for said in [refused, caller.ok("describe binding db db-2").await, caller.ok("describe binding db db-3").await] {
        assert!(said.contains("Keep both") && !said.contains("Unbind it"), "{said}");
    }
    assert!(!setup.runs().iter().any(|run| run.starts_with("unbind")), "{:?}", setup.runs());
    tenant.ok("deprovision db --unbind").await;
}

#[tokio::test]
async fn renewed_credentials_are_not_unbound_at_their_earlier_expiry() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, tenant, _) = customers(&team).await;
    for year in [2001, 2999] {
        let metadata = json!({"expires_at": format!("{year}-01-01T00:00:00Z")});
        scripted.cue("bind", Fault::Refuse(201, json!({"credentials": {"password": "leased"}, "metadata": metadata})));
    }
    let binding = team.bind("db", "db", json!({})).await;
    binding.shows("CredentialsExpired").await;

    binding.patch(annotated("rotate", "once")).await;
    binding.shows("CredentialsRenewed").await;
    assert!(binding.ready().await["status"]["retired"][0]["unbindAt"].is_null());
    tenant.ok("rotate db").await;

    let retired = binding.get().await["status"]["retired"].take();
    assert_eq!([&retired[0]["unbindAt"], &retired[1]["unbindAt"]], ["2999-01-01T00:00:00Z"; 2]);
    assert!(scripted.calls("unbind").is_empty());
}

#[tokio::test]
async fn a_bundle_that_gives_the_same_credentials_for_longer_still_renews_them() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (_server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    let script = "out credentials/password fixed; sleep 1; out expires_at $(date -u -d '+1 hour' +%FT%TZ)";
    write(user.path("script"), script);
    user.ok("provision db test-probe --plan small").await;
    user.ok("bind db --param-from-file script=script").await;

    user.fails("rotate db", 1, "with a later expiry").await;

    assert!(!setup.runs().iter().any(|run| run.starts_with("unbind")), "{:?}", setup.runs());
}
