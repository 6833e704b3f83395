//! Routes that end TLS and start it again. The pods' certificate is always verified.

use cluster_k8s::objects::{name, title};
use format_json::{at, is_blank, items, text, without_nulls};
use serde_json::{Value, json};

use super::{
    Context, IngressController,
    certificates::{server_name, serving_secret},
    namespace_of,
    route::{backends, check_exact, check_unweighted},
};

/// What a backend's certificate is checked against.
struct Trust<'a> {
    service: &'a Value,
    /// Its entry `ca.crt` is the authority.
    secret: &'a str,
    server_name: String,
}

impl<'a> Context<'a> {
    fn trust(&self, route: &Value, backend: &Value) -> Result<Trust<'a>, String> {
        let (namespace, wanted) = (namespace_of(route, self.namespace), text(&backend["name"]));
        let service = self.find("Service", namespace, wanted);
        let (service, secret) = service
            .zip(service.and_then(serving_secret))
            .ok_or_else(|| format!("Service {wanted} has no serving certificate to verify"))?;
        Ok(Trust { service, secret, server_name: server_name(wanted, namespace) })
    }

    pub(super) fn reencrypt(&mut self, route: &Value, host: &str, path: &str) -> Result<Value, String> {
        if !is_blank(&route["spec"]["tls"]["destinationCACertificate"]) {
            return Err("with destinationCACertificate, no name is known to check the pods' certificate for".to_owned());
        }
        self.issuer()?;
        if let Some(gateway) = self.settings.gateway.as_deref() {
            backends(route).try_for_each(|backend| self.backend_policy(route, backend))?;
            return self.http_route(route, gateway, host, path);
        }
        let trust = self.trust(route, &route["spec"]["to"])?;
        check_unweighted(&route["spec"])?;
        match self.ingress_controller()? {
            IngressController::IngressNginx => self.reencrypt_by_nginx(route, host, path, &trust),
            IngressController::Traefik => self.reencrypt_by_traefik(route, host, path, &trust),
            IngressController::Contour => self.reencrypt_by_contour(route, host, path, &trust),
            IngressController::Haproxy => {
                Err("HAProxy's controller cannot take an authority from a Secret's ca.crt".to_owned())
            }
        }
    }

    fn reencrypt_by_nginx(&mut self, route: &Value, host: &str, path: &str, trust: &Trust) -> Result<Value, String> {
        let mut ingress = self.ingress(route, host, path)?;
        let annotations = [
            ("backend-protocol", "HTTPS"),
            ("proxy-ssl-secret", &format!("{}/{}", namespace_of(route, self.namespace), trust.secret)),
            ("proxy-ssl-verify", "on"),
            // The default of 1 leaves little room for intermediate authorities.
            ("proxy-ssl-verify-depth", "5"),
            ("proxy-ssl-name", &trust.server_name),
            ("proxy-ssl-server-name", "on"),
        ];
        for (setting, value) in annotations {
            let annotation = format!("nginx.ingress.kubernetes.io/{setting}");
            *at(&mut ingress, &["metadata", "annotations", &annotation]) = value.into();
        }
        Ok(ingress)
    }

    fn reencrypt_by_traefik(&mut self, route: &Value, host: &str, path: &str, trust: &Trust) -> Result<Value, String> {
        check_exact(host)?;
        if path.contains('`') {
            return Err("a path for Traefik cannot hold a backquote".to_owned());
        }
        let mut backend = self.backend(route)?;
        *at(&mut backend, &["scheme"]) = "https".into();
        *at(&mut backend, &["serversTransport"]) = name(route).into();
        self.adapted.objects.push(without_nulls(json!({
            "apiVersion": "traefik.io/v1alpha1",
            "kind": "ServersTransport",
            "metadata": companion(route, name(route)),
            "spec": {"serverName": trust.server_name, "rootCAsSecrets": [trust.secret]},
        })));
        let condition = format!("Host(`{host}`) && PathPrefix(`{path}`)");
        let rule = json!({"kind": "Rule", "match": condition, "services": [backend]});
        let spec = json!({"routes": [rule], "tls": {"secretName": self.route_certificate(route)}});
        Ok(self.traefik_route(route, "IngressRoute", spec))
    }

    fn reencrypt_by_contour(&mut self, route: &Value, host: &str, path: &str, trust: &Trust) -> Result<Value, String> {
        let certificate = self.route_certificate(route);
        if is_blank(&certificate) {
            return Err("Contour has no default certificate, so the Route needs one of its own".to_owned());
        }
        let mut backend = self.backend(route)?;
        *at(&mut backend, &["protocol"]) = "tls".into();
        *at(&mut backend, &["validation"]) = json!({"caSecret": trust.secret, "subjectName": trust.server_name});
        let allows_http = route["spec"]["tls"]["insecureEdgeTerminationPolicy"] == "Allow";
        let rule = json!({"conditions": [{"prefix": path}], "permitInsecure": allows_http, "services": [backend]});
        let spec = json!({"virtualhost": {"fqdn": host, "tls": {"secretName": certificate}}, "routes": [rule]});
        Ok(self.http_proxy(route, spec))
    }

    /// A policy is about one port of a Service, so Routes to the same port share it.
    fn backend_policy(&mut self, route: &Value, backend: &Value) -> Result<(), String> {
        let (trust, number) = (self.trust(route, backend)?, self.service_port(route, backend)?);
        let port = items(&trust.service["spec"]["ports"]).iter().find(|port| port["port"] == number);
        let section = port.map(|port| text(&port["name"])).filter(|name| !name.is_empty());
        let policy = without_nulls(json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "BackendTLSPolicy",
            "metadata": companion(route, &format!("{}-{number}", name(trust.service))),
            "spec": {
                "targetRefs": [{"group": "", "kind": "Service", "name": name(trust.service), "sectionName": section}],
                "validation": {"hostname": trust.server_name, "caCertificateRefs": [{"group": "", "kind": "Secret", "name": trust.secret}]},
            },
        }));
        let is_same = |other: &Value| title(other) == title(&policy) && other["spec"] == policy["spec"];
        if !self.adapted.objects.iter().any(is_same) {
            self.adapted.objects.push(policy);
        }
        Ok(())
    }
}

/// Metadata for a Route's helper. It has no annotations, or a credential would be exposed twice.
fn companion(route: &Value, name: &str) -> Value {
    json!({"name": name, "namespace": route["metadata"]["namespace"], "labels": route["metadata"]["labels"]})
}
