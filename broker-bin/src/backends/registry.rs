//! Registries and chart repositories.

use std::{collections::HashMap, sync::Arc};

use anyhow::Context;
use broker_core::{Builder, Downloads, Publisher};
use client_registry::{
    ChartRepository, Downloader, Listing, LoginFields, LoginInFile, LoginInSecret, LoginReader, PublishedCharts,
    RegistrySource, Settings,
};

use super::{Backends, SourceDownloads};
use crate::config::{AuthType, Registry, RegistryType};

const DOCKER_HUB_API: &str = "https://hub.docker.com";

pub(super) async fn add(
    builder: Builder,
    downloads: &mut SourceDownloads,
    backends: &Backends<'_>,
    entry: &Registry,
    publisher: Publisher,
) -> anyhow::Result<Builder> {
    let settings = with_login(backends, entry).await?;
    if entry.kind != RegistryType::Helm {
        return Ok(builder.source(RegistrySource::new(settings, publisher)?));
    }
    downloads.insert(entry.name.clone(), Arc::new(Downloader::new(settings.clone())?));
    Ok(match entry.oci_prefix() {
        Some(_) => builder.source(RegistrySource::new(settings, publisher)?.of_newest_versions()),
        None => builder.source(ChartRepository::new(settings, publisher)?),
    })
}

/// Fetches the charts that definitions name, as the `helm` source of the same URL would, or else as nobody.
pub(super) async fn published_charts(backends: &Backends<'_>) -> anyhow::Result<Arc<dyn Downloads>> {
    let (config, mut known) = (backends.config, HashMap::new());
    for (index, entry) in config.registry.iter().enumerate().filter(|(_, entry)| entry.kind == RegistryType::Helm) {
        let settings =
            with_login(backends, entry).await.map_err(|error| config.mistake(&format!("registry.{index}"), error))?;
        known.insert(entry.url.trim_end_matches('/').to_owned(), settings);
    }
    // A definition must not send a source's credentials without the TLS that the source has.
    let access =
        move |repository: &str, url: url::Url| match known.get(repository).filter(|it| it.url.origin() == url.origin())
        {
            Some(settings) => Ok(Settings { url, ..settings.clone() }),
            None => Ok(Settings::new(url)),
        };
    Ok(Arc::new(PublishedCharts::new(access)))
}

async fn with_login(backends: &Backends<'_>, entry: &Registry) -> anyhow::Result<Settings> {
    let (mut settings, name) = (settings(entry)?, entry.auth_name.clone());
    let reader = LoginReader { registry: settings.url.clone(), prefers_token: entry.kind == RegistryType::Quay };
    settings.login = match entry.auth_type.unwrap_or(AuthType::Config) {
        AuthType::Secret => Some(Arc::new(LoginInSecret(backends.secrets().await?, name, reader))),
        AuthType::File => Some(Arc::new(LoginInFile(name.into(), reader))),
        AuthType::Config => {
            let (username, password, token) = (entry.user.clone(), entry.pass.clone(), entry.token.clone());
            reader.fields(LoginFields { username, password, token }).map(|credentials| Arc::new(credentials) as _)
        }
    };
    Ok(settings)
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
