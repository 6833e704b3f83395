//! Registries and chart repositories.

use std::sync::Arc;

use anyhow::Context;
use broker_core::{Builder, Publisher};
use client_registry::{
    ChartRepository, Downloader, Listing, LoginFields, LoginInFile, LoginInSecret, LoginReader, RegistrySource,
    Settings,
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
    if entry.kind != RegistryType::Helm {
        return Ok(builder.source(RegistrySource::new(settings, publisher)?));
    }
    downloads.insert(entry.name.clone(), Arc::new(Downloader::new(settings.clone())?));
    Ok(match entry.oci_prefix() {
        Some(_) => builder.source(RegistrySource::new(settings, publisher)?.of_newest_versions()),
        None => builder.source(ChartRepository::new(settings, publisher)?),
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
