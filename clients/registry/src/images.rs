//! From a tag to an image's digest and labels: index, manifest, configuration.

use std::collections::BTreeMap;

use broker_core::{Artifact, Fault, Image, Publisher};
use bytes::Bytes;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::session::Session;

pub(crate) const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const CONFIG_TYPES: [&str; 2] =
    ["application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"];

/// A manifest or an index, as the tag named it.
pub(crate) struct Tagged {
    pub(crate) digest: String,
    body: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    artifact_type: Option<String>,
    layers: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    digest: String,
    #[serde(default)]
    media_type: String,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct ImageFile {
    config: Option<Config>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    user: Option<String>,
    labels: Option<BTreeMap<String, String>>,
}

impl Tagged {
    /// The digest of its layer of this type.
    pub(crate) fn layer_of(&self, media_type: &str) -> Result<Option<String>, Fault> {
        let layers = parse::<Manifest>("manifest", &self.body)?.layers.unwrap_or_default();
        Ok(layers.into_iter().find(|layer| layer.media_type == media_type).map(|layer| layer.digest))
    }
}

pub(crate) fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

pub(crate) fn scope(repository: &str) -> String {
    format!("repository:{repository}:pull")
}

fn parse<T: DeserializeOwned>(what: &str, body: &[u8]) -> Result<T, Fault> {
    // A proxy's error page must not take a service out of the catalog.
    serde_json::from_slice(body).map_err(|error| Fault::during(format_args!("reading its {what}"), error))
}

pub(crate) fn check_name(repository: &str) -> Result<(), Fault> {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
    };
    if repository.split('/').all(is_name) {
        Ok(())
    } else {
        Err(Fault::permanent("this is not the name of a repository"))
    }
}

/// Whether a tag is known to have this digest still. Unlike a read, asking does not count against a pull limit.
pub(crate) async fn is_unchanged(
    session: &Session<'_>,
    repository: &str,
    tag: &str,
    digest: &str,
) -> Result<bool, Fault> {
    let reply = session
        .call(Method::HEAD, &format!("/v2/{repository}/manifests/{tag}"), &scope(repository), MANIFEST_TYPES)
        .await?;
    Ok(reply.status.is_success() && reply.headers.get("docker-content-digest").is_some_and(|now| now == digest))
}

/// The tag's manifest, or `None` if the repository has no such tag.
pub(crate) async fn manifest(session: &Session<'_>, repository: &str, tag: &str) -> Result<Option<Tagged>, Fault> {
    let reply = session.get(&format!("/v2/{repository}/manifests/{tag}"), &scope(repository), MANIFEST_TYPES).await?;
    if reply.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let body = reply.success("its manifest")?;
    Ok(Some(Tagged { digest: digest_of(&body), body }))
}

/// What is behind a manifest: a file that `publisher` reads, an image, or nothing of use.
///
/// The digest stays the index's, so that each node pulls its own architecture.
pub(crate) async fn describe(
    session: &Session<'_>,
    repository: &str,
    tagged: Tagged,
    publisher: &Publisher,
) -> Result<Option<Artifact>, Fault> {
    let mut manifest: Manifest = parse("manifest", &tagged.body)?;
    if let Some(members) = manifest.manifests {
        // Attestations are listed with the platform `unknown`.
        let runnable =
            members.iter().filter(|member| member.platform.as_ref().is_none_or(|platform| platform.os == "linux"));
        let is_other =
            |member: &&Descriptor| member.platform.as_ref().is_none_or(|platform| platform.architecture != "amd64");
        let Some(member) = runnable.min_by_key(is_other) else { return Ok(None) };
        manifest = parse("manifest", &by_digest(session, repository, "manifests", member).await?)?;
    }
    for layer in manifest.layers.iter().flatten() {
        let mut media_types = manifest.artifact_type.iter().chain([&layer.media_type]);
        if let Some(media_type) = media_types.find(|media_type| publisher.reads_files_of(media_type)) {
            return Ok(Some(Artifact::File {
                media_type: Some(media_type.clone()),
                content: by_digest(session, repository, "blobs", layer).await?,
                location: format!("/v2/{repository}/blobs/{}", layer.digest),
            }));
        }
    }
    let config =
        manifest.config.ok_or_else(|| Fault::permanent("its manifest is of an old or unknown type; push it again"))?;
    if !CONFIG_TYPES.contains(&config.media_type.as_str()) {
        return Ok(None);
    }
    let file: ImageFile = parse("configuration", &by_digest(session, repository, "blobs", &config).await?)?;
    let Config { user, labels } = file.config.unwrap_or_default();
    let name = session.image_name(repository);
    Ok(Some(Artifact::Image(Image {
        name,
        digest: tagged.digest,
        user: user.unwrap_or_default(),
        labels: labels.unwrap_or_default(),
    })))
}

async fn by_digest(session: &Session<'_>, repository: &str, kind: &str, wanted: &Descriptor) -> Result<Bytes, Fault> {
    let digest = &wanted.digest;
    if !digest.strip_prefix("sha256:").is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Err(Fault::permanent("its manifest names a digest that is not SHA-256"));
    }
    let body = session
        .get(&format!("/v2/{repository}/{kind}/{digest}"), &scope(repository), MANIFEST_TYPES)
        .await?
        .success(digest)?;
    if digest_of(&body) != *digest {
        return Err(Fault::new(format!("what the registry sent for {digest} has another digest")));
    }
    Ok(body)
}
