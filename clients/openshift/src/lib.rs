//! OpenShift's own API groups: projects, rules reviews, image streams and templates.
//!
//! Requests and images use the types of `openshift-openapi`. Other replies are read tolerantly, because
//! those types refuse the nulls and omissions that today's servers send.
//!
//! ```no_run
//! # async fn example() -> Result<(), client_kubernetes::Error> {
//! let openshift = client_openshift::Client::new(client_kubernetes::Cluster::connect().await?);
//! let image = openshift.image("openshift", "postgresql:latest").await?;
//! # Ok(())
//! # }
//! ```

mod images;

use std::collections::BTreeMap;

use client_kubernetes::{Cluster, Error, Method, Step, Subject, escape, patiently};
pub use images::Image;
use k8s_openapi::api::rbac::v1::PolicyRule;
use openshift_openapi::api::{
    authorization::v1::{SubjectRulesReview, SubjectRulesReviewSpec},
    project::v1::Project,
};
use serde_json::{Value, json};

/// Where an authenticator puts a token's scopes.
const SCOPES: &str = "scopes.authorization.openshift.io";

/// A connection to one OpenShift cluster.
#[derive(Clone)]
pub struct Client {
    cluster: Cluster,
}

fn collection(group: &str, namespace: &str, plural: &str) -> String {
    format!("/apis/{group}.openshift.io/v1/namespaces/{}/{plural}", escape(namespace))
}

impl Client {
    /// Works through `cluster`.
    pub fn new(cluster: Cluster) -> Self {
        Self { cluster }
    }

    /// Makes a project, unless one of that name exists. A `ProjectRequest` would drop the labels.
    pub async fn create_project(&self, name: &str, labels: BTreeMap<String, String>) -> Result<(), Error> {
        let mut project = Project::default();
        project.metadata.name = Some(name.to_owned());
        project.metadata.labels = Some(labels);
        let project = json!(project);
        let create = || self.cluster.call(Method::POST, "/apis/project.openshift.io/v1/projects", Some(&project));
        match patiently(format!("creating Project {name}"), create).await {
            Err(error) if !error.is_already_exists() => Err(error),
            _ => Ok(()),
        }
    }

    /// What `subject` may do in a namespace, within its token's scopes.
    pub async fn rules(&self, subject: &Subject, namespace: &str) -> Result<Vec<PolicyRule>, Error> {
        let scopes = subject.extra.get(SCOPES).cloned().unwrap_or_default();
        let spec = SubjectRulesReviewSpec { user: subject.name.clone(), groups: subject.groups.clone(), scopes };
        let review = json!(SubjectRulesReview { spec, status: None });
        let path = collection("authorization", namespace, "subjectrulesreviews");
        let reply = self.cluster.call(Method::POST, &path, Some(&review)).await.step("reviewing a user's rules")?;
        let rules = reply["status"]["rules"].as_array().into_iter().flatten();
        Ok(rules.filter_map(|rule| serde_json::from_value(rule.clone()).ok()).collect())
    }

    async fn list(&self, group: &str, namespace: &str, plural: &str) -> Result<Vec<Value>, Error> {
        let listed = self.cluster.call(Method::GET, &collection(group, namespace, plural), None).await;
        let mut listed = listed.step(format_args!("listing the {plural} of {namespace}"))?;
        Ok(listed.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    /// The Templates of a namespace, each a whole document.
    pub async fn templates(&self, namespace: &str) -> Result<Vec<Value>, Error> {
        let mut templates = self.list("template", namespace, "templates").await?;
        for template in templates.iter_mut().filter_map(Value::as_object_mut) {
            template.extend([
                ("apiVersion".to_owned(), json!("template.openshift.io/v1")),
                ("kind".to_owned(), json!("Template")),
            ]);
        }
        Ok(templates)
    }
}
