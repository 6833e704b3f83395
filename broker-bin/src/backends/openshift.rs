//! OpenShift, and its sources.

use std::sync::Arc;

use broker_core::{Builder, Publisher};
use client_kubernetes::Cluster;
use cluster_k8s::Distribution;
use cluster_openshift::{ImageStreamSource, OpenShift, TemplateSource};

use crate::config::{Registry, RegistryType};

pub(super) fn distribution(cluster: &Cluster) -> anyhow::Result<Arc<dyn Distribution>> {
    Ok(Arc::new(OpenShift::new(cluster.clone())))
}

pub(super) fn add_source(
    builder: Builder,
    cluster: Cluster,
    entry: &Registry,
    publisher: Publisher,
) -> anyhow::Result<Builder> {
    let (namespaces, filter) = (entry.namespaces_or("openshift"), entry.filter()?);
    Ok(match entry.kind {
        RegistryType::TemplateOpenshift => builder.source(TemplateSource { cluster, namespaces, filter, publisher }),
        _ => builder.source(ImageStreamSource { cluster, namespaces, tag: entry.tag().to_owned(), filter, publisher }),
    })
}
