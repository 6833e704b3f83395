//! A plain OSB client that shows every status code.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use super::{assert_holds, eventually, merge, server::PASSWORD};

#[derive(Clone)]
pub(crate) struct Osb {
    pub(crate) http: reqwest::Client,
    pub(crate) url: String,
    headers: HeaderMap,
    /// The catalog entry that requests name, with its first plan.
    pub(crate) service: Value,
    pub(crate) namespace: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Reply {
    #[track_caller]
    pub(crate) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub(crate) fn refuses(self, status: u16, cause: &str) {
        let body = self.is(status);
        assert_holds(format!("{} {}", body["error"], body["description"].as_str().unwrap_or_default()), cause);
    }
}

pub(crate) fn insecure_client() -> reqwest::ClientBuilder {
    // A connection is not reused just as the broker closes it for being idle.
    let idle = std::time::Duration::from_secs(2);
    reqwest::Client::builder().no_proxy().pool_idle_timeout(idle).tls_danger_accept_invalid_certs(true)
}

/// The path of `INSTANCE` or `INSTANCE/BINDING`.
pub(crate) fn path(subject: &str) -> String {
    format!("/v2/service_instances/{}", subject.replace('/', "/service_bindings/"))
}

impl Osb {
    pub(crate) fn new(url: String) -> Self {
        let http = insecure_client().build().unwrap();
        let bare = Self { http, url, headers: HeaderMap::new(), service: Value::Null, namespace: None };
        bare.with_header("x-broker-api-version", "2.17").signed_in("admin", PASSWORD)
    }

    /// An empty value takes the header away.
    pub(crate) fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.clone();
        match value {
            "" => changed.headers.remove(name),
            _ => changed.headers.insert(HeaderName::from_static(name), value.parse().unwrap()),
        };
        changed
    }

    pub(crate) fn signed_in(&self, name: &str, password: &str) -> Self {
        self.with_header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}"))))
    }

    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub(crate) fn on_behalf_of(&self, user: &str) -> Self {
        let identity = json!({"username": user, "uid": "", "groups": ["system:authenticated"], "extra": {}});
        let header = format!("kubernetes {}", BASE64_STANDARD.encode(identity.to_string()));
        self.with_header("x-broker-api-originating-identity", &header)
    }

    pub(crate) fn within(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    pub(crate) async fn services(&self) -> Vec<Value> {
        self.get("/v2/catalog").await.body["services"].as_array().cloned().unwrap_or_default()
    }

    pub(crate) async fn service_names(&self) -> Vec<String> {
        self.services().await.iter().map(|service| service["name"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) async fn choose_first_service(&mut self) {
        self.service = self.services().await.into_iter().next().unwrap_or_default();
    }

    pub(crate) async fn of_service(&self, name: &str) -> Self {
        let service = self.services().await.into_iter().find(|service| service["name"] == name);
        Self { service: service.unwrap_or_else(|| panic!("the catalog has no {name}")), ..self.clone() }
    }

    pub(crate) fn plan(&self, index: usize) -> &Value {
        &self.service["plans"][index]
    }

    pub(crate) async fn try_send(&self, method: &str, path: &str, body: Option<String>) -> reqwest::Result<Reply> {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        let response = request.headers(self.headers.clone()).body(body.unwrap_or_default()).send().await?;
        let (status, headers, text) = (response.status().as_u16(), response.headers().clone(), response.text().await?);
        Ok(Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) })
    }

    pub(crate) async fn send(&self, method: &str, path: &str, body: Option<String>) -> Reply {
        self.try_send(method, path, body).await.unwrap()
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, None).await
    }

    /// A complete `PUT`, `PATCH` or `DELETE`, with `changes` laid over its body.
    pub(crate) fn request(
        &self,
        method: &str,
        subject: &str,
        changes: Value,
        is_async: bool,
    ) -> (String, Option<String>) {
        let (service, plan) = (self.service["id"].as_str().unwrap(), self.plan(0)["id"].as_str().unwrap());
        let path = format!("{}?accepts_incomplete={is_async}", path(subject));
        let mut body = match method {
            "DELETE" => return (format!("{path}&service_id={service}&plan_id={plan}"), None),
            "PATCH" => json!({"service_id": service}),
            _ => json!({"service_id": service, "plan_id": plan, "organization_guid": "org", "space_guid": "space"}),
        };
        if let Some(namespace) = &self.namespace {
            body["context"] = json!({"platform": "kubernetes", "namespace": namespace});
        }
        merge(&mut body, changes);
        (path, Some(body.to_string()))
    }

    pub(crate) async fn change(&self, method: &str, subject: &str, changes: Value, is_async: bool) -> Reply {
        let (path, body) = self.request(method, subject, changes, is_async);
        self.send(method, &path, body).await
    }

    /// A synchronous provision or bind.
    pub(crate) async fn put(&self, subject: &str, parameters: Value) -> Reply {
        self.change("PUT", subject, json!({"parameters": parameters}), false).await
    }

    pub(crate) async fn patch(&self, subject: &str, parameters: Value) -> Reply {
        self.change("PATCH", subject, json!({"parameters": parameters}), false).await
    }

    pub(crate) async fn delete(&self, subject: &str) -> Reply {
        self.change("DELETE", subject, json!({}), false).await
    }

    /// Asks again for as long as a run is being stopped.
    pub(crate) async fn abandon(&self, subject: &str, reason: &str) -> Reply {
        let (route, body) = (format!("{}/abandon", path(subject)), json!({"reason": reason}).to_string());
        let ask = || async { Some(self.send("POST", &route, Some(body.clone())).await).filter(|it| it.status != 422) };
        eventually("the end of its runs", ask).await
    }

    pub(crate) async fn fetch(&self, subject: &str) -> Reply {
        self.get(&path(subject)).await
    }

    /// Starts an asynchronous call, and returns its operation.
    pub(crate) async fn begin(&self, method: &str, subject: &str, parameters: Value) -> String {
        let accepted = self.change(method, subject, json!({"parameters": parameters}), true).await.is(202);
        accepted["operation"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn poll(&self, subject: &str, operation: &str) -> Reply {
        self.get(&format!("{}/last_operation?operation={operation}", path(subject))).await
    }

    /// The last poll of an operation. A 410 counts as success.
    pub(crate) async fn outcome(&self, subject: &str, operation: &str) -> Value {
        eventually(&format!("the end of {operation}"), || async {
            match self.poll(subject, operation).await {
                Reply { status: 410, .. } => Some(json!({"state": "succeeded"})),
                reply => Some(reply.is(200)).filter(|report| report["state"] != "in progress"),
            }
        })
        .await
    }

    pub(crate) async fn succeeds(&self, subject: &str, operation: &str) {
        let report = self.outcome(subject, operation).await;
        assert_eq!(report["state"], "succeeded", "{report:#}");
    }

    pub(crate) async fn fails(&self, subject: &str, operation: &str, cause: &str) -> Value {
        let report = self.outcome(subject, operation).await;
        assert_eq!(report["state"], "failed", "{report:#}");
        assert_holds(&report["description"], cause);
        report
    }

    /// An asynchronous call, followed to its success.
    pub(crate) async fn complete(&self, method: &str, subject: &str, parameters: Value) {
        self.succeeds(subject, &self.begin(method, subject, parameters).await).await;
    }

    pub(crate) async fn wait_for_progress(&self, subject: &str, operation: &str, text: &str) {
        let shows = || async {
            let report = self.poll(subject, operation).await.is(200);
            assert_eq!(report["state"], "in progress", "{report:#}");
            report["description"].as_str().unwrap().contains(text)
        };
        super::until(&format!("the progress {text:?}"), shows).await;
    }

    /// Asks for a refresh, and returns the services once they are as expected.
    pub(crate) async fn refresh_until(&self, holds: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        self.send("POST", "/v2/bootstrap", None).await.is(200);
        eventually("the refresh", || async { Some(self.services().await).filter(|services| holds(services)) }).await
    }

    pub(crate) async fn source(&self, index: usize) -> Value {
        self.get("/v2/sources").await.is(200)["sources"][index].take()
    }
}
