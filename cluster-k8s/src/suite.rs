//! Behaviour that every [`Distribution`] must show. It panics on the first difference.
#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

use std::sync::Arc;

use broker_core::ids;
use client_kubernetes::{Cluster, Method, Subject};
use format_json::items;
use serde_json::{Value, json};

use crate::{Distribution, NewNamespace, Purpose, objects::Objects};

/// What the cluster under test has been given.
pub struct Given<'a> {
    /// An administrator's connection.
    pub cluster: &'a Cluster,
    /// A namespace that exists.
    pub namespace: &'a str,
    /// A user who may get and create its pods, and may not escalate roles.
    pub editor: Subject,
    /// An image stream tag of that namespace, and the image that it stands for.
    pub image: (&'a str, &'a str),
}

/// Checks a distribution. It leaves a namespace behind.
pub async fn distribution(distribution: Arc<dyn Distribution>, given: Given<'_>) {
    let name = format!("suite-{}", &ids::random()[..10]);
    a_namespace_has_its_labels_from_the_start(&*distribution, given.cluster, &name).await;
    rights_are_all_or_nothing(&*distribution, &given).await;
    let resolve = |tag| distribution.resolve_image(given.cluster, given.namespace, tag);
    assert_eq!(resolve(given.image.0).await.unwrap().as_deref(), Some(given.image.1));
    assert_eq!(resolve("absent:latest").await.unwrap(), None);

    let objects = Objects::new(given.cluster.clone(), distribution, name.clone(), ids::random());
    a_service_gets_a_url_of_its_own(&objects, given.cluster, &name).await;
    openshift_objects_are_taken(&objects).await;
}

async fn a_namespace_has_its_labels_from_the_start(distribution: &dyn Distribution, cluster: &Cluster, name: &str) {
    for _ in 0..2 {
        let labels = [("suite".to_owned(), "yes".to_owned())].into();
        distribution
            .create_namespace(NewNamespace { name: name.to_owned(), labels, purpose: Purpose::Tenant })
            .await
            .unwrap();
    }
    let namespace = cluster.read(&format!("/api/v1/namespaces/{name}")).await.unwrap().unwrap();
    assert_eq!(namespace["metadata"]["labels"]["suite"], "yes");
}

async fn rights_are_all_or_nothing(distribution: &dyn Distribution, given: &Given<'_>) {
    let held = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "create"]});
    let beyond = json!({"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": ["escalate"]});
    let has = async |subject, rules: Value| {
        distribution
            .has_rights(subject, given.namespace, &serde_json::from_value::<Vec<_>>(rules).unwrap())
            .await
            .unwrap()
    };
    let (stranger, nobody) = (Subject { name: "stranger".to_owned(), ..Subject::default() }, Subject::default());
    assert!(has(&given.editor, json!([held])).await);
    assert!(!has(&given.editor, json!([held, beyond])).await);
    assert!(!has(&stranger, json!([held])).await);
    assert!(!has(&nobody, json!([held])).await, "a lost name must not pass for the caller");
}

async fn a_service_gets_a_url_of_its_own(objects: &Objects, cluster: &Cluster, namespace: &str) {
    let service = json!({"metadata": {"name": "web"}, "spec": {"ports": [{"name": "http", "port": 80}]}});
    cluster.call(Method::POST, &format!("/api/v1/namespaces/{namespace}/services"), Some(&service)).await.unwrap();
    let url = objects.expose("web", Some("http")).await.unwrap();
    assert!(url.starts_with(&format!("https://web-{namespace}.")), "{url}");
    assert_eq!(objects.expose("web", None).await.unwrap(), url);
    assert!(objects.expose("absent", None).await.is_err());
}

async fn openshift_objects_are_taken(objects: &Objects) {
    let pods = json!({"metadata": {"labels": {"name": "a"}}, "spec": {"containers": [{"name": "a", "image": "registry.example/a"}]}});
    let all = json!([
        {"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentConfig", "metadata": {"name": "a"}, "spec": {"template": pods}},
        {"apiVersion": "apps/v1beta1", "kind": "StatefulSet", "metadata": {"name": "b"}, "spec": {"replicas": 0, "template": pods}},
        {"apiVersion": "authorization.openshift.io/v1", "kind": "RoleBinding", "metadata": {"name": "c"}, "roleRef": {"name": "view"}, "userNames": ["kim"]},
        {"apiVersion": "project.openshift.io/v1", "kind": "ProjectRequest", "metadata": {"name": format!("suite-{}", &ids::random()[..10])}},
    ]);
    for made in [4, 0] {
        let plan = objects.check(items(&all).to_vec()).await.unwrap();
        assert_eq!(plan.new_references().len(), made);
        objects.apply(&plan, &drop).await.unwrap();
    }
}
