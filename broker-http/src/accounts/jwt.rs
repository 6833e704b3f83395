//! JSON Web Tokens, checked against a JSON Web Key Set.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use broker_core::{During, Fault, matches_any};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use serde::Deserialize;

use crate::reloading::Reloading;

const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// The least time between fetches, so that made-up key ids cannot flood the issuer.
const FETCH_PAUSE: Duration = Duration::from_secs(5);
const MAX_KEY_SET_BYTES: usize = 1 << 20;
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

/// Which tokens stand for an account.
#[derive(Debug, Clone)]
pub struct Jwt {
    /// The issuer's public keys.
    pub keys: KeySet,
    /// The required `iss`.
    pub issuer: String,
    /// A required member of `aud`, if the issuer sets one.
    pub audience: Option<String>,
    /// The allowed values of `sub`, or any. A final `*` matches any ending.
    pub subjects: Option<Vec<String>>,
}

/// Where a JSON Web Key Set is.
#[derive(Debug, Clone)]
pub enum KeySet {
    /// In a file, which is reloaded when it changes.
    File(PathBuf),
    /// At a URL, which is fetched again every five minutes and when a token names an unknown key.
    Url(String),
}

type Keys = Vec<(Option<String>, DecodingKey)>;

/// Shared secrets and keys of unknown types are left out.
fn parse_keys(json: &[u8]) -> Result<Keys, Fault> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<serde_json::Value>,
    }
    let set: Set = serde_json::from_slice(json).during("reading the JSON Web Key Set")?;
    let key = |json| {
        let jwk: Jwk = serde_json::from_value(json).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        Some((jwk.common.key_id, key))
    };
    Ok(set.keys.into_iter().filter_map(key).collect())
}

#[derive(Deserialize)]
struct Claims {
    iss: Option<String>,
    #[serde(default)]
    sub: String,
    exp: Option<f64>,
    nbf: Option<f64>,
}

impl Claims {
    /// A time may have a fraction, which jsonwebtoken cannot read once serde_json keeps all digits.
    fn is_current(&self, leeway: u64) -> bool {
        let (now, leeway) = (jsonwebtoken::get_current_timestamp() as f64, leeway as f64);
        self.exp.is_some_and(|end| end >= now - leeway) && self.nbf.is_none_or(|start| start <= now + leeway)
    }
}

/// Only for choosing a verifier: nothing is checked.
pub(super) fn claimed_issuer(token: &str) -> Option<String> {
    jsonwebtoken::dangerous::insecure_decode::<Claims>(token).ok()?.claims.iss
}

enum Loaded {
    File(Reloading<Keys>),
    Remote { client: reqwest::Client, url: String, latest: tokio::sync::Mutex<Option<Fetched>> },
}

struct Fetched {
    at: Instant,
    tried: Instant,
    keys: Result<Arc<Keys>, Fault>,
}

async fn fetch(client: &reqwest::Client, url: &str) -> Result<Keys, Fault> {
    const STEP: &str = "fetching the JSON Web Key Set";
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status).during(STEP)?;
    let body = axum::body::Body::new(reqwest::Body::from(response));
    parse_keys(&axum::body::to_bytes(body, MAX_KEY_SET_BYTES).await.during(STEP)?)
}

pub(super) struct Verifier {
    settings: Jwt,
    keys: Loaded,
}

impl Verifier {
    pub(super) fn new(settings: Jwt) -> Result<Self, Fault> {
        let keys = match &settings.keys {
            KeySet::File(path) => {
                Loaded::File(Reloading::new(vec![path.clone()], |files| parse_keys(&files.concat()))?)
            }
            KeySet::Url(url) => {
                let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).https_only(url.starts_with("https:"));
                Loaded::Remote {
                    client: client.build().during("preparing HTTPS")?,
                    url: url.clone(),
                    latest: None.into(),
                }
            }
        };
        Ok(Self { settings, keys })
    }

    pub(super) fn issuer(&self) -> &str {
        &self.settings.issuer
    }

    async fn keys(&self, wanted: &Option<String>) -> Result<Arc<Keys>, Fault> {
        let (client, url, latest) = match &self.keys {
            Loaded::File(file) => return Ok(file.current().unwrap_or_default()),
            Loaded::Remote { client, url, latest } => (client, url, latest),
        };
        let mut latest = latest.lock().await;
        if let Some(Fetched { at, tried, keys }) = &*latest {
            let has_wanted =
                keys.as_ref().is_ok_and(|keys| wanted.is_none() || keys.iter().any(|(id, _)| id == wanted));
            if (has_wanted && at.elapsed() < KEYS_LIFETIME) || tried.elapsed() < FETCH_PAUSE {
                return keys.clone();
            }
        }
        let keys = fetch(client, url).await.map(Arc::new);
        // A token with an unknown key id must not cost everyone else their keys during an outage.
        let still_good = latest.as_ref().is_some_and(|old| old.keys.is_ok() && old.at.elapsed() < KEYS_LIFETIME);
        match latest.as_mut().filter(|_| keys.is_err() && still_good) {
            Some(old) => old.tried = Instant::now(),
            None => *latest = Some(Fetched { at: Instant::now(), tried: Instant::now(), keys: keys.clone() }),
        }
        keys
    }

    pub(super) async fn accepts(&self, token: &str) -> Result<bool, Fault> {
        let Ok(header) = jsonwebtoken::decode_header(token) else { return Ok(false) };
        let Jwt { issuer, audience, subjects, .. } = &self.settings;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[issuer]);
        validation.set_required_spec_claims(if audience.is_some() { &["iss", "aud"][..] } else { &["iss"] });
        (validation.validate_exp, validation.validate_nbf) = (false, false);
        if let Some(audience) = audience {
            validation.set_audience(&[audience]);
        }
        let keys = self.keys(&header.kid).await?;
        let mut candidates = keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        let verified = candidates.find_map(|(_, key)| jsonwebtoken::decode::<Claims>(token, key, &validation).ok());
        Ok(verified
            .filter(|token| token.claims.is_current(validation.leeway))
            .is_some_and(|token| subjects.as_ref().is_none_or(|subjects| matches_any(subjects, &token.claims.sub))))
    }
}
