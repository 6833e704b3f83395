//! Removing sandboxes: after their operation, or as orphans.

use std::{collections::HashSet, fmt::Debug};

use broker_core::{Fault, Finished, Ledger};
use client_kubernetes::{Error, Step, delete};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        core::v1::{ConfigMap, Namespace, Secret, ServiceAccount},
        networking::v1::NetworkPolicy,
        rbac::v1::RoleBinding,
    },
};
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta},
};
use serde::de::DeserializeOwned;

use super::Sandbox;
use crate::{Keep, Site, fault, site::OPERATION_LABEL};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

impl Sandbox<'_> {
    /// Removes the sandbox and its rights. It tries every part, even when one fails.
    pub async fn remove(&self, finished: &Finished) -> Result<(), Fault> {
        let (cluster, target) = (&self.site.cluster, &finished.target);
        let keep = self.site.settings.keep == Keep::Always
            || (self.site.settings.keep == Keep::OnError && !finished.succeeded);
        let policies = self.close_network(&target.namespace);
        let tenant = async {
            match finished.instance_removed && target.dedicated {
                true => delete::<Namespace>(&cluster.all(), &target.namespace).await,
                false => Ok(()),
            }
        };
        let binding = async { delete::<RoleBinding>(&cluster.within(&target.namespace), &self.name).await };
        let (binding, policies, sandbox, tenant) = tokio::join!(binding, policies, self.dispose(keep), tenant);
        binding.and(policies).and(sandbox).and(tenant).map_err(fault)
    }

    /// A kept sandbox loses its Secrets, its saved state and its account. One that cannot lose them is not kept.
    async fn dispose(&self, keep: bool) -> Result<(), Error> {
        if keep {
            let (now, all) = (DeleteParams::default(), ListParams::default());
            let secrets = self.api::<Secret>().delete_collection(&now, &all).await;
            let state = self.api::<ConfigMap>().delete_collection(&now, &all).await;
            if secrets.is_ok() && state.is_ok() && delete::<ServiceAccount>(&self.api(), &self.name).await.is_ok() {
                return Ok(());
            }
        }
        delete::<Namespace>(&self.site.cluster.all(), &self.name).await
    }
}

async fn ours<K>(site: &Site) -> Result<Vec<ObjectMeta>, Fault>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let listed = site.cluster.all::<K>().list_metadata(&ListParams::default().labels(&site.selector())).await;
    let listed = listed.step(format_args!("listing {}", K::plural(&()))).map_err(fault)?;
    Ok(listed
        .into_iter()
        .filter(|object| object.meta().deletion_timestamp.is_none())
        .map(|object| object.metadata)
        .collect())
}

fn orphaned<'a>(object: &'a ObjectMeta, unfinished: &HashSet<String>) -> Option<&'a str> {
    object
        .labels
        .as_ref()?
        .get(OPERATION_LABEL)
        .filter(|operation| !unfinished.contains(*operation))
        .map(String::as_str)
}

/// Deletes the orphans among `objects` that are in a target namespace. The rest go with their sandbox.
async fn delete_grants<K>(site: &Site, objects: &[ObjectMeta], unfinished: &HashSet<String>) -> Result<(), Error>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + ResourceExt + Clone + Debug + DeserializeOwned,
{
    let mut result = Ok(());
    for object in objects {
        let (Some(operation), Some(namespace), Some(name)) =
            (orphaned(object, unfinished), &object.namespace, &object.name)
        else {
            continue;
        };
        if *namespace != Sandbox::new(site, operation).name {
            result = result.and(delete::<K>(&site.cluster.within(namespace), name).await);
        }
    }
    result
}

/// Removes what carries this broker's label and belongs to no unfinished operation.
///
/// Dedicated namespaces are never swept: they hold data, and a restored backup may not know them.
pub(crate) async fn sweep(site: &Site, ledger: &dyn Ledger) -> Result<(), Fault> {
    let (namespaces, bindings, policies) =
        tokio::try_join!(ours::<Namespace>(site), ours::<RoleBinding>(site), ours::<NetworkPolicy>(site))?;
    let unfinished = ledger.unfinished().await?;
    let mut result = delete_grants::<RoleBinding>(site, &bindings, &unfinished).await;
    result = result.and(delete_grants::<NetworkPolicy>(site, &policies, &unfinished).await);
    for namespace in &namespaces {
        let Some(operation) = orphaned(namespace, &unfinished) else { continue };
        let is_recent = namespace
            .creation_timestamp
            .as_ref()
            .is_some_and(|made| Timestamp::now().duration_since(made.0) < KEPT_FOR);
        result =
            result.and(Sandbox::new(site, operation).dispose(site.settings.keep != Keep::Never && is_recent).await);
    }
    result.map_err(fault)
}
