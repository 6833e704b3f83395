//! Uploading a project to a registry.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use authoring::{Kind, Project};
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::bundle::{INTERFACE_LABEL, Image, SPEC_LABEL};
use client_registry::{Credentials, Layer, Reference, Repository, Settings};
use format_json::text;

use crate::commands::bundle::push::RegistryFlags;

fn parse(text: &str) -> anyhow::Result<Reference> {
    text.parse().map_err(|cause| anyhow!("{text}: {cause}"))
}

fn saved_login(registry: &url::Url, repository: &str, flags: &RegistryFlags) -> anyhow::Result<Option<Credentials>> {
    let under = |variable, rest| std::env::var_os(variable).map(|folder| PathBuf::from(folder).join(rest));
    let usual = [
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("HOME", ".config/containers/auth.json"),
        under("DOCKER_CONFIG", "config.json"),
        under("HOME", ".docker/config.json"),
    ];
    let files = flags
        .auth_file
        .clone()
        .map_or_else(|| usual.into_iter().flatten().filter(|file| file.exists()).collect(), |file| vec![file]);
    for file in files {
        let content = std::fs::read_to_string(&file).with_context(|| format!("reading {}", file.display()))?;
        let tree = format_yaml::parse(&content).map_err(|error| anyhow!("{}, {error}", file.display()))?;
        if let Some(found) = Credentials::from_pull_secret(&tree.to_json(), registry, repository) {
            return Ok(Some(found));
        }
    }
    Ok(None)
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
        None => saved_login(&settings.url, &reference.repository, flags)?,
    };
    settings.login = login.map(|login| Arc::new(login) as _);
    if let Some(file) = &flags.ca_file {
        settings.authorities = std::fs::read(file).with_context(|| format!("reading {}", file.display()))?;
    }
    Ok(Repository::new(reference.clone(), settings)?)
}

async fn push_image(
    project: &Project,
    target: &Reference,
    tag: Option<&str>,
    flags: &RegistryFlags,
) -> anyhow::Result<Image> {
    let base = parse(flags.base.as_deref().context("give the base image with --base or $CHANDLER_BUNDLE_BASE")?)?;
    let ((tar, zipped), labels) =
        (project.pack()?, [(SPEC_LABEL.to_owned(), BASE64_STANDARD.encode(project.read()?))].into());
    let ansible = (project.kind == Kind::Ansible).then_some(("io.chandler.bundle.base", "ansible"));
    let base_labels = [(INTERFACE_LABEL, "files")].into_iter().chain(ansible).collect();
    let base = repository(&base, target, flags)?;
    Ok(repository(target, target, flags)?.push_bundle(&base, &Layer { tar, zipped, labels, base_labels }, tag).await?)
}

/// Uploads a bundle with no tag, so that no broker finds it.
pub(crate) async fn stage(project: &Project, target: &str, flags: &RegistryFlags) -> anyhow::Result<Image> {
    push_image(project, &parse(target)?, None, flags).await
}

/// Helm reads all but a few values of `Chart.yaml` as text, and refuses a number in their place.
fn chart_metadata(key: &str, node: &format_yaml::Node) -> serde_json::Value {
    match &node.kind {
        format_yaml::Kind::List(items) => items.iter().map(|item| chart_metadata(key, item)).collect(),
        format_yaml::Kind::Map(_) => {
            node.entries().into_iter().map(|(key, value)| (key, chart_metadata(key, value))).collect()
        }
        _ if ["deprecated", "enabled"].contains(&key) => node.to_json(),
        _ => node.text().into(),
    }
}

/// Returns its name, with its tag and its digest.
pub(crate) async fn publish(project: &Project, target: &str, flags: &RegistryFlags) -> anyhow::Result<String> {
    let mut target = parse(target)?;
    let mut tag = target.version.clone().unwrap_or("latest".to_owned());
    ensure!(!tag.contains(':'), "give a tag and no digest");
    let digest = match project.kind {
        Kind::Shell | Kind::Ansible => push_image(project, &target, Some(&tag), flags).await?.digest,
        Kind::Template => repository(&target, &target, flags)?.push_template(&project.read()?, &tag).await?,
        Kind::Helm => {
            ensure!(target.version.is_none(), "a chart's tag is the version in its Chart.yaml; leave the tag out");
            let about = chart_metadata("", &format_yaml::parse_first(&format_yaml::text(&project.read()?)?)?);
            target.repository = parse(&format!("{target}/{}", text(&about["name"])))?.repository;
            tag = text(&about["version"]).replace('+', "_");
            repository(&target, &target, flags)?.push_chart(&project.pack()?.1, &about, &tag).await?
        }
    };
    Ok(format!("{}@{digest}", Reference { version: Some(tag), ..target }))
}
