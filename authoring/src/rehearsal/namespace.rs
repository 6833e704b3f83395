//! A rehearsal on a cluster, in a namespace of its own and with the user's rights.

use std::{collections::BTreeMap, time::Duration};

use broker_core::{During, Fault, async_trait, ids};
use client_kubernetes::Cluster;
use k8s_openapi::api::{
    core::v1::{Namespace, PersistentVolumeClaim, Secret},
    rbac::v1::RoleBinding,
};
use kube::api::ObjectMeta;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::Ground;

/// Controllers remove some objects a moment after others, without owning them.
const SETTLING_TIME: Duration = Duration::from_secs(10);
const TERMINATION_TIME: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(500);
/// What Kubernetes and OpenShift put in every namespace, some time after making it.
const FURNITURE: [&str; 11] = [
    "ConfigMap/kube-root-ca.crt",
    "ConfigMap/openshift-service-ca.crt",
    "ServiceAccount/default",
    "ServiceAccount/builder",
    "ServiceAccount/deployer",
    "Secret/default-dockercfg-*",
    "Secret/builder-dockercfg-*",
    "Secret/deployer-dockercfg-*",
    "RoleBinding/system:deployers",
    "RoleBinding/system:image-builders",
    "RoleBinding/system:image-pullers",
];

/// A namespace that is made for one rehearsal.
pub struct TestNamespace {
    cluster: Cluster,
    namespace: String,
    before: BTreeMap<String, bool>,
}

#[async_trait]
impl Ground for TestNamespace {
    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    async fn leftovers(&self) -> Result<Vec<String>, Fault> {
        let started = Instant::now();
        loop {
            let mut left = self.cluster.inventory(&self.namespace).await.during("looking for leftovers")?;
            left.retain(|name, _| !self.before.contains_key(name) && !broker_core::matches_any(&FURNITURE, name));
            let patience = if left.values().any(|is_going| *is_going) { TERMINATION_TIME } else { SETTLING_TIME };
            if left.is_empty() || started.elapsed() > patience {
                return Ok(left.into_keys().collect());
            }
            sleep(PAUSE).await;
        }
    }

    async fn remove_volumes_named_in(&self, remark: &str) -> Result<(), Fault> {
        let claims = self.cluster.within::<PersistentVolumeClaim>(&self.namespace);
        let listed = claims.list_metadata(&Default::default()).await.during("listing the volume claims")?;
        for name in listed.into_iter().filter_map(|claim| claim.metadata.name) {
            if remark.split([' ', ',']).any(|word| word == name) {
                client_kubernetes::delete(&claims, &name).await?;
            }
        }
        Ok(())
    }
}

impl TestNamespace {
    /// Makes it, and notes what it holds from the start.
    pub async fn create(cluster: Cluster) -> Result<Self, Fault> {
        let namespace = format!("chandler-test-{}", &ids::random()[..8]);
        let metadata = ObjectMeta { name: Some(namespace.clone()), ..ObjectMeta::default() };
        client_kubernetes::create(&cluster.all(), &Namespace { metadata, ..Namespace::default() }).await?;
        // The broker's rights let it grant `edit`, and without that nobody could see what a run leaves.
        let user = json!({"kind": "User", "name": cluster.whoami().await?.name});
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"});
        let grant = json!({"metadata": {"name": "tester"}, "roleRef": role, "subjects": [user]});
        client_kubernetes::ensure::<RoleBinding>(&cluster.within(&namespace), &grant).await?;
        let (secrets, all) = (cluster.within::<Secret>(&namespace), Default::default());
        client_kubernetes::patiently("looking at the test's namespace", || secrets.list_metadata(&all)).await?;
        let before = cluster.inventory(&namespace).await?;
        Ok(Self { cluster, namespace, before })
    }

    /// Starts to delete it.
    pub async fn remove(self) -> Result<(), Fault> {
        Ok(client_kubernetes::delete(&self.cluster.all::<Namespace>(), &self.namespace).await?)
    }
}
