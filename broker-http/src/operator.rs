//! Routes for whoever runs the broker.

use std::sync::Arc;

use axum::{Extension, Json, Router, extract::State, routing::get};
use broker_core::{Caller, Refusal};
use serde_json::{Value, json};

use crate::{Api, reply::ErrorReply};

pub(crate) fn routes() -> Router<Arc<Api>> {
    let routes = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness));
    #[cfg(feature = "metrics")]
    let routes = routes.route("/metrics", get(metrics));
    routes
}

/// Guards a route that tells of every tenant's services.
pub fn require_unconfined(caller: &Caller) -> Result<(), Refusal> {
    if caller.account.is_confined() {
        Err(Refusal::Forbidden("this route is not for confined accounts".to_owned()))
    } else {
        Ok(())
    }
}

async fn readiness(State(api): State<Arc<Api>>) -> Result<&'static str, ErrorReply> {
    api.broker.readiness().map_err(Refusal::from)?;
    Ok("ok\n")
}

#[cfg(feature = "metrics")]
async fn metrics(
    State(api): State<Arc<Api>>,
    request: axum::http::request::Parts,
) -> Result<axum::response::Response, ErrorReply> {
    require_unconfined(&api.accounts.authenticate(&request, "").await?)?;
    Ok(api.metrics.reply(&api.broker))
}

pub(crate) async fn bootstrap(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>, ErrorReply> {
    require_unconfined(&caller)?;
    drop(api.broker.refresh_catalog(&caller));
    Ok(Json(json!({"msg": "Bootstrap job started"})))
}

pub(crate) async fn sources(
    State(api): State<Arc<Api>>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Value>, ErrorReply> {
    require_unconfined(&caller)?;
    // They are worth seeing even while the store is down.
    api.broker.catch_up().await.ok();
    Ok(Json(json!({"sources": api.broker.sources()})))
}
