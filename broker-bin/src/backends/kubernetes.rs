//! Plain Kubernetes.

use std::sync::Arc;

use client_kubernetes::Cluster;
use cluster_k8s::{Distribution, objects::Adapted};
use cluster_k8s_hack::{Conversion, IngressController, Kubernetes};
use serde_json::Value;

use crate::config::{ClusterSettings, cluster::ControllerName};

fn conversion(settings: &ClusterSettings) -> Conversion {
    let settings = settings.clone();
    Conversion {
        ingress_domain: settings.ingress_domain,
        ingress_class: settings.ingress_class,
        ingress_controller: settings.ingress_controller.map(|name| match name {
            ControllerName::IngressNginx => IngressController::IngressNginx,
            ControllerName::Haproxy => IngressController::Haproxy,
            ControllerName::Traefik => IngressController::Traefik,
            ControllerName::Contour => IngressController::Contour,
        }),
        ssl_passthrough: settings.ssl_passthrough,
        gateway: settings.gateway,
        passthrough_listener: settings.passthrough_listener,
        certificate_issuer: settings.certificate_issuer,
        image_streams: settings.image_streams,
    }
}

pub(super) fn distribution(cluster: &Cluster, settings: &ClusterSettings) -> anyhow::Result<Arc<dyn Distribution>> {
    Ok(Arc::new(Kubernetes::new(cluster.clone(), conversion(settings))))
}

pub(crate) fn convert(objects: Vec<Value>, namespace: &str, settings: &ClusterSettings) -> anyhow::Result<Adapted> {
    Ok(conversion(settings).convert(objects, namespace, Vec::new())?)
}
