//! Files in ConfigMaps, as a source of services.

use async_trait::async_trait;
use broker_core::{BackgroundPublisher, Fault, Found, Publisher, Source, SourceBudget};
use client_kubernetes::{Cluster, Step};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ListParams};

use crate::fault;

/// Yields a service for each key of each ConfigMap that has a label.
pub struct ConfigMapSource {
    /// The cluster.
    pub cluster: Cluster,
    /// Where to look.
    pub namespaces: Vec<String>,
    /// The label selector.
    pub label: &'static str,
    /// How the files are published.
    pub publisher: Publisher,
}

#[async_trait]
impl Source for ConfigMapSource {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let (mut found, mut budget) = (Vec::new(), SourceBudget::default());
        let publisher = BackgroundPublisher::from(self.publisher.clone());
        for namespace in &self.namespaces {
            let maps =
                self.cluster.within::<ConfigMap>(namespace).list(&ListParams::default().labels(self.label)).await;
            let maps = maps.step(format_args!("listing the ConfigMaps of {namespace}")).map_err(fault)?;
            for map in maps {
                let name = map.name_any();
                for (key, text) in map.data.into_iter().flatten() {
                    let mut service = publisher.require(broker_core::Artifact::file(text)).await;
                    budget.admit(&mut service)?;
                    found.push(Found { origin: format!("{namespace}/{name}/{key}"), service });
                }
            }
        }
        Ok(found)
    }
}
