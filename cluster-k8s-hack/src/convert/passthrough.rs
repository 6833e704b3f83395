//! Routes whose pods end TLS themselves.

use format_json::{at, is_blank};
use serde_json::{Value, json};

use super::{
    Context, IngressController,
    route::{backends, check_exact, check_unweighted},
};

impl Context<'_> {
    pub(super) fn passthrough(&mut self, route: &Value, host: &str, path: &str) -> Result<Value, String> {
        let (spec, tls) = (&route["spec"], &route["spec"]["tls"]);
        let has_certificate = ["key", "certificate", "externalCertificate"].iter().any(|field| !is_blank(&tls[field]));
        if path != "/" || has_certificate || tls["insecureEdgeTerminationPolicy"] == "Allow" {
            return Err("it allows no path, no certificate and no plain HTTP".to_owned());
        }
        if let Some(gateway) = self.settings.gateway.as_deref() {
            return self.tls_route(route, gateway, host);
        }
        let controller = self.ingress_controller()?;
        // ingress-nginx matches server names exactly, and ends TLS itself for any other.
        check_exact(host)?;
        check_unweighted(spec)?;
        let annotations: &[_] = match controller {
            IngressController::IngressNginx if !self.settings.ssl_passthrough => {
                return Err("ingress-nginx ends TLS itself unless it runs with --enable-ssl-passthrough; if it does, set SSL passthrough".to_owned());
            }
            IngressController::IngressNginx => &[
                ("nginx.ingress.kubernetes.io/ssl-passthrough", "true"),
                ("nginx.ingress.kubernetes.io/backend-protocol", "HTTPS"),
            ],
            IngressController::Haproxy => &[("haproxy.org/ssl-passthrough", "true")],
            IngressController::Traefik => {
                let rule = json!({"match": format!("HostSNI(`{host}`)"), "services": [self.backend(route)?]});
                let spec = json!({"routes": [rule], "tls": {"passthrough": true}});
                return Ok(self.traefik_route(route, "IngressRouteTCP", spec));
            }
            IngressController::Contour => {
                self.note_no_plain_http(route);
                let spec = json!({"virtualhost": {"fqdn": host, "tls": {"passthrough": true}}, "tcpproxy": {"services": [self.backend(route)?]}});
                return Ok(self.http_proxy(route, spec));
            }
        };
        let mut ingress = self.ingress(route, host, path)?;
        for (annotation, value) in annotations {
            *at(&mut ingress, &["metadata", "annotations", annotation]) = (*value).into();
        }
        Ok(ingress)
    }

    fn tls_route(&mut self, route: &Value, gateway: &str, host: &str) -> Result<Value, String> {
        let mut parts = gateway.split('/');
        let listener = self.passthrough_listener(host)?;
        let parent = json!({"namespace": parts.next(), "name": parts.next(), "sectionName": listener});
        let backends = backends(route).map(|to| self.weighted_backend(route, to)).collect::<Result<Value, _>>()?;
        self.note_no_plain_http(route);
        Ok(json!({
            "apiVersion": self.discovered.tls_route_version.as_deref().unwrap_or("gateway.networking.k8s.io/v1"),
            "kind": "TLSRoute",
            "metadata": route["metadata"],
            "spec": {"parentRefs": [parent], "hostnames": [host], "rules": [{"backendRefs": backends}]},
        }))
    }
}
