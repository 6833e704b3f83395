//! Calls to a Kubernetes API server that are safe to repeat, and reviews of tokens and rights.
//!
//! ```no_run
//! # async fn example() -> Result<(), client_kubernetes::Error> {
//! let cluster = client_kubernetes::Cluster::connect().await?;
//! let namespaces = cluster.all::<k8s_openapi::api::core::v1::Namespace>();
//! client_kubernetes::delete(&namespaces, "scratch").await?;
//! # Ok(())
//! # }
//! ```

mod calls;
mod error;
mod inventory;
mod reviews;
mod transport;
mod untyped;

use std::time::Duration;

pub use calls::{create, delete, ensure, patiently};
pub use error::{Error, Step};
pub use http::Method;
use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Config, Resource};
pub use reviews::Subject;
pub use untyped::{Kind, escape};

const CALL_TIMEOUT: Duration = Duration::from_secs(35);
/// Longer than the five minutes after which the server ends a watch itself.
const WATCH_TIMEOUT: Duration = Duration::from_secs(320);

/// A connection to one cluster.
#[derive(Clone)]
pub struct Cluster {
    calls: Client,
    watches: Client,
}

impl Cluster {
    /// Connects as the pod's service account, or else by `$KUBECONFIG` or `~/.kube/config`.
    pub async fn connect() -> Result<Self, Error> {
        let config = match Config::incluster() {
            Ok(config) => config,
            Err(_) => Config::infer().await.map_err(kube::Error::InferConfig).step("finding the cluster")?,
        };
        Self::with_config(config)
    }

    /// Connects as kubectl would: by a context of the kubeconfig, or else as the pod's service account.
    pub async fn connect_as_user(context: Option<String>) -> Result<Self, Error> {
        let config = match context {
            None => Config::infer().await.map_err(kube::Error::InferConfig),
            context => {
                let options = kube::config::KubeConfigOptions { context, ..Default::default() };
                Config::from_kubeconfig(&options).await.map_err(kube::Error::InferKubeconfig)
            }
        };
        Self::with_config(config.step("finding the cluster")?)
    }

    /// Connects with a given configuration.
    pub fn with_config(config: Config) -> Result<Self, Error> {
        let client = |patience| transport::client(config.clone(), patience).step("preparing the cluster client");
        Ok(Self::with_clients(client(CALL_TIMEOUT)?, client(WATCH_TIMEOUT)?))
    }

    /// Uses clients of your own. The second must tolerate minutes of silence.
    pub fn with_clients(calls: Client, watches: Client) -> Self {
        Self { calls, watches }
    }

    /// The client for ordinary calls.
    pub fn client(&self) -> Client {
        self.calls.clone()
    }

    /// The client for watches.
    pub fn watch_client(&self) -> Client {
        self.watches.clone()
    }

    /// Objects of one kind in the whole cluster.
    pub fn all<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client())
    }

    /// Objects of one kind in a namespace.
    pub fn within<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client(), namespace)
    }
}
