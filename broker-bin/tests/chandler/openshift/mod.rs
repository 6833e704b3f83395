//! The OpenShift distribution, on a real API server with stand-ins for OpenShift's kinds.

mod corpus;
mod node;
mod stand_in;

use serde_json::json;

use crate::support::{
    assert_holds,
    lab::kubectl,
    read_yaml, repository,
    server::Setup,
    template::{command, object, template},
};

#[tokio::test]
async fn a_template_of_a_namespace_is_provisioned_as_it_is_in_a_project() {
    let lab = stand_in::lab();
    let source = json!({"type": "template_openshift", "name": "test", "white_list": ["/postgresql$"]});
    let mut setup = lab.admit(Setup::new().with(json!({"registry": [source]}))).await;
    setup.config["registry"][0]["namespaces"] = json!([setup.home()]);
    let mut sample = read_yaml(repository("examples/templates/postgresql.yaml"));
    // No controller stands in for the DeploymentConfig's.
    sample["objects"][4]["metadata"]["annotations"] = json!({"template.alpha.openshift.io/wait-for-ready": "false"});
    kubectl(&["create", "-n", setup.home(), "-f", "-"], &sample.to_string()).ok();

    let broker = setup.start().await;
    let operation = broker.begin("PUT", "db", json!({"NAME": "postgresql"})).await;
    broker.succeeds("db", &operation).await;
    let project = format!("chandler-{}", crate::support::lab::operation_id(&operation));
    assert!(lab.get(&format!("/apis/project.openshift.io/v1/projects/{project}")).await.is_some());
    let config = format!("/apis/apps.openshift.io/v1/namespaces/{project}/deploymentconfigs/postgresql");
    let mut containers = lab.get(&config).await.unwrap()["spec"]["template"]["spec"]["containers"].take();
    assert_eq!(containers[0]["image"], " ");

    // An update must not take back the image that a trigger filled in.
    containers[0]["image"] = "triggered".into();
    lab.patch(&config, json!({"spec": {"template": {"spec": {"containers": containers}}}})).await;
    broker.patch("db", json!({"MAX_CONNECTIONS": "70"})).await.is(200);
    let container = lab.get(&config).await.unwrap()["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!([&container["image"], &container["args"][1]], ["triggered", "--max_connections=70"]);
    broker.delete("db").await.is(200);
    lab.wait_until_gone(&format!("/api/v1/namespaces/{project}")).await;
}

#[tokio::test]
async fn discovery_chooses_the_distribution_and_a_flag_overrides_it() {
    let lab = stand_in::lab();
    let team = lab.namespace("team").await;
    let route =
        object("v1", "Route", "web", json!({"spec": {"to": {"name": "web"}, "tls": {"termination": "passthrough"}}}));
    let sample = template(json!([]), json!([route]));
    command(&sample, &["apply", "-n", &team, "--target", "kubernetes"]).fails_with("no ingress domain is set");
    assert_holds(command(&sample, &["apply", "-n", &team, "--wait"]).ok(), "Route web created");
}
