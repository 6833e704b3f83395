//! Where a browser says that a request comes from.
//!
//! A browser sends its password or client certificate with any site's request, so those prove nothing
//! of the user's wish. No page can set the headers that are read here.

use axum::http::{HeaderMap, header};
use broker_core::Refusal;

/// Where a browser says that a request comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// This server.
    Own,
    /// Another site.
    Foreign,
    /// The client is not a browser.
    Unstated,
}

impl Origin {
    /// Reads it from a request's headers.
    pub fn of(headers: &HeaderMap) -> Self {
        // Browsers send the first only over HTTPS and to loopback. It holds behind a proxy that changes the host.
        let is_own = match (headers.get("sec-fetch-site"), headers.get(header::ORIGIN)) {
            (Some(site), _) => site == "same-origin",
            (None, Some(origin)) => {
                let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
                authority.zip(headers.get(header::HOST)).is_some_and(|((_, authority), host)| host == authority)
            }
            (None, None) => return Self::Unstated,
        };
        if is_own { Self::Own } else { Self::Foreign }
    }

    /// The answer to a change that another site asks for.
    pub fn refusal() -> Refusal {
        Refusal::Forbidden("this request did not come from the console's own pages, so nothing was done".to_owned())
    }
}
