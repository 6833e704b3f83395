//! The places that a registry's credentials can be in.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use broker_core::{During, Fault, Secrets};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::{Credentials, Login};

/// What a configuration, a file or a Secret can say.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LoginFields {
    /// The account.
    pub username: String,
    /// Its password.
    pub password: Option<SecretString>,
    /// A bearer token.
    pub token: Option<SecretString>,
}

/// Picks one registry's credentials out of what a place holds.
pub struct LoginReader {
    /// The registry.
    pub registry: Url,
    /// Whether a token wins over a password.
    pub prefers_token: bool,
}

impl LoginReader {
    /// The credentials, if the fields hold any.
    pub fn fields(&self, LoginFields { username, password, token }: LoginFields) -> Option<Credentials> {
        let token = token.filter(|token| !token.expose_secret().is_empty()).map(Credentials::Token);
        let password =
            password.filter(|_| !username.is_empty()).map(|password| Credentials::Password(username, password));
        if self.prefers_token { token.or(password) } else { password.or(token) }
    }

    /// Takes a pull secret, or `username`, `password` and `token`.
    fn text(&self, text: &str, place: &str) -> Result<Credentials, Fault> {
        let tree = format_yaml::parse(text).during(place)?;
        let found = Credentials::from_pull_secret(&tree.to_json(), &self.registry, "")
            .or(self.fields(tree.deserialize().during(place)?));
        found.ok_or_else(|| {
            Fault::new(format!("{place} has no username and password, no token, and no pull secret for this registry"))
        })
    }
}

/// Credentials in the secret of this name, which is read for each load.
pub struct LoginInSecret(pub Arc<dyn Secrets>, pub String, pub LoginReader);

#[async_trait]
impl Login for LoginInSecret {
    async fn credentials(&self) -> Result<Credentials, Fault> {
        let place = self.0.locate(&self.1);
        let entries = self.0.read(&self.1).await?.ok_or_else(|| Fault::new(format!("{place} does not exist")))?;
        let field = |name: &str| {
            entries.get(name).map(|value| String::from_utf8_lossy(value.expose_secret()).trim().to_owned())
        };
        let plain = || {
            serde_json::json!({"username": field("username"), "password": field("password"), "token": field("token")})
                .to_string()
        };
        self.2.text(&field(".dockerconfigjson").or(field(".dockercfg")).unwrap_or_else(plain), &place)
    }
}

/// Credentials in a file, which is read for each load.
pub struct LoginInFile(pub PathBuf, pub LoginReader);

#[async_trait]
impl Login for LoginInFile {
    async fn credentials(&self) -> Result<Credentials, Fault> {
        let place = self.0.display().to_string();
        self.1.text(&std::fs::read_to_string(&self.0).during(format_args!("reading {place}"))?, &place)
    }
}

/// What `docker login` or `podman login` saved for a repository, in `file` or else in their usual files.
pub fn saved_login(registry: &Url, repository: &str, file: Option<&Path>) -> Result<Option<Credentials>, Fault> {
    let under = |variable, rest| std::env::var_os(variable).map(|folder| PathBuf::from(folder).join(rest));
    let usual = [
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("HOME", ".config/containers/auth.json"),
        under("DOCKER_CONFIG", "config.json"),
        under("HOME", ".docker/config.json"),
    ];
    let existing = || usual.into_iter().flatten().filter(|file| file.exists()).collect();
    for file in file.map_or_else(existing, |file| vec![file.to_owned()]) {
        let content = std::fs::read_to_string(&file).during(format_args!("reading {}", file.display()))?;
        let tree =
            format_yaml::parse(&content).map_err(|error| Fault::permanent(format!("{}, {error}", file.display())))?;
        if let Some(found) = Credentials::from_pull_secret(&tree.to_json(), registry, repository) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
