//! Creates and deletes that can be repeated.

use std::{fmt::Debug, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, PostParams},
    core::{Request, request},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Step};

/// About ten seconds in all.
const RBAC_LAG: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(10))
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(12);

/// Repeats a call while it is forbidden. A server that has just started, or has not yet seen a new
/// role binding, forbids what it will allow a moment later.
pub async fn patiently<T, F>(step: impl std::fmt::Display, call: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = kube::Result<T>>,
{
    let step = step.to_string();
    let attempt = || async { call().await.step(&step) };
    attempt.retry(RBAC_LAG).when(|error| error.has_code(403) && !error.is_namespace_closed()).await
}

/// Creates an object, unless one of that name exists.
pub async fn create<K: Resource<DynamicType = ()> + Clone + Serialize>(api: &Api<K>, object: &K) -> Result<(), Error> {
    post(api, &object.name_any(), object).await.map(drop)
}

/// The same from JSON. Returns the object as it is stored, which an earlier attempt may have made.
pub async fn ensure<K>(api: &Api<K>, manifest: &Value) -> Result<K, Error>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
    let stored = match post(api, name, manifest).await? {
        Some(reply) => serde_json::from_str(&reply).map_err(kube::Error::SerdeError),
        None => api.get(name).await,
    };
    stored.step(format_args!("reading {} {name}", K::kind(&())))
}

/// The reply, or `None` if the name is taken.
async fn post<K>(api: &Api<K>, name: &str, object: &impl Serialize) -> Result<Option<String>, Error>
where
    K: Resource<DynamicType = ()> + Clone,
{
    let step = format!("creating {} {name}", K::kind(&()));
    let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError).step(&step)?;
    match patiently(step, || send(api, |requests| requests.create(&PostParams::default(), body.clone()))).await {
        Err(error) if error.is_already_exists() => Ok(None),
        reply => reply.map(Some),
    }
}

/// Starts to delete an object, if it exists.
pub async fn delete<K: Resource<DynamicType = ()> + Clone>(api: &Api<K>, name: &str) -> Result<(), Error> {
    match send(api, |requests| requests.delete(name, &DeleteParams::background())).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        reply => reply.map(drop).step(format_args!("deleting {} {name}", K::kind(&()))),
    }
}

/// The reply stays text, since parsing an object takes longer than the rest of a call.
async fn send<K: Resource + Clone>(
    api: &Api<K>,
    build: impl FnOnce(Request) -> Result<http::Request<Vec<u8>>, request::Error>,
) -> kube::Result<String> {
    let request = build(Request::new(api.resource_url())).map_err(kube::Error::BuildRequest)?;
    api.clone().into_client().request_text(request).await
}
