//! The controller, and the people and objects around it.

mod controller;
mod object;
mod people;
mod scripted;
mod strict;

pub(super) use controller::{Catalog, Controller};
pub(super) use object::ClusterObject;
pub(super) use people::{break_deletions, editor, own_broker};
pub(super) use scripted::{Fault, ScriptedBroker};
use serde_json::{Value, json};
pub(super) use strict::{StrictBroker, UpdateStyle};

use crate::support::{
    lab::Lab,
    merge,
    osb::{Osb, Reply},
    server::PASSWORD,
    unique,
};

pub(super) const API: &str = "/apis/servicecatalog.k8s.io/v1beta1";
pub(super) const OWN_API: &str = "/apis/chandler.io/v1alpha1";
pub(super) const FINALIZER: &str = "kubernetes-incubator/service-catalog";

/// The URL of a kind's objects, and their `apiVersion`.
fn collection(kind: &str, namespace: &str) -> (String, &'static str) {
    let plural = format!("{}s", kind.to_lowercase()).replace("sss", "sses").replace("ys", "ies");
    match kind {
        "Secret" | "Event" | "Pod" | "Service" => (format!("/api/v1/namespaces/{namespace}/{plural}"), "v1"),
        "ClusterServiceInstance" | "ServiceAccessPolicy" => (format!("{OWN_API}/{plural}"), &OWN_API[6..]),
        _ if kind.starts_with("Cluster") => (format!("{API}/{plural}"), &API[6..]),
        _ => (format!("{API}/namespaces/{namespace}/{plural}"), &API[6..]),
    }
}

/// A namespace, and someone who acts in it.
#[derive(Clone)]
pub(super) struct Team {
    pub(super) lab: Lab,
    pub(super) name: String,
    pub(super) user: String,
    pub(super) api: Osb,
}

impl Team {
    /// As the namespace's admin, who has no cluster rights.
    pub(super) async fn new(lab: &Lab) -> Self {
        let (name, user) = (lab.namespace("team").await, "admin".to_owned());
        Self { lab: lab.clone(), name, user, api: lab.api.clone() }.member("admin").await
    }

    /// As another user, who has this built-in role in the namespace.
    pub(super) async fn member(&self, role: &str) -> Self {
        let user = unique(role);
        self.lab.grant(role, &user, Some(&self.name)).await;
        self.acting_as(user).await
    }

    /// As another user, who has these rules in the namespace.
    pub(super) async fn member_with(&self, rules: Value) -> Self {
        let user = unique("user");
        self.lab.grant_rules(rules, &user, Some(&self.name)).await;
        self.acting_as(user).await
    }

    async fn acting_as(&self, user: String) -> Self {
        let right = json!({
            "verb": "get",
            "group": "servicecatalog.k8s.io",
            "resource": "serviceinstances",
            "namespace": self.name,
        });
        self.lab.wait_for_right(&user, right).await;
        Self { api: self.lab.api.with_header("impersonate-user", &user), user, ..self.clone() }
    }

    /// As the cluster's administrator.
    pub(super) fn operator(&self) -> Self {
        Self { api: self.lab.api.clone(), user: "admin".to_owned(), ..self.clone() }
    }

    pub(super) fn object(&self, kind: &str, name: &str) -> ClusterObject {
        ClusterObject { team: self.clone(), path: format!("{}/{name}", collection(kind, &self.name).0) }
    }

    pub(super) async fn list(&self, kind: &str) -> Vec<Value> {
        self.lab.list(&collection(kind, &self.name).0).await
    }

    pub(super) async fn try_create(&self, kind: &str, name: &str, fields: Value) -> Reply {
        let (path, version) = collection(kind, &self.name);
        let mut object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
        merge(&mut object, fields);
        self.api.send("POST", &path, Some(object.to_string())).await
    }

    pub(super) async fn create(&self, kind: &str, name: &str, fields: Value) -> ClusterObject {
        self.try_create(kind, name, fields).await.is(201);
        self.object(kind, name)
    }

    pub(super) async fn secret(&self, name: &str, entries: Value) -> ClusterObject {
        self.create("Secret", name, json!({"stringData": entries})).await
    }

    /// Registers a broker of either kind, with its login in the Secret `NAME-login`.
    pub(super) async fn register(&self, kind: &str, name: &str, url: &str, changes: Value) -> ClusterObject {
        let login = format!("{name}-login");
        self.secret(&login, json!({"username": "admin", "password": PASSWORD})).await;
        let mut spec =
            json!({"url": url, "authInfo": {"basic": {"secretRef": {"name": login, "namespace": self.name}}}});
        merge(&mut spec, changes);
        let registrar = if kind == "ServiceBroker" { self.clone() } else { self.operator() };
        registrar.create(kind, name, json!({"spec": spec})).await
    }

    pub(super) async fn order(&self, name: &str, spec: Value) -> ClusterObject {
        self.create("ServiceInstance", name, json!({"spec": spec})).await
    }

    pub(super) async fn bind(&self, name: &str, instance: &str, changes: Value) -> ClusterObject {
        let mut fields = json!({"spec": {"instanceRef": {"name": instance}}});
        merge(&mut fields, changes);
        self.create("ServiceBinding", name, fields).await
    }

    pub(super) async fn delete_namespace(&self) {
        let path = format!("/api/v1/namespaces/{}", self.name);
        self.lab.delete(&path).await;
        self.lab.wait_until_gone(&path).await;
    }

    pub(super) async fn wait_for_event(&self, reason: &str) -> Value {
        let find = || async { self.list("Event").await.into_iter().find(|event| event["reason"] == reason) };
        crate::support::eventually(&format!("the event {reason}"), find).await
    }
}

/// `base` with `changes` laid over it.
pub(super) fn with(mut base: Value, changes: Value) -> Value {
    merge(&mut base, changes);
    base
}

pub(super) fn annotated(name: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {format!("chandler.io/{name}"): value.into()}}})
}

pub(super) fn from_secret(name: &str) -> Value {
    json!({"parametersFrom": [{"secretKeyRef": {"name": name, "key": "json"}}]})
}

#[track_caller]
pub(super) fn assert_refused(reply: Reply, cause: &str) {
    assert!(reply.status >= 400, "{reply:?}");
    crate::support::assert_holds(reply.body["message"].as_str().unwrap(), cause);
}
