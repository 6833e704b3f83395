//! Passthrough and reencrypt Routes.

use cluster_k8s::objects::exposed;

use super::*;

const NGINX: &str = "k8s.io/ingress-nginx";
const HAPROXY: &str = "haproxy.org/ingress-controller/haproxy";
const TRAEFIK: &str = "traefik.io/ingress-controller";
const CONTOUR: &str = "projectcontour.io/projectcontour/contour";

fn route(termination: &str) -> Value {
    let spec = json!({"host": "web.apps.example", "to": {"name": "web"}, "tls": {"termination": termination}});
    let mut route = object("route.openshift.io/v1", "Route", "web", spec);
    route["metadata"]["annotations"] = json!({"template.openshift.io/expose-uri": "https://{.spec.host}"});
    route
}

fn by(controller: &str, route: Value) -> Result<Adapted, String> {
    let settings = Conversion { ssl_passthrough: true, ingress_class: Some("public".to_owned()), ..with_issuer() };
    let cluster = Discovered { controller: Some(controller.to_owned()), ..Default::default() };
    let adapted = convert_on(&settings, &cluster, &[serving_service(), route])?;
    let credentials: Vec<_> = adapted.objects.iter().flat_map(|object| exposed(object).unwrap()).collect();
    assert_eq!(credentials, [("uri".to_owned(), "https://web.apps.example".to_owned())]);
    Ok(adapted)
}

fn with_gateway(listener: Option<&str>) -> Conversion {
    let gateway = Some("edge/public/https".to_owned());
    Conversion { gateway, passthrough_listener: listener.map(str::to_owned), ..with_issuer() }
}

#[test]
fn each_controller_is_told_to_pass_tls_through_in_its_own_way() {
    let made = |controller, kind| only(&by(controller, route("passthrough")).unwrap(), kind);
    assert_eq!(
        made(NGINX, "Ingress")["metadata"]["annotations"]["nginx.ingress.kubernetes.io/ssl-passthrough"],
        "true"
    );
    assert_eq!(made(HAPROXY, "Ingress")["metadata"]["annotations"]["haproxy.org/ssl-passthrough"], "true");
    let services = json!([{"name": "web", "port": 443}]);
    let traefik = made(TRAEFIK, "IngressRouteTCP");
    let rule = json!({"match": "HostSNI(`web.apps.example`)", "services": services});
    assert_eq!(traefik["spec"], json!({"routes": [rule], "tls": {"passthrough": true}}));
    assert_eq!(traefik["metadata"]["annotations"]["kubernetes.io/ingress.class"], "public");
    let host = json!({"fqdn": "web.apps.example", "tls": {"passthrough": true}});
    assert_eq!(
        made(CONTOUR, "HTTPProxy")["spec"],
        json!({"virtualhost": host, "tcpproxy": {"services": services}, "ingressClassName": "public"})
    );
}

#[test]
fn a_controller_is_not_guessed_from_the_name_of_its_class() {
    let settings = Conversion { ingress_class: Some("traefik".to_owned()), ..with_issuer() };
    for termination in ["passthrough", "reencrypt"] {
        assert_refused(
            convert(&settings, &[serving_service(), route(termination)]),
            "ingress controller, which is not set",
        );
        assert_refused(
            by("nginx.org/ingress-controller", route(termination)),
            "nginx.org/ingress-controller is not known",
        );
    }
    assert_refused(by(NGINX, route("other")), "it must be edge, passthrough or reencrypt");
}

#[test]
fn what_a_controller_would_misread_is_refused() {
    for (controller, termination, field, value, cause) in [
        (NGINX, "passthrough", "wildcardPolicy", json!("Subdomain"), "no wildcard"),
        (NGINX, "passthrough", "path", json!("/admin"), "no path"),
        (TRAEFIK, "passthrough", "host", json!("a`) || HostSNI(`b"), "one DNS name"),
        (TRAEFIK, "reencrypt", "host", json!("a`) || Host(`b"), "one DNS name"),
        (TRAEFIK, "reencrypt", "path", json!("/`) || Host(`b"), "backquote"),
        (TRAEFIK, "passthrough", "alternateBackends", json!([{"name": "web"}]), "no weights"),
        (TRAEFIK, "reencrypt", "alternateBackends", json!([{"name": "web"}]), "no weights"),
    ] {
        let mut route = route(termination);
        route["spec"][field] = value;
        assert_refused(by(controller, route), cause);
    }
}

#[test]
fn a_tls_route_attaches_only_to_a_listener_that_passes_its_host_through() {
    let listener = |name: &str, mode: &str, port: u16, host: &str| json!({"name": name, "protocol": "TLS", "tls": {"mode": mode}, "port": port, "hostname": host});
    let listeners = [
        listener("ending", "Terminate", 443, "web.apps.example"),
        listener("fitting", "Passthrough", 443, "*.apps.example"),
        listener("wide", "Passthrough", 443, "*.example"),
        listener("elsewhere", "Passthrough", 443, "*.other.apps.example"),
        listener("odd", "Passthrough", 8443, "web.apps.example"),
    ];
    let version = "gateway.networking.k8s.io/v1alpha2";
    let gateway = Some(json!({"spec": {"listeners": listeners}}));
    let cluster = Discovered { gateway, tls_route_version: Some(version.to_owned()), controller: None };
    let objects = [service(), route("passthrough")];
    for (named, expected) in [(None, "fitting"), (Some("odd"), "odd")] {
        let made = only(&convert_on(&with_gateway(named), &cluster, &objects).unwrap(), "TLSRoute");
        assert_eq!(made["apiVersion"], version);
        assert_eq!(
            made["spec"]["parentRefs"],
            json!([{"namespace": "edge", "name": "public", "sectionName": expected}])
        );
    }
    assert_refused(convert_on(&with_gateway(Some("ending")), &cluster, &objects), "no listener ending that passes");
    assert_refused(convert(&with_gateway(None), &objects), "no passthrough listener is set");
}

#[test]
fn reencrypting_verifies_the_serving_certificate() {
    let nginx = only(&by(NGINX, route("reencrypt")).unwrap(), "Ingress");
    let settings = ["backend-protocol", "proxy-ssl-secret", "proxy-ssl-verify", "proxy-ssl-name"]
        .map(|name| &nginx["metadata"]["annotations"][format!("nginx.ingress.kubernetes.io/{name}")]);
    assert_eq!(settings, ["HTTPS", "team/web-tls", "on", "web.team.svc"]);

    let traefik = by(TRAEFIK, route("reencrypt")).unwrap();
    let (transport, spec) = (only(&traefik, "ServersTransport"), &only(&traefik, "IngressRoute")["spec"]);
    assert_eq!(transport["spec"], json!({"serverName": "web.team.svc", "rootCAsSecrets": ["web-tls"]}));
    let backend =
        json!({"name": "web", "port": 443, "scheme": "https", "serversTransport": transport["metadata"]["name"]});
    assert_eq!([&spec["routes"][0]["services"][0], &spec["tls"]], [&backend, &json!({})]);

    let mut own = route("reencrypt");
    own["spec"]["tls"]["externalCertificate"] = json!({"name": "public-tls"});
    let backend = &only(&by(CONTOUR, own).unwrap(), "HTTPProxy")["spec"]["routes"][0]["services"][0];
    assert_eq!(backend["validation"], json!({"caSecret": "web-tls", "subjectName": "web.team.svc"}));
}

#[test]
fn routes_to_one_port_share_a_backend_policy() {
    let mut second = route("reencrypt");
    second["metadata"]["name"] = "second".into();
    let adapted = convert(&with_gateway(None), &[serving_service(), route("reencrypt"), second]).unwrap();
    let spec = &only(&adapted, "BackendTLSPolicy")["spec"];
    assert_eq!([&spec["targetRefs"][0]["sectionName"], &spec["validation"]["hostname"]], ["https", "web.team.svc"]);
    assert_eq!(spec["validation"]["caCertificateRefs"][0]["name"], "web-tls");
}

#[test]
fn reencrypting_that_could_not_verify_is_refused() {
    assert_refused(by(HAPROXY, route("reencrypt")), "HAProxy's controller cannot");
    assert_refused(by(CONTOUR, route("reencrypt")), "no default certificate");
    assert_refused(convert(&with_gateway(None), &[service(), route("reencrypt")]), "no serving certificate");
    let mut own = route("reencrypt");
    own["spec"]["tls"]["destinationCACertificate"] = "C".into();
    assert_refused(by(NGINX, own), "destinationCACertificate");
}
