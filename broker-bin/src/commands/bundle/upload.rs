//! Uploading a project to a registry.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow, bail, ensure};
use authoring::Package;
use broker_core::{Downloads, Image};
use client_registry::{Credentials, Layer, PublishedCharts, Reference, Repository, Settings, saved_login};

use super::push::RegistryFlags;

fn parse(text: &str) -> anyhow::Result<Reference> {
    text.parse().map_err(|cause| anyhow!("{text}: {cause}"))
}

/// The flags for the target's registry must not weaken another, or show it a password.
fn repository(reference: &Reference, target: &Reference, flags: &RegistryFlags) -> anyhow::Result<Repository> {
    let is_targets = reference.host == target.host;
    let is_plain_http = reference.is_plain_http || (is_targets && (flags.plain_http || target.is_plain_http));
    let url = Reference { is_plain_http, ..reference.clone() }.url();
    let mut settings = Settings::new(url.with_context(|| reference.to_string())?);
    let login = match flags.registry_user.clone().filter(|_| is_targets) {
        Some(user) => {
            let password = std::env::var("CHANDLER_REGISTRY_PASSWORD")
                .context("--registry-user needs $CHANDLER_REGISTRY_PASSWORD")?;
            Some(Credentials::Password(user, password.into()))
        }
        None => saved_login(&settings.url, &reference.repository, flags.auth_file.as_deref())?,
    };
    settings.login = login.map(|login| Arc::new(login) as _);
    settings.authorities = authorities(flags)?;
    Ok(Repository::new(reference.clone(), settings)?)
}

/// Fetches the charts that a definition names, with the author's saved logins.
pub(super) fn published_charts(flags: &RegistryFlags) -> anyhow::Result<Arc<dyn Downloads>> {
    let (auth_file, authorities) = (flags.auth_file.clone(), authorities(flags)?);
    Ok(Arc::new(PublishedCharts::new(move |repository, url| {
        let path = repository.splitn(4, '/').nth(3).unwrap_or_default();
        let login = saved_login(&url, path, auth_file.as_deref())?.map(|login| Arc::new(login) as _);
        Ok(Settings { login, authorities: authorities.clone(), ..Settings::new(url) })
    })))
}

fn authorities(flags: &RegistryFlags) -> anyhow::Result<Vec<u8>> {
    let read = |file: &PathBuf| std::fs::read(file).with_context(|| format!("reading {}", file.display()));
    flags.ca_file.as_ref().map_or(Ok(Vec::new()), read)
}

async fn push_image(
    package: Package,
    target: &Reference,
    tag: Option<&str>,
    flags: &RegistryFlags,
) -> anyhow::Result<Image> {
    let Package::Layer { tar, zipped, labels, base_labels } = package else { bail!("it is no image") };
    let base = parse(flags.base.as_deref().context("give the base image with --base or $CHANDLER_BUNDLE_BASE")?)?;
    let base = repository(&base, target, flags)?;
    Ok(repository(target, target, flags)?.push_layer(&base, &Layer { tar, zipped, labels, base_labels }, tag).await?)
}

/// Uploads an image with no tag, so that no broker finds it.
pub(super) async fn stage(package: Package, target: &str, flags: &RegistryFlags) -> anyhow::Result<Image> {
    push_image(package, &parse(target)?, None, flags).await
}

/// Returns its name, with its tag and its digest.
pub(super) async fn publish(package: Package, target: &str, flags: &RegistryFlags) -> anyhow::Result<String> {
    let mut target = parse(target)?;
    let mut tag = target.version.clone().unwrap_or("latest".to_owned());
    ensure!(!tag.contains(':'), "give a tag and no digest");
    let digest = match package {
        Package::File { media_type, content, config, name_and_tag } => {
            if let Some((name, version)) = name_and_tag {
                ensure!(target.version.is_none(), "its tag is its own version, {version}; leave the tag out");
                (target.repository, tag) = (parse(&format!("{target}/{name}"))?.repository, version);
            }
            let config = config.as_ref().map(|(media_type, content)| (*media_type, &content[..]));
            repository(&target, &target, flags)?.push_file((media_type, &content), config, &tag).await?
        }
        layer => push_image(layer, &target, Some(&tag), flags).await?.digest,
    };
    Ok(format!("{}@{digest}", Reference { version: Some(tag), ..target }))
}
