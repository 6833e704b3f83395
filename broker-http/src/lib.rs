//! The Open Service Broker API over HTTP, with its accounts and health checks.
//!
//! [`Api::osb`] is an axum router to mount anywhere; [`Api::router`] adds what a stand-alone
//! broker needs. No feature is on by default:
//!
//! | Feature | Adds |
//! |---|---|
//! | `jwt` | `Credential::jwt` |
//! | `metrics` | `Metrics`, and `/metrics` in [`Api::router`] |
//! | `server` | `serve`, which has TLS and limits on slow clients, and `Credential::certificate` |
//!
//! ```
//! use broker_core::{Account, Broker};
//! use broker_http::{Accounts, Api, Credential};
//!
//! fn application(broker: Broker, password: &str) -> axum::Router {
//!     let account = Account { name: "platform".into(), ..Account::default() };
//!     let accounts = Accounts::new(account, Credential::basic("platform", password));
//!     axum::Router::new().nest("/broker", Api::new(broker, accounts).osb())
//! }
//! ```

mod accounts;
mod extract;
mod gate;
mod listings;
#[cfg(feature = "metrics")]
mod metrics;
mod operator;
mod origin;
mod osb;
mod redirector;
mod reloading;
mod reply;
#[cfg(feature = "server")]
mod server;

use std::{sync::Arc, time::Duration};

pub use accounts::{Accounts, Credential};
#[cfg(feature = "jwt")]
pub use accounts::{Jwt, KeySet};
use axum::{
    Router,
    http::{Method, StatusCode, request::Parts},
    middleware,
};
use broker_core::{Broker, Caller, Refusal};
pub use extract::MAX_VALUES;
#[cfg(feature = "metrics")]
pub use metrics::Metrics;
pub use operator::require_unconfined;
pub use origin::Origin;
pub use redirector::redirector;
pub use reply::ErrorReply;
#[cfg(feature = "server")]
pub use server::{Identity, Tls, WANTED_OPEN_FILES, serve};

const OSB_PREFIX: &str = "/osb";

/// A broker together with who may call it.
#[derive(Clone)]
pub struct Api {
    broker: Broker,
    accounts: Arc<Accounts>,
    #[cfg(feature = "metrics")]
    metrics: Arc<Metrics>,
    /// Put before a request's path to give the one that a bearer token needs a right to.
    reviewed_prefix: &'static str,
}

impl Api {
    /// There is no way to serve without an account.
    pub fn new(broker: Broker, accounts: Accounts) -> Self {
        Self {
            broker,
            accounts: Arc::new(accounts),
            #[cfg(feature = "metrics")]
            metrics: Arc::default(),
            reviewed_prefix: OSB_PREFIX,
        }
    }

    /// Uses the metrics that the broker was given as its observer.
    #[cfg(feature = "metrics")]
    pub fn with_metrics(self, metrics: Arc<Metrics>) -> Self {
        Self { metrics, ..self }
    }

    /// The OSB routes, from `/v2` down.
    pub fn osb(&self) -> Router {
        self.clone().into_osb("")
    }

    /// The OSB routes under another prefix, such as `/ansible-service-broker`. Tokens need a right to that path.
    pub fn osb_under(&self, prefix: &str) -> Router {
        Self { reviewed_prefix: "", ..self.clone() }.into_osb(prefix.trim_end_matches('/'))
    }

    /// Each route has the prefix itself, because a nested router parses every URL twice.
    fn into_osb(self, prefix: &str) -> Router {
        let state = Arc::new(self);
        osb::routes(prefix).route_layer(middleware::from_fn_with_state(state.clone(), gate::admit)).with_state(state)
    }

    /// The OSB routes at `/` and at `/osb`, with `/healthz`, `/readyz` and, with that feature, `/metrics`.
    pub fn router(&self) -> Router {
        self.router_with(Router::new())
    }

    /// [`router`](Self::router) with more routes, where a wrong method gets the API's error too.
    pub fn router_with(&self, more: Router) -> Router {
        let operator = operator::routes().with_state(Arc::new(self.clone()));
        operator
            .merge(self.osb())
            .merge(self.osb_under(OSB_PREFIX))
            .merge(more)
            .fallback(reply::no_route)
            .method_not_allowed_fallback(reply::no_method)
    }

    /// The broker that it serves.
    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// Finds who sent a request, for routes of your own that take the same accounts.
    ///
    /// A bearer token needs the right to the request's method on its path below `/osb`.
    pub async fn authenticate(&self, request: &Parts) -> Result<Caller, Refusal> {
        self.accounts.authenticate(request, self.reviewed_prefix).await
    }

    /// Counts an answered request in the metrics, if that feature is on. `route` is the pattern that it matched.
    #[cfg_attr(not(feature = "metrics"), expect(unused_variables, reason = "there is nothing to count in"))]
    pub fn count_request(&self, method: &Method, route: &str, status: StatusCode, duration: Duration) {
        #[cfg(feature = "metrics")]
        self.metrics.served(method, route, status, duration);
    }
}
