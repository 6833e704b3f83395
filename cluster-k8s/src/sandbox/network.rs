//! Lets a sandbox reach the pods of a target namespace that has network policies.

use client_kubernetes::{create, patiently};
use k8s_openapi::{
    api::networking::v1::{NetworkPolicy, NetworkPolicySpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{Api, api::ListParams};
use serde_json::json;

use super::Sandbox;
use crate::{Stop, object, site::OPERATION_LABEL};

impl Sandbox<'_> {
    /// A policy isolates each pod that it selects, so ours select only pods that are isolated already.
    pub(crate) async fn open_network(&self, target: &str) -> Result<(), Stop> {
        let api = self.site.cluster.within::<NetworkPolicy>(target);
        let selectors = self.site.isolated_pods.get(target, || isolated_pods(&api)).await?;
        for (index, selector) in selectors.iter().enumerate() {
            let sandbox = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}}});
            let policy = object(json!({
                "metadata": self.metadata(&format!("{}-{index}", self.name)),
                "spec": {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": [{"from": [sandbox]}]},
            }))?;
            match create(&api, &policy).await {
                Err(error) if !error.is_namespace_closed() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }
}

/// The distinct selectors of a namespace's own ingress policies.
async fn isolated_pods(api: &Api<NetworkPolicy>) -> Result<Vec<Option<LabelSelector>>, Stop> {
    let theirs = ListParams::default().labels(&format!("!{OPERATION_LABEL}"));
    let isolates =
        |spec: &NetworkPolicySpec| spec.policy_types.iter().flatten().any(|direction| direction == "Ingress");
    let policies = patiently("listing network policies", || api.list(&theirs)).await?;
    let mut selectors = Vec::new();
    for spec in policies.into_iter().filter_map(|policy| policy.spec).filter(isolates) {
        if !selectors.contains(&spec.pod_selector) {
            selectors.push(spec.pod_selector);
        }
    }
    Ok(selectors)
}
