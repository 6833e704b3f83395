//! One broker's place in one cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use broker_core::{Fault, Service, SharedReads};
use client_kubernetes::{Cluster, Step};
use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::core::PartialObjectMeta;
use quick_cache::sync::Cache;

use crate::{Distribution, fault};

/// Marks all that one broker makes, with that broker's id.
pub(crate) const BROKER_LABEL: &str = "chandler.io/broker";
/// Marks all that one operation makes for itself, with that operation's id.
pub(crate) const OPERATION_LABEL: &str = "chandler.io/operation";
const REMEMBERED_OPERATIONS: usize = 1024;

/// Which sandboxes stay for a day, without their secrets, to be looked at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// None.
    Never,
    /// Those of failed runs.
    OnError,
    /// All.
    Always,
}

/// How services are run.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The broker's own namespace, which holds the secrets named here.
    pub namespace: String,
    /// The ClusterRole that a run has in its sandbox and its target namespace.
    pub role: String,
    /// Other ClusterRoles, by service name.
    pub roles: BTreeMap<String, String>,
    /// Secrets to mount, by service name.
    pub associated_secrets: BTreeMap<String, Vec<String>>,
    /// Secrets with which nodes pull bundle images.
    pub pull_secrets: Vec<String>,
    /// `Always`, `IfNotPresent` or `Never`.
    pub pull_policy: String,
    /// The pod's resource requests.
    pub requests: BTreeMap<String, String>,
    /// The pod's resource limits.
    pub limits: BTreeMap<String, String>,
    /// Labels of the nodes that may run bundles.
    pub node_selector: BTreeMap<String, String>,
    /// How long a run may take, from the creation of its pod.
    pub deadline: Duration,
    /// More environment variables, such as proxy settings. They reach the pod through a Secret.
    pub environment: BTreeMap<String, String>,
    /// Which sandboxes to keep.
    pub keep: Keep,
    /// The resource of `automationbroker.io` whose `create` lets a user order any service.
    pub access_rule: String,
    /// System namespaces that are targets nevertheless. A final `*` matches any ending.
    pub allowed_system_namespaces: Vec<String>,
}

impl Settings {
    /// The defaults, for a broker that lives in `namespace`.
    pub fn new(namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            role: "edit".to_owned(),
            roles: BTreeMap::new(),
            associated_secrets: BTreeMap::new(),
            pull_secrets: Vec::new(),
            pull_policy: "IfNotPresent".to_owned(),
            requests: [("cpu", "10m"), ("memory", "32Mi")]
                .map(|(name, amount)| (name.to_owned(), amount.to_owned()))
                .into(),
            limits: BTreeMap::new(),
            node_selector: BTreeMap::new(),
            deadline: Duration::from_secs(3600),
            environment: BTreeMap::new(),
            keep: Keep::Never,
            access_rule: "access".to_owned(),
            allowed_system_namespaces: Vec::new(),
        }
    }

    pub(crate) fn role_of(&self, service: &Service) -> &str {
        self.roles.get(&service.offering.name).unwrap_or(&self.role)
    }

    pub(crate) fn secrets_of(&self, service: &Service) -> &[String] {
        self.associated_secrets.get(&service.offering.name).map_or(&[], Vec::as_slice)
    }
}

/// What the runners and the authorizer of one broker share.
pub struct Site {
    pub(crate) cluster: Cluster,
    /// Which kind of cluster it is.
    pub distribution: Arc<dyn Distribution>,
    /// How services are run.
    pub settings: Settings,
    pub(crate) broker_id: String,
    /// The broker's own user name.
    pub(crate) user: String,
    namespaces: SharedReads<Result<Option<PartialObjectMeta<Namespace>>, Fault>>,
    /// By namespace: the pods that its network policies isolate.
    pub(crate) isolated_pods: SharedReads<Result<Vec<Option<LabelSelector>>, Fault>>,
    /// Operations that needed no network policy, until they are cleaned up.
    pub(crate) without_policies: Cache<String, ()>,
}

impl Site {
    /// Checks that the cluster answers. `broker_id` tells this broker's objects from another's.
    pub async fn new(
        cluster: Cluster,
        distribution: Arc<dyn Distribution>,
        settings: Settings,
        broker_id: &str,
    ) -> Result<Arc<Self>, Fault> {
        let user = cluster.whoami().await.map_err(fault)?.name;
        Ok(Arc::new(Self {
            cluster,
            distribution,
            settings,
            broker_id: broker_id.to_owned(),
            user,
            namespaces: SharedReads::default(),
            isolated_pods: SharedReads::default(),
            without_policies: Cache::new(REMEMBERED_OPERATIONS),
        }))
    }

    /// `None` if it is terminating or gone.
    pub(crate) async fn open_namespace(&self, name: &str) -> Result<Option<PartialObjectMeta<Namespace>>, Fault> {
        let read = || async {
            let found = self.cluster.all::<Namespace>().get_metadata_opt(name).await;
            found.step(format_args!("reading namespace {name}")).map_err(fault)
        };
        Ok(self.namespaces.get(name, read).await?.filter(|namespace| namespace.metadata.deletion_timestamp.is_none()))
    }

    /// Selects what this broker's operations made for themselves.
    pub(crate) fn selector(&self) -> String {
        format!("{BROKER_LABEL}={},{OPERATION_LABEL}", self.broker_id)
    }
}
