//! The body of a form that was sent.

use std::{collections::HashMap, time::Duration};

use axum::{
    extract::{FromRequest, Request},
    http::Method,
};
use broker_core::Refusal;

use crate::page::Problem;

/// Room for the 64 KiB that parameters may take, escaped, and for a hidden field beside each.
const MAX_FORM_BYTES: usize = 512 << 10;
const FORM_TIMEOUT: Duration = Duration::from_secs(30);

/// What was entered, or `None` if the form is only being asked for.
pub(crate) struct Submission(pub(crate) Option<Entered>);

pub(crate) struct Entered(HashMap<String, String>);

impl Entered {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(crate) fn trimmed(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default().trim()
    }
}

impl<S: Sync> FromRequest<S> for Submission {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        if request.method() != Method::POST {
            return Ok(Self(None));
        }
        let body = tokio::time::timeout(FORM_TIMEOUT, axum::body::to_bytes(request.into_body(), MAX_FORM_BYTES)).await;
        let body = body.ok().and_then(Result::ok);
        let body = body
            .ok_or_else(|| Refusal::Invalid("the form did not arrive in time, or is larger than 512 KiB".to_owned()))?;
        // Browsers send every line break as CRLF.
        let pairs = url::form_urlencoded::parse(&body).map(|(key, text)| (key.into(), text.replace("\r\n", "\n")));
        Ok(Self(Some(Entered(pairs.collect()))))
    }
}
