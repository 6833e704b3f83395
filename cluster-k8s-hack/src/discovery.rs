//! Asks the cluster what serves its Ingresses or its Gateway.

use client_kubernetes::{Cluster, Error, Step, escape};
use format_json::items;
use serde_json::Value;

use crate::{Conversion, convert::Discovered};

const GATEWAYS: &str = "gateway.networking.k8s.io";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

/// Without the right to read, the settings must say.
async fn read_if_allowed(cluster: &Cluster, path: &str) -> Result<Option<Value>, Error> {
    match cluster.read(path).await.step(format_args!("reading {path}")) {
        Err(error) if error.has_code(403) => Ok(None),
        found => found,
    }
}

/// The controller of the named class, or else of the only default one.
fn controller_of(classes: &[Value], name: Option<&str>) -> Option<String> {
    let mut used = classes.iter().filter(|class| match name {
        Some(name) => class["metadata"]["name"] == name,
        None => class["metadata"]["annotations"][DEFAULT_CLASS] == "true",
    });
    let class = used.next().filter(|_| used.next().is_none())?;
    class["spec"]["controller"].as_str().map(str::to_owned)
}

pub(crate) async fn discover(cluster: &Cluster, settings: &Conversion) -> Result<Discovered, Error> {
    let mut found = Discovered::default();
    let Some(gateway) = &settings.gateway else {
        let classes = read_if_allowed(cluster, "/apis/networking.k8s.io/v1/ingressclasses").await?.unwrap_or_default();
        found.controller = controller_of(items(&classes["items"]), settings.ingress_class.as_deref());
        return Ok(found);
    };
    if let [namespace, name, ..] = gateway.split('/').collect::<Vec<_>>()[..] {
        let path = format!("/apis/{GATEWAYS}/v1/namespaces/{}/gateways/{}", escape(namespace), escape(name));
        found.gateway = read_if_allowed(cluster, &path).await?;
    }
    // Before Gateway API 1.5, only its experimental channel has the kind.
    for version in ["v1", "v1alpha3", "v1alpha2"].map(|version| format!("{GATEWAYS}/{version}")) {
        if cluster.kinds(&version).await?.contains_key("TLSRoute") {
            found.tls_route_version = Some(version);
            break;
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_class_is_the_named_one_or_the_only_default() {
        let class = |name: &str, is_default: &str| json!({"metadata": {"name": name, "annotations": {DEFAULT_CLASS: is_default}}, "spec": {"controller": name.to_uppercase()}});
        let classes = [class("a", "false"), class("b", "true"), class("c", "true")];
        assert_eq!(controller_of(&classes, Some("a")).as_deref(), Some("A"));
        assert_eq!(controller_of(&classes[..2], None).as_deref(), Some("B"));
        assert_eq!(controller_of(&classes[..2], Some("absent")), None);
        assert_eq!(controller_of(&classes, None), None);
    }
}
