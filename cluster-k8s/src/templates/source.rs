//! Templates in ConfigMaps.

use async_trait::async_trait;
use broker_core::{
    Fault, Found, Source, SourceBudget,
    bundle::{BackgroundPublisher, Publisher},
};
use client_kubernetes::{Cluster, Step};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, api::ListParams};

use crate::fault;

const LABEL: &str = "chandler.io/template";

/// Yields a service for each key of each ConfigMap that has the label `chandler.io/template`.
pub struct ConfigMapSource {
    /// The cluster.
    pub cluster: Cluster,
    /// Where to look.
    pub namespaces: Vec<String>,
    /// How the templates are published.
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
            let maps = self.cluster.within::<ConfigMap>(namespace).list(&ListParams::default().labels(LABEL)).await;
            let maps = maps.step(format_args!("listing the ConfigMaps of {namespace}")).map_err(fault)?;
            for map in maps {
                let name = map.name_any();
                for (key, text) in map.data.into_iter().flatten() {
                    let mut service = publisher.template(text.into()).await;
                    budget.admit(&mut service)?;
                    found.push(Found { origin: format!("{namespace}/{name}/{key}"), service });
                }
            }
        }
        Ok(found)
    }
}
