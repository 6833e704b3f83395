//! The admission webhooks: who asks, whether they may, and the fields that the original filled in.
//!
//! The controller never writes a spec. All that is added to one is added here, within the user's own request.

mod binding;
mod broker;
mod departures;
mod draft;
mod entries;
mod instance;
mod order;

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use self::draft::{Draft, Review};
use crate::{
    api::{Family, Kind, Reason},
    install::Authority,
    instance::coverage,
    runtime::{Context, Outcome, ReconcileError, blocked},
};

/// An old and a new object of the largest size that the API server takes.
const MAX_BODY_BYTES: usize = 7 << 20;

struct Admission {
    context: Arc<Context>,
    authority: Authority,
    reservations: instance::Reservations,
}

pub(crate) fn router(context: Arc<Context>, authority: Authority) -> Router {
    let admission = Arc::new(Admission { context, authority, reservations: Default::default() });
    Router::new()
        .route("/{token}/{hook}", post(review))
        .route_layer(middleware::from_fn_with_state(admission.clone(), check_token))
        .route("/healthz", get(health))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(admission)
}

async fn health(State(admission): State<Arc<Admission>>) -> &'static str {
    admission.context.graph.complete().await;
    "ok"
}

async fn check_token(
    State(admission): State<Arc<Admission>>,
    Path((token, hook)): Path<(String, String)>,
    request: Request,
    next: Next,
) -> Response {
    match bool::from(token.as_bytes().ct_eq(admission.authority.token(&hook).as_bytes())) {
        true => next.run(request).await,
        false => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn review(
    State(admission): State<Arc<Admission>>,
    Path((_, hook)): Path<(String, String)>,
    body: Bytes,
) -> Response {
    let Ok(Review { request }) = serde_json::from_slice(&body) else { return StatusCode::BAD_REQUEST.into_response() };
    let is_kind = |kind: &Kind| request.kind["kind"] == kind.name();
    let Some(kind) = Kind::DEFINED.into_iter().find(is_kind) else { return StatusCode::BAD_REQUEST.into_response() };
    let mut draft = Draft::new(kind, request);
    let outcome = match (&*hook, kind.family) {
        ("departures", _) => {
            departures::record(&admission, &draft).await;
            Ok(())
        }
        (_, Family::Broker) => broker::admit(&admission.context, &mut draft).await,
        (_, Family::Instance) => instance::admit(&admission, &mut draft).await,
        (_, Family::Binding) => binding::admit(&admission.context, &mut draft).await,
        (_, Family::Policy) => {
            // Refusing it would leave a plan open for as long as its policy has to wait for it.
            if let Ok(policy) = draft.read() {
                draft.warnings.extend(coverage::mistake(&admission.context.objects, &policy).await.ok().flatten());
            }
            Ok(())
        }
        _ => entries::admit(&mut draft),
    };
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer(&draft, outcome)}))
        .into_response()
}

fn answer(draft: &Draft, outcome: Outcome) -> Value {
    let mut response = json!({"uid": draft.uid, "allowed": outcome.is_ok(), "warnings": draft.warnings});
    match (outcome, draft.patch()) {
        (Ok(()), None) => {}
        (Ok(()), Some(patch)) => {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
        }
        (Err(ReconcileError::Blocked(problem)), _) => {
            response["status"] =
                json!({"code": if problem.reason == Reason::Invalid { 400 } else { 403 }, "message": problem.message});
        }
        (Err(ReconcileError::Cluster(error)), _) => {
            response["status"] = json!({"code": 500, "message": error.to_string()})
        }
        (Err(ReconcileError::Paused(_)), _) => response["status"] = json!({"code": 500, "message": "try again"}),
    }
    response
}

fn invalid(cause: impl std::fmt::Display) -> ReconcileError {
    blocked(Reason::Invalid, cause)
}
