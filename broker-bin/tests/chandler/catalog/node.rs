//! From manifests to a pod that logs in to its database.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{assert_holds, lab::kubectl, server::PASSWORD};

fn apply(team: &Team, items: &[Value]) {
    let manifest = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    kubectl(&["apply", "--as", &team.user, "-n", &team.name, "-f", "-"], &manifest).ok();
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": &API[6..], "kind": kind, "metadata": {"name": name}, "spec": spec})
}

async fn log_in_from_a_pod(team: &Team, plan: Value) {
    let uri = json!({"name": "URI", "valueFrom": {"secretKeyRef": {"name": "db", "key": "uri"}}});
    let container = json!({
        "name": "client", "image": "registry.lab:5000/lab/postgresql", "env": [uri],
        "command": ["psql", "$(URI)", "-XAtc", "select 'logged in to ' || current_database()"],
    });
    let spec = json!({"restartPolicy": "OnFailure", "containers": [container]});
    apply(
        team,
        &[
            object("ServiceInstance", "db", plan),
            object("ServiceBinding", "db", json!({"instanceRef": {"name": "db"}})),
        ],
    );
    team.object("ServiceInstance", "db").ready().await;
    team.object("ServiceBinding", "db").ready().await;

    apply(team, &[with(object("Pod", "client", spec), json!({"apiVersion": "v1"}))]);

    team.object("Pod", "client").when(|pod| pod["status"]["phase"] == "Succeeded").await;
    assert_holds(kubectl(&["logs", "-n", &team.name, "client"], "").ok(), "logged in to app");
}

#[tokio::test]
async fn a_pod_gets_a_postgresql_login_through_a_broker_of_its_namespace_alone() {
    let catalog = Catalog::shared().await;
    let setup =
        catalog.lab.broker_of("examples/postgresql-apb").await.with(json!({"broker": {"auto_escalate": false}}));
    let (server, team, other) = (setup.start().await, catalog.team().await, catalog.team().await);
    team.secret("login", json!({"username": "admin", "password": PASSWORD})).await;
    let spec = json!({"url": server.url, "insecureSkipTLSVerify": true, "authInfo": {"basic": {"secretRef": {"name": "login"}}}});
    apply(&team, &[object("ServiceBroker", "own", spec)]);

    let plan = json!({"serviceClassExternalName": server.service["name"], "servicePlanExternalName": "dev"});
    log_in_from_a_pod(&team, plan.clone()).await;
    other.order("theirs", plan).await.shows("ReferencesNonexistentServiceClass").await;
    team.delete_namespace().await;
}

mod corpus {
    use super::*;
    use crate::support::{Authority, chandler, corpus, run, write};

    #[tokio::test]
    async fn a_template_of_2017_registers_the_broker_and_a_pod_gets_a_postgresql_login() {
        let (folder, authority) = (tempfile::tempdir().unwrap(), Authority::new());
        let [roots, identity] = ["roots", "identity"].map(|name| folder.path().join(name));
        write(&roots, &authority.pem);
        write(&identity, authority.issue("broker"));
        let catalog = Catalog::alone(&["--broker-ca", roots.to_str().unwrap()]).await;
        let broker = json!({"broker": {"auto_escalate": false, "ssl_cert": identity, "ssl_cert_key": identity}});
        let (server, team) =
            (catalog.lab.broker_of("examples/postgresql-apb").await.with(broker).start().await, catalog.team().await);
        team.secret("asb-auth-secret", json!({"username": "admin", "password": PASSWORD})).await;

        let file = corpus("templates/broker-v1alpha1.yaml");
        let template = |arguments: &[&str]| {
            run(chandler().arg("template").args(arguments).args(["-n", &team.name, "-f"]).arg(&file)).ok()
        };
        let said = template(&[
            "apply",
            "-p",
            &format!("NAMESPACE={}", team.name),
            "-p",
            &format!("BROKER_URL={}", server.url),
        ]);
        assert_holds(said, "ClusterServiceBroker ansible-service-broker created");
        log_in_from_a_pod(
            &team,
            json!({"clusterServiceClassExternalName": server.service["name"], "clusterServicePlanExternalName": "dev"}),
        )
        .await;

        team.object("ServiceBinding", "db").remove().await;
        team.object("ServiceInstance", "db").remove().await;
        template(&["delete"]);
    }
}
