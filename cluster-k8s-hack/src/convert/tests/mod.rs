//! Small objects to convert.

mod builds;
mod certificates;
mod routes;

use serde_json::{Value, json};

use super::{Adapted, Conversion, Discovered};

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn pod(image: &str, volumes: Value) -> Value {
    object("v1", "Pod", "web", json!({"containers": [{"name": "main", "image": image}], "volumes": volumes}))
}

fn service() -> Value {
    object("v1", "Service", "web", json!({"ports": [{"name": "https", "port": 443, "targetPort": 8443}]}))
}

fn serving_service() -> Value {
    let mut service = service();
    service["metadata"]["annotations"] = json!({"service.alpha.openshift.io/serving-cert-secret-name": "web-tls"});
    service
}

fn with_issuer() -> Conversion {
    Conversion { certificate_issuer: Some("internal".to_owned()), ..Default::default() }
}

fn convert(settings: &Conversion, objects: &[Value]) -> Result<Adapted, String> {
    convert_on(settings, &Discovered::default(), objects)
}

fn convert_on(settings: &Conversion, cluster: &Discovered, objects: &[Value]) -> Result<Adapted, String> {
    settings.convert_with(objects.to_vec(), "team", Vec::new(), cluster).map_err(|fault| fault.to_string())
}

#[track_caller]
fn only(adapted: &Adapted, kind: &str) -> Value {
    let found: Vec<_> = adapted.objects.iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "{kind} in {adapted:?}");
    found[0].clone()
}

#[track_caller]
fn assert_refused(result: Result<Adapted, String>, cause: &str) {
    let refusal = result.unwrap_err();
    assert!(refusal.contains(cause), "{refusal}");
}
