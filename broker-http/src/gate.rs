//! What happens around every OSB request: the account, the version, the user, the log and the count.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use broker_core::{Caller, User, ids};
use serde::Deserialize;
use tracing::Instrument;

use crate::{
    Api,
    origin::Origin,
    reply::{ErrorReply, invalid},
};

const VERSION: HeaderName = HeaderName::from_static("x-broker-api-version");
const ORIGINATING_IDENTITY: HeaderName = HeaderName::from_static("x-broker-api-originating-identity");
const REQUEST_IDENTITY: HeaderName = HeaderName::from_static("x-broker-api-request-identity");
const OLDEST_MINOR: u32 = 12;
const MAX_IDENTITY_BYTES: usize = 1024;

pub(crate) async fn admit(State(api): State<Arc<Api>>, route: MatchedPath, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let (mut parts, body) = request.into_parts();
    let sent = parts.headers.get(REQUEST_IDENTITY).and_then(|id| id.to_str().ok());
    let id = sent.filter(|id| (1..=MAX_IDENTITY_BYTES).contains(&id.len())).map_or_else(ids::random, str::to_owned);
    let method = parts.method.clone();
    let serve = async {
        let response = match identify(&api, &parts, route.as_str()).await {
            Ok(caller) => {
                parts.extensions.insert(caller);
                next.run(Request::from_parts(parts, body)).await
            }
            Err(rejection) => rejection.into_response(),
        };
        tracing::debug!(%method, route = route.as_str(), status = response.status().as_u16(), "served");
        response
    };
    let mut response = serve.instrument(tracing::error_span!("request", request_id = id)).await;
    api.count_request(&method, route.as_str(), response.status(), started.elapsed());
    let headers = response.headers_mut();
    headers.extend(HeaderValue::try_from(id).ok().map(|id| (REQUEST_IDENTITY, id)));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

async fn identify(api: &Api, request: &Parts, route: &str) -> Result<Caller, ErrorReply> {
    if !request.method.is_safe() && Origin::of(&request.headers) == Origin::Foreign {
        return Err(Origin::refusal().into());
    }
    let mut caller = api.authenticate(request).await?;
    // The Automation Broker's own route is called by scripts that send no version.
    if !route.ends_with("/v2/bootstrap") {
        check_version(request.headers.get(VERSION))?;
    }
    if let Some(header) = request.headers.get(ORIGINATING_IDENTITY) {
        let user = parse_user(header).filter(|user| user.name().len() <= MAX_IDENTITY_BYTES);
        let malformed =
            || invalid("X-Broker-API-Originating-Identity must be a platform, a space and a JSON object in base64");
        caller.claimed_user = Some(user.ok_or_else(malformed)?);
    }
    Ok(caller)
}

/// Minor versions only add optional things, so later ones are served too.
fn check_version(header: Option<&HeaderValue>) -> Result<(), ErrorReply> {
    let minor = header.and_then(|header| header.to_str().ok()?.strip_prefix("2.")?.parse::<u32>().ok());
    if minor.is_some_and(|minor| minor >= OLDEST_MINOR) {
        return Ok(());
    }
    let description = "send X-Broker-API-Version: 2.17, or any version from 2.12 on";
    Err(ErrorReply::Protocol(StatusCode::PRECONDITION_FAILED, description.to_owned()))
}

fn parse_user(header: &HeaderValue) -> Option<User> {
    #[derive(Deserialize)]
    struct Identity {
        username: Option<String>,
        uid: Option<String>,
        groups: Option<Vec<String>>,
        extra: Option<BTreeMap<String, Vec<String>>>,
        /// Cloud Foundry's only field.
        user_id: Option<String>,
    }
    let (_platform, encoded) = header.to_str().ok()?.split_once(' ')?;
    let json = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let identity: Identity = serde_json::from_slice(&json).ok().filter(|_| json.trim_ascii().starts_with(b"{"))?;
    Some(User {
        username: identity.username.unwrap_or_default(),
        uid: identity.uid.or(identity.user_id).unwrap_or_default(),
        groups: identity.groups.unwrap_or_default(),
        extra: identity.extra.unwrap_or_default(),
    })
}
