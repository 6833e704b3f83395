//! The ordering commands, against the cluster's catalog.

use serde_json::json;

use super::harness::*;
use crate::support::{assert_holds, server::Setup, write};

#[tokio::test]
async fn an_editor_orders_by_name_and_no_secret_parameter_stands_in_an_object() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    let instance = team.object("ServiceInstance", "db");
    write(user.path("script"), r#"out credentials/given "$(var password)""#);

    user.ok(
        "provision db own/test-probe --plan small -p size=2 -p password=first-canary --param-from-file script=script",
    )
    .await;
    user.ok("update db --plan large -p password=second-canary -p note=hello --unset size").await;

    user.fails("update db --unset nte", 2, "did you mean note?").await;
    let object = instance.get().await;
    assert!(!object.to_string().contains("-canary"), "{object:#}");
    let at_broker = server.fetch(object["status"]["externalID"].as_str().unwrap()).await.is(200);
    assert_eq!((&at_broker["parameters"]["size"], &at_broker["parameters"]["note"]), (&json!(1), &json!("hello")));
    assert_eq!(user.json("get instances --context lab").await["items"][0]["plan"], "large");
    assert_holds(user.ok("bind db app").await, "in the Secret app");
    let first = user.json("get credentials db app").await;
    assert_eq!(first, team.object("Secret", "app").entries().await);
    assert_ne!(user.json("rotate db app --show-credentials").await["password"], first["password"]);
    assert_holds(user.ok("describe instance db").await, "ProvisionedSuccessfully");
    user.fails("get instances -n kube-system", 4, "forbidden").await;
    user.fails("provision db test-probe --plan small -p password=third-canary", 1, "already exists").await;

    setup.rewrite_probe(json!({"description": "The second revision"}));
    user.fails("marketplace --refresh", 4, "no broker that you may ask").await;
    team.lab.grant("admin", &format!("system:serviceaccount:{}:editor", team.name), Some(&team.name)).await;
    crate::support::until("the relist", || async { user.run("marketplace --refresh").await.code == Some(0) }).await;
    assert_holds(user.ok("marketplace").await, "The second revision");
    instance.when(|it| it["status"]["availableUpgrade"].is_object()).await;
    assert_holds(user.ok("upgrade --all").await, "instance db upgraded");

    instance.patch(annotated("deletion-protection", "true")).await;
    user.fails("deprovision db --unbind --abandon why", 4, "protected from deletion").await;
    user.ok("get credentials app").await;
    let annotations = instance.patch(annotated("deletion-protection", "false")).await["metadata"]["annotations"].take();
    assert!(annotations["chandler.io/abandon"].is_null());
    user.ok("provision app test-probe --plan small").await;
    user.fails("unbind app", 3, "instance app has no binding app").await;

    user.ok("deprovision db --unbind").await;
    crate::support::until("its Secrets to go", || async { team.list("Secret").await.len() == 1 }).await;
}

#[tokio::test]
async fn a_failed_order_keeps_its_log_and_can_be_tried_again() {
    let catalog = Catalog::shared().await;
    let (team, setup) = (catalog.team().await, Setup::local());
    let (_server, user) = (own_broker(&team, &setup).await, editor(&team).await);
    write(user.path("fail"), "[ $action != provision ] || { echo the disk is full; exit 3; }");

    user.fails("provision db test-probe --plan small --param-from-file script=fail", 1, "exit code 3").await;

    assert_holds(user.ok("logs db").await, "the disk is full");
    assert_holds(user.ok("describe instance db").await, "`chandler update` tries again");
    user.ok("update db -p script=true -p region=south").await;
    assert_eq!(user.json("get instance db").await["status"], "Ready");

    write(user.path("fail"), format!("[ -e '{}' ]", setup.path("mended").display()));
    user.fails("bind db --param-from-file script=fail", 1, "exit code 1").await;
    write(setup.path("mended"), "");
    user.ok("rotate db").await;
}

#[tokio::test]
async fn what_is_stuck_says_why_and_what_to_do() {
    let catalog = Catalog::shared().await;
    let team = catalog.team().await;
    let (scripted, user) = (ScriptedBroker::within(&team).await, editor(&team).await);
    let lost = team.order("lost", json!({"serviceClassExternalName": "none", "servicePlanExternalName": "none"})).await;
    lost.shows("ReferencesNonexistentServiceClass").await;
    assert_holds(user.ok("describe instance lost").await, "`chandler marketplace` lists");
    user.ok(&format!("provision db {} --plan small", scripted.name)).await;
    scripted.script().password = "lost".to_owned();

    user.fails("deprovision db", 5, "delete it with --abandon").await;

    assert_holds(user.ok("describe instance db").await, "the broker answered 401");
    assert_eq!(user.ok("deprovision db --abandon 'the broker is gone'").await, "instance db abandoned\n");
    assert_eq!(scripted.count(), 1);
}

mod node {
    use super::*;
    use crate::support::{registry::LAB, run, unique};

    #[tokio::test]
    async fn three_commands_lead_from_an_empty_folder_to_the_catalog() {
        let catalog = Catalog::shared().await;
        let (team, name) = (catalog.team().await, unique("queue"));
        let _server = own_broker(&team, &catalog.lab.broker_of(&format!("team/{name}")).await).await;
        let author = editor(&team).await.with("CHANDLER_BUNDLE_BASE", &format!("{LAB}/base/shell"));
        let user = format!("system:serviceaccount:{}:editor", team.name);
        team.lab.grant("admin", &user, Some(&team.name)).await;
        team.lab.wait_for_right(&user, json!({"verb": "patch", "group": "servicecatalog.k8s.io", "resource": "servicebrokers", "namespace": team.name})).await;

        let commands = format!(
            "chandler bundle init {name}; chandler bundle push {LAB}/team/{name} {name}; chandler marketplace --refresh"
        );
        assert_holds(run(&mut author.shell(&commands)).ok(), &format!("test-{name} "));

        author.ok(&format!("provision demo test-{name} -p greeting=Hi")).await;
        assert_holds(author.ok("bind demo -o env").await, "greeting='Hi'");
        author.ok("deprovision demo --unbind").await;
    }
}
