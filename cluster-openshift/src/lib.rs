//! [`Distribution`] for OpenShift, and the sources that only OpenShift has.
//!
//! ```no_run
//! # async fn example() -> Result<(), client_kubernetes::Error> {
//! let distribution = cluster_openshift::OpenShift::new(client_kubernetes::Cluster::connect().await?);
//! # Ok(())
//! # }
//! ```

mod sources;

use async_trait::async_trait;
use broker_core::Fault;
use client_kubernetes::{Cluster, Error, Subject};
use client_openshift::Client;
use cluster_k8s::{
    Distribution, NewNamespace, Right,
    objects::{self, Adapted},
};
use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::Value;
pub use sources::{ImageStreamSource, TemplateSource};

/// An OpenShift cluster.
pub struct OpenShift {
    client: Client,
}

impl OpenShift {
    /// Works with `cluster`.
    pub fn new(cluster: Cluster) -> Self {
        Self { client: Client::new(cluster) }
    }
}

fn covers(rule: &PolicyRule, right: &Right) -> bool {
    let has = |list: &[String], wanted: &str| list.iter().any(|item| item == "*" || item == wanted);
    let (resources, names) =
        (rule.resources.as_deref().unwrap_or_default(), rule.resource_names.as_deref().unwrap_or_default());
    let has_resource = match right.subresource.as_str() {
        "" => has(resources, &right.resource),
        sub => has(resources, &format!("{}/{sub}", right.resource)) || has(resources, &format!("*/{sub}")),
    };
    has(&rule.verbs, &right.verb)
        && has(rule.api_groups.as_deref().unwrap_or_default(), &right.group)
        && has_resource
        && (names.is_empty() || names.contains(&right.name))
}

#[async_trait]
impl Distribution for OpenShift {
    fn name(&self) -> &'static str {
        "openshift"
    }

    /// Security context constraints judge the pods, so there is no Pod Security label.
    async fn create_namespace(&self, namespace: NewNamespace) -> Result<(), Error> {
        self.client.create_project(&namespace.name, namespace.labels).await
    }

    fn pod_ids(&self, _image_user: &str) -> Option<(i64, i64)> {
        None
    }

    async fn has_rights(&self, subject: &Subject, namespace: &str, rules: &[PolicyRule]) -> Result<bool, Error> {
        if subject.name.is_empty() && subject.groups.is_empty() {
            return Ok(false);
        }
        let held = self.client.rules(subject, namespace).await?;
        Ok(Right::all_in(rules).iter().all(|right| held.iter().any(|rule| covers(rule, right))))
    }

    async fn resolve_image(&self, actor: &Cluster, namespace: &str, tag: &str) -> Result<Option<String>, Error> {
        Ok(Client::new(actor.clone()).image(namespace, tag).await?.map(|image| image.reference))
    }

    async fn adapt(&self, actor: &Cluster, namespace: &str, objects: Vec<Value>) -> Result<Adapted, Fault> {
        let mut adapted = Adapted::default();
        let is_own = |stream: &str| {
            objects.iter().any(|object| object["kind"] == "ImageStream" && object["metadata"]["name"] == stream)
        };
        for object in &objects {
            for trigger in objects::triggers(object, namespace).unwrap_or_default() {
                // The stream may come later, or be one that only the cluster can read.
                let is_expected = is_own(trigger.tag.split(':').next().unwrap_or_default());
                if !is_expected && matches!(self.resolve_image(actor, &trigger.namespace, &trigger.tag).await, Ok(None))
                {
                    adapted.note(
                        object,
                        format!("it will not start until image {}/{} exists", trigger.namespace, trigger.tag),
                    );
                }
            }
        }
        for mut object in objects {
            if objects::is(&object, "project.openshift.io", "ProjectRequest") {
                adapted.note(&object, "it becomes a Project, because a request drops labels and ignores a dry run");
                object = objects::project_as(&object, "project.openshift.io/v1", "Project");
            }
            adapted.objects.push(object);
        }
        Ok(adapted)
    }
}
