//! Reads and writes by key. Decisions read the API server and never a cache, so that none is made twice.

use std::collections::BTreeMap;

use client_kubernetes::{Cluster, Error, Method, Step};
use k8s_openapi::{
    api::{authorization::v1::ResourceAttributes, core::v1::Namespace},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};

use crate::api::{Family, Key, Kind, User};

/// The field manager of every write.
pub(crate) const MANAGER: &str = "chandler-controller";

#[derive(Clone)]
pub(crate) struct Objects {
    pub(crate) cluster: Cluster,
}

/// Any object, of which only the metadata is kept.
#[derive(Deserialize)]
pub(crate) struct Header {
    pub(crate) metadata: ObjectMeta,
}

impl Objects {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster }
    }

    async fn send(&self, step: String, method: Method, url: &str, body: &Value) -> Result<(), Error> {
        self.cluster.call_as::<IgnoredAny>(method, url, Some(body)).await.map(drop).step(step)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, Error> {
        if key.is_possible() { self.get_path(&key.path()).await } else { Ok(None) }
    }

    pub(crate) async fn get_path<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        self.cluster.read_as(path).await.step(format_args!("reading {path}"))
    }

    /// The objects of a kind that have these labels, in one namespace or in all.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        labels: &[(String, String)],
    ) -> Result<Vec<T>, Error> {
        self.list_path(&kind.path(namespace), labels).await
    }

    /// A kind that the cluster does not serve has no objects.
    pub(crate) async fn list_path<T: DeserializeOwned>(
        &self,
        path: &str,
        labels: &[(String, String)],
    ) -> Result<Vec<T>, Error> {
        self.cluster.list_as(path, labels).await.step(format_args!("listing {path}"))
    }

    /// Returns false if an object of that name exists.
    pub(crate) async fn create(&self, key: &Key, object: &Value) -> Result<bool, Error> {
        let path = format!("{}?fieldManager={MANAGER}", key.kind().path(key.namespace.as_deref()));
        match self.post(format!("creating {key}"), path, object).await {
            Err(error) if error.is_already_exists() => Ok(false),
            created => created.map(|()| true),
        }
    }

    /// Creates an object, or overwrites the one of that name.
    pub(crate) async fn put(&self, key: &Key, object: &Value) -> Result<(), Error> {
        if self.create(key, object).await? { Ok(()) } else { self.replace(key, object).await }
    }

    pub(crate) async fn post(&self, step: String, path: String, object: &Value) -> Result<(), Error> {
        self.send(step, Method::POST, &path, object).await
    }

    /// Fails if the object has changed since it was read.
    pub(crate) async fn replace(&self, key: &Key, object: &Value) -> Result<(), Error> {
        let url = format!("{}?fieldManager={MANAGER}", key.path());
        self.send(format!("writing {key}"), Method::PUT, &url, object).await
    }

    /// Applies a JSON patch, which is a list, or a merge patch. `part` is empty or `/status`.
    pub(crate) async fn patch(&self, key: &Key, part: &str, patch: &Value) -> Result<ObjectMeta, Error> {
        let url = format!("{}{part}?fieldManager={MANAGER}", key.path());
        let patched = self.cluster.call_as::<Header>(Method::PATCH, &url, Some(patch)).await;
        Ok(patched.step(format_args!("writing {key}"))?.metadata)
    }

    /// Creates or overwrites a cluster-wide object.
    pub(crate) async fn apply(&self, object: &Value) -> Result<(), Error> {
        let [version, kind, name] = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk("", "", kind)).plural;
        let path = format!("/apis/{version}/{plural}/{name}");
        self.cluster.force_apply(&path, MANAGER, object).await.step(format_args!("applying {kind} {name}"))
    }

    /// Deletes an object if it exists and, when `uid` is given, is still that one.
    pub(crate) async fn delete(&self, key: &Key, uid: Option<&str>) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": uid}});
        match self.send(format!("deleting {key}"), Method::DELETE, &key.path(), &options).await {
            Err(error) if error.has_code(404) => Ok(()),
            deleted => deleted,
        }
    }

    pub(crate) async fn namespace(&self, name: &str) -> Result<ObjectMeta, Error> {
        let found = self.cluster.all::<Namespace>().get(name).await;
        Ok(found.step(Key::new(Family::Namespace, None, name))?.metadata)
    }

    pub(crate) async fn namespace_labels(&self, name: &str) -> Result<BTreeMap<String, String>, Error> {
        Ok(self.namespace(name).await?.labels.unwrap_or_default())
    }

    /// Whether a kind's definition is being deleted, which deletes all its objects.
    pub(crate) async fn is_being_uninstalled(&self, kind: Kind) -> Result<bool, Error> {
        let definition: Option<Header> = self.get_path(&kind.definition_path()).await?;
        Ok(definition.is_none_or(|definition| definition.metadata.deletion_timestamp.is_some()))
    }

    pub(crate) async fn allows(&self, user: Option<&User>, verb: &str, key: &Key) -> Result<bool, Error> {
        let (Some(user), resource) = (user, key.kind().resource()) else { return Ok(false) };
        let action = ResourceAttributes {
            verb: Some(verb.to_owned()),
            group: Some(resource.group),
            resource: Some(resource.plural),
            namespace: key.namespace.clone(),
            name: Some(key.name.clone()),
            ..Default::default()
        };
        self.cluster.allows(&user.into(), action).await
    }
}
