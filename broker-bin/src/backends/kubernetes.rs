//! Plain Kubernetes.

use std::sync::Arc;

use client_kubernetes::Cluster;
use cluster_k8s::{Distribution, objects::Adapted};
use cluster_k8s_hack::{Conversion, Kubernetes};
use serde_json::Value;

use crate::config::ClusterSettings;

fn conversion(settings: &ClusterSettings) -> Conversion {
    let ClusterSettings { ingress_domain, ingress_class, gateway, image_streams, .. } = settings.clone();
    Conversion { ingress_domain, ingress_class, gateway, image_streams }
}

pub(super) fn distribution(cluster: &Cluster, settings: &ClusterSettings) -> anyhow::Result<Arc<dyn Distribution>> {
    Ok(Arc::new(Kubernetes::new(cluster.clone(), conversion(settings))))
}

pub(crate) fn convert(objects: Vec<Value>, namespace: &str, settings: &ClusterSettings) -> anyhow::Result<Adapted> {
    Ok(conversion(settings).convert(objects, namespace, Vec::new())?)
}
