//! Authenticated, bounded requests to one registry.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use broker_core::{During, Fault, lock};
use bytes::Bytes;
use client_tls::Trust;
use http_body_util::{BodyExt, Limited};
use reqwest::{
    Client, Method, RequestBuilder, StatusCode,
    header::{ACCEPT, CONTENT_LENGTH, HeaderMap, RETRY_AFTER, WWW_AUTHENTICATE},
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::{Credentials, Listing, Settings};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_INDEX_BYTES: usize = 64 << 20;
const INDEX_TIMEOUT: Duration = Duration::from_secs(120);
/// With this user name, Quay's registry takes a token of its API as the password.
const QUAY_TOKEN_USER: &str = "$oauthtoken";
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);

pub(crate) fn client(settings: &Settings) -> Result<Client, Fault> {
    const STEP: &str = "preparing the registry client";
    let builder = Client::builder().user_agent(concat!("chandler/", env!("CARGO_PKG_VERSION")));
    let builder = builder.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).pool_idle_timeout(CONNECT_TIMEOUT);
    let trust =
        if settings.skip_verify_tls { Ok(Trust::anyone()) } else { Trust::system().and_pem(&settings.authorities) };
    builder.tls_backend_preconfigured(trust.and_then(Trust::client_config).during(STEP)?).build().during(STEP)
}

pub(crate) struct Reply {
    /// Who answered, after any redirect.
    origin: url::Origin,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Reply {
    /// The body of a success, or a fault that names `what` was asked for.
    pub(crate) fn success(self, what: &str) -> Result<Bytes, Fault> {
        match self.status {
            status if status.is_success() => Ok(self.body),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(Fault::new(format!(
                "authentication failed for {what} ({status}); check the registry's credentials"
            ))),
            status => Err(Fault::new(format!("the registry answered {status} for {what}"))),
        }
    }
}

#[derive(Clone)]
enum Challenge {
    Basic,
    Bearer { realm: Url, service: Option<String> },
}

/// The requests of one load.
pub(crate) struct Session<'a> {
    pub(crate) client: &'a Client,
    pub(crate) url: &'a Url,
    image_host: Option<&'a str>,
    pub(crate) credentials: Option<Credentials>,
    /// How the registry last asked to be authenticated. Knowing it saves a 401 for each image.
    challenge: Mutex<Option<Challenge>>,
    tokens: Mutex<HashMap<String, SecretString>>,
}

impl<'a> Session<'a> {
    pub(crate) async fn open(client: &'a Client, settings: &'a Settings) -> Result<Self, Fault> {
        let credentials = match &settings.login {
            Some(login) => Some(login.credentials().await?),
            None => None,
        };
        let credentials = match (credentials, &settings.listing) {
            (Some(Credentials::Token(token)), Listing::Quay) => {
                Some(Credentials::Password(QUAY_TOKEN_USER.to_owned(), token))
            }
            (credentials, _) => credentials,
        };
        Ok(Self {
            client,
            url: &settings.url,
            image_host: settings.image_host.as_deref(),
            credentials,
            challenge: Mutex::default(),
            tokens: Mutex::default(),
        })
    }

    pub(crate) fn image_name(&self, repository: &str) -> String {
        format!(
            "{}/{repository}",
            self.image_host.unwrap_or(&self.url[url::Position::BeforeHost..url::Position::AfterPort])
        )
    }

    pub(crate) fn quay_token(&self) -> Option<&str> {
        match &self.credentials {
            Some(Credentials::Password(user, token)) if user == QUAY_TOKEN_USER => Some(token.expose_secret()),
            _ => None,
        }
    }

    /// A request for a file of a chart repository, with credentials only if it is on this host.
    pub(crate) fn download(&self, location: &str) -> Result<RequestBuilder, Fault> {
        let url = self.url.join(location).during("following a link of the repository")?;
        let (is_own, request) = (url.origin() == self.url.origin(), self.client.get(url));
        Ok(match &self.credentials {
            _ if !is_own => request,
            Some(Credentials::Token(token)) => request.bearer_auth(token.expose_secret()),
            _ => self.with_password(request),
        })
    }

    /// Gets a path or a URL of this registry, with a token for `scope` if it wants one.
    pub(crate) async fn get(&self, location: &str, scope: &str, accept: &str) -> Result<Reply, Fault> {
        self.call(Method::GET, location, scope, accept).await
    }

    pub(crate) async fn call(&self, method: Method, location: &str, scope: &str, accept: &str) -> Result<Reply, Fault> {
        let url = self.url.join(location).during("following a link of the registry")?;
        if url.origin() != self.url.origin() {
            return Err(Fault::new("the registry links to another host"));
        }
        // Some registries refuse a POST that does not state its length.
        let length = HeaderMap::from_iter((method == Method::POST).then(|| (CONTENT_LENGTH, 0.into())));
        self.exchange(
            || self.client.request(method.clone(), url.clone()).header(ACCEPT, accept).headers(length.clone()),
            scope,
        )
        .await
    }

    /// Sends a request to this registry, and again if it asks to be authenticated.
    pub(crate) async fn exchange(&self, request: impl Fn() -> RequestBuilder, scope: &str) -> Result<Reply, Fault> {
        let reply = send(self.authorize(request(), scope).await?).await?;
        // Storage that a blob redirects to must not name the server that gets the password.
        let Some(challenge) = challenge(&reply).filter(|_| reply.origin == self.url.origin()) else { return Ok(reply) };
        // This is the first request, or the token has expired.
        *lock(&self.challenge) = Some(challenge);
        lock(&self.tokens).remove(scope);
        send(self.authorize(request(), scope).await?).await
    }

    /// A request for a location that this registry gave, with credentials only if it is on this host.
    pub(crate) async fn request(&self, method: Method, location: &str, scope: &str) -> Result<RequestBuilder, Fault> {
        let url = self.url.join(location).during("following a link of the registry")?;
        let (is_own, request) = (url.origin() == self.url.origin(), self.client.request(method, url));
        if is_own { self.authorize(request, scope).await } else { Ok(request) }
    }

    async fn authorize(&self, request: RequestBuilder, scope: &str) -> Result<RequestBuilder, Fault> {
        let challenge = lock(&self.challenge).clone();
        Ok(match (challenge, &self.credentials) {
            (_, Some(Credentials::Token(token))) => request.bearer_auth(token.expose_secret()),
            (Some(Challenge::Basic), _) => self.with_password(request),
            (Some(Challenge::Bearer { realm, service }), _) => self
                .token(realm, service, scope)
                .await?
                .iter()
                .fold(request, |request, token| request.bearer_auth(token.expose_secret())),
            (None, _) => request,
        })
    }

    fn with_password(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.credentials {
            Some(Credentials::Password(user, password)) => request.basic_auth(user, Some(password.expose_secret())),
            _ => request,
        }
    }

    /// `None` if it is refused, so that the registry's own refusal follows.
    async fn token(&self, realm: Url, service: Option<String>, scope: &str) -> Result<Option<SecretString>, Fault> {
        #[derive(Deserialize)]
        struct Granted {
            token: Option<SecretString>,
            access_token: Option<SecretString>,
        }
        if let Some(token) = lock(&self.tokens).get(scope) {
            return Ok(Some(token.clone()));
        }
        if self.credentials.is_some() && self.url.scheme() == "https" && realm.scheme() != "https" {
            return Err(Fault::new("the registry wants its password sent to a token server without TLS"));
        }
        let scopes = scope.split(' ').map(|scope| ("scope", Some(scope)));
        let request = self.client.get(realm).query(&Vec::from_iter(scopes.chain([("service", service.as_deref())])));
        let reply = send(self.with_password(request)).await?;
        if reply.status.is_client_error() && reply.status != StatusCode::TOO_MANY_REQUESTS {
            return Ok(None);
        }
        let body = reply.success("a token")?;
        let granted = serde_json::from_slice::<Granted>(&body).ok();
        let mut tokens = granted.into_iter().flat_map(|granted| [granted.token, granted.access_token]).flatten();
        let token = tokens.find(|token| !token.expose_secret().is_empty());
        let token = token.ok_or_else(|| Fault::new("the token server's reply holds no token"))?;
        lock(&self.tokens).insert(scope.to_owned(), token.clone());
        Ok(Some(token))
    }
}

fn challenge(reply: &Reply) -> Option<Challenge> {
    let headers = reply.headers.get_all(WWW_AUTHENTICATE).iter().filter(|_| reply.status == StatusCode::UNAUTHORIZED);
    let mut offered = headers.filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok()).flatten();
    offered.find_map(|offer| {
        let parameter = |name: &str| {
            offer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        match offer.scheme.to_lowercase().as_str() {
            "basic" => Some(Challenge::Basic),
            "bearer" => {
                Some(Challenge::Bearer { realm: parameter("realm")?.parse().ok()?, service: parameter("service") })
            }
            _ => None,
        }
    })
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Reply, Fault> {
    send_within(request, MAX_REPLY_BYTES).await
}

pub(crate) async fn send_large(request: RequestBuilder) -> Result<Reply, Fault> {
    send_within(request.timeout(INDEX_TIMEOUT), MAX_INDEX_BYTES).await
}

/// Sends a request, again after a rate limit or a server error.
async fn send_within(request: RequestBuilder, limit: usize) -> Result<Reply, Fault> {
    enum AttemptError {
        Passing(Reply),
        Final(Fault),
    }
    let attempt = || async {
        let request = request
            .try_clone()
            .ok_or_else(|| AttemptError::Final(Fault::new("a credential has characters that HTTP forbids")))?;
        // A redirect to blob storage carries a signature in its URL.
        let response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .during("reaching the registry")
            .map_err(AttemptError::Final)?;
        let (origin, status, headers) = (response.url().origin(), response.status(), response.headers().clone());
        let body = Limited::new(reqwest::Body::from(response), limit).collect().await;
        let body = body.map_err(|error| {
            AttemptError::Final(Fault::describing(
                format_args!("reading the registry's reply of at most {} MiB", limit >> 20),
                &*error,
            ))
        })?;
        let reply = Reply { origin, status, headers, body: body.to_bytes() };
        if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() {
            Err(AttemptError::Passing(reply))
        } else {
            Ok(reply)
        }
    };
    let delay = |error: &AttemptError, planned: Option<Duration>| {
        let AttemptError::Passing(reply) = error else { return None };
        let asked = reply
            .headers
            .get(RETRY_AFTER)
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok())
            .map(Duration::from_secs);
        planned.map(|planned| asked.unwrap_or(planned)).filter(|delay| *delay <= LONGEST_RETRY_AFTER)
    };
    match attempt.retry(RETRIES).adjust(delay).await {
        Ok(reply) | Err(AttemptError::Passing(reply)) => Ok(reply),
        Err(AttemptError::Final(fault)) => Err(fault),
    }
}
