//! [`Distribution`] for plain Kubernetes, which has no projects, routes or image streams.
//!
//! ```no_run
//! # async fn example() -> Result<(), client_kubernetes::Error> {
//! let cluster = client_kubernetes::Cluster::connect().await?;
//! let distribution = cluster_k8s_hack::Kubernetes::new(cluster, Default::default());
//! # Ok(())
//! # }
//! ```

mod convert;
mod discovery;
mod rights;

use async_trait::async_trait;
use broker_core::Fault;
use client_kubernetes::{Cluster, Error, Step, Subject, create, escape};
use cluster_k8s::{Distribution, NewNamespace, Purpose, objects::Adapted};
pub use convert::{Conversion, IngressController};
use k8s_openapi::api::{core::v1::Namespace, rbac::v1::PolicyRule};
use kube::api::ObjectMeta;
use serde_json::Value;

/// The uid of the user `apb` in the classic base image.
const DEFAULT_USER: i64 = 1001;

/// A plain Kubernetes cluster.
pub struct Kubernetes {
    cluster: Cluster,
    conversion: Conversion,
}

impl Kubernetes {
    /// Works with `cluster`.
    pub fn new(cluster: Cluster, conversion: Conversion) -> Self {
        Self { cluster, conversion }
    }
}

#[async_trait]
impl Distribution for Kubernetes {
    fn name(&self) -> &'static str {
        "kubernetes"
    }

    async fn create_namespace(&self, NewNamespace { name, mut labels, purpose }: NewNamespace) -> Result<(), Error> {
        // Most published services would not pass `restricted`. `baseline` still keeps them off the node.
        let profile = if purpose == Purpose::Sandbox { "restricted" } else { "baseline" };
        labels.insert("pod-security.kubernetes.io/enforce".to_owned(), profile.to_owned());
        let metadata = ObjectMeta { name: Some(name), labels: Some(labels), ..Default::default() };
        create(&self.cluster.all(), &Namespace { metadata, ..Default::default() }).await
    }

    /// `runAsNonRoot` needs a number. Images made for OpenShift give group 0 their files.
    fn pod_ids(&self, image_user: &str) -> Option<(i64, i64)> {
        let (user, group) = image_user.split_once(':').unwrap_or((image_user, ""));
        let id = |text: &str| text.parse::<i32>().ok().filter(|id| *id > 0).map(i64::from);
        Some((id(user).unwrap_or(DEFAULT_USER), id(group).unwrap_or(0)))
    }

    async fn has_rights(&self, subject: &Subject, namespace: &str, rules: &[PolicyRule]) -> Result<bool, Error> {
        rights::has_all(&self.cluster, subject, namespace, rules).await
    }

    async fn resolve_image(&self, _: &Cluster, namespace: &str, tag: &str) -> Result<Option<String>, Error> {
        Ok(self.conversion.mapped_image(namespace, tag))
    }

    async fn adapt(&self, actor: &Cluster, namespace: &str, objects: Vec<Value>) -> Result<Adapted, Fault> {
        let mut services = Vec::new();
        for (namespace, name) in convert::outside_services(&objects, namespace) {
            let path = format!("/api/v1/namespaces/{}/services/{}", escape(namespace), escape(name));
            services.extend(actor.read(&path).await.step(format_args!("reading Service {name}"))?);
        }
        let discovered = match objects.iter().any(convert::depends_on_controller) {
            true => discovery::discover(&self.cluster, &self.conversion).await?,
            false => Default::default(),
        };
        self.conversion.convert_with(objects, namespace, services, &discovered)
    }
}
