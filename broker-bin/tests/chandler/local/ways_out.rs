//! Removing what cannot be deleted as it is.

use serde_json::json;

use crate::support::{assert_holds, probe, server::Setup, until, write};

#[tokio::test]
async fn abandoning_forgets_a_binding_whose_unbind_cannot_work() {
    let setup = Setup::local();
    let run = std::fs::read_to_string(setup.path("bundles/probe/run")).unwrap();
    write(setup.path("bundles/probe/run"), format!("{run}[ $action != unbind ]\n"));
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);
    broker.put("a/b", json!({})).await.is(201);
    broker.delete("a/b").await.is(500);

    broker.abandon("a/b", " ").await.refuses(400, "reason");
    broker.on_behalf_of("kim").abandon("a/b", "the database is gone").await.is(200);
    broker.abandon("a/b", "again").await.is(410);
    broker.fetch("a/b").await.is(404);
    broker.delete("a").await.is(200);
    let log = broker.process.log();
    let line = log.lines().find(|line| line.contains("the database is gone")).unwrap();
    [r#""target":"audit""#, r#""action":"abandon""#, r#""user":"kim""#]
        .iter()
        .for_each(|part| assert_holds(line, part));
}

#[tokio::test]
async fn abandoning_an_instance_stops_its_run_and_takes_its_bindings_but_no_other_tenant_may() {
    let setup = Setup::local();
    let other = setup.account("other", json!({"namespaces": ["elsewhere"]}));
    let setup = setup.and_account(other);
    let broker = setup.start().await;
    broker.put("a", probe::held("update", &setup.path("never"))).await.is(201);
    broker.put("a/b", json!({})).await.is(201);
    let operation = broker.begin("PATCH", "a", json!({"size": 2})).await;
    broker.wait_for_progress("a", &operation, "holding").await;

    broker.signed_in("other", crate::support::server::PASSWORD).abandon("a", "not mine").await.is(410);
    broker.abandon("a", "it hangs").await.is(200);
    broker.put("a", json!({})).await.is(201);
    broker.put("a/b", json!({})).await.is(201);
    assert_eq!(setup.runs(), ["provision a", "bind a", "update a", "provision a", "bind a"]);
    until("the runs' folders to go", || async { setup.path("data/runs/chandler").read_dir().unwrap().count() == 0 })
        .await;
}

#[tokio::test]
async fn a_delete_that_has_a_bug_works_after_a_move_to_the_mended_version() {
    let setup = Setup::local();
    let run = std::fs::read_to_string(setup.path("bundles/probe/run")).unwrap();
    let release = |broken: &str| {
        write(
            setup.path("bundles/probe/run"),
            format!("{run}case $action in update) exit 8 ;; {broken}) exit 1 ;; esac\n"),
        )
    };
    release("unbind | deprovision");
    let broker = setup.start().await;
    let upgrade = async |broken| {
        let before = broker.services().await;
        release(broken);
        let offered = broker.refresh_until(|now| now != before).await[0]["plans"][0]["maintenance_info"].take();
        broker.change("PATCH", "a", json!({"maintenance_info": offered}), false).await
    };
    broker.put("a", json!({})).await.is(201);
    broker.put("a/b", json!({})).await.is(201);
    upgrade("deprovision | unbind").await.refuses(500, "the bundle has no update");

    broker.delete("a/b").await.is(500);
    upgrade("deprovision").await.is(200);
    broker.delete("a/b").await.is(200);

    broker.delete("a").await.is(500);
    let moved = upgrade("nothing").await.is(200);
    assert_eq!(moved["ran"], false);
    assert_holds(&moved["description"], "the next deprovision uses the new version");
    broker.delete("a").await.is(200);
}
