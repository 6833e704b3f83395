//! Service definitions of manifests and templates, from each kind of source.

use serde_json::{Value, json};

use crate::support::{
    assert_holds, chandler,
    lab::{Lab, kubectl},
    registry, run,
    server::Setup,
    template::{definition, install, object, template},
    unique, until, write,
};

fn with_source(setup: Setup, source: Value) -> Setup {
    setup.with(json!({"registry": [source], "broker": {"auto_escalate": true}}))
}

fn in_folder(setup: Setup, files: &[(&str, Value)]) -> Setup {
    files.iter().for_each(|(name, content)| write(setup.path("definition").join(name), content.to_string()));
    let source = json!({"type": "definition_folder", "name": "test", "path": setup.path("definition")});
    with_source(setup, source)
}

#[tokio::test]
async fn the_starter_is_tested_pushed_and_served_from_a_registry_and_a_config_map() {
    let lab = Lab::new();
    let (setup, team, repository) =
        (lab.admit(Setup::new()).await, lab.namespace("team").await, unique("definitions/token"));
    let folder = setup.path("token");
    let bundle = |arguments: &[&str]| run(chandler().arg("bundle").args(arguments).arg(&folder)).ok();
    bundle(&["init", "--kind", "manifests"]);
    bundle(&["lint"]);
    bundle(&["test", "--update-param", "greeting=Ahoy"]);
    assert_holds(bundle(&["catalog"]), "\"greeting\"");
    bundle(&["push", &format!("{}/{repository}", registry::LAB)]);
    kubectl(&["create", "configmap", "token", "-n", setup.home(), "--from-file", folder.to_str().unwrap()], "").ok();
    kubectl(&["label", "configmap", "token", "-n", setup.home(), "chandler.io/definition=true"], "").ok();
    let pushed =
        json!({"type": "apiv2", "name": "pushed", "url": registry::LAB, "white_list": [format!("^{repository}$")]});
    let sources = json!([pushed, {"type": "definition_configmap", "name": "mapped"}]);
    let server = setup.with(json!({"registry": sources, "broker": {"auto_escalate": true}})).start().await;

    let mut tokens = Vec::new();
    for (id, service) in [("a", "pushed-token"), ("b", "pushed-token"), ("c", "mapped-token")] {
        let (broker, binding) = (server.within(&team).of_service(service).await, format!("{id}/app"));
        broker.put(id, json!({})).await.is(201);
        let token = broker.put(&binding, json!({})).await.is(201)["credentials"]["token"].take();
        broker.patch(id, json!({"greeting": "${.generated.token}"})).await.is(200);
        let expected = json!({"greeting": "${.generated.token}", "token": token});
        assert_eq!(broker.fetch(&binding).await.is(200)["credentials"], expected);
        assert!(!tokens.contains(&token));
        tokens.push(token);
    }
    assert_eq!(lab.contents(&team).len(), 3);
}

/// A kind with a status, and a broker whose sandbox may use it. Returns the kind's version too.
async fn with_operator(lab: &Lab, more: Value) -> (Setup, String) {
    let (group, setup) = (format!("{}.example.com", unique("queues")), lab.admit(Setup::new()).await);
    let (version, role) = (format!("{group}/v1"), unique("queues"));
    let mut kind = definition(&version, "Queue", "Namespaced");
    kind["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    install(&kind);
    let rules = json!([{"apiGroups": [group, ""], "resources": ["queues", "secrets"], "verbs": ["*"]}]);
    lab.create("/apis/rbac.authorization.k8s.io/v1/clusterroles", json!({"metadata": {"name": role}, "rules": rules}))
        .await;
    lab.let_bind(&setup, &role).await;
    let mut service = json!({
        "name": "queue", "description": "A queue", "manifests": ["queue.yaml"],
        "objects": {"queue": {"apiVersion": version, "kind": "Queue", "name": "${.instance.name}-main"}},
    });
    crate::support::merge(&mut service, more);
    let queue = object(&version, "Queue", "main", json!({"metadata": {"namespace": "theirs"}}));
    let setup = in_folder(setup, &[("service.yaml", service), ("queue.yaml", queue)]);
    (setup.with(json!({"sandbox": {"roles": {"test-queue": role}}})), version)
}

/// Does what an operator would, and returns the queue's name.
async fn report(lab: &Lab, version: &str, team: &str, status: Value) -> String {
    let queues = format!("/apis/{version}/namespaces/{team}/queues");
    let name = lab.list(&queues).await[0]["metadata"]["name"].as_str().unwrap().to_owned();
    lab.patch(&format!("{queues}/{name}/status"), json!({"status": status})).await;
    name
}

#[tokio::test]
async fn an_operators_resource_is_ready_when_its_conditions_say_so_through_a_restart() {
    let lab = Lab::new();
    let secret = json!({"kind": "Secret", "name": "${.instance.name}-main-login"});
    let more =
        json!({"objects": {"secret": secret}, "credentials": {"uri": "amqp://app:${.objects.secret.data.password}@q"}});
    let ((setup, version), team) = (with_operator(&lab, more).await, lab.namespace("team").await);
    let (server, condition) = (
        setup.start().await,
        |kind, status| json!({"conditions": [{"type": kind, "status": status, "message": "no disk"}]}),
    );
    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.wait_for_progress("a", &operation, "its operator has not reported").await;
    report(&lab, &version, &team, condition("Stalled", "True")).await;
    server.fails("a", &operation, "Stalled is True: no disk").await;

    let operation = server.within(&team).begin("PUT", "b", json!({})).await;
    server.wait_for_progress("b", &operation, "its operator has not reported").await;
    report(&lab, &version, &team, condition("Ready", "False")).await;
    server.wait_for_progress("b", &operation, "Ready is False: no disk").await;
    drop(server);
    let (server, name) = (setup.start().await, report(&lab, &version, &team, condition("Ready", "True")).await);
    server.wait_for_progress("b", &operation, &format!("Secret {name}-login does not exist")).await;
    let secrets = format!("/api/v1/namespaces/{team}/secrets");
    lab.create(&secrets, json!({"metadata": {"name": format!("{name}-login")}, "stringData": {"password": "a/b"}}))
        .await;
    server.succeeds("b", &operation).await;
    assert_eq!(server.put("b/app", json!({})).await.is(201)["credentials"], json!({"uri": "amqp://app:a%2Fb@q"}));

    lab.patch(&format!("{secrets}/{name}-login"), json!({"data": {"password": null}})).await;
    server.put("b/other", json!({})).await.refuses(500, "credential uri");
}

#[tokio::test]
async fn a_definitions_health_takes_the_place_of_the_conventions() {
    let lab = Lab::new();
    let more = json!({"health": [{"value": "${.objects.queue.status.phase}", "equals": "Running"}]});
    let ((setup, version), team) = (with_operator(&lab, more).await, lab.namespace("team").await);
    let server = setup.start().await;
    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.wait_for_progress("a", &operation, "is not \"Running\"").await;
    report(&lab, &version, &team, json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}))
        .await;
    server.succeeds("a", &operation).await;
    server.put("a/app", json!({})).await.refuses(400, "bind");
}

#[tokio::test]
async fn no_update_takes_an_operators_resource_away() {
    let lab = Lab::new();
    let parameter = |name: &str| json!({"name": name, "type": "string", "default": "main", "updatable": true});
    let more = json!({
        "objects": null,
        "parameters": [parameter("name")],
        "manifests": ["queue.yaml", object("v1", "Secret", "other", json!({}))],
        "plans": [
            {"name": "with", "updates_to": ["without"], "values": {"Queue/main": {"metadata": {"name": "${.parameters.name}"}}}},
            {"name": "without", "values": {"Queue/main": null}},
        ],
    });
    let ((setup, version), team) = (with_operator(&lab, more).await, lab.namespace("team").await);
    let server = setup.start().await;
    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.wait_for_progress("a", &operation, "its operator has not reported").await;
    let name = report(&lab, &version, &team, json!({"phase": "Running"})).await;
    server.succeeds("a", &operation).await;

    server.patch("a", json!({"name": "$(HOME)"})).await.refuses(400, "cannot hold `$(NAME)`");
    server.patch("a", json!({"name": "second"})).await.refuses(500, "would replace it and its data");
    let accepted = server.change("PATCH", "a", json!({"plan_id": server.plan(1)["id"]}), true).await.is(202);
    let outcome = server.outcome("a", accepted["operation"].as_str().unwrap()).await;
    assert_holds(&outcome["description"], &format!("kept until the instance is deleted: Queue {name}"));
    let queues = format!("/apis/{version}/namespaces/{team}/queues");
    assert_eq!(lab.list(&queues).await.len(), 1);
    server.delete("a").await.is(200);
    assert!(lab.list(&queues).await.is_empty());
}

#[tokio::test]
async fn two_instances_of_a_template_with_one_default_name_share_a_namespace() {
    let lab = Lab::new();
    let parameters = json!([
        {"name": "NAME", "value": "db"},
        {"name": "SIZE", "value": "1"},
        {"name": "PASSWORD", "generate": "expression", "from": "[a-z]{20}"},
    ]);
    let secret =
        object("v1", "Secret", "${NAME}", json!({"stringData": {"password": "${PASSWORD}", "size": "${SIZE}"}}));
    let service = json!({
        "name": "db", "description": "A database", "template": {"file": "template.yaml"},
        "parameters": [{"name": "size", "type": "int", "default": 2}],
        "values": {"SIZE": "${.parameters.size}"},
        "objects": {"secret": {"kind": "Secret", "name": "${.instance.name}-db"}},
        "credentials": {"size": "${.objects.secret.data.size}"},
    });
    let files = [("service.yaml", service), ("template.yaml", template(parameters, json!([secret])))];
    let (setup, team) = (in_folder(lab.admit(Setup::new()).await, &files), lab.namespace("team").await);
    run(chandler().args(["bundle", "lint"]).arg(setup.path("definition"))).ok();
    let server = setup.start().await;
    let broker = server.within(&team);
    broker.put("a", json!({"NAME": "other"})).await.refuses(400, "unknown parameter");
    for (id, size) in [("a", 3), ("b", 4)] {
        broker.put(id, json!({"size": size})).await.is(201);
        assert_eq!(broker.put(&format!("{id}/app"), json!({})).await.is(201)["credentials"]["size"], size.to_string());
    }
    for subject in ["a/app", "a", "b/app", "b"] {
        broker.delete(subject).await.is(200);
    }
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}
