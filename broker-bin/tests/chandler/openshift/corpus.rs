//! Against exchanges recorded from a real openshift-apiserver, and a published template.

use std::sync::Arc;

use broker_core::{Filter, Publisher, Source};
use client_kubernetes::{Cluster, Subject};
use cluster_k8s::{Distribution, suite};
use cluster_openshift::{ImageStreamSource, OpenShift, TemplateSource};
use http::{Request, Response};
use kube::client::Body;
use serde_json::{Value, json};

use crate::support::{
    assert_holds, chandler, corpus,
    lab::{Lab, kubectl},
    run,
    template::{definition, install},
};

/// Answers from these recordings where one has the same method, path and user under review.
/// Other requests go to `otherwise`, or get 404.
fn replaying(names: &[&str], otherwise: Option<Cluster>) -> Cluster {
    let read =
        |name| serde_json::from_slice(&std::fs::read(corpus(&format!("openshift/{name}.json"))).unwrap()).unwrap();
    let exchanges: Arc<Vec<Value>> = Arc::new(names.iter().map(read).collect());
    let service = tower::service_fn(move |request: Request<Body>| {
        let (exchanges, otherwise) = (exchanges.clone(), otherwise.clone());
        async move {
            let (parts, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            let asked =
                |body: &Value| (body["spec"]["user"].clone(), format_json::items(&body["spec"]["scopes"]).to_vec());
            let sent = asked(&serde_json::from_slice(&body).unwrap_or_default());
            let is_it = |exchange: &&Value| {
                let request = &exchange["request"];
                request["method"] == parts.method.as_str()
                    && request["path"] == parts.uri.path()
                    && asked(&request["body"]) == sent
            };
            let reply = match (exchanges.iter().find(is_it), otherwise) {
                (Some(exchange), _) => exchange["response"].clone(),
                (None, Some(real)) => return real.client().send(Request::from_parts(parts, body.into())).await,
                (None, None) => json!({"status": 404}),
            };
            let status = u16::try_from(reply["status"].as_u64().unwrap()).unwrap();
            Ok(Response::builder().status(status).body(Body::from(reply["body"].to_string().into_bytes())).unwrap())
        }
    });
    let client = kube::Client::new(service, "demo");
    Cluster::with_clients(client.clone(), client)
}

fn alice(scope: Option<&str>) -> Subject {
    let extra = scope.map(|scope| ("scopes.authorization.openshift.io".to_owned(), vec![scope.to_owned()]));
    Subject {
        name: "alice".to_owned(),
        groups: vec!["system:authenticated".to_owned()],
        extra: extra.into_iter().collect(),
        ..Subject::default()
    }
}

#[tokio::test]
async fn openshift_passes_the_distribution_suite() {
    super::stand_in::lab();
    let recorded = ["subjectrulesreview-scopes-empty", "subjectrulesreview-no-rules", "imagestreamtag-get-labels"];
    let cluster = replaying(&recorded, Some(Cluster::connect().await.unwrap()));
    let image = (
        "hello-apb:latest",
        "registry.lab:5000/demo/hello-apb@sha256:bcf844525ea859e18ca9b1d5fa3e90cff4dfc6fcad3d3f0154bbecdf24f18b4e",
    );
    suite::distribution(
        Arc::new(OpenShift::new(cluster.clone())),
        suite::Given { cluster: &cluster, namespace: "demo", editor: alice(None), image },
    )
    .await;
}

#[tokio::test]
async fn a_scoped_token_has_only_the_rights_of_its_scope() {
    let openshift = OpenShift::new(replaying(
        &["subjectrulesreview-scopes-user-full", "subjectrulesreview-scopes-user-info"],
        None,
    ));
    let rules = serde_json::from_value::<Vec<_>>(json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]))
        .unwrap();
    for (scope, is_allowed) in [("user:full", true), ("user:info", false)] {
        assert_eq!(openshift.has_rights(&alice(Some(scope)), "demo", &rules).await.unwrap(), is_allowed);
    }
}

#[tokio::test]
async fn discovery_tells_openshift_from_kubernetes() {
    assert!(!cluster_k8s::is_openshift(&replaying(&["plain-kubernetes-discovery-404"], None)).await.unwrap());
    let cluster = replaying(&["discovery-project", "discovery-template"], None);
    assert!(cluster_k8s::is_openshift(&cluster).await.unwrap());
    assert_eq!(cluster.kinds("template.openshift.io/v1").await.unwrap()["Template"].plural, "templates");
}

#[tokio::test]
async fn image_streams_and_templates_are_sources() {
    let recorded = [
        "imagestream-list",
        "imagestreamtag-get-labels",
        "imagestreamtag-get-manifest-list",
        "imagestreamtag-get-404-failed-import",
        "template-list-with-null-objects",
    ];
    let (cluster, namespaces) = (replaying(&recorded, None), vec!["demo".to_owned()]);
    let (filter, publisher) = (
        Filter::new(&[".*".to_owned()], &[]).unwrap(),
        Publisher::new("os").with_kind(kind_bundle::BundleImages).with_kind(kind_template::Templates),
    );
    let names = async |source: &dyn Source| -> Vec<_> {
        source.load().await.unwrap().into_iter().map(|found| found.service.unwrap().offering.name.clone()).collect()
    };

    let streams = |tag: &str| ImageStreamSource {
        cluster: cluster.clone(),
        namespaces: namespaces.clone(),
        tag: tag.to_owned(),
        filter: filter.clone(),
        publisher: publisher.clone(),
    };
    broker_core::suite::source(&streams("latest")).await;
    assert_eq!(names(&streams("latest")).await, ["os-hello-apb"]);
    assert_eq!(names(&streams("absent")).await, [""; 0]);
    assert_eq!(
        names(&TemplateSource { cluster, namespaces, filter, publisher }).await,
        ["os-applied", "os-empty", "os-sample"]
    );
}

/// It changes which kinds the cluster serves, so it runs here, away from the catalog's tests.
#[tokio::test]
async fn a_broker_of_2017_is_made_in_whichever_version_is_served() {
    let lab = Lab::new();
    let team = lab.namespace("team").await;
    let template = |action: &[&str]| {
        run(chandler()
            .arg("template")
            .args(action)
            .args(["-n", &team, "-f"])
            .arg(corpus("templates/broker-v1alpha1.yaml")))
    };
    let apply = || template(&["apply", "-p", "NAMESPACE=asb", "-p", "BROKER_URL=https://asb.example"]);
    apply().fails_with("does not serve the kind Broker");
    assert_eq!(lab.contents(&team), [""; 0]);

    let cases = [
        ("v1beta1", "ClusterServiceBroker", "/spec/authInfo/basic/secretRef"),
        ("v1alpha1", "Broker", "/spec/authInfo/basicAuthSecret"),
    ];
    for (version, kind, secret) in cases {
        let definition = definition(&format!("servicecatalog.k8s.io/{version}"), kind, "Cluster");
        install(&definition);
        let output = apply().ok();
        assert_holds(&output, &format!("{kind} ansible-service-broker created"));
        assert_eq!(
            output.contains("so it becomes a servicecatalog.k8s.io/v1beta1 ClusterServiceBroker"),
            version == "v1beta1"
        );
        let [broker] = lab
            .list(&format!("/apis/servicecatalog.k8s.io/{version}/{}s", kind.to_lowercase()))
            .await
            .try_into()
            .unwrap();
        assert_eq!(broker.pointer(secret), Some(&json!({"namespace": "asb", "name": "asb-auth-secret"})));
        assert_eq!(broker["metadata"]["annotations"]["openshift.io/generated-by"], "OpenShiftNewApp");
        template(&["delete"]).ok();
    }
    kubectl(&["delete", "crd", "brokers.servicecatalog.k8s.io", "clusterservicebrokers.servicecatalog.k8s.io"], "")
        .ok();
}
