//! Templates whose pods run, and URLs through a real ingress controller.

use std::process::Command;

use serde_json::json;

use crate::support::{
    Process, assert_holds, free_port,
    lab::{Lab, psql},
    osb::insecure_client,
    read_yaml, repository,
    template::{BUSYBOX, command, object, template, workload},
    unique, until,
};

struct Traefik {
    class: String,
    ports: [u16; 2],
    _process: Process,
    _folder: tempfile::TempDir,
}

impl Traefik {
    async fn start(lab: &Lab) -> Self {
        let (class, ports, folder) = (unique("traefik"), [free_port(), free_port()], tempfile::tempdir().unwrap());
        let definition = json!({"metadata": {"name": class}, "spec": {"controller": "traefik.io/ingress-controller"}});
        lab.create("/apis/networking.k8s.io/v1/ingressclasses", definition).await;
        let mut command = Command::new("traefik");
        command.args(["--providers.kubernetesingress=true", "--global.checknewversion=false"]);
        command.args([0, 1].map(|index| format!("--entrypoints.e{index}.address=127.0.0.1:{}", ports[index])));
        Self { class, ports, _process: Process::spawn(command, folder.path().join("log")), _folder: folder }
    }

    async fn get(&self, url: &str) -> Option<String> {
        let mut url = reqwest::Url::parse(url).unwrap();
        url.set_port(Some(self.ports[usize::from(url.scheme() == "https")])).unwrap();
        let client = insecure_client().resolve(url.host_str().unwrap(), ([127, 0, 0, 1], 0).into()).build().unwrap();
        client.get(url).send().await.ok()?.error_for_status().ok()?.text().await.ok()
    }
}

#[tokio::test]
async fn postgresql_written_for_openshift_runs_on_kubernetes() {
    let lab = Lab::new();
    let server = lab.template_broker(&read_yaml(repository("examples/templates/postgresql.yaml"))).await.start().await;
    let team = lab.namespace("team").await;
    let broker = server.within(&team);
    broker.complete("PUT", "db", json!({"IMAGE": "registry.lab:5000/lab/postgresql:latest"})).await;
    let login = broker.put("db/app", json!({})).await.is(201)["credentials"].take();
    until("the Service's endpoint", || async { psql(&login, "select 1").code == Some(0) }).await;
    psql(&login, "create table notes as select 'kept' as text").ok();

    broker.complete("PATCH", "db", json!({"MAX_CONNECTIONS": "70"})).await;
    until("the new server", || async {
        psql(&login, "select current_setting('max_connections'), text from notes").stdout == "70|kept\n"
    })
    .await;
    broker.delete("db/app").await.is(200);
    broker.complete("DELETE", "db", json!({})).await;
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}

#[tokio::test]
async fn a_route_is_reached_at_its_own_host_and_no_other() {
    let lab = Lab::new();
    let traefik = Traefik::start(&lab).await;
    let annotations = json!({"template.openshift.io/expose-uri": "http://{.spec.host}{.spec.path}"});
    let objects = json!([
        workload("web", "echo ahoy >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"),
        object(
            "v1",
            "Service",
            "web",
            json!({"spec": {"selector": {"deploymentconfig": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}})
        ),
        object(
            "v1",
            "Route",
            "web",
            json!({"metadata": {"annotations": annotations}, "spec": {"to": {"name": "web"}}})
        ),
    ]);
    let setup = lab.template_broker(&template(json!([]), objects)).await;
    let server = setup
        .with(json!({"cluster": {"ingress_domain": "apps.example", "ingress_class": traefik.class}}))
        .start()
        .await;
    let team = lab.namespace("team").await;
    server.within(&team).put("a", json!({})).await.is(201);

    let url = format!("http://web-{team}.apps.example");
    assert_eq!(server.put("a/b", json!({})).await.is(201)["credentials"], json!({"uri": url}));
    until("the page", || async { traefik.get(&url).await.as_deref() == Some("ahoy\n") }).await;
    assert_eq!(traefik.get("http://other.apps.example").await, None);
}

#[tokio::test]
async fn a_bundle_exposes_its_service_through_an_ingress() {
    let lab = Lab::new();
    let traefik = Traefik::start(&lab).await;
    let setup = lab.broker_of("examples/web-page-apb").await;
    let server = setup
        .with(json!({"cluster": {"ingress_domain": "apps.example", "ingress_class": traefik.class}}))
        .start()
        .await;
    let team = lab.namespace("team").await;
    server.within(&team).complete("PUT", "a", json!({"text": "<ahoy> $(PATH)"})).await;

    let url = server.fetch("a").await.is(200)["dashboard_url"].as_str().unwrap().to_owned();
    until("the page", || async { traefik.get(&url).await.as_deref() == Some("&lt;ahoy&gt; $(PATH)") }).await;
    assert_eq!(traefik.get(&url.replace("https:", "http:")).await, None);
    server.complete("DELETE", "a", json!({})).await;
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}

#[tokio::test]
async fn waiting_shows_progress_a_timeout_undoes_and_claims_outlive_an_update_but_not_the_delete() {
    let lab = Lab::new();
    let team = lab.namespace("team").await;
    let failed = command(
        &template(json!([]), json!([workload("crashing", "exit 1")])),
        &["apply", "-n", &team, "--wait", "--timeout", "3s"],
    );
    assert_holds(
        failed.fails_with("3s passed while waiting for Deployment crashing").stdout,
        "waiting for Deployment crashing",
    );
    assert_eq!(lab.contents(&team), [""; 0]);

    let container = json!({"name": "a", "image": BUSYBOX, "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    let spec = json!({"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}, "volumeClaimTemplates": [claim]});
    let set = object("apps/v1beta1", "StatefulSet", "old", json!({"spec": spec}));
    let bystander = object(
        "v1",
        "PersistentVolumeClaim",
        "data-older",
        json!({"metadata": {"labels": {"a": "b"}}, "spec": claim["spec"]}),
    );
    let others =
        [bystander, object("v1", "Pod", "bare", json!({"spec": {"containers": [{"name": "a", "image": BUSYBOX}]}}))];
    let sample = template(json!([]), [&others[..], &[set]].concat().into());
    for _ in 0..2 {
        command(&sample, &["apply", "-n", &team, "--wait"]).ok();
    }
    assert_eq!(lab.get(&format!("/api/v1/namespaces/{team}/pods/old-0")).await.unwrap()["status"]["phase"], "Running");
    assert_holds(
        command(&template(json!([]), json!(others[1..])), &["apply", "-n", &team]).ok(),
        "StatefulSet old deleted",
    );
    // The set comes back and is undone. It did not make its claim this time, so that stays.
    let failing = template(
        json!([]),
        [format_json::items(&sample["objects"]), &[workload("crashing", "exit 1")]].concat().into(),
    );
    command(&failing, &["apply", "-n", &team, "--wait", "--timeout", "3s"]).fails_with("Every change was undone");
    let claims = format!("/api/v1/namespaces/{team}/persistentvolumeclaims");
    let kept = lab.list(&claims).await;
    assert_eq!(kept.iter().filter(|claim| claim["metadata"]["deletionTimestamp"].is_null()).count(), 2);
    command(&sample, &["delete", "-n", &team]).ok();
    until("an empty namespace", || async { lab.contents(&team).is_empty() }).await;
}
