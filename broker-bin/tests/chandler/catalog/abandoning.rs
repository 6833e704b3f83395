//! Giving up on what cannot be deleted, and on what another cluster is to adopt.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{assert_holds, customer::Customer, server::Setup};

fn id(object: &Value) -> String {
    object["status"]["externalID"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn chandlers_broker_forgets_what_is_abandoned_after_its_deletion_failed() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    break_deletions(&setup);
    let server = own_broker(&team, &setup).await;
    let (tenant, caller) = (editor(&team).await, Customer::of_broker(&server.url));
    for user in [&tenant, &caller] {
        user.ok("provision db test-probe --plan small").await;
        user.ok("bind db").await;
    }
    let (instance, binding) = (team.object("ServiceInstance", "db"), team.object("ServiceBinding", "db"));
    let bound = format!("{}/{}", id(&instance.get().await), id(&binding.get().await));
    binding.delete().await;
    binding.shows("UnbindCallFailed").await;
    caller.fails("unbind db", 1, "--abandon").await;

    for user in [&tenant, &caller] {
        let ran = user.run("unbind db --abandon 'the database is gone'").await;
        assert_holds(&ran.stderr, "Its broker has forgotten it");
        assert_eq!(ran.ok(), "binding db abandoned\n");
    }

    assert_eq!([server.fetch(&bound).await.status, server.fetch("db/db").await.status], [404, 404]);
    assert_holds(server.process.log(), "the database is gone");
    instance.delete().await;
    assert_holds(instance.shows("DeprovisionCallFailed").await, "exit code 3");
    for user in [&tenant, &caller] {
        user.ok("deprovision db --abandon 'so is its server'").await;
    }
    assert_eq!(caller.json("get instances").await, json!({"items": []}));
}

#[tokio::test]
async fn what_a_deletion_has_to_say_reaches_the_user_after_the_instance_is_gone() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let server = own_broker(&team, &setup).await;
    let script = r#"[ $action != deprovision ] || echo stray >"$BUNDLE_OUTPUT/remove""#;
    for user in [editor(&team).await, Customer::of_broker(&server.url)] {
        user.ok(&format!("provision db test-probe --plan small -p 'script={script}'")).await;
        let ran = user.run("deprovision db").await;
        assert_holds(&ran.stderr, r#"deprovision job completed, but "stray" cannot be removed"#);
        assert_eq!(ran.ok(), "instance db deleted\n");
    }
}

#[tokio::test]
async fn what_is_abandoned_in_good_order_can_be_adopted_unless_it_is_to_be_forgotten() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    user.ok("provision db test-probe --plan small").await;
    let credentials = user.json("bind db --show-credentials").await;
    let (instance, binding) = (team.object("ServiceInstance", "db"), team.object("ServiceBinding", "db"));
    let exports = [instance.get().await, binding.get().await];

    assert_holds(user.run("deprovision db --unbind --abandon moving").await.stderr, "another cluster can adopt it");

    for export in &exports {
        team.operator().create(export["kind"].as_str().unwrap(), "db", json!({"spec": export["spec"]})).await;
    }
    binding.ready().await;
    assert_eq!((user.json("get credentials db").await, setup.runs().len()), (credentials, 2));
    user.ok("deprovision db --unbind --abandon 'it is gone' --forget").await;
    assert_eq!((server.fetch(&id(&exports[0])).await.status, setup.runs().len()), (404, 2));
}

#[tokio::test]
async fn a_binding_that_the_broker_kept_does_not_hold_up_the_deprovision() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    for command in ["provision db test-probe --plan small", "bind db app", "bind db other"] {
        user.ok(command).await;
    }
    let instance = id(&team.object("ServiceInstance", "db").get().await);
    user.ok("unbind db app --abandon 'it would never work'").await;
    let as_svcat_does = team.object("ServiceBinding", "other");
    as_svcat_does.patch(json!({"metadata": {"finalizers": null}})).await;
    as_svcat_does.remove().await;

    user.ok("deprovision db").await;

    assert_eq!(
        (server.fetch(&instance).await.status, &setup.runs()[3..]),
        (404, &[format!("deprovision {instance}")][..])
    );
    assert_holds(server.process.log(), "it would never work");
}

#[tokio::test]
async fn another_product_or_a_dead_broker_holds_no_abandon_up() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (scripted, server, tenant) =
        (ScriptedBroker::within(&team).await, own_broker(&team, &setup).await, editor(&team).await);
    let [of_scripted, of_server] = [&scripted.url, &server.url].map(|url| Customer::of_broker(url));
    for (user, name, service) in [
        (&tenant, "a", &*scripted.name),
        (&of_scripted, "b", &scripted.name),
        (&tenant, "c", "test-probe"),
        (&of_server, "d", "test-probe"),
    ] {
        user.ok(&format!("provision {name} {service} --plan small")).await;
        user.ok(&format!("bind {name}")).await;
    }
    drop(server);

    for (user, name, fate) in [
        (&tenant, "a", "keeps its record"),
        (&of_scripted, "b", "keeps its record"),
        (&tenant, "c", "may still have its record"),
        (&of_server, "d", "may still have its record"),
    ] {
        let ran = user.run(&format!("deprovision {name} --unbind --abandon why --forget")).await;
        assert_holds(&ran.stderr, fate);
        let said = |kind| match name {
            "a" | "c" => format!("{kind} {name} abandoned\n"),
            _ => format!("only the local note of {kind} {name} was dropped\n"),
        };
        assert_eq!(ran.ok(), ["binding", "instance"].map(said).concat());
    }

    assert_eq!((of_scripted.json("get instances").await, scripted.count()), (json!({"items": []}), 4));
    of_server.fails("deprovision d --abandon again", 6, "cannot reach the broker").await;
}

#[tokio::test]
async fn another_product_may_refuse_the_route_that_it_does_not_know() {
    let scripted = ScriptedBroker::start().await;
    let user = Customer::of_broker(&scripted.url);
    for status in [400, 403] {
        user.ok(&format!("provision db {} --plan small", scripted.name)).await;
        scripted.cue("abandon", Fault::Refuse(status, json!({})));

        assert_eq!(user.ok("deprovision db --abandon why").await, "only the local note of instance db was dropped\n");
        assert_eq!(user.json("get instances").await, json!({"items": []}));
    }
}

#[tokio::test]
async fn what_a_broker_cannot_forget_just_now_is_not_called_abandoned() {
    let scripted = ScriptedBroker::start().await;
    let user = Customer::of_broker(&scripted.url);
    user.ok(&format!("provision db {} --plan small", scripted.name)).await;
    (0..2).for_each(|_| scripted.cue("abandon", Fault::Refuse(503, json!({}))));

    assert_eq!(user.fails("deprovision db --abandon why", 6, "try again, or give --forget").await.stdout, "");
    assert_eq!(user.ok("get instances -o name").await, "db\n");

    let dropped = user.ok("deprovision db --abandon why --forget").await;
    assert_eq!(dropped, "only the local note of instance db was dropped\n");
    assert_eq!(user.ok("get instances -o name").await, "");
}
