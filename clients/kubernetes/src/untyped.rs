//! Objects of any kind, as JSON, found by discovery.

use std::collections::HashMap;

use http::{HeaderValue, Method, Request, header::CONTENT_TYPE};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::{Client, client::Body};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::{Cluster, Error, Step};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');
const PAGE_SIZE: usize = 200;

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Vec<T>,
}

/// Text as one segment of a path, or one value of a query.
pub fn escape(text: &str) -> String {
    if text.trim_matches('.').is_empty() {
        text.replace('.', "%2E")
    } else {
        utf8_percent_encode(text, ESCAPED).to_string()
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Where the objects of one kind are served.
#[derive(Debug, Clone)]
pub struct Kind {
    /// The group and version.
    pub api_version: String,
    /// The resource's name.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub is_namespaced: bool,
    /// Whether it has the subresource `status`.
    pub has_status: bool,
}

impl Kind {
    /// The path of all its objects. `namespace` counts only if it is namespaced.
    pub fn collection(&self, namespace: &str) -> String {
        let scope = if self.is_namespaced { format!("/namespaces/{}", escape(namespace)) } else { String::new() };
        format!("{}{scope}/{}", root(&self.api_version), escape(&self.plural))
    }

    /// The path of one object.
    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }
}

impl Cluster {
    /// One call. A `PATCH` is a JSON patch if its body is a list, and otherwise a merge patch.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> kube::Result<Value> {
        self.call_as(method, path, body).await
    }

    /// The same, with the reply read as `T`.
    pub async fn call_as<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> kube::Result<T> {
        let content_type = match body {
            _ if method != Method::PATCH => "application/json",
            Some(Value::Array(_)) => "application/json-patch+json",
            _ => "application/merge-patch+json",
        };
        self.exchange(method, path, content_type, body).await
    }

    /// Applies an object on the server, as `manager` and over any other manager's fields.
    pub async fn force_apply(&self, path: &str, manager: &str, object: &Value) -> kube::Result<()> {
        let url = format!("{path}?fieldManager={}&force=true", escape(manager));
        self.exchange(Method::PATCH, &url, "application/apply-patch+yaml", Some(object)).await.map(|_: IgnoredAny| ())
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> kube::Result<T> {
        let request = Request::builder().method(method).uri(url).header(CONTENT_TYPE, content_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        self.calls.request(request.body(body).map_err(kube::Error::HttpError)?).await
    }

    /// What is at a path, if anything.
    pub async fn read(&self, path: &str) -> kube::Result<Option<Value>> {
        self.read_as(path).await
    }

    /// The same, read as `T`.
    pub async fn read_as<T: DeserializeOwned>(&self, path: &str) -> kube::Result<Option<T>> {
        match self.call_as(Method::GET, path, None).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// The objects of a collection that have these labels, from all its pages. One that is not served has none.
    pub async fn list_as<T: DeserializeOwned>(&self, path: &str, labels: &[(String, String)]) -> kube::Result<Vec<T>> {
        let requirements: Vec<_> = labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let selector = escape(&requirements.join(","));
        let (mut items, mut next) = (Vec::new(), String::new());
        loop {
            let url = format!("{path}?labelSelector={selector}&limit={PAGE_SIZE}&continue={}", escape(&next));
            let Some(page) = self.read_as::<Page<T>>(&url).await? else { return Ok(items) };
            items.extend(page.items);
            next = page.metadata.continue_.unwrap_or_default();
            if next.is_empty() {
                return Ok(items);
            }
        }
    }

    /// The kinds of one group and version that can be stored, by name. There are none if it is not served.
    pub async fn kinds(&self, api_version: &str) -> Result<HashMap<String, Kind>, Error> {
        let listing =
            self.read(&root(api_version)).await.step(format_args!("discovering {api_version}"))?.unwrap_or_default();
        let kind = |resource: &Value| {
            // Subresources, and OpenShift's `processedtemplates`, repeat the kinds of others.
            let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?.to_owned();
            resource["verbs"].as_array()?.iter().find(|verb| *verb == "get")?;
            let (status, is_namespaced) = (format!("{plural}/status"), resource["namespaced"] == true);
            let has_status = listing["resources"].as_array()?.iter().any(|other| other["name"] == *status);
            let kind = Kind { api_version: api_version.to_owned(), plural, is_namespaced, has_status };
            Some((resource["kind"].as_str()?.to_owned(), kind))
        };
        Ok(listing["resources"].as_array().into_iter().flatten().filter_map(kind).collect())
    }

    /// The group and version that the server prefers for a group, if it serves that group.
    pub async fn preferred_version(&self, group: &str) -> Result<Option<String>, Error> {
        let found = self.read(&format!("/apis/{}", escape(group))).await.step(format_args!("discovering {group}"))?;
        Ok(found.and_then(|group| Some(group["preferredVersion"]["groupVersion"].as_str()?.to_owned())))
    }

    /// The same connection, with another user's rights in place of its own.
    pub fn impersonating(&self, user: HeaderValue) -> Self {
        let wrap = |inner: Client| {
            let (user, namespace) = (user.clone(), inner.default_namespace().to_owned());
            let service = tower::service_fn(move |mut request: Request<Body>| {
                request.headers_mut().insert("impersonate-user", user.clone());
                let inner = inner.clone();
                async move { inner.send(request).await }
            });
            Client::new(service, namespace)
        };
        Self::with_clients(wrap(self.client()), wrap(self.watch_client()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answering(answer: fn(&Request<Body>) -> (u16, Value)) -> Cluster {
        let service = tower::service_fn(move |request: Request<Body>| {
            let (status, body) = answer(&request);
            std::future::ready(http::Response::builder().status(status).body(Body::from(body.to_string().into_bytes())))
        });
        let client = Client::new(service, "team");
        Cluster::with_clients(client.clone(), client)
    }

    #[test]
    fn a_name_stays_one_step_of_the_path() {
        let kind = Kind {
            api_version: "apps/v1".to_owned(),
            plural: "deployments".to_owned(),
            is_namespaced: true,
            has_status: true,
        };
        assert_eq!(kind.path("..", "a/b?c"), "/apis/apps/v1/namespaces/%2E%2E/deployments/a%2Fb%3Fc");
    }

    #[tokio::test]
    async fn a_list_has_every_page_and_an_unknown_kind_has_none() {
        let cluster = answering(|request| match request.uri().to_string().as_str() {
            "/a?labelSelector=k%3Dv&limit=200&continue=" => {
                (200, json!({"metadata": {"continue": "x+"}, "items": [1]}))
            }
            "/a?labelSelector=k%3Dv&limit=200&continue=x%2B" => (200, json!({"metadata": {}, "items": [2]})),
            _ => (404, json!({"status": "Failure", "code": 404})),
        });

        assert_eq!(cluster.list_as::<u8>("/a", &[("k".to_owned(), "v".to_owned())]).await.unwrap(), [1, 2]);
        assert!(cluster.list_as::<u8>("/b", &[]).await.unwrap().is_empty());
    }

    #[tokio::test]
    async fn the_form_of_a_patch_gives_its_type() {
        let cluster = answering(|request| (200, request.headers()[CONTENT_TYPE].to_str().unwrap().into()));
        for (patch, expected) in
            [(json!([]), "application/json-patch+json"), (json!({}), "application/merge-patch+json")]
        {
            assert_eq!(cluster.call(Method::PATCH, "/a", Some(&patch)).await.unwrap(), expected);
        }
    }
}
