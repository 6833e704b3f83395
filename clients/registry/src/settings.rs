//! What to read from a registry, and as whom.

use std::sync::Arc;

use async_trait::async_trait;
use broker_core::{Fault, Filter};
use secrecy::SecretString;
use url::Url;

/// How a registry's repositories are found.
#[derive(Debug, Clone, Default)]
pub enum Listing {
    /// `/v2/_catalog`, as most registries of one's own have it.
    #[default]
    Catalog,
    /// They are not: only the named images are read.
    None,
    /// Docker Hub's API, which is on a host of its own. Names are `ORGANIZATION/REPOSITORY`.
    DockerHub {
        /// The API's scheme and host.
        api: Url,
        /// The user or organization.
        organization: String,
    },
    /// Quay's API, for the organization in [`Settings::prefix`].
    Quay,
    /// Red Hat's search for names that end in `-apb`.
    Search,
}

/// Which images to read, and how.
#[derive(Clone)]
pub struct Settings {
    /// The registry's scheme, host and port.
    pub url: Url,
    /// The host that nodes pull from, if it has another name than the one in `url`.
    pub image_host: Option<String>,
    /// How repositories are found.
    pub listing: Listing,
    /// What every repository's name starts with, up to and including a `/`. `images` and `filter` leave it out.
    pub prefix: String,
    /// The tag of every image.
    pub tag: String,
    /// Repositories to read besides those that the registry lists.
    pub images: Vec<String>,
    /// Which repositories count.
    pub filter: Filter,
    /// Who to sign in as.
    pub login: Option<Arc<dyn Login>>,
    /// More trusted authorities, in PEM.
    pub authorities: Vec<u8>,
    /// Whether any certificate is accepted.
    pub skip_verify_tls: bool,
}

impl Settings {
    /// Anonymous access to the `latest` tags, with a filter that lets nothing through.
    pub fn new(url: Url) -> Self {
        let (images, authorities) = (Vec::new(), Vec::new());
        Self {
            url,
            image_host: None,
            listing: Listing::Catalog,
            prefix: String::new(),
            tag: "latest".to_owned(),
            images,
            filter: Filter::default(),
            login: None,
            authorities,
            skip_verify_tls: false,
        }
    }
}

/// What a registry takes as proof.
#[derive(Debug, Clone)]
pub enum Credentials {
    /// A user name and password, for basic authentication or to get tokens with.
    Password(String, SecretString),
    /// A bearer token.
    Token(SecretString),
}

/// Supplies credentials. It is asked before each load, so they can change.
#[async_trait]
pub trait Login: Send + Sync {
    /// The present credentials.
    async fn credentials(&self) -> Result<Credentials, Fault>;
}

#[async_trait]
impl Login for Credentials {
    async fn credentials(&self) -> Result<Credentials, Fault> {
        Ok(self.clone())
    }
}
