//! What the Automation Broker left in its namespace. Nothing here changes it.

use broker_core::{Fault, Values};
use client_kubernetes::{Cluster, Method, Step, escape};
use format_json::items;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::OldRecords;

const API_VERSION: &str = "automationbroker.io/v1alpha1";
const CONCURRENT_READS: usize = 16;

/// The Automation Broker's namespace.
pub struct Predecessor<'a> {
    /// The cluster.
    pub cluster: &'a Cluster,
    /// The namespace.
    pub namespace: &'a str,
}

impl Predecessor<'_> {
    async fn list(&self, query: &str) -> Result<Vec<Value>, Fault> {
        let path = format!("/apis/{API_VERSION}/namespaces/{}/{query}", escape(self.namespace));
        let listed = self
            .cluster
            .call(Method::GET, &path, None)
            .await
            .step("reading the Automation Broker's records")
            .map_err(Fault::from)?;
        Ok(items(&listed["items"]).to_vec())
    }

    /// Whether it holds any instance as a resource.
    pub async fn has_instances(&self) -> Result<bool, Fault> {
        let is_served = self.cluster.kinds(API_VERSION).await.map_err(Fault::from)?.contains_key("BundleInstance");
        Ok(is_served && !self.list("bundleinstances?limit=1").await?.is_empty())
    }

    /// The records from etcd, or else those in the cluster, with their credentials and state.
    pub async fn read(&self, from_etcd: Option<OldRecords>) -> Result<OldRecords, Fault> {
        let mut records = match from_etcd {
            Some(records) => records,
            None => self.records().await?,
        };
        self.attach_to(&mut records).await?;
        Ok(records)
    }

    /// The records that it holds as resources.
    async fn records(&self) -> Result<OldRecords, Fault> {
        let (bundles, instances, bindings) =
            tokio::try_join!(self.list("bundles"), self.list("bundleinstances"), self.list("bundlebindings"))?;
        Ok(OldRecords::from_resources(&bundles, &instances, &bindings))
    }

    /// Adds the credentials and state, which are in the cluster whichever store held the records.
    async fn attach_to(&self, records: &mut OldRecords) -> Result<(), Fault> {
        let (secrets, maps) =
            (&self.cluster.within::<Secret>(self.namespace), &self.cluster.within::<ConfigMap>(self.namespace));
        let read = |id: String| async move {
            let both = futures::future::try_join(
                secrets.get_opt(&escape(&id)),
                maps.get_opt(&format!("{}-state", escape(&id))),
            )
            .await;
            both.step(format_args!("reading the credentials and state of {id}"))
                .map(|both| (id, both))
                .map_err(Fault::from)
        };
        let found: Vec<_> =
            futures::stream::iter(records.ids()).map(read).buffered(CONCURRENT_READS).try_collect().await?;
        for (id, (secret, map)) in found {
            let credentials = secret.and_then(|secret| secret.data?.remove("credentials"));
            let state: Values = map.and_then(|map| map.data).into_iter().flatten().collect();
            records.attach(&id, credentials.as_ref().map(|bytes| &bytes.0[..]), state);
        }
        Ok(())
    }
}
