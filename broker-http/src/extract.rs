//! The parts of a request, with OSB's error bodies when they are wrong.

use std::{borrow::Cow, time::Duration};

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{StatusCode, Uri, request::Parts},
};
use broker_core::{Caller, Refusal};
use format_json::most_values;
use serde::{Deserialize, de::DeserializeOwned};

use crate::reply::{ErrorReply, invalid};

const MAX_BODY_BYTES: usize = 1 << 20;
/// The most JSON values in one request. A small object takes a hundred times its text in memory.
pub const MAX_VALUES: usize = 10_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A JSON body, whatever its `Content-Type` says.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = ErrorReply;

    async fn from_request(request: Request, _: &S) -> Result<Self, ErrorReply> {
        let read = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
        let bytes = read
            .map_err(|_| {
                ErrorReply::Protocol(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".to_owned())
            })?
            .map_err(|_| {
                ErrorReply::Protocol(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    "the body is cut off, or larger than 1 MiB".to_owned(),
                )
            })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(invalid("the body must be a JSON object"));
        }
        if most_values(json) > MAX_VALUES {
            let description = format!("the body has more than {MAX_VALUES} values");
            return Err(ErrorReply::Protocol(StatusCode::PAYLOAD_TOO_LARGE, description));
        }
        serde_json::from_slice(json).map(Body).map_err(|error| invalid(format!("the body is not valid: {error}")))
    }
}

/// Who calls, about what, and how.
pub(crate) struct Call {
    pub(crate) caller: Caller,
    pub(crate) instance: String,
    binding: Option<String>,
    pub(crate) accepts_incomplete: bool,
    pub(crate) operation: Option<String>,
    pub(crate) wants_log: bool,
    names_service_and_plan: bool,
}

impl Call {
    pub(crate) fn binding(&self) -> Option<&str> {
        self.binding.as_deref()
    }

    /// A delete must send both ids. They are only hints, so their values do not matter.
    pub(crate) fn require_service_and_plan(&self) -> Result<(), ErrorReply> {
        if self.names_service_and_plan { Ok(()) } else { Err(invalid("the query must have service_id and plan_id")) }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Call {
    type Rejection = ErrorReply;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ErrorReply> {
        #[derive(Deserialize)]
        struct Ids {
            instance_id: String,
            binding_id: Option<String>,
        }
        let Path(ids) =
            Path::<Ids>::from_request_parts(parts, state).await.map_err(|error| invalid(error.body_text()))?;
        let [accepts_incomplete, operation, service_id, plan_id, log] =
            options(&parts.uri, ["accepts_incomplete", "operation", "service_id", "plan_id", "log"])?;
        let accepts_incomplete = accepts_incomplete.map_or(Ok(false), |text| text.to_lowercase().parse());
        Ok(Self {
            caller: parts.extensions.remove().ok_or(Refusal::Unauthenticated)?,
            instance: ids.instance_id,
            binding: ids.binding_id,
            accepts_incomplete: accepts_incomplete.map_err(|_| invalid("accepts_incomplete must be true or false"))?,
            operation: operation.filter(|token| !token.is_empty()).map(Cow::into_owned),
            wants_log: log.is_some_and(|text| text == "true"),
            names_service_and_plan: [service_id, plan_id].iter().all(|id| id.as_ref().is_some_and(|id| !id.is_empty())),
        })
    }
}

/// The query's values for `names`, borrowed where they need no decoding.
fn options<'a, const N: usize>(uri: &'a Uri, names: [&str; N]) -> Result<[Option<Cow<'a, str>>; N], ErrorReply> {
    let mut values = [const { None }; N];
    for (name, value) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        if let Some(index) = names.iter().position(|known| *known == name)
            && values[index].replace(value).is_some()
        {
            return Err(invalid(format!("the query has {name} twice")));
        }
    }
    Ok(values)
}
