//! Templates as services.

use serde_json::{Value, json};

use crate::support::{
    assert_holds,
    lab::Lab,
    registry::{LAB, Registry},
    template::{object, template, workload},
    unique, until, write,
};

fn login(more: &[Value]) -> Value {
    let parameters = json!([
        {"name": "NAME", "value": "login", "required": true},
        {"name": "USER", "value": "app"},
        {"name": "PASSWORD", "generate": "expression", "from": "[a-z]{20}", "required": true},
    ]);
    let annotations = json!({
        "template.openshift.io/expose-uri": "db://{.data.user}:{.data['password']}",
        "template.openshift.io/base64-expose-user": "{.data.user}",
    });
    let secret = object(
        "v1",
        "Secret",
        "${NAME}",
        json!({"metadata": {"annotations": annotations}, "stringData": {"user": "${USER}", "password": "${PASSWORD}"}}),
    );
    template(parameters, [&[secret], more].concat().into())
}

#[tokio::test]
async fn templates_come_from_a_folder_a_config_map_and_an_artifact() {
    let (lab, registry, repository) = (Lab::new(), Registry::at(LAB), unique("templates/sample"));
    let mut sample = login(&[]);
    sample["metadata"]["annotations"] = json!({"tags": "a, b", "openshift.io/display-name": "Sample"});
    let layer = registry
        .push_blob(&repository, &json!("application/vnd.chandler.template.v1+yaml"), sample.to_string().into())
        .await;
    let config = registry.push_blob(&repository, &json!("application/vnd.oci.empty.v1+json"), "{}".into()).await;
    let manifest = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": [layer]});
    registry.push_manifest(&repository, "latest", &manifest).await;

    let mut setup = lab.template_broker(&sample).await;
    let map = json!({"metadata": {"name": "t", "labels": {"chandler.io/template": ""}}, "data": {"good": sample.to_string(), "bad": "kind: Pod"}});
    lab.create(&format!("/api/v1/namespaces/{}/configmaps", setup.home()), map).await;
    let more = [
        json!({"type": "template_configmap", "name": "map"}),
        json!({"type": "apiv2", "name": "oci", "url": LAB, "white_list": [repository]}),
    ];
    setup.config["registry"].as_array_mut().unwrap().extend(more);
    let broker = setup.start().await;

    assert_eq!(broker.service_names().await, ["map-sample", "oci-sample", "test-sample"]);
    assert_holds(&broker.source(1).await["skipped"], "line 1: kind: expected Template");
    assert_eq!(
        [&broker.service["tags"], &broker.service["metadata"]],
        [&json!(["a", "b"]), &json!({"displayName": "Sample"})]
    );
    assert_eq!(broker.plan(0)["schemas"]["service_instance"]["create"]["parameters"]["required"], json!(["NAME"]));
}

#[tokio::test]
async fn a_template_is_provisioned_bound_updated_upgraded_and_removed() {
    let lab = Lab::new();
    let setup = lab.template_broker(&login(&[object("v1", "ConfigMap", "${NAME}", json!({}))])).await;
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let broker = server.within(&team);
    broker.put("a", json!({"PASSWORD": ""})).await.is(201);
    let bound = broker.put("a/x", json!({})).await.is(201)["credentials"].take();
    let password = bound["uri"].as_str().unwrap().strip_prefix("db://app:").unwrap();
    assert_eq!((password.len(), &bound["user"]), (20, &json!("YXBw")));
    broker.put("a/y", json!({"USER": "x"})).await.is(400);

    broker.put("twin", json!({})).await.refuses(500, "belongs to something else");
    broker.delete("twin").await.is(200);
    broker.patch("a", json!({"NAME": "other"})).await.refuses(400, "cannot be changed");
    broker.patch("a", json!({"USER": "kim"})).await.is(200);
    assert_eq!(broker.fetch("a/x").await.is(200)["credentials"]["uri"], format!("db://kim:{password}"));

    write(setup.path("templates/sample.json"), login(&[]).to_string());
    let offered =
        broker.refresh_until(|services| services[0] != broker.service).await[0]["plans"][0]["maintenance_info"].take();
    broker.change("PATCH", "a", json!({"maintenance_info": offered}), false).await.is(200);
    assert_eq!(broker.put("a/y", json!({})).await.is(201)["credentials"]["uri"], format!("db://kim:{password}"));
    until("the pruning", || async { lab.contents(&team) == ["secret/login"] }).await;

    for subject in ["a/x", "a/y", "a"] {
        broker.delete(subject).await.is(200);
    }
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
    assert!(!server.process.log().contains(password));
}

#[tokio::test]
async fn a_template_has_no_more_rights_than_a_bundle() {
    let lab = Lab::new();
    let refused = async |object: Value, cause| {
        let (server, team) = (lab.template_broker(&login(&[object])).await.start().await, lab.namespace("team").await);
        server.within(&team).put("a", json!({})).await.refuses(500, cause);
        server.delete("a").await.is(200);
        until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
    };
    tokio::join!(
        refused(object("v1", "Namespace", "mine", json!({})), "only in its own namespace"),
        refused(
            object("v1", "ConfigMap", "c", json!({"metadata": {"namespace": "kube-${USER}"}})),
            "only in its own namespace"
        ),
        refused(
            object("v1", "RoleBinding", "b", json!({"roleRef": {"name": "edit"}, "userNames": ["kim"]})),
            "forbidden"
        ),
    );
}

#[tokio::test]
async fn a_killed_broker_resumes_and_a_delete_undoes_a_provision_that_never_gets_ready() {
    let lab = Lab::new();
    let (setup, team) =
        (lab.template_broker(&login(&[workload("crashing", "exit 1")])).await, lab.namespace("team").await);
    let server = setup.start().await;
    let operation = server.within(&team).begin("PUT", "a", json!({})).await;
    server.wait_for_progress("a", &operation, "waiting for Deployment crashing: 0 of 1").await;
    let path = format!("/api/v1/namespaces/{team}/secrets/login");
    let password = lab.get(&path).await.unwrap()["data"].take();
    drop(server);
    lab.delete(&path).await;

    let server = setup.start().await;
    until("the same password again", || async {
        lab.get(&path).await.is_some_and(|secret| secret["data"] == password)
    })
    .await;
    server.complete("DELETE", "a", json!({})).await;
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}

#[tokio::test]
async fn an_update_that_fails_after_a_restart_is_still_undone() {
    let lab = Lab::new();
    let setup = lab.template_broker(&login(&[])).await.with(json!({"sandbox": {"deadline": "12s"}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    server.within(&team).put("a", json!({})).await.is(201);
    write(setup.path("templates/sample.json"), login(&[workload("crashing", "exit 1")]).to_string());
    let offered =
        server.refresh_until(|services| services[0] != server.service).await[0]["plans"][0]["maintenance_info"].take();
    let accepted = server
        .change("PATCH", "a", json!({"maintenance_info": offered, "parameters": {"USER": "kim"}}), true)
        .await
        .is(202);
    let operation = accepted["operation"].as_str().unwrap();
    server.wait_for_progress("a", operation, "waiting for Deployment").await;
    drop(server);

    let server = setup.start().await;
    server.fails("a", operation, "deadline").await;
    assert_holds(&server.put("a/x", json!({})).await.is(201)["credentials"]["uri"], "db://app:");
    until("the undo", || async { lab.contents(&team) == ["secret/login"] }).await;
}

#[tokio::test]
async fn a_bind_fails_when_a_path_matches_nothing_or_nothing_is_exposed() {
    let lab = Lab::new();
    for (annotations, status, cause) in [
        (
            json!({"template.openshift.io/expose-password": "{.data.pasword}"}),
            500,
            "expose-password, a path matches nothing",
        ),
        (json!({}), 400, "takes no bindings"),
    ] {
        let content = json!({"metadata": {"annotations": annotations}, "stringData": {"password": "hunter2"}});
        let setup = lab.template_broker(&template(json!([]), json!([object("v1", "Secret", "db", content)]))).await;
        let server = setup.start().await;
        let broker = server.within(&lab.namespace("team").await);
        broker.put("a", json!({})).await.is(201);
        broker.put("a/b", json!({})).await.refuses(status, cause);
        broker.delete("a").await.is(200);
    }
}
