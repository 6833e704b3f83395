//! Untyped objects of any kind: checking, applying, waiting for and removing a set of them.

mod acceptance;
mod apply;
mod check;
mod credentials;
mod diagnosis;
mod expose;
mod inspection;
mod kstatus;
mod legacy;
mod patch;
mod readiness;
mod removal;
mod roles;
mod selection;
mod shapes;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

pub use apply::Report;
pub use apply::Undo;
use broker_core::lock;
pub use check::Plan;
use client_kubernetes::{Cluster, Error, Kind, Method, Step, patiently};
pub use credentials::bind_results;
pub use credentials::{exposed, freeze_exposed};
use format_json::text;
pub use inspection::Inspection;
pub use legacy::{is_retired, modernize};
pub use selection::Selection;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use shapes::{Trigger, containers, group, is, name, pod_spec, project_as, title, triggers};

use crate::Distribution;
pub use crate::distribution::Adapted;

/// Marks an object with the id of whoever made it. Nothing without it is changed or deleted.
const OWNER_LABEL: &str = "chandler.io/owner";
const CONCURRENT_CALLS: usize = 16;

impl Adapted {
    /// Adds a note about an object.
    pub fn note(&mut self, object: &Value, note: impl std::fmt::Display) {
        self.notes.push(format!("{}: {note}", title(object)));
    }
}

/// Names an object. This is part of the storage format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reference {
    api_version: String,
    kind: String,
    /// Empty for a cluster-scoped object.
    namespace: String,
    name: String,
}

impl Reference {
    /// Names an object of a namespace.
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let [api_version, kind, namespace, name] = [api_version, kind, namespace, name].map(str::to_owned);
        Self { api_version, kind, namespace, name }
    }

    fn to(object: &Value) -> Self {
        let fields =
            [&object["apiVersion"], &object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
        let [api_version, kind, namespace, name] = fields.map(text);
        Self::new(api_version, kind, namespace, name)
    }

    /// An object is the same in every version of its group, and a Project is a Namespace.
    fn identity(&self) -> [&str; 4] {
        match (shapes::group_of(&self.api_version), self.kind.as_str()) {
            ("project.openshift.io", "Project") => ["", "Namespace", "", &self.name],
            (group, kind) => [group, kind, &self.namespace, &self.name],
        }
    }

    /// Those of `all` that are not among `others`.
    pub fn except(all: &[Self], others: &[Self]) -> Vec<Self> {
        let others: std::collections::HashSet<_> = others.iter().map(Self::identity).collect();
        all.iter().filter(|reference| !others.contains(&reference.identity())).cloned().collect()
    }

    /// Objects are made in this order, so that what they refer to is there, and removed in reverse.
    fn stage(&self) -> u8 {
        match self.kind.as_str() {
            "Namespace" | "Project" | "CustomResourceDefinition" => 0,
            "LimitRange" | "ResourceQuota" | "NetworkPolicy" | "Role" | "ClusterRole" | "ServiceAccount" => 1,
            "Secret"
            | "ConfigMap"
            | "PersistentVolumeClaim"
            | "ImageStream"
            | "RoleBinding"
            | "ClusterRoleBinding"
            | "Service" => 2,
            // An operator must outlive its resources, or nothing removes their finalizers.
            _ if self.identity()[0].contains('.') && !self.identity()[0].ends_with(".openshift.io") => 4,
            _ => 3,
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// One owner's objects in a cluster.
pub struct Objects {
    cluster: Cluster,
    distribution: Arc<dyn Distribution>,
    /// Where objects that name no namespace go.
    namespace: String,
    owner: String,
    is_confined: bool,
    discovered: Mutex<HashMap<String, Arc<HashMap<String, Kind>>>>,
    namespaced: OnceLock<Vec<(String, Kind)>>,
}

impl Objects {
    /// `owner` is a label value that no other owner has.
    pub fn new(cluster: Cluster, distribution: Arc<dyn Distribution>, namespace: String, owner: String) -> Self {
        Self {
            cluster,
            distribution,
            namespace,
            owner,
            is_confined: false,
            discovered: Mutex::default(),
            namespaced: OnceLock::new(),
        }
    }

    /// Takes only objects of its own namespace, with rights that were granted a moment ago.
    pub(crate) fn confined(self) -> Self {
        Self { is_confined: true, ..self }
    }

    fn owns(&self, live: &Value) -> bool {
        live["metadata"]["labels"][OWNER_LABEL] == self.owner
    }

    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        let known = lock(&self.discovered).get(api_version).cloned();
        let kinds = match known {
            Some(kinds) => kinds,
            None => Arc::new(self.cluster.kinds(api_version).await?),
        };
        lock(&self.discovered).insert(api_version.to_owned(), kinds.clone());
        Ok(kinds.get(kind).cloned())
    }

    /// Where an object that was made earlier is now. An upgrade may have retired its version.
    async fn locate(&self, reference: &Reference) -> Result<Option<String>, Error> {
        let mut kind = self.kind(&reference.api_version, &reference.kind).await?;
        if kind.is_none()
            && let Some(version) = self.cluster.preferred_version(shapes::group_of(&reference.api_version)).await?
        {
            kind = self.kind(&version, &reference.kind).await?;
        }
        Ok(kind.map(|kind| kind.path(&reference.namespace, &reference.name)))
    }

    async fn call(&self, step: String, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Error> {
        let call = || self.cluster.call(method.clone(), path, body);
        // Only a read waits for a new right: a write can be forbidden for good reasons, such as a quota.
        if self.is_confined && method == Method::GET { patiently(step, call).await } else { call().await.step(step) }
    }

    async fn read(&self, what: impl std::fmt::Display, path: &str) -> Result<Option<Value>, Error> {
        match self.call(format!("reading {what}"), Method::GET, path, None).await {
            Err(error) if error.has_code(404) => Ok(None),
            live => live.map(Some),
        }
    }

    /// The object and its path, if it exists and is still ours.
    async fn read_own(&self, reference: &Reference) -> Result<Option<(String, Value)>, Error> {
        let Some(path) = self.locate(reference).await? else { return Ok(None) };
        Ok(self.read(reference, &path).await?.filter(|live| self.owns(live)).map(|live| (path, live)))
    }
}

/// Does `work` for each item, several at once. None is dropped midway, so every effect is known.
async fn for_all<T, R, F: Future<Output = R>>(items: impl IntoIterator<Item = T>, work: impl FnMut(T) -> F) -> Vec<R> {
    use futures::StreamExt;
    let pending: Vec<_> = items.into_iter().map(work).collect();
    futures::stream::iter(pending).buffered(CONCURRENT_CALLS).collect().await
}
