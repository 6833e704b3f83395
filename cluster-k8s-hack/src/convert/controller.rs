//! What serves Ingresses and Gateways, as the settings or the cluster say.

use format_json::{items, text};
use serde_json::Value;

use super::Context;

/// An ingress controller whose way to pass TLS through, or to encrypt again, is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum IngressController {
    /// The Kubernetes project's ingress-nginx, not F5's controller.
    IngressNginx,
    /// HAProxy Technologies' controller, not the community's haproxy-ingress.
    Haproxy,
    /// Traefik, with its own resource types.
    Traefik,
    /// Contour, with its own resource types.
    Contour,
}

/// What the cluster says. Each part is absent if there is no cluster, or it may not be read.
#[derive(Default)]
pub(crate) struct Discovered {
    /// `spec.controller` of the IngressClass in use.
    pub(crate) controller: Option<String>,
    pub(crate) gateway: Option<Value>,
    pub(crate) tls_route_version: Option<String>,
}

fn covers(pattern: &str, host: &str) -> bool {
    pattern.is_empty() || pattern == host || pattern.strip_prefix('*').is_some_and(|domain| host.ends_with(domain))
}

impl Context<'_> {
    pub(super) fn ingress_controller(&self) -> Result<IngressController, String> {
        if let Some(controller) = self.settings.ingress_controller {
            return Ok(controller);
        }
        let named = self.discovered.controller.as_deref();
        let named =
            named.ok_or("it depends on the ingress controller, which is not set, and no IngressClass was read")?;
        // HAProxy and Contour add the name of the installation.
        match named.split('/').take(2).collect::<Vec<_>>()[..] {
            ["k8s.io", "ingress-nginx"] => Ok(IngressController::IngressNginx),
            ["haproxy.org", "ingress-controller"] => Ok(IngressController::Haproxy),
            ["traefik.io", "ingress-controller"] => Ok(IngressController::Traefik),
            ["projectcontour.io", _] => Ok(IngressController::Contour),
            _ => Err(format!("the ingress controller {named} is not known to do it")),
        }
    }

    /// A TLSRoute must name its listener: on one that ends TLS, the pods would get plain text.
    pub(super) fn passthrough_listener(&self, host: &str) -> Result<String, String> {
        let wanted = self.settings.passthrough_listener.as_deref();
        let Some(gateway) = &self.discovered.gateway else {
            let unknown = "no passthrough listener is set, and the Gateway was not read";
            return wanted.map(str::to_owned).ok_or(unknown.to_owned());
        };
        let fits = |listener: &&Value| {
            listener["protocol"] == "TLS"
                && listener["tls"]["mode"] == "Passthrough"
                && covers(text(&listener["hostname"]), host)
                && wanted.map_or(listener["port"] == 443, |name| listener["name"] == name)
        };
        // The most specific host name takes the connection.
        let fitting = items(&gateway["spec"]["listeners"]).iter().filter(fits);
        let found = fitting.max_by_key(|listener| (listener["hostname"] == host, text(&listener["hostname"]).len()));
        found.map(|listener| text(&listener["name"]).to_owned()).ok_or_else(|| {
            format!(
                "the Gateway has no listener {} that passes TLS through for {host}",
                wanted.unwrap_or("on port 443")
            )
        })
    }
}
