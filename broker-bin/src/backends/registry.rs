//! Registries and chart repositories, and the three places that their credentials can be in.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use broker_core::{Builder, During, Fault, Secrets, async_trait, bundle::Publisher, chart::ChartSettings};
use client_registry::{ChartFetcher, ChartRepository, Credentials, Listing, Login, RegistrySource, Settings};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::{Backends, ChartSources};
use crate::config::{AuthType, Registry, RegistryType};

const DOCKER_HUB_API: &str = "https://hub.docker.com";

pub(super) async fn add(
    builder: Builder,
    charts: &mut ChartSources,
    backends: &Backends<'_>,
    entry: &Registry,
    publisher: Publisher,
) -> anyhow::Result<Builder> {
    let mut settings = settings(entry)?;
    let (name, reader) = (
        entry.auth_name.clone(),
        Reader { registry: settings.url.clone(), prefers_token: entry.kind == RegistryType::Quay },
    );
    settings.login = match entry.auth_type.unwrap_or(AuthType::Config) {
        AuthType::Secret => Some(Arc::new(InSecret(backends.cluster().await?.secrets(), name, reader))),
        AuthType::File => Some(Arc::new(InFile(name.into(), reader))),
        AuthType::Config => {
            let inline =
                Fields { username: entry.user.clone(), password: entry.pass.clone(), token: entry.token.clone() };
            reader.fields(inline).map(|credentials| Arc::new(credentials) as _)
        }
    };
    if entry.kind != RegistryType::Helm {
        return Ok(builder.source(RegistrySource::new(settings, publisher)?));
    }
    charts.insert(entry.name.clone(), Arc::new(ChartFetcher::new(settings.clone())?));
    let about = ChartSettings { runner: entry.runner.clone(), plans: entry.plans.clone() };
    Ok(match entry.oci_prefix() {
        Some(_) => builder.source(RegistrySource::new(settings, publisher)?.of_charts(about)),
        None => builder.source(ChartRepository::new(settings, about, publisher)?),
    })
}

fn settings(entry: &Registry) -> anyhow::Result<Settings> {
    let mut settings = Settings::new(entry.url().map_err(anyhow::Error::msg)?);
    (settings.tag, settings.images, settings.filter) = (entry.tag().to_owned(), entry.images.clone(), entry.filter()?);
    settings.skip_verify_tls = entry.skip_verify_tls;
    if let Some(file) = &entry.ca_file {
        settings.authorities = std::fs::read(file).with_context(|| format!("reading {}", file.display()))?;
    }
    match entry.kind {
        RegistryType::Dockerhub => {
            settings.listing = Listing::DockerHub { api: DOCKER_HUB_API.parse()?, organization: entry.org.clone() };
            settings.image_host = Some("docker.io".to_owned());
        }
        RegistryType::Quay => (settings.listing, settings.prefix) = (Listing::Quay, format!("{}/", entry.org)),
        RegistryType::Rhcc => settings.listing = Listing::Search,
        RegistryType::RegistryProxy => settings.listing = Listing::None,
        _ => settings.prefix = entry.oci_prefix().unwrap_or_default(),
    }
    Ok(settings)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    username: String,
    password: Option<SecretString>,
    token: Option<SecretString>,
}

/// Picks one registry's credentials out of what a place holds.
struct Reader {
    registry: Url,
    prefers_token: bool,
}

impl Reader {
    fn fields(&self, Fields { username, password, token }: Fields) -> Option<Credentials> {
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

struct InSecret(Arc<dyn Secrets>, String, Reader);

#[async_trait]
impl Login for InSecret {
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

struct InFile(PathBuf, Reader);

#[async_trait]
impl Login for InFile {
    async fn credentials(&self) -> Result<Credentials, Fault> {
        let place = self.0.display().to_string();
        self.1.text(&std::fs::read_to_string(&self.0).during(format_args!("reading {place}"))?, &place)
    }
}
