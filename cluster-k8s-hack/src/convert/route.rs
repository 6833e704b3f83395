//! Routes as Ingresses or HTTPRoutes, and what all conversions of a Route share.

use broker_core::ids;
use cluster_k8s::objects::{freeze_exposed, is, name};
use format_json::{at, entries, is_blank, items, text, without_nulls};
use serde_json::{Value, json};

use super::{Context, namespace_of};

/// Router annotations that only tune. The others restrict access or change requests.
const TUNING: [&str; 6] =
    ["timeout*", "balance", "disable_cookies", "cookie*", "hsts_header", "pod-concurrent-connections"];
const MAX_LABEL_BYTES: usize = 63;

pub(super) fn backends(route: &Value) -> impl Iterator<Item = &Value> {
    std::iter::once(&route["spec"]["to"]).chain(items(&route["spec"]["alternateBackends"]))
}

/// Whether an object is a Route that no standard Ingress or HTTPRoute can stand for.
pub(crate) fn depends_on_controller(object: &Value) -> bool {
    let tls = &object["spec"]["tls"];
    is(object, "route.openshift.io", "Route")
        && !is_blank(tls)
        && !text(&tls["termination"]).eq_ignore_ascii_case("edge")
}

pub(super) fn check_unweighted(spec: &Value) -> Result<(), String> {
    match is_blank(&spec["alternateBackends"]) && spec["to"]["weight"] != 0 {
        true => Ok(()),
        false => {
            Err("spec.alternateBackends, spec.to.weight: an Ingress has no weights; configure a Gateway".to_owned())
        }
    }
}

/// No server checks a host inside one of Traefik's rules, where it could add a rule of its own.
pub(super) fn check_exact(host: &str) -> Result<(), String> {
    match format_names::is_dns_name(host) {
        true => Ok(()),
        false => Err("its host must be one DNS name, with no wildcard".to_owned()),
    }
}

impl Context<'_> {
    pub(super) fn route(&mut self, original: &Value) -> Result<(), String> {
        let spec = &original["spec"];
        self.check_route(original)?;
        let mut host = self.host(original)?;
        if host.contains('*') {
            return Err("spec.host: it cannot hold `*`".to_owned());
        }
        let mut route = original.clone();
        *at(&mut route, &["metadata", "namespace"]) = namespace_of(original, self.namespace).into();
        *at(&mut route, &["spec", "host"]) = host.as_str().into();
        *at(&mut route, &["status", "ingress"]) = json!([{"host": host}]);
        freeze_exposed(&mut route)?;
        if spec["wildcardPolicy"] == "Subdomain" {
            host = format!("*.{}", host.split_once('.').ok_or("spec.host: a wildcard needs a domain")?.1);
        }
        let path = Some(text(&spec["path"])).filter(|path| !path.is_empty()).unwrap_or("/");
        let termination = text(&spec["tls"]["termination"]).to_ascii_lowercase();
        let refuse = |cause| format!("spec.tls.termination: {termination}: {cause}");
        let converted = match (termination.as_str(), self.settings.gateway.as_deref()) {
            ("passthrough", _) => self.passthrough(&route, &host, path).map_err(refuse)?,
            ("reencrypt", _) => self.reencrypt(&route, &host, path).map_err(refuse)?,
            _ if depends_on_controller(original) => {
                return Err("spec.tls.termination: it must be edge, passthrough or reencrypt".to_owned());
            }
            (_, Some(gateway)) => self.http_route(&route, gateway, &host, path)?,
            (_, None) => self.ingress(&route, &host, path)?,
        };
        self.adapted.objects.push(without_nulls(converted));
        Ok(())
    }

    fn check_route(&mut self, route: &Value) -> Result<(), String> {
        let spec = &route["spec"];
        if !is_blank(&spec["httpHeaders"]) {
            return Err("spec.httpHeaders: header changes cannot be converted".to_owned());
        }
        for (annotation, _) in entries(&route["metadata"]["annotations"]) {
            match annotation.split_once("router.openshift.io/") {
                Some((_, setting)) if broker_core::matches_any(&TUNING, setting) => {
                    self.adapted.note(route, format!("annotation {annotation} has no effect"))
                }
                Some(_) => return Err(format!("annotation {annotation}: only OpenShift's router obeys it")),
                None => {}
            }
        }
        Ok(())
    }

    /// An Ingress without a host would take the requests for every host.
    fn host(&self, route: &Value) -> Result<String, String> {
        let label = match [&route["spec"]["host"], &route["spec"]["subdomain"]].map(|field| text(field).trim()) {
            ["", ""] => format!("{}-{}", name(route).replace('.', "-"), namespace_of(route, self.namespace)),
            ["", subdomain] => subdomain.to_owned(),
            [host, _] => return Ok(host.to_owned()),
        };
        let domain = self
            .settings
            .ingress_domain
            .as_ref()
            .ok_or("spec.host: it is empty, and no ingress domain is set to make one from")?;
        Ok(match label.len() > MAX_LABEL_BYTES && !label.contains('.') {
            true => format!(
                "{}-{}.{domain}",
                &label[..label.floor_char_boundary(MAX_LABEL_BYTES - 9)],
                &ids::digest(&label)[..8]
            ),
            false => format!("{label}.{domain}"),
        })
    }

    /// A Route names the pods' port, and the others name the Service's.
    pub(super) fn service_port(&mut self, route: &Value, backend: &Value) -> Result<Value, String> {
        let (wanted, service) = (&route["spec"]["port"]["targetPort"], text(&backend["name"]));
        let found = self.find("Service", namespace_of(route, self.namespace), service);
        let ports = items(
            &found.ok_or_else(|| format!("spec.to: Service {service} is needed to find the port, and is not there"))?["spec"]
                ["ports"],
        );
        if is_blank(wanted) && ports.len() > 1 {
            self.adapted.note(route, format!("it names no port, so it goes to the first of Service {service}"));
        }
        let number = wanted.as_i64().or(text(wanted).parse().ok());
        let by_name = ports.iter().find(|port| is_blank(wanted) || port["name"] == *wanted);
        let target = |port: &Value| match &port["targetPort"] {
            Value::Null => port["port"].as_i64(),
            Value::String(name) => *self.port_numbers.get(name.as_str())?,
            number => number.as_i64(),
        };
        let by_number = || ports.iter().find(|port| number.is_some() && number == target(port));
        by_name
            .or_else(by_number)
            .map(|port| port["port"].clone())
            .ok_or_else(|| format!("spec.port.targetPort: Service {service} has no port for {wanted}"))
    }

    pub(super) fn backend(&mut self, route: &Value) -> Result<Value, String> {
        let to = &route["spec"]["to"];
        Ok(json!({"name": to["name"], "port": self.service_port(route, to)?}))
    }

    pub(super) fn weighted_backend(&mut self, route: &Value, to: &Value) -> Result<Value, String> {
        let weight = to["weight"].as_i64().unwrap_or(100);
        Ok(json!({"name": to["name"], "port": self.service_port(route, to)?, "weight": weight}))
    }

    /// The name of the Secret with a Route's own certificate, or null. An inline one becomes a Secret.
    pub(super) fn route_certificate(&mut self, route: &Value) -> Value {
        let tls = &route["spec"]["tls"];
        let mut secret_name = tls["externalCertificate"]["name"].clone();
        if !is_blank(&tls["key"]) {
            secret_name = format!("{}-route-tls", name(route)).into();
            let metadata = json!({"name": secret_name, "namespace": route["metadata"]["namespace"], "labels": route["metadata"]["labels"]});
            let data = json!({"tls.key": tls["key"], "tls.crt": format!("{}\n{}", text(&tls["certificate"]).trim_end(), text(&tls["caCertificate"]))});
            self.adapted.objects.push(without_nulls(json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": metadata, "stringData": data})));
        }
        secret_name
    }

    pub(super) fn note_no_plain_http(&mut self, route: &Value) {
        if ["Allow", "Redirect"].contains(&text(&route["spec"]["tls"]["insecureEdgeTerminationPolicy"])) {
            self.adapted.note(route, "insecureEdgeTerminationPolicy has no effect: only TLS is routed");
        }
    }

    pub(super) fn traefik_route(&mut self, route: &Value, kind: &str, spec: Value) -> Value {
        self.note_no_plain_http(route);
        let mut metadata = route["metadata"].clone();
        // Only recent releases have a field for it.
        *at(&mut metadata, &["annotations", "kubernetes.io/ingress.class"]) =
            self.settings.ingress_class.clone().into();
        json!({"apiVersion": "traefik.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec})
    }

    pub(super) fn http_proxy(&self, route: &Value, mut spec: Value) -> Value {
        *at(&mut spec, &["ingressClassName"]) = self.settings.ingress_class.clone().into();
        json!({"apiVersion": "projectcontour.io/v1", "kind": "HTTPProxy", "metadata": route["metadata"], "spec": spec})
    }

    pub(super) fn ingress(&mut self, route: &Value, host: &str, path: &str) -> Result<Value, String> {
        let (spec, tls) = (&route["spec"], &route["spec"]["tls"]);
        check_unweighted(spec)?;
        let backend = json!({"service": {"name": spec["to"]["name"], "port": {"number": self.service_port(route, &spec["to"])?}}});
        let mut ingress = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": route["metadata"],
            "spec": {
                "ingressClassName": self.settings.ingress_class,
                "rules": [{"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}}],
            },
        });
        if is_blank(tls) {
            return Ok(ingress);
        }
        ingress["spec"]["tls"] = json!([{"hosts": [host], "secretName": self.route_certificate(route)}]);
        // An Ingress cannot say what happens to plain HTTP, so the common controllers are each told.
        let allows_http = tls["insecureEdgeTerminationPolicy"] == "Allow";
        let annotations = [
            ("nginx.ingress.kubernetes.io/ssl-redirect", Some(!allows_http)),
            ("haproxy.org/ssl-redirect", Some(!allows_http)),
            ("kubernetes.io/ingress.allow-http", Some(allows_http)),
            ("traefik.ingress.kubernetes.io/router.tls", (!allows_http).then_some(true)),
        ];
        for (annotation, value) in annotations {
            *at(&mut ingress, &["metadata", "annotations", annotation]) = value.map(|value| value.to_string()).into();
        }
        Ok(ingress)
    }

    pub(super) fn http_route(&mut self, route: &Value, gateway: &str, host: &str, path: &str) -> Result<Value, String> {
        let tls = &route["spec"]["tls"];
        if !is_blank(&tls["key"]) || !is_blank(&tls["externalCertificate"]) {
            return Err("spec.tls: an HTTPRoute has no certificate of its own; give it to the Gateway".to_owned());
        }
        let mut parts = gateway.split('/');
        let mut parent = json!({"namespace": parts.next(), "name": parts.next(), "sectionName": parts.next()});
        // On every listener, a route that asks for TLS would be served without it too.
        if !is_blank(tls) && tls["insecureEdgeTerminationPolicy"] != "Allow" && parent["sectionName"].is_null() {
            parent["port"] = 443.into();
        }
        let backends = backends(route).map(|to| self.weighted_backend(route, to)).collect::<Result<Value, _>>()?;
        Ok(json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": route["metadata"],
            "spec": {"parentRefs": [parent], "hostnames": [host], "rules": [{"matches": [{"path": {"type": "PathPrefix", "value": path}}], "backendRefs": backends}]},
        }))
    }
}
