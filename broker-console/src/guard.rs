//! What happens around every page: the account, the origin of forms, and the headers that protect it.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{FromRequestParts, MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, Method, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use broker_core::{Broker, Caller, Refusal};
use broker_http::{Api, Origin};

use super::page::{Problem, explain};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

/// Who looks at a page of which broker.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) broker: Broker,
    pub(super) caller: Caller,
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(parts.extensions.remove().ok_or(Refusal::Unauthenticated)?)
    }
}

pub(super) async fn admit(State(api): State<Arc<Api>>, route: MatchedPath, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let (mut parts, body) = request.into_parts();
    let method = parts.method.clone();
    let mut response = match identify(&api, &parts, route.as_str()).await {
        Ok(caller) => {
            // A page that needs the store reports its failure itself.
            api.broker().catch_up().await.ok();
            parts.extensions.insert(Visit { broker: api.broker().clone(), caller: caller.clone() });
            explain(next.run(Request::from_parts(parts, body)).await, Some(&caller))
        }
        Err(refusal) => explain(Problem::from(refusal).into_response(), None),
    };
    api.count_request(&method, route.as_str(), response.status(), started.elapsed());
    let headers = HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

async fn identify(api: &Api, request: &Parts, route: &str) -> Result<Caller, Refusal> {
    if !request.method.is_safe() && Origin::of(&request.headers) != Origin::Own {
        return Err(Origin::refusal());
    }
    let mut as_in_api = request.clone();
    as_in_api.method = method_in_api(&request.method, route);
    Ok(api.authenticate(&as_in_api).await?.in_person())
}

/// Every form is a POST, but a Kubernetes token must have the verb that the API would ask of it.
fn method_in_api(method: &Method, route: &str) -> Method {
    match route.rsplit('/').next() {
        _ if method.is_safe() => Method::GET,
        Some("credentials") => Method::GET,
        Some("update" | "upgrade") => Method::PATCH,
        Some("delete") => Method::DELETE,
        Some("refresh") => Method::POST,
        _ => Method::PUT,
    }
}
