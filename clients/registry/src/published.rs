//! Fetches one version of a chart from wherever it is published.

use std::{collections::HashMap, sync::Mutex};

use async_trait::async_trait;
use broker_core::{Downloads, During, Fault, lock};
use bytes::Bytes;
use url::Url;

use crate::{
    Settings,
    charts::{MEDIA_TYPE, download},
    images, index,
    session::{self, Session, send_large},
};

type Access = dyn Fn(&str, Url) -> Result<Settings, Fault> + Send + Sync;

/// Takes locations `REPOSITORY#NAME:VERSION`. A repository's scheme is `https`, `http`, `oci` or `oci+http`.
pub struct PublishedCharts {
    access: Box<Access>,
    /// Where each chart's package was last found. An index is large, and a manifest counts against a pull limit.
    links: Mutex<HashMap<String, (String, String)>>,
}

/// The link to a package, and its digest if that is stated.
async fn in_index(session: &Session<'_>, name: &str, version: &str) -> Result<Option<(String, String)>, Fault> {
    let body = send_large(session.download("index.yaml")?).await?.success("index.yaml")?;
    let (name, version) = (name.to_owned(), version.to_owned());
    let find = tokio::task::spawn_blocking(move || index::release_of(&body, &name, &version));
    let Some(release) = find.await.during("reading index.yaml")?.during("index.yaml")? else { return Ok(None) };
    match release.url.filter(|url| !url.starts_with("oci:")) {
        Some(url) => Ok(Some((session.url.join(&url).during("following the index's link")?.into(), release.digest))),
        None => Err(Fault::permanent("the index gives it no HTTP URL; name its oci:// repository")),
    }
}

async fn in_registry(
    session: &Session<'_>,
    repository: &str,
    version: &str,
) -> Result<Option<(String, String)>, Fault> {
    images::check_name(repository)?;
    let Some(manifest) = images::manifest(session, repository, &version.replace('+', "_")).await? else {
        return Ok(None);
    };
    let digest = manifest.layer_of(MEDIA_TYPE)?.ok_or_else(|| Fault::permanent(format!("{repository} is no chart")))?;
    Ok(Some((format!("/v2/{repository}/blobs/{digest}"), digest)))
}

impl PublishedCharts {
    /// `access` gives the settings for a repository, from its text with `oci+http` as `oci`, and the URL to call.
    pub fn new(access: impl Fn(&str, Url) -> Result<Settings, Fault> + Send + Sync + 'static) -> Self {
        Self { access: Box::new(access), links: Mutex::default() }
    }
}

#[async_trait]
impl Downloads for PublishedCharts {
    async fn download(&self, location: &str, digest: &str) -> Result<Bytes, Fault> {
        let (repository, chart) = location.split_once('#').unwrap_or_default();
        let ((scheme, place), (name, version)) =
            (repository.split_once("://").unwrap_or_default(), chart.rsplit_once(':').unwrap_or_default());
        let (host, path) = place.split_once('/').unwrap_or((place, ""));
        let is_registry = scheme.starts_with("oci");
        let url = match scheme {
            "oci" if host == "docker.io" => "https://registry-1.docker.io".to_owned(),
            "oci" => format!("https://{host}"),
            "oci+http" => format!("http://{host}"),
            _ => format!("{repository}/"),
        };
        let repository = repository.replacen("oci+http:", "oci:", 1);
        let url = url.parse().map_err(|error| Fault::permanent(format!("{repository}: {error}")))?;
        let settings = (self.access)(&repository, url)?;
        let client = session::client(&settings)?;
        let session = Session::open(&client, &settings).await?;

        let known = lock(&self.links).remove(location);
        let link = match known {
            Some(link) => Some(link),
            None if is_registry => {
                in_registry(&session, format!("{path}/{name}").trim_start_matches('/'), version).await?
            }
            None => in_index(&session, name, version).await?,
        };
        let link = link.ok_or_else(|| Fault::permanent(format!("{repository} has no version {version} of {name}")))?;
        let package = download(&session, &link.0, if digest.is_empty() { &link.1 } else { digest }).await?;
        lock(&self.links).insert(location.to_owned(), link);
        Ok(package)
    }
}
