//! Reads and writes by key. Decisions read the API server and never a cache, so that none is made twice.

use std::{collections::BTreeMap, fmt::Display};

use client_kubernetes::{Cluster, Error, Step};
use http::{Method, header::CONTENT_TYPE};
use k8s_openapi::{
    api::{authorization::v1::ResourceAttributes, core::v1::Namespace},
    apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta},
};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::api::{Family, Key, Kind, User};

/// The field manager of every write.
pub(crate) const MANAGER: &str = "chandler-controller";
const JSON: &str = "application/json";
const PAGE_SIZE: &str = "200";

#[derive(Clone)]
pub(crate) struct Objects {
    pub(crate) cluster: Cluster,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Vec<T>,
}

/// Any object, of which only the metadata is kept.
#[derive(Deserialize)]
pub(crate) struct Header {
    pub(crate) metadata: ObjectMeta,
}

fn absent_is_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.has_code(404) => Ok(None),
        result => result.map(Some),
    }
}

impl Objects {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { cluster }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        step: impl Display,
        (method, url): (Method, String),
        media_type: &str,
        body: Option<&(impl Serialize + Sync)>,
    ) -> Result<T, Error> {
        let step = step.to_string();
        let body = body.map(serde_json::to_vec).transpose().map_err(kube::Error::SerdeError).step(&step)?;
        let request = http::Request::builder().method(method).uri(url).header(CONTENT_TYPE, media_type);
        let request = request.body(body.unwrap_or_default()).map_err(kube::Error::HttpError).step(&step)?;
        self.cluster.client().request(request).await.step(&step)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, Error> {
        if key.is_possible() { self.get_path(&key.path()).await } else { Ok(None) }
    }

    pub(crate) async fn get_path<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Error> {
        absent_is_none(self.call(format!("reading {path}"), (Method::GET, path.into()), JSON, None::<&()>).await)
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
        let selector = labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",");
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let pairs = [("labelSelector", &*selector), ("limit", PAGE_SIZE), ("continue", &next)];
            let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            let page =
                self.call(format!("listing {path}"), (Method::GET, format!("{path}?{query}")), JSON, None::<&()>);
            let Some::<Page<T>>(page) = absent_is_none(page.await)? else { return Ok(items) };
            items.extend(page.items);
            next = page.metadata.continue_.unwrap_or_default();
            if next.is_empty() {
                return Ok(items);
            }
        }
    }

    /// Returns false if an object of that name exists.
    pub(crate) async fn create(&self, key: &Key, object: &(impl Serialize + Sync)) -> Result<bool, Error> {
        let path = format!("{}?fieldManager={MANAGER}", key.kind().path(key.namespace.as_deref()));
        match self.post(format!("creating {key}"), path, object).await {
            Err(error) if error.is_already_exists() => Ok(false),
            created => created.map(|()| true),
        }
    }

    /// Creates an object, or overwrites the one of that name.
    pub(crate) async fn put(&self, key: &Key, object: &(impl Serialize + Sync)) -> Result<(), Error> {
        if self.create(key, object).await? { Ok(()) } else { self.replace(key, object).await }
    }

    pub(crate) async fn post(&self, step: String, path: String, object: &(impl Serialize + Sync)) -> Result<(), Error> {
        self.call(step, (Method::POST, path), JSON, Some(object)).await.map(|_: IgnoredAny| ())
    }

    /// Fails if the object has changed since it was read.
    pub(crate) async fn replace(&self, key: &Key, object: &(impl Serialize + Sync)) -> Result<(), Error> {
        let url = format!("{}?fieldManager={MANAGER}", key.path());
        self.call(format!("writing {key}"), (Method::PUT, url), JSON, Some(object)).await.map(|_: IgnoredAny| ())
    }

    /// Applies a JSON patch, which is a list, or a merge patch. `part` is empty or `/status`.
    pub(crate) async fn patch(&self, key: &Key, part: &str, patch: &Value) -> Result<ObjectMeta, Error> {
        let media_type = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let url = format!("{}{part}?fieldManager={MANAGER}", key.path());
        self.call(format!("writing {key}"), (Method::PATCH, url), media_type, Some(patch))
            .await
            .map(|it: Header| it.metadata)
    }

    /// Creates or overwrites a cluster-wide object.
    pub(crate) async fn apply(&self, object: &Value) -> Result<(), Error> {
        let [version, kind, name] = [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        let plural = kube::core::ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk("", "", kind)).plural;
        let url = format!("/apis/{version}/{plural}/{name}?fieldManager={MANAGER}&force=true");
        let step = format!("applying {kind} {name}");
        self.call(step, (Method::PATCH, url), "application/apply-patch+yaml", Some(object))
            .await
            .map(|_: IgnoredAny| ())
    }

    /// Deletes an object if it exists and, when `uid` is given, is still that one.
    pub(crate) async fn delete(&self, key: &Key, uid: Option<&str>) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": uid}});
        let deleted = self.call(format!("deleting {key}"), (Method::DELETE, key.path()), JSON, Some(&options)).await;
        absent_is_none::<IgnoredAny>(deleted).map(drop)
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
