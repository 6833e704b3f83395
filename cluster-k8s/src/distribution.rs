//! What differs between OpenShift and Kubernetes.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use broker_core::Fault;
use client_kubernetes::{Cluster, Error, Subject};
use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::Value;

/// Objects after a conversion, and what their user should know of it.
#[derive(Debug, Default)]
pub struct Adapted {
    /// The objects.
    pub objects: Vec<Value>,
    /// Each change that may matter.
    pub notes: Vec<String>,
}

/// What a namespace is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// One run of a bundle, under the strictest pod security.
    Sandbox,
    /// The workloads of one instance.
    Tenant,
}

/// A namespace to be made.
#[derive(Debug, Clone)]
pub struct NewNamespace {
    /// Its name.
    pub name: String,
    /// Labels that it must have from the start, or it could be lost track of.
    pub labels: BTreeMap<String, String>,
    /// What it is for.
    pub purpose: Purpose,
}

/// One verb on one resource. An empty `subresource` or `name` means none.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the fields are those of RBAC")]
pub struct Right {
    pub verb: String,
    pub group: String,
    pub resource: String,
    pub subresource: String,
    pub name: String,
}

impl Right {
    /// Every right that `rules` give in a namespace.
    pub fn all_in(rules: &[PolicyRule]) -> BTreeSet<Self> {
        let mut rights = BTreeSet::new();
        for rule in rules {
            let names = rule.resource_names.clone().filter(|names| !names.is_empty()).unwrap_or(vec![String::new()]);
            let resources =
                rule.resources.iter().flatten().map(|resource| resource.split_once('/').unwrap_or((resource, "")));
            for (resource, subresource) in resources {
                for (group, name) in
                    rule.api_groups.iter().flatten().flat_map(|group| names.iter().map(move |name| (group, name)))
                {
                    let [group, resource, subresource, name] = [group.as_str(), resource, subresource, name];
                    rights.extend(rule.verbs.iter().map(|verb| Self {
                        verb: verb.clone(),
                        group: group.into(),
                        resource: resource.into(),
                        subresource: subresource.into(),
                        name: name.into(),
                    }));
                }
            }
        }
        rights
    }
}

/// Whether a cluster is a full OpenShift. Routes alone are also found on plain Kubernetes.
pub async fn is_openshift(cluster: &Cluster) -> Result<bool, Error> {
    Ok(cluster.kinds("project.openshift.io/v1").await?.contains_key("Project"))
}

/// One kind of cluster. Where a call takes an `actor`, it reads with that connection's rights.
#[async_trait]
pub trait Distribution: Send + Sync {
    /// What bundles get as their `cluster` variable.
    fn name(&self) -> &'static str;

    /// Makes a namespace, unless one of that name exists.
    async fn create_namespace(&self, namespace: NewNamespace) -> Result<(), Error>;

    /// The user and group id to give a pod whose image has this `USER`, unless the cluster picks them.
    fn pod_ids(&self, image_user: &str) -> Option<(i64, i64)>;

    /// Whether `subject` has every right in `rules` in a namespace.
    async fn has_rights(&self, subject: &Subject, namespace: &str, rules: &[PolicyRule]) -> Result<bool, Error>;

    /// The image that `STREAM:TAG` of a namespace stands for.
    async fn resolve_image(&self, actor: &Cluster, namespace: &str, tag: &str) -> Result<Option<String>, Error>;

    /// Objects written for OpenShift, as this cluster can take them in `namespace`. A Route thus
    /// becomes whatever exposes a service here, and keeps the values of its `expose-` annotations.
    async fn adapt(&self, actor: &Cluster, namespace: &str, objects: Vec<Value>) -> Result<Adapted, Fault>;
}
