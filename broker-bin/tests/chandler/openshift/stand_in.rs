//! Resource types in place of OpenShift's, and a webhook that does the two things its server does to them.

use std::sync::Once;

use axum::Json;
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_http::{Identity, Tls};
use serde_json::{Value, json};

use crate::support::{
    lab::{Lab, kubectl},
    template::{definition, install},
};

const KINDS: [(&str, &str, &str); 5] = [
    ("project", "Project", "Cluster"),
    ("route", "Route", "Namespaced"),
    ("apps", "DeploymentConfig", "Namespaced"),
    ("image", "ImageStream", "Namespaced"),
    ("template", "Template", "Namespaced"),
];

/// A Project is a Namespace, and a Route without a host gets one.
async fn admit(Json(mut review): Json<Value>) -> Json<Value> {
    let request = review["request"].take();
    let (object, mut patch) = (&request["object"], Vec::new());
    let name = object["metadata"]["name"].as_str().unwrap();
    if object["kind"] == "Route" && format_json::is_blank(&object["spec"]["host"]) {
        let host = format!("{name}-{}.apps.example", request["namespace"].as_str().unwrap());
        patch.push(json!({"op": "add", "path": "/spec/host", "value": host}));
    } else if object["kind"] == "Project" && request["dryRun"] != true {
        let namespace = json!({"metadata": {"name": name, "labels": object["metadata"]["labels"]}});
        Lab::new().api.send("POST", "/api/v1/namespaces", Some(namespace.to_string())).await;
    }
    let patch = BASE64_STANDARD.encode(json!(patch).to_string());
    review["response"] = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    Json(review)
}

/// The lab, which from now on looks like OpenShift to every test of this process.
pub(super) fn lab() -> Lab {
    static INSTALLED: Once = Once::new();
    let lab = Lab::new();
    INSTALLED.call_once(|| {
        let (certificate, key) = Identity::self_signed(vec!["127.0.0.1".to_owned()]).unwrap();
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = json!({"url": format!("https://{}", listener.local_addr().unwrap()), "caBundle": BASE64_STANDARD.encode(&certificate)});
        listener.set_nonblocking(true).unwrap();
        let serve = async {
            let tls = Tls::new(Identity::Pem { certificate, key }, Vec::new()).unwrap();
            broker_http::serve(listener.try_into().unwrap(), tls, axum::Router::new().fallback(admit), Default::default()).await;
        };
        std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(serve));

        let groups = KINDS.map(|(group, ..)| format!("{group}.openshift.io"));
        let rule = json!({"apiGroups": groups[..2], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE"]});
        let webhook = json!({"name": "stand.in.example", "clientConfig": client, "rules": [rule], "sideEffects": "NoneOnDryRun", "admissionReviewVersions": ["v1"]});
        let metadata = json!({"name": "stand-in", "labels": {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}});
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [webhook]},
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": [{"apiGroups": groups[1..], "resources": ["*"], "verbs": ["*"]}]},
        ]});
        kubectl(&["apply", "-f", "-"], &objects.to_string()).ok();
        KINDS.iter().for_each(|(group, kind, scope)| install(&definition(&format!("{group}.openshift.io/v1"), kind, scope)));
    });
    lab
}
