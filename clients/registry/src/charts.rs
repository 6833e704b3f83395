//! Helm chart repositories, and downloading the files of any source again.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use broker_core::{
    Artifact, BackgroundPublisher, Downloads, During, Fault, Found, Publisher, Service, Source, SourceBudget, lock,
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use reqwest::{
    StatusCode,
    header::{ETAG, IF_NONE_MATCH},
};

use crate::{
    CONCURRENT_IMAGES, Settings,
    images::{digest_of, scope},
    index::{Release, newest_releases},
    session::{self, Session, send, send_large},
};

/// What such a repository holds.
pub(crate) const MEDIA_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";

#[derive(Clone, Default)]
struct Seen {
    etag: Option<reqwest::header::HeaderValue>,
    newest: Vec<(String, Option<Release>)>,
    services: HashMap<Option<Release>, Result<Arc<Service>, Fault>>,
}

/// The newest release of each chart in a repository with an `index.yaml`.
pub struct ChartRepository {
    settings: Settings,
    client: reqwest::Client,
    publisher: Publisher,
    seen: Mutex<Seen>,
}

/// A package by its URL. Credentials go only to the source's own host.
pub(crate) async fn download(session: &Session<'_>, location: &str, digest: &str) -> Result<Bytes, Fault> {
    let reply = match location.strip_prefix("/v2/").and_then(|path| path.rsplit_once("/blobs/")) {
        Some((repository, _)) => session.get(location, &scope(repository), "*/*").await?,
        None => send(session.download(location)?).await?,
    };
    if reply.status == StatusCode::NOT_FOUND {
        return Err(Fault::permanent("its source no longer has this version of the chart"));
    }
    let package = reply.success("a chart")?;
    match digest.trim_start_matches("sha256:") {
        expected if expected.is_empty() || digest_of(&package).strip_prefix("sha256:") == Some(expected) => Ok(package),
        _ => Err(Fault::permanent("the chart does not match its digest")),
    }
}

impl ChartRepository {
    /// Prepares the source. Nothing is fetched until it is loaded.
    pub fn new(mut settings: Settings, publisher: Publisher) -> Result<Self, Fault> {
        // Links are relative to the folder.
        settings.url.set_path(&format!("{}/", settings.url.path().trim_end_matches('/')));
        Ok(Self { client: session::client(&settings)?, settings, publisher, seen: Mutex::default() })
    }

    async fn read_index(&self, session: &Session<'_>, seen: &mut Seen) -> Result<(), Fault> {
        let reply = send_large(
            seen.etag.iter().fold(session.download("index.yaml")?, |request, tag| request.header(IF_NONE_MATCH, tag)),
        )
        .await?;
        if reply.status == StatusCode::NOT_MODIFIED {
            return Ok(());
        }
        seen.etag = reply.headers.get(ETAG).cloned();
        let body = reply.success("index.yaml")?;
        let parse = move || newest_releases(&body);
        seen.newest = tokio::task::spawn_blocking(parse).await.during("reading index.yaml")?.during("index.yaml")?;
        seen.newest.retain(|(name, _)| self.settings.filter.allows(name));
        Ok(())
    }

    async fn read(
        &self,
        session: &Session<'_>,
        publisher: &BackgroundPublisher,
        entry: Option<&Release>,
    ) -> Result<Arc<Service>, Fault> {
        let entry = entry.ok_or_else(|| Fault::permanent("it has no version that is a release"))?;
        let url = entry
            .url
            .as_ref()
            .and_then(|url| session.url.join(url).ok())
            .filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| {
            Fault::permanent("the index gives it no HTTP URL; for oci://, add a source with that URL")
        })?;
        let content = download(session, url.as_str(), &entry.digest).await?;
        publisher
            .require(Artifact::File { media_type: Some(MEDIA_TYPE.to_owned()), content, location: url.into() })
            .await
    }
}

#[async_trait]
impl Source for ChartRepository {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let (session, mut seen) = (&Session::open(&self.client, &self.settings).await?, lock(&self.seen).clone());
        self.read_index(session, &mut seen).await?;
        let (known, publisher) = (&seen.services, &self.publisher.clone().into());
        let reads = futures::stream::iter(seen.newest.clone()).map(|(origin, entry)| async move {
            let service = match known.get(&entry) {
                Some(Ok(service)) => Ok(service.clone()),
                _ => self.read(session, publisher, entry.as_ref()).await,
            };
            (entry, Found { origin, service })
        });
        let mut budget = SourceBudget::default();
        let admit = |(entry, mut found): (_, Found)| budget.admit(&mut found.service).map(|()| (entry, found));
        let found: Vec<_> = reads.buffer_unordered(CONCURRENT_IMAGES).map(admit).try_collect().await?;
        seen.services = found.iter().map(|(entry, found)| (entry.clone(), found.service.clone())).collect();
        *lock(&self.seen) = seen;
        Ok(found.into_iter().map(|(_, found)| found).collect())
    }
}

/// Downloads the files that a [`ChartRepository`] or a [`RegistrySource`](crate::RegistrySource) has found.
pub struct Downloader {
    settings: Settings,
    client: reqwest::Client,
}

impl Downloader {
    /// Takes the source's own settings.
    pub fn new(settings: Settings) -> Result<Self, Fault> {
        Ok(Self { client: session::client(&settings)?, settings })
    }
}

#[async_trait]
impl Downloads for Downloader {
    async fn download(&self, location: &str, digest: &str) -> Result<Bytes, Fault> {
        download(&Session::open(&self.client, &self.settings).await?, location, digest).await
    }
}
