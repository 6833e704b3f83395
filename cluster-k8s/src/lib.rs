//! What a broker does in the same way on Kubernetes and OpenShift: sandboxes, pods, sets of
//! objects, the user check, secrets and a store. What differs is behind [`Distribution`].
//!
//! ```no_run
//! # use std::sync::Arc;
//! # async fn example(distribution: Arc<dyn cluster_k8s::Distribution>, program: impl cluster_k8s::Program + 'static) -> Result<(), Box<dyn std::error::Error>> {
//! use broker_core::{Broker, store::{Keys, Vault}};
//! use cluster_k8s::{ClusterSecrets, ClusterStore, PodRunner, Settings, Site};
//!
//! let cluster = client_kubernetes::Cluster::connect().await?;
//! let store = ClusterStore::open(&cluster, "chandler", "main").await?;
//! let keys = Keys::new(Arc::new(ClusterSecrets::new(&cluster, "chandler")), "chandler-keys");
//! let vault = Vault::open(Arc::new(store), keys).await?;
//! let site = Site::new(cluster, distribution, Settings::new("chandler"), vault.broker_id()).await?;
//! let broker = Broker::builder(vault).runner("my-kind", PodRunner::new(site, program)).start().await?;
//! # Ok(())
//! # }
//! ```

mod authorizer;
mod config_maps;
mod distribution;
mod needs;
mod object_runner;
pub mod objects;
mod pods;
mod sandbox;
mod secrets;
mod site;
mod store;
#[cfg(feature = "suite")]
pub mod suite;

use std::time::Duration;

pub use authorizer::ClusterAuthorizer;
use broker_core::{Failure, Fault, Journal, Outcome};
pub use config_maps::ConfigMapSource;
pub use distribution::{Distribution, NewNamespace, Purpose, Right, is_openshift};
pub use object_runner::{Blueprint, Inventory, ObjectRunner};
pub use pods::{CONTAINER_NAME, Launch, PodRun, PodRunner, Program, REMARK_FILE, ResultFiles};
pub use sandbox::Sandbox;
pub use secrets::ClusterSecrets;
pub use site::{Keep, Settings, Site};
pub use store::ClusterStore;

/// For a call that is tried again even when the server refuses it.
fn fault(error: client_kubernetes::Error) -> Fault {
    Fault::new(error.to_string()).caused_by(error)
}

/// A permanent fault ends the operation, and any other has it tried again.
pub fn outcome_of(fault: Fault, failure: impl FnOnce(String) -> Failure) -> Result<Outcome, Fault> {
    if fault.is_permanent() { Ok(Err(failure(fault.to_string()))) } else { Err(fault) }
}

/// Resolves, with the reason, when a run must stop waiting. Its deadline began to run at the age `since`.
async fn until_stopped(journal: &dyn Journal, deadline: Duration, since: Duration) -> String {
    let left = since.saturating_add(deadline).saturating_sub(journal.age());
    match !left.is_zero() && tokio::time::timeout(left, journal.halted()).await.is_ok() {
        true => "a delete stopped it".to_owned(),
        false => format!("its deadline of {} s passed", deadline.as_secs()),
    }
}

/// Builds a typed object from JSON, which reads far better than nested structs.
fn object<K: serde::de::DeserializeOwned>(json: serde_json::Value) -> Result<K, Fault> {
    serde_json::from_value(json).map_err(|_| Fault::new(format!("cannot build a {}", std::any::type_name::<K>())))
}
