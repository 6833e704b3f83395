//! The one mapping from refusals to status codes.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use broker_core::Refusal;
use serde_json::json;

/// An error as a response, with the status, headers and body that OSB gives it.
#[derive(Debug)]
pub enum ErrorReply {
    /// The broker's own answer.
    Refused(Refusal),
    /// Something about HTTP itself.
    Protocol(StatusCode, String),
}

impl From<Refusal> for ErrorReply {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(crate) fn invalid(description: impl Into<String>) -> ErrorReply {
    Refusal::Invalid(description.into()).into()
}

impl IntoResponse for ErrorReply {
    fn into_response(self) -> Response {
        let refusal = match self {
            Self::Refused(refusal) => refusal,
            Self::Protocol(status, description) => {
                return (status, Json(json!({"description": description}))).into_response();
            }
        };
        let (status, code) = match &refusal {
            Refusal::Invalid(_) | Refusal::InvalidFields(_) => (StatusCode::BAD_REQUEST, None),
            Refusal::Unauthenticated => (StatusCode::UNAUTHORIZED, None),
            Refusal::Forbidden(_) => (StatusCode::FORBIDDEN, None),
            Refusal::NotFound(_) => (StatusCode::NOT_FOUND, None),
            Refusal::Conflict(_) => (StatusCode::CONFLICT, None),
            Refusal::Gone => return (StatusCode::GONE, Json(json!({}))).into_response(),
            Refusal::AsyncRequired => (StatusCode::UNPROCESSABLE_ENTITY, Some("AsyncRequired")),
            Refusal::Concurrency(_) => (StatusCode::UNPROCESSABLE_ENTITY, Some("ConcurrencyError")),
            Refusal::MaintenanceInfoConflict => (StatusCode::UNPROCESSABLE_ENTITY, Some("MaintenanceInfoConflict")),
            Refusal::Unprocessable(_) => (StatusCode::UNPROCESSABLE_ENTITY, None),
            Refusal::Failed(_) => (StatusCode::INTERNAL_SERVER_ERROR, None),
            Refusal::Busy => (StatusCode::TOO_MANY_REQUESTS, None),
            Refusal::Unavailable(fault) => {
                tracing::warn!(%fault, "cannot serve a request");
                (StatusCode::SERVICE_UNAVAILABLE, None)
            }
        };
        let mut body = json!({"description": refusal.to_string()});
        if let Some(code) = code {
            body["error"] = code.into();
        }
        if let Refusal::InvalidFields(errors) = &refusal {
            body["fields"] = json!(errors.0);
        }
        let mut response = (status, Json(body)).into_response();
        let extra = match refusal {
            Refusal::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Basic realm=\"chandler\"")),
            Refusal::Busy | Refusal::Unavailable(_) | Refusal::Concurrency(_) => Some((header::RETRY_AFTER, "5")),
            _ => None,
        };
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

pub(crate) async fn no_route() -> ErrorReply {
    ErrorReply::Protocol(StatusCode::NOT_FOUND, "there is no such route; the catalog is at /v2/catalog".to_owned())
}

pub(crate) async fn no_method() -> ErrorReply {
    ErrorReply::Protocol(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method".to_owned())
}
