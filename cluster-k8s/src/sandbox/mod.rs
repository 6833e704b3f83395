//! The namespace, service account and rights of one operation.
//!
//! Every name derives from the operation's id, so each step can be repeated by any replica.

mod network;
mod removal;

use std::collections::BTreeMap;

use broker_core::{Action, During, Fault, Job};
use client_kubernetes::create;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{core::v1::ServiceAccount, rbac::v1::RoleBinding},
};
use kube::{Api, Resource, api::ObjectMeta};
pub(crate) use removal::sweep;
use serde_json::{Value, json};

use crate::{
    NewNamespace, Purpose, Site, object,
    objects::Objects,
    site::{BROKER_LABEL, OPERATION_LABEL},
};

/// What the broker and the run both have in the sandbox, whatever role the run has in its target.
/// The broker grants it to itself there, so that it needs no standing right to any Secret or pod.
pub(crate) const WORKING_ROLE: &str = "edit";

/// The namespace, service account and rights of one operation. Each call can be repeated by any replica.
pub struct Sandbox<'a> {
    /// The broker's place in the cluster.
    pub site: &'a Site,
    operation: &'a str,
    /// The name of the namespace, and of the service account and role bindings.
    pub name: String,
}

impl<'a> Sandbox<'a> {
    /// That of the operation with this id. Nothing is made until it is opened.
    pub fn new(site: &'a Site, operation: &'a str) -> Self {
        Self { site, operation, name: format!("bundle-{operation}") }
    }

    /// The sandbox's objects of one kind.
    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        self.site.cluster.within(&self.name)
    }

    fn labels(&self) -> BTreeMap<String, String> {
        [(BROKER_LABEL, self.site.broker_id.as_str()), (OPERATION_LABEL, self.operation)]
            .map(|(k, v)| (k.to_owned(), v.to_owned()))
            .into()
    }

    /// Our labels, and those of the Automation Broker.
    pub(crate) fn labels_for(&self, job: &Job) -> BTreeMap<String, String> {
        let service = job.service.offering.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let service = service[..service.len().min(63)].trim_matches(['-', '_']);
        let classic =
            [("bundle-fqname", service), ("bundle-action", job.action.name()), ("bundle-pod-name", &self.name)];
        self.labels().into_iter().chain(classic.map(|(k, v)| (k.to_owned(), v.to_owned()))).collect()
    }

    /// The metadata for an object in the sandbox.
    pub fn metadata(&self, name: &str) -> ObjectMeta {
        ObjectMeta { name: Some(name.to_owned()), labels: Some(self.labels()), ..Default::default() }
    }

    fn binding(&self, name: &str, role: &str, others: Option<Value>) -> Result<RoleBinding, Fault> {
        let account = json!({"kind": "ServiceAccount", "name": self.name, "namespace": self.name});
        object(json!({
            "metadata": self.metadata(name),
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": std::iter::once(account).chain(others).collect::<Value>(),
        }))
    }

    /// Makes the sandbox, after which the broker can create objects in it.
    async fn create(&self, job: &Job) -> Result<(), Fault> {
        let namespace =
            NewNamespace { name: self.name.clone(), labels: self.labels_for(job), purpose: Purpose::Sandbox };
        self.site.distribution.create_namespace(namespace).await?;
        let broker = json!({"kind": "User", "name": self.site.user, "apiGroup": "rbac.authorization.k8s.io"});
        create(&self.api(), &self.binding(&self.name, WORKING_ROLE, Some(broker))?).await?;
        let role = self.site.settings.role_of(&job.service);
        if role != WORKING_ROLE {
            create(&self.api(), &self.binding(&format!("{}-role", self.name), role, None)?).await?;
        }
        create(&self.api(), &ServiceAccount { metadata: self.metadata(&self.name), ..Default::default() }).await?;
        Ok(())
    }

    /// Gives the sandbox's account its role in the target. A delete does without, if that is closed.
    async fn grant(&self, job: &Job) -> Result<(), Fault> {
        let target = &job.target.namespace;
        if job.target.dedicated && job.action == Action::Provision {
            let labels = [(BROKER_LABEL.to_owned(), self.site.broker_id.clone())].into();
            self.site
                .distribution
                .create_namespace(NewNamespace { name: target.clone(), labels, purpose: Purpose::Tenant })
                .await?;
        }
        let binding = self.binding(&self.name, self.site.settings.role_of(&job.service), None)?;
        match create(&self.site.cluster.within(target), &binding).await {
            Err(error) if error.is_namespace_closed() && job.action.deletes() => Ok(()),
            Err(error) if error.is_namespace_closed() => {
                Err(Fault::permanent(format!("namespace {target} is terminating or gone")))
            }
            Err(error) => Err(error.into()),
            Ok(()) => Ok(()),
        }
    }

    /// Makes the sandbox and its rights, one call at a time: in a burst, each further one would cost a connection.
    pub async fn open(&self, job: &Job) -> Result<(), Fault> {
        self.create(job).await?;
        self.grant(job).await
    }

    /// The objects of one owner in the job's target, reached with the run's rights and no others.
    pub fn objects(&self, job: &Job, owner: String) -> Result<Objects, Fault> {
        let account =
            format!("system:serviceaccount:{0}:{0}", self.name).try_into().during("naming the sandbox's account")?;
        let (cluster, distribution) = (self.site.cluster.impersonating(account), self.site.distribution.clone());
        Ok(Objects::new(cluster, distribution, job.target.namespace.clone(), owner).confined())
    }

    /// Whether a namespace is terminating or gone.
    pub async fn is_closed(&self, namespace: &str) -> Result<bool, Fault> {
        Ok(self.site.open_namespace(namespace).await?.is_none())
    }
}
