//! The services of one OCI registry.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use broker_core::{BackgroundPublisher, Fault, Found, Publisher, Service, Source, SourceBudget, lock};
use futures::{StreamExt, TryStreamExt};

use crate::{
    CONCURRENT_IMAGES, Settings, images, listing,
    session::{self, Session},
};

/// What a manifest digest stood for: a service, a broken one, or none.
type Read = Option<Result<Arc<Service>, Fault>>;

#[derive(Default)]
struct Seen {
    hidden: BTreeMap<String, BTreeSet<String>>,
    by_repository: HashMap<String, (String, Read)>,
}

/// The services in one registry. A refresh downloads only the images whose digest changed.
pub struct RegistrySource {
    settings: Settings,
    client: reqwest::Client,
    publisher: Publisher,
    reads_newest_version: bool,
    seen: Mutex<Arc<Seen>>,
}

impl RegistrySource {
    /// Prepares the source. Nothing is fetched until it is loaded.
    pub fn new(settings: Settings, publisher: Publisher) -> Result<Self, Fault> {
        Ok(Self {
            client: session::client(&settings)?,
            settings,
            publisher,
            reads_newest_version: false,
            seen: Mutex::default(),
        })
    }

    /// Of each repository it then reads the tag that is the newest version, and not the same tag.
    pub fn of_newest_versions(self) -> Self {
        Self { reads_newest_version: true, ..self }
    }

    async fn read(
        &self,
        session: &Session<'_>,
        publisher: &BackgroundPublisher,
        repository: &str,
        known: Option<&(String, Read)>,
    ) -> Result<Option<(String, Read)>, Fault> {
        images::check_name(repository)?;
        let tag = match self.reads_newest_version {
            true => listing::newest_version(session, repository).await?,
            false => Some(self.settings.tag.clone()),
        };
        let tag = tag.ok_or_else(|| Fault::permanent("it has no version that is a release"))?;
        if let Some(known) = known.filter(|(digest, _)| !digest.is_empty())
            && images::is_unchanged(session, repository, &tag, &known.0).await?
        {
            return Ok(Some(known.clone()));
        }
        let Some(manifest) = images::manifest(session, repository, &tag).await? else { return Ok(None) };
        if let Some(known) = known.filter(|(digest, _)| *digest == manifest.digest) {
            return Ok(Some(known.clone()));
        }
        let digest = manifest.digest.clone();
        let read = match images::describe(session, repository, manifest, &self.publisher).await? {
            Some(artifact) => publisher.read(artifact).await,
            None => None,
        };
        Ok(Some((digest, read)))
    }
}

#[async_trait]
impl Source for RegistrySource {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let current = self.publisher.current().await?;
        let (hidden, publisher) = (current.hidden.clone(), &current.into());
        let (session, prefix) = (&Session::open(&self.client, &self.settings).await?, &self.settings.prefix);
        let before = &Some(lock(&self.seen).clone()).filter(|seen| seen.hidden == hidden).unwrap_or_default();
        let listed = listing::repositories(session, &self.settings.listing, prefix).await;
        // Hosted registries often refuse to list, and then the configured images are all there is.
        let (listed, listing_fault) = match listed {
            Ok(listed) => (listed, None),
            Err(listing::Unlisted::Refused(_)) if !self.settings.images.is_empty() => {
                (before.by_repository.keys().cloned().collect(), None)
            }
            Err(listing::Unlisted::Failed(fault))
                if !self.settings.images.is_empty() && !before.by_repository.is_empty() =>
            {
                (before.by_repository.keys().cloned().collect(), Some(fault))
            }
            Err(listing::Unlisted::Refused(fault) | listing::Unlisted::Failed(fault)) => {
                return Err(fault);
            }
        };
        listing_fault.inspect(|fault| tracing::warn!(%fault, "cannot list repositories; reading the known ones"));
        let repositories: BTreeSet<_> = listed
            .into_iter()
            .chain(self.settings.images.clone())
            .filter(|name| self.settings.filter.allows(name))
            .collect();
        let reads = futures::stream::iter(repositories).map(|repository| async move {
            let read = self
                .read(session, publisher, &format!("{prefix}{repository}"), before.by_repository.get(&repository))
                .await;
            (repository, read)
        });
        let mut budget = SourceBudget::default();
        let admitted = reads.buffer_unordered(CONCURRENT_IMAGES).map(|(repository, mut read)| {
            if let Ok(Some((_, Some(service)))) = &mut read {
                budget.admit(service)?;
            }
            Ok::<_, Fault>((repository, read))
        });
        let reads: Vec<_> = admitted.try_collect().await?;

        let (mut found, mut seen) = (Vec::new(), Seen { hidden, ..Seen::default() });
        for (repository, read) in reads {
            let tag = if self.reads_newest_version { String::new() } else { format!(":{}", self.settings.tag) };
            let origin = session.image_name(&format!("{prefix}{repository}{tag}"));
            let is_named = self.settings.images.contains(&repository);
            let missing = |fault| is_named.then_some(Err(fault));
            let service = match read {
                Ok(Some((digest, read))) => {
                    seen.by_repository.insert(repository, (digest, read.clone()));
                    read.or_else(|| missing(self.publisher.not_a_service()))
                }
                Ok(None) => missing(Fault::permanent("the registry has no such image")),
                Err(problem) => {
                    seen.by_repository.insert(repository, Default::default());
                    Some(Err(problem))
                }
            };
            found.extend(service.map(|service| Found { origin, service }));
        }
        *lock(&self.seen) = Arc::new(seen);
        match found.first().map(|first| &first.service) {
            Some(Err(fault))
                if found.iter().all(|item| item.service.as_ref().is_err_and(|fault| !fault.is_permanent())) =>
            {
                Err(fault.clone())
            }
            _ => Ok(found),
        }
    }
}
