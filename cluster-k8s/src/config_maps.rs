//! Files in ConfigMaps, as a source of services.

use async_trait::async_trait;
use broker_core::{Artifact, BackgroundPublisher, Fault, Found, Publisher, Source, SourceBudget};
use bytes::Bytes;
use client_kubernetes::{Cluster, Step};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ListParams};

use crate::fault;

/// Yields a service for each ConfigMap that has a label, or for each of its keys.
pub struct ConfigMapSource {
    /// The cluster.
    pub cluster: Cluster,
    /// Where to look.
    pub namespaces: Vec<String>,
    /// The label selector.
    pub label: &'static str,
    /// Whether a ConfigMap's keys are the files of one service.
    pub is_one_service: bool,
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
                let texts = map.data.into_iter().flatten().map(|(key, text)| (key, Bytes::from(text)));
                let artifacts: Vec<_> = if self.is_one_service {
                    let binaries = map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0.into()));
                    vec![(name, Artifact::Files(texts.chain(binaries).collect()))]
                } else {
                    texts.map(|(key, text)| (format!("{name}/{key}"), Artifact::file(text))).collect()
                };
                for (origin, artifact) in artifacts {
                    let mut service = publisher.require(artifact).await;
                    budget.admit(&mut service)?;
                    found.push(Found { origin: format!("{namespace}/{origin}"), service });
                }
            }
        }
        Ok(found)
    }
}
