//! A broker that records every call and fails on cue, which no real one can be made to do.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{ClusterObject, Team};
use crate::support::{eventually, serve_mock, server::PASSWORD, unique};

#[derive(Clone)]
pub(crate) struct ScriptedBroker {
    /// Of its one class, and the start of its plans' ids.
    pub(crate) name: String,
    pub(crate) url: String,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub(crate) struct Script {
    pub(crate) catalog: Value,
    pub(crate) password: String,
    /// What it has made, by the path after `service_instances/`.
    pub(crate) made: BTreeMap<String, Value>,
    /// If set, changes are answered with 202 and polls with this.
    pub(crate) poll: Option<Value>,
    pub(crate) credentials: Value,
    /// The `Retry-After` of every answer.
    pub(crate) retry_after: Option<&'static str>,
    faults: Vec<(&'static str, Fault)>,
    calls: Vec<Call>,
}

#[derive(Clone)]
pub(crate) enum Fault {
    /// Does nothing, and answers so.
    Refuse(u16, Value),
    /// Does the work, and answers so.
    Botch(u16),
    /// Does the work, and never answers.
    Hang,
}

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) action: &'static str,
    /// The id of the instance or the binding.
    pub(crate) id: String,
    pub(crate) query: HashMap<String, String>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
    pub(crate) user: Value,
}

impl ScriptedBroker {
    pub(crate) async fn start() -> Self {
        let name = unique("stage");
        let plan = |size| json!({"id": format!("{name}-{size}"), "name": size, "description": size});
        let service = json!({
            "id": name, "name": name, "description": "Does as it is told", "bindable": true, "plan_updateable": true,
            "plans": [plan("small"), plan("large")],
        });
        let (catalog, password) = (json!({"services": [service]}), PASSWORD.to_owned());
        let script = Arc::new(Mutex::new(Script { catalog, password, credentials: json!({}), ..Default::default() }));
        // The path keeps out the retries of an ended test whose broker had the same port.
        let routes = Router::new().fallback(answer).with_state(script.clone());
        let url = serve_mock(Router::new().nest_service(&format!("/{name}"), routes)).await;
        Self { url: format!("{url}/{name}"), name, script }
    }

    pub(crate) fn script(&self) -> MutexGuard<'_, Script> {
        broker_core::lock(&self.script)
    }

    pub(crate) fn change_service(&self, change: impl FnOnce(&mut Value)) {
        change(&mut self.script().catalog["services"][0]);
    }

    pub(crate) async fn register(&self, team: &Team, kind: &str) -> ClusterObject {
        let broker = team.register(kind, &self.name, &self.url, json!({})).await;
        broker.ready().await;
        broker
    }

    /// A new one, as a ServiceBroker of the team.
    pub(crate) async fn within(team: &Team) -> Self {
        let scripted = Self::start().await;
        scripted.register(team, "ServiceBroker").await;
        scripted
    }

    pub(crate) fn plan(&self, plan: &str) -> Value {
        json!({"serviceClassExternalName": self.name, "servicePlanExternalName": plan})
    }

    pub(crate) fn cluster_plan(&self, plan: &str) -> Value {
        json!({"clusterServiceClassExternalName": self.name, "clusterServicePlanExternalName": plan})
    }

    /// Applies to the next call of this kind.
    pub(crate) fn cue(&self, action: &'static str, fault: Fault) {
        self.script().faults.push((action, fault));
    }

    pub(crate) fn clear_cues(&self) {
        self.script().faults.clear();
    }

    pub(crate) fn calls(&self, action: &str) -> Vec<Call> {
        self.script().calls.iter().filter(|call| call.action == action).cloned().collect()
    }

    pub(crate) async fn wait_for(&self, count: usize, action: &str) -> Vec<Call> {
        eventually(action, || async { Some(self.calls(action)).filter(|calls| calls.len() >= count) }).await
    }

    /// The calls that change something, in order.
    pub(crate) fn changes(&self) -> Vec<&'static str> {
        let all = self.script().calls.iter().map(|call| call.action).collect::<Vec<_>>();
        all.into_iter().filter(|action| !["catalog", "poll", "fetch", "abandon"].contains(action)).collect()
    }

    pub(crate) fn count(&self) -> usize {
        self.script().made.len()
    }
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    Query(query): Query<HashMap<String, String>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    body: Bytes,
) -> Response {
    let path = uri.path().trim_start_matches("/v2/service_instances/");
    let action = match (method.as_str(), path.contains("/service_bindings/")) {
        _ if path == "/v2/catalog" => "catalog",
        _ if path.ends_with("/last_operation") => "poll",
        ("POST", _) => "abandon",
        ("PUT", false) => "provision",
        ("PUT", true) => "bind",
        ("PATCH", _) => "update",
        ("DELETE", false) => "deprovision",
        ("DELETE", true) => "unbind",
        _ => "fetch",
    };
    let path = path.trim_end_matches("/last_operation");
    let identity = headers.get("x-broker-api-originating-identity").map(|it| &it.as_bytes()["kubernetes ".len()..]);
    let user = identity.map_or(Value::Null, |it| serde_json::from_slice(&BASE64_STANDARD.decode(it).unwrap()).unwrap());
    let (id, body) = (path.rsplit('/').next().unwrap().to_owned(), serde_json::from_slice(&body).unwrap_or_default());
    let answer = broker_core::lock(&script).play(path, Call { action, id, query, headers, body, user });
    let Some((status, body)) = answer else { return std::future::pending().await };
    let retry_after = broker_core::lock(&script).retry_after.map(|seconds| [("retry-after", seconds)]);
    (StatusCode::from_u16(status).unwrap(), retry_after, Json(body)).into_response()
}

impl Script {
    fn play(&mut self, path: &str, call: Call) -> Option<(u16, Value)> {
        self.calls.push(call.clone());
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{}", self.password)));
        if call.headers.get("authorization").is_none_or(|given| *given != login) {
            return Some((401, json!({})));
        }
        let cued = self.faults.iter().position(|(action, _)| *action == call.action);
        match cued.map(|index| self.faults.remove(index).1) {
            None => Some(self.act(path, call)),
            Some(Fault::Refuse(status, body)) => Some((status, body)),
            Some(Fault::Botch(status)) => Some((status, self.act(path, call).1)),
            Some(Fault::Hang) => {
                self.act(path, call);
                None
            }
        }
    }

    fn act(&mut self, path: &str, call: Call) -> (u16, Value) {
        let mut shown = json!({"dashboard_url": "https://example.org/board", "credentials": self.credentials});
        shown["credentials"]["password"] = format!("secret-of-{}", call.id).into();
        let status = match (call.action, self.made.get(path)) {
            ("catalog", _) => return (200, self.catalog.clone()),
            ("poll", _) => return (200, self.poll.clone().unwrap_or(json!({"state": "succeeded"}))),
            ("abandon", _) => return (404, json!({})),
            ("fetch", found) => return (if found.is_some() { 200 } else { 404 }, shown),
            ("provision" | "bind", Some(earlier)) if *earlier != call.body => return (409, json!({})),
            ("provision" | "bind", _) => self.made.insert(path.to_owned(), call.body).map_or(201, |_| 200),
            ("update", _) if self.poll.is_none() => return (200, json!({})),
            ("update", _) => 202,
            (_, None) => return (410, json!({})),
            (_, Some(_)) => self.made.remove(path).map_or(410, |_| 200),
        };
        if self.poll.is_some() { (202, json!({"operation": "a token & more"})) } else { (status, shown) }
    }
}
