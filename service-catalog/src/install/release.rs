//! Letting go of every object, for a cluster that is to be without a controller.

use std::time::Duration;

use broker_core::{AUDIT_TARGET, During, Fault};
use client_kubernetes::{Cluster, Step};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    api::{Patch, PatchParams},
    core::Request,
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::webhooks::ORDERED;
use crate::{
    api::{FINALIZER, Key, Kind, options},
    runtime::{Header, Lease, Objects},
};

const STEP: &str = "removing the catalog's finalizers";
const LEASE_PATIENCE: Duration = Duration::from_secs(60);
const WRITES_AT_ONCE: usize = 8;

/// Removes the catalog's finalizer from every object, so that no deletion waits for a controller that is gone.
///
/// No broker is called, and the next controller puts the finalizers back. It fails while one leads in `namespace`.
pub async fn release(cluster: &Cluster, namespace: &str) -> Result<(), Fault> {
    let lease = Lease::new(cluster, namespace, "release");
    let since = tokio::time::timeout(LEASE_PATIENCE, lease.acquire()).await;
    let since =
        since.map_err(|_| Fault::new(format!("cannot take the Lease in {namespace}; stop the controller first")))?;
    let result = tokio::select! {
        () = lease.hold(since) => Err(Fault::new(format!("{STEP}: lost the Lease"))),
        result = release_all(Objects::new(cluster.clone())) => result,
    };
    lease.release().await;
    result
}

async fn release_all(objects: Objects) -> Result<(), Fault> {
    for kind in Kind::DEFINED.into_iter().filter(|kind| ORDERED.contains(&kind.family)) {
        let found: Vec<Header> = objects.list(kind, None, &[]).await.during(STEP)?;
        let writes = stream::iter(found).map(|object| release_one(&objects, kind, object));
        writes.buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    }
    Ok(())
}

async fn release_one(objects: &Objects, kind: Kind, Header { metadata }: Header) -> Result<(), Fault> {
    let mut finalizers = metadata.finalizers.unwrap_or_default();
    if finalizers.extract_if(.., |name| name == FINALIZER).count() == 0 {
        return Ok(());
    }
    let key = Key::new(kind.family, metadata.namespace.as_deref(), &metadata.name.unwrap_or_default());
    let patch = Patch::Merge(json!({"metadata": {
        "resourceVersion": metadata.resource_version,
        "finalizers": finalizers,
        "annotations": {options::RELEASED: "true"},
    }}));
    // With no field manager this is a removal by hand, which needs no admission.
    let request = Request::new(kind.path(key.namespace.as_deref())).patch(&key.name, &PatchParams::default(), &patch);
    let patched = objects.cluster.client().request::<IgnoredAny>(request.during(STEP)?).await;
    match patched.step(format_args!("writing {key}")) {
        Err(error) if error.has_code(404) => return Ok(()),
        patched => patched.during(STEP)?,
    };
    if metadata.deletion_timestamp.is_some() {
        tracing::info!(target: AUDIT_TARGET, object = %key, "its deletion was cut short, so its broker may still have it");
    }
    Ok(())
}
