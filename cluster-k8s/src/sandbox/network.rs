//! Lets a sandbox reach the pods of a target namespace that has network policies.

use broker_core::Fault;
use client_kubernetes::{Error, Step, create, patiently};
use k8s_openapi::{
    api::networking::v1::{NetworkPolicy, NetworkPolicySpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    Api,
    api::{DeleteParams, ListParams},
};
use serde_json::json;

use super::Sandbox;
use crate::{object, site::OPERATION_LABEL};

impl Sandbox<'_> {
    /// A policy isolates each pod that it selects, so ours select only pods that are isolated already.
    pub(crate) async fn open_network(&self, target: &str) -> Result<(), Fault> {
        let api = self.site.cluster.within::<NetworkPolicy>(target);
        let selectors = self.site.isolated_pods.get(target, || isolated_pods(&api)).await?;
        match selectors.is_empty() {
            true => self.site.without_policies.insert(self.operation.to_owned(), ()),
            false => drop(self.site.without_policies.remove(self.operation)),
        }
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

    /// If only an earlier attempt needed policies, those are left to the sweep.
    pub(super) async fn close_network(&self, target: &str) -> Result<(), Error> {
        if self.site.without_policies.remove(self.operation).is_some() {
            return Ok(());
        }
        let ours = ListParams::default().labels(&format!("{OPERATION_LABEL}={}", self.operation));
        let api = self.site.cluster.within::<NetworkPolicy>(target);
        api.delete_collection(&DeleteParams::default(), &ours).await.step("deleting network policies").map(drop)
    }
}

/// The distinct selectors of a namespace's own ingress policies.
async fn isolated_pods(api: &Api<NetworkPolicy>) -> Result<Vec<Option<LabelSelector>>, Fault> {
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
