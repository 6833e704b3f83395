//! Routes for whoever runs the broker.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::{header, request::Parts},
    response::IntoResponse,
    routing::get,
};
use broker_core::{Caller, Refusal};
use serde_json::{Value, json};

use crate::{Api, reply::Rejection};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn routes() -> Router<Arc<Api>> {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).route("/metrics", get(metrics))
}

/// These routes tell of every tenant's services.
pub(crate) fn require_unconfined(caller: &Caller) -> Result<(), Refusal> {
    if caller.account.is_confined() {
        Err(Refusal::Forbidden("this route is not for confined accounts".to_owned()))
    } else {
        Ok(())
    }
}

async fn readiness(State(api): State<Arc<Api>>) -> Result<&'static str, Rejection> {
    api.broker.readiness().map_err(Refusal::from)?;
    Ok("ok\n")
}

async fn metrics(State(api): State<Arc<Api>>, request: Parts) -> Result<impl IntoResponse, Rejection> {
    require_unconfined(&api.accounts.authenticate(&request, "").await?)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], api.metrics.render(&api.broker)))
}

pub(crate) async fn bootstrap(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>, Rejection> {
    require_unconfined(&caller)?;
    drop(api.broker.refresh_catalog(&caller));
    Ok(Json(json!({"msg": "Bootstrap job started"})))
}

pub(crate) async fn sources(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>, Rejection> {
    require_unconfined(&caller)?;
    // They are worth seeing even while the store is down.
    api.broker.catch_up().await.ok();
    Ok(Json(json!({"sources": api.broker.sources()})))
}
