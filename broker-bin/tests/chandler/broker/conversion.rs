//! Conversions for Kubernetes that depend on what the cluster runs.

use serde_json::json;

use crate::support::{
    lab::{Lab, kubectl},
    template::{command, definition, install, object, template},
    unique,
};

#[tokio::test]
async fn the_broker_learns_the_controller_from_the_ingress_class() {
    let (lab, class) = (Lab::new(), unique("nginx"));
    let haproxy =
        json!({"metadata": {"name": class}, "spec": {"controller": "haproxy.org/ingress-controller/haproxy"}});
    lab.create("/apis/networking.k8s.io/v1/ingressclasses", haproxy).await;
    let route = json!({
        "metadata": {"annotations": {"template.openshift.io/expose-uri": "https://{.spec.host}"}},
        "spec": {"host": "web.example", "to": {"name": "web"}, "tls": {"termination": "passthrough"}},
    });
    let service = object("v1", "Service", "web", json!({"spec": {"ports": [{"port": 443}]}}));
    let setup = lab.template_broker(&template(json!([]), json!([service, object("v1", "Route", "web", route)]))).await;
    let server = setup.with(json!({"cluster": {"ingress_class": class}})).start().await;
    let team = lab.namespace("team").await;
    server.within(&team).put("a", json!({})).await.is(201);

    let ingress = lab.get(&format!("/apis/networking.k8s.io/v1/namespaces/{team}/ingresses/web")).await.unwrap();
    assert_eq!(ingress["metadata"]["annotations"]["haproxy.org/ssl-passthrough"], "true");
    assert_eq!(server.put("a/b", json!({})).await.is(201)["credentials"], json!({"uri": "https://web.example"}));
}

#[tokio::test]
async fn a_serving_certificate_is_waited_for_and_its_secret_is_kept_and_removed_with_the_rest() {
    let lab = Lab::new();
    install(&definition("cert-manager.io/v1", "Certificate", "Namespaced"));
    let team = lab.namespace("team").await;
    let annotations = json!({"service.beta.openshift.io/serving-cert-secret-name": "tls"});
    let service = json!({"metadata": {"annotations": annotations}, "spec": {"ports": [{"port": 443}]}});
    let sample = template(json!([]), json!([object("v1", "Service", "web", service)]));
    let apply =
        |flags: &[&str]| command(&sample, &[&["apply", "-n", &team, "--certificate-issuer", "ca"], flags].concat());
    let secret = format!("/api/v1/namespaces/{team}/secrets/tls");

    kubectl(&["create", "secret", "generic", "tls", "-n", &team], "").ok();
    apply(&[]).fails_with("Secret tls: it exists, and belongs to something else");
    lab.delete(&secret).await;
    apply(&["--wait", "--timeout", "1s"]).fails_with("waiting for Certificate tls");
    apply(&[]).ok();

    // What cert-manager would do.
    let data = json!({"tls.crt": "Qw==", "tls.key": "Sw=="});
    let issued = object("v1", "Secret", "tls", json!({"type": "Opaque", "data": data}));
    kubectl(&["apply", "--server-side", "--force-conflicts", "-n", &team, "-f", "-"], &issued.to_string()).ok();
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    lab.patch(&format!("/apis/cert-manager.io/v1/namespaces/{team}/certificates/tls"), ready).await;

    apply(&["--wait", "--timeout", "60s"]).ok();
    assert_eq!(lab.get(&secret).await.unwrap()["data"], data);
    command(&sample, &["delete", "-n", &team]).ok();
    assert_eq!(lab.get(&secret).await, None);
}
