//! Serving certificates and their authority.

use super::*;

fn bundle() -> Value {
    let metadata = json!({"name": "ca", "annotations": {"service.beta.openshift.io/inject-cabundle": "true"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

#[test]
fn a_serving_certificate_needs_an_issuer_and_brings_its_secret() {
    let mut service = serving_service();
    service["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"] = "web-tls".into();
    service["spec"]["clusterIP"] = "None".into();
    let objects = [service];
    assert_refused(convert(&Conversion::default(), &objects), "no certificate issuer is set");

    let adapted = convert(&with_issuer(), &objects).unwrap();
    let spec = &only(&adapted, "Certificate")["spec"];
    let names = ["web.team.svc", "web.team.svc.cluster.local", "*.web.team.svc", "*.web.team.svc.cluster.local"];
    assert_eq!(spec["dnsNames"], json!(names));
    assert_eq!(spec["issuerRef"], json!({"group": "cert-manager.io", "kind": "ClusterIssuer", "name": "internal"}));
    let empty =
        json!({"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "metadata": {"name": spec["secretName"]}});
    assert_eq!(only(&adapted, "Secret"), empty);
}

#[test]
fn a_secret_has_one_maker() {
    let (mut twin, mut torn) = (serving_service(), serving_service());
    twin["metadata"]["name"] = "twin".into();
    for rival in [twin, object("v1", "Secret", "web-tls", Value::Null)] {
        assert_refused(convert(&with_issuer(), &[serving_service(), rival]), "makes the Secret web-tls too");
    }
    torn["metadata"]["annotations"]["service.beta.openshift.io/serving-cert-secret-name"] = "other".into();
    assert_refused(convert(&with_issuer(), &[torn]), "another annotation names the Secret other");
}

#[test]
fn pods_wait_for_the_keys_and_get_the_authority_under_its_old_name() {
    let volumes = json!([
        {"secret": {"secretName": "web-tls"}},
        {"configMap": {"name": "ca", "defaultMode": 256}},
        {"projected": {"sources": [{"configMap": {"name": "ca", "items": [{"key": "tls.key", "path": "a.pem"}]}}]}},
        {"secret": {"secretName": "other"}},
    ]);
    let adapted = convert(&with_issuer(), &[bundle(), serving_service(), pod("app", volumes)]).unwrap();
    let item = |key: &str, path: &str| json!({"key": key, "path": path});
    let expected = json!([
        {"secret": {"secretName": "web-tls", "items": [item("tls.crt", "tls.crt"), item("tls.key", "tls.key")]}},
        {"secret": {"secretName": "web-tls", "defaultMode": 256, "items": [item("ca.crt", "service-ca.crt")]}},
        {"projected": {"sources": [{"secret": {"name": "web-tls", "items": [item("ca.crt", "a.pem")]}}]}},
        {"secret": {"secretName": "other"}},
    ]);
    assert_eq!(only(&adapted, "Pod")["spec"]["volumes"], expected);
    assert!(adapted.objects.iter().all(|object| object["kind"] != "ConfigMap"));
}

#[test]
fn a_bundle_that_a_secret_cannot_stand_for_is_refused() {
    let mounting = || pod("app", json!([{"configMap": {"name": "ca"}}]));
    let (mut filled, mut exposing, mut reading) = (bundle(), bundle(), mounting());
    filled["data"] = json!({"a": "b"});
    exposing["metadata"]["annotations"]["template.openshift.io/expose-ca"] = "{.data['service-ca\\.crt']}".into();
    reading["spec"]["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "ca"}}]);
    for (bundle, pod) in
        [(filled, mounting()), (exposing, mounting()), (bundle(), reading), (bundle(), pod("app", Value::Null))]
    {
        assert_refused(convert(&with_issuer(), &[bundle, pod, serving_service()]), "only an empty ConfigMap");
    }
    assert_refused(convert(&with_issuer(), &[bundle(), mounting()]), "no Service asks for one");
}
