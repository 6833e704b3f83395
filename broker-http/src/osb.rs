//! The routes of the Open Service Broker API.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use broker_core::{
    Caller,
    osb::{self, AbandonRequest, Answer, BindRequest, ProvisionRequest, UpdateRequest},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Api,
    extract::{Body, Call},
    listings, operator,
    reply::ErrorReply,
};

type Reply = Result<Response, ErrorReply>;
type Shared = State<Arc<Api>>;

const POLL_AFTER_SECONDS: &str = "2";

pub(crate) fn routes(prefix: &str) -> Router<Arc<Api>> {
    const INSTANCE: &str = "service_instances/{instance_id}";
    const BINDING: &str = "service_instances/{instance_id}/service_bindings/{binding_id}";
    [
        ("catalog", get(catalog)),
        ("bootstrap", post(operator::bootstrap)),
        ("sources", get(operator::sources)),
        ("service_instances", get(listings::instances)),
        (&format!("{INSTANCE}/summary"), get(listings::summary)),
        (&format!("{INSTANCE}/service_bindings"), get(listings::bindings)),
        (INSTANCE, get(instance).put(provision).patch(update).delete(deprovision)),
        (&format!("{INSTANCE}/last_operation"), get(poll)),
        (&format!("{INSTANCE}/abandon"), post(abandon)),
        (&format!("{BINDING}/abandon"), post(abandon)),
        (BINDING, get(binding).put(bind).delete(unbind)),
        (&format!("{BINDING}/last_operation"), get(poll)),
    ]
    .into_iter()
    .fold(Router::new(), |router, (path, methods)| router.route(&format!("{prefix}/v2/{path}"), methods))
}

fn answer(answer: Answer<impl Serialize>) -> Reply {
    Ok(match answer {
        Answer::Created(body) => (StatusCode::CREATED, Json(body)).into_response(),
        Answer::Done(body) => Json(body).into_response(),
        Answer::Accepted(token) => (StatusCode::ACCEPTED, Json(json!({"operation": token}))).into_response(),
    })
}

fn dashboard(url: Option<String>) -> Value {
    url.map_or_else(|| json!({}), |url| json!({"dashboard_url": url}))
}

async fn catalog(State(api): Shared, Extension(caller): Extension<Caller>, headers: HeaderMap) -> Reply {
    if headers.contains_key("x-chandler-refresh") && !caller.account.is_confined() {
        api.broker.refresh_catalog(&caller).await;
    }
    api.broker.catch_up().await?;
    let catalog = api.broker.catalog(&caller)?;
    let mut known = headers
        .get_all(header::IF_NONE_MATCH)
        .iter()
        .filter_map(|tags| tags.to_str().ok())
        .flat_map(|tags| tags.split(','));
    let is_known = known.any(|tag| ["*", catalog.etag.as_str()].contains(&tag.trim().trim_start_matches("W/")));
    let caching = [(header::ETAG, catalog.etag.as_str()), (header::CACHE_CONTROL, "private, no-cache")];
    Ok(match is_known {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, "application/json")], catalog.body).into_response(),
    })
}

async fn provision(State(api): Shared, call: Call, Body(body): Body<ProvisionRequest>) -> Reply {
    let answered = api.broker.provision(&call.caller, &call.instance, &body, call.accepts_incomplete).await?;
    match (answered, api.broker.early_dashboard_url(&call.caller, &body.service_id, &call.instance)) {
        (Answer::Accepted(token), Some(url)) => {
            Ok((StatusCode::ACCEPTED, Json(json!({"operation": token, "dashboard_url": url}))).into_response())
        }
        (answered, early) => answer(answered.map(|url| dashboard(early.or(url)))),
    }
}

async fn update(State(api): Shared, call: Call, Body(body): Body<UpdateRequest>) -> Reply {
    answer(api.broker.update(&call.caller, &call.instance, &body, call.accepts_incomplete).await?)
}

async fn deprovision(State(api): Shared, call: Call) -> Reply {
    call.require_service_and_plan()?;
    answer(api.broker.deprovision(&call.caller, &call.instance, call.accepts_incomplete).await?.map(|()| json!({})))
}

async fn instance(State(api): Shared, call: Call) -> Reply {
    Ok(Json(api.broker.instance(&call.caller, &call.instance).await?).into_response())
}

async fn bind(State(api): Shared, call: Call, Body(body): Body<BindRequest>) -> Reply {
    let id = call.binding().unwrap_or_default();
    answer(api.broker.bind(&call.caller, &call.instance, id, &body, call.accepts_incomplete).await?)
}

async fn unbind(State(api): Shared, call: Call) -> Reply {
    call.require_service_and_plan()?;
    let id = call.binding().unwrap_or_default();
    answer(api.broker.unbind(&call.caller, &call.instance, id, call.accepts_incomplete).await?.map(|()| json!({})))
}

async fn abandon(State(api): Shared, call: Call, Body(body): Body<AbandonRequest>) -> Reply {
    api.broker.abandon(&call.caller, &call.instance, call.binding(), &body.reason).await?;
    Ok(Json(json!({})).into_response())
}

async fn binding(State(api): Shared, call: Call) -> Reply {
    Ok(Json(api.broker.binding(&call.caller, &call.instance, call.binding().unwrap_or_default()).await?)
        .into_response())
}

async fn poll(State(api): Shared, call: Call, request: Request) -> Reply {
    let mut report = api.broker.poll(&call.caller, &call.instance, call.binding(), call.operation.as_deref()).await?;
    if report.state == osb::State::InProgress && !call.wants_log {
        report.log.clear();
    }
    // Our own controller paces its polls more finely than whole seconds can.
    let paces_itself =
        request.headers().get(header::USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"chandler/"));
    let retry = (report.state == osb::State::InProgress && !paces_itself)
        .then_some([(header::RETRY_AFTER, POLL_AFTER_SECONDS)]);
    Ok((retry, Json(report)).into_response())
}
