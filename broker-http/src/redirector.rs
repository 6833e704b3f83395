//! Redirects to dashboards, for platforms that keep only the URL that a provision first gave them.

use std::collections::HashMap;

use axum::{
    Router,
    extract::{Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use broker_core::{Broker, Refusal};

use crate::reply::{ErrorReply, invalid};

/// Answers `/?id=INSTANCE`, with no account.
pub fn redirector(broker: Broker) -> Router {
    Router::new().route("/", get(redirect)).with_state(broker)
}

async fn redirect(
    State(broker): State<Broker>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Response, ErrorReply> {
    let id = query.get("id").ok_or_else(|| invalid("the query must have an id"))?;
    let url = broker.redirected_dashboard(id).await.map_err(Refusal::from)?;
    let url = url.ok_or_else(|| Refusal::NotFound("this instance is unknown, or has no dashboard yet".to_owned()))?;
    let url = if url.starts_with("http://") || url.starts_with("https://") { url } else { format!("http://{url}") };
    Ok((StatusCode::MOVED_PERMANENTLY, [(header::LOCATION, url.as_str()), (header::CACHE_CONTROL, "no-store")])
        .into_response())
}
