//! One bounded exchange with a broker.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use client_tls::Trust;
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    Method, RequestBuilder,
    header::{self, HeaderMap},
    redirect,
};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;

use crate::{Cause, Error};

/// The versions that a client can announce, newest first. A broker answers 412 to one that it cannot serve.
pub const VERSIONS: [&str; 5] = ["2.17", "2.16", "2.15", "2.14", "2.13"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers keep a connection, since a request on one that is closing has no known outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_OPEN_CALLS: usize = 16;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
pub(crate) const MAX_REPLY_BYTES: usize = 1 << 20;

/// How a client proves who it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Login {
    /// It does not.
    #[default]
    Anonymous,
    /// HTTP basic authentication.
    Basic {
        /// The account.
        username: String,
        /// Its password.
        password: String,
    },
    /// A bearer token.
    Bearer(String),
}

/// Where a broker is, and how to talk to it.
pub struct Endpoint {
    /// Without `/v2`.
    pub url: Url,
    /// The account.
    pub login: Login,
    /// Whose certificates count.
    pub trust: Trust,
    /// If given, the only addresses to connect to: neither DNS nor a proxy is asked.
    pub addresses: Option<Vec<SocketAddr>>,
    /// The limit of one call, to the last byte of its reply.
    pub timeout: Duration,
    /// A permit is held while a catalog of over 1 MiB is read. Clients that share this share a bound on memory.
    pub large_replies: Arc<Semaphore>,
}

impl Endpoint {
    /// With no account, the system's authorities and a minute for each call.
    pub fn new(url: Url) -> Self {
        let timeout = Duration::from_secs(60);
        let large_replies = Semaphore::new(1).into();
        Self { url, login: Login::Anonymous, trust: Trust::system(), addresses: None, timeout, large_replies }
    }
}

/// A connection to one broker. It and its clones have at most 16 calls open; others wait.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    login: Login,
    open_calls: Arc<Semaphore>,
    large_replies: Arc<Semaphore>,
    version: &'static str,
    identity: Option<String>,
    wants_refresh: bool,
}

pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    large_reply_permit: Option<OwnedSemaphorePermit>,
}

impl Client {
    /// Opens no connection yet.
    pub fn new(endpoint: Endpoint) -> Result<Self, Error> {
        let Endpoint { url, login, trust, addresses, timeout, large_replies } = endpoint;
        const STEP: &str = "preparing the client";
        let tls = trust.client_config().map_err(|error| Error::NotSent(Cause::during(STEP, error)))?;
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("chandler/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT.min(timeout / 2))
            .pool_idle_timeout(IDLE_TIMEOUT)
            .timeout(timeout);
        if let Some(addresses) = addresses {
            builder = builder.no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
        }
        let http = builder.build().map_err(|error| Error::NotSent(Cause::during(STEP, error)))?;
        Ok(Self {
            http,
            url,
            login,
            open_calls: Semaphore::new(MAX_OPEN_CALLS).into(),
            large_replies,
            version: VERSIONS[0],
            identity: None,
            wants_refresh: false,
        })
    }

    /// Announces one of [`VERSIONS`]. Any other text stands for the newest.
    pub fn with_version(self, version: &str) -> Self {
        Self { version: VERSIONS.into_iter().find(|known| *known == version).unwrap_or(VERSIONS[0]), ..self }
    }

    /// Names the user who caused the calls.
    pub fn on_behalf_of(self, platform: &str, user: &Value) -> Self {
        Self { identity: Some(format!("{platform} {}", BASE64_STANDARD.encode(user.to_string()))), ..self }
    }

    /// Asks Chandler's broker to read its sources before it sends its catalog. Others ignore that.
    pub fn with_refresh(self, wants_refresh: bool) -> Self {
        Self { wants_refresh, ..self }
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, Error> {
        // No escape keeps a server from reading these as a step in the path.
        if path.iter().any(|part| matches!(*part, "" | "." | "..") || part.contains(char::is_control)) {
            return Err(Error::NotSent("an id is empty, `.` or `..`, or holds a control character".into()));
        }
        let mut url = self.url.clone();
        let no_base = |()| Error::NotSent("the broker's URL has no host".into());
        url.path_segments_mut().map_err(no_base)?.pop_if_empty().push("v2").extend(path);
        let mut request = self
            .http
            .request(method, url)
            .header(header::ACCEPT, "application/json")
            .header("X-Broker-API-Version", self.version)
            .header("X-Broker-API-Request-Identity", format!("{:032x}", rand::random::<u128>()));
        if self.wants_refresh {
            request = request.header("X-Chandler-Refresh", "true");
        }
        if let Some(identity) = &self.identity {
            request = request.header("X-Broker-API-Originating-Identity", identity);
        }
        Ok(match &self.login {
            Login::Anonymous => request,
            Login::Basic { username, password } => request.basic_auth(username, Some(password)),
            Login::Bearer(token) => request.bearer_auth(token),
        })
    }

    pub(crate) async fn send(&self, request: RequestBuilder, max_bytes: usize) -> Result<Response, Error> {
        let _permit = self.open_calls.acquire().await;
        let mut source = request.send().await.map_err(broken)?;
        let status = source.status().as_u16();
        let headers = source.headers().clone();
        let mut response = Response { status, headers, body: Vec::new(), large_reply_permit: None };
        while let Some(chunk) = source.chunk().await.map_err(broken)? {
            let size = response.body.len() + chunk.len();
            if size > max_bytes {
                let cause = format!("its reply is larger than the limit of {} KiB", max_bytes >> 10);
                return Err(if status < 300 { response.too_large(cause) } else { response.refusal() });
            }
            if size > MAX_REPLY_BYTES && response.large_reply_permit.is_none() {
                response.large_reply_permit = self.large_replies.clone().acquire_owned().await.ok();
            }
            response.body.extend_from_slice(&chunk);
        }
        Ok(response)
    }
}

fn broken(error: reqwest::Error) -> Error {
    match error.without_url() {
        error if error.is_connect() || error.is_builder() => {
            Error::NotSent(Cause::during("cannot reach the broker", error))
        }
        error if error.is_timeout() => Error::NoAnswer("the broker did not finish its answer in time".into()),
        error => Error::NoAnswer(Cause::during("the broker's answer broke off", error)),
    }
}

impl Response {
    pub(crate) fn header(&self, name: header::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let text = self.header(header::RETRY_AFTER)?.trim();
        let until =
            || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(Timestamp::now()).try_into().ok();
        text.parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(MAX_RETRY_AFTER))
    }

    pub(crate) fn object(&self) -> Result<Value, Error> {
        let object = serde_json::from_slice(&self.body).ok().filter(Value::is_object);
        object.ok_or_else(|| self.malformed("its reply is not a JSON object"))
    }

    pub(crate) fn malformed(&self, cause: impl Into<String>) -> Error {
        Error::Malformed { status: self.status, cause: cause.into() }
    }

    pub(crate) fn too_large(&self, cause: String) -> Error {
        Error::TooLarge { status: self.status, cause }
    }

    /// Quotes only the fields of an OSB error, never the page of some other server.
    pub(crate) fn refusal(&self) -> Error {
        let body = self.object().unwrap_or_default();
        let text = |name: &str| body[name].as_str().unwrap_or_default().to_owned();
        let is_redirect = (300..400).contains(&self.status);
        Error::Status {
            status: self.status,
            code: text("error"),
            description: if is_redirect { "redirects are not followed".to_owned() } else { text("description") },
            retry_after: self.retry_after(),
            instance_usable: body["instance_usable"] != false,
            update_repeatable: body["update_repeatable"] != false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url_of(id: &str) -> Result<String, Error> {
        let client = Client::new(Endpoint::new("https://broker.example/osb/".parse().unwrap()))?;
        Ok(client.request(Method::GET, &["service_instances", id])?.build().unwrap().url().to_string())
    }

    #[test]
    fn an_id_stays_one_step_of_the_path() {
        let escaped = "https://broker.example/osb/v2/service_instances/a%2F..%2Fb%3Fc%23%252e";
        assert_eq!(url_of("a/../b?c#%2e").unwrap(), escaped);
        assert!(["", ".", "..", ".\t."].into_iter().all(|id| url_of(id).is_err()));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_bounded() {
        let wait = |text: &str| {
            let headers = HeaderMap::from_iter([(header::RETRY_AFTER, text.parse().unwrap())]);
            Response { status: 200, headers, body: Vec::new(), large_reply_permit: None }.retry_after()
        };
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("Tue, 31 Dec 2999 23:59:59 GMT"), Some(MAX_RETRY_AFTER));
        assert_eq!(wait("soon"), None);
    }
}
