//! From what a source finds to a service. Sources and kinds meet here, and neither knows the other.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;
use md5::{Digest, Md5};
use tokio::sync::Mutex;

use crate::{During, Fault, Secrets, Service};

const MAX_NAME_CHARACTERS: usize = 51;

/// What a registry says about an image.
#[derive(Debug, Clone, Default)]
pub struct Image {
    /// The host and repository, without a tag.
    pub name: String,
    /// The manifest's digest.
    pub digest: String,
    /// The image's `USER`.
    pub user: String,
    /// The image's labels.
    pub labels: BTreeMap<String, String>,
}

/// Something that a source found, which may describe a service.
#[derive(Debug, Clone)]
pub enum Artifact {
    /// A container image.
    Image(Image),
    /// One file.
    File {
        /// Its type, if its source knows one.
        media_type: Option<String>,
        /// Its bytes.
        content: Bytes,
        /// Where its source's [`Downloads`] find it again, or nothing.
        location: String,
    },
    /// Files that belong together, by name.
    Files(BTreeMap<String, Bytes>),
    /// A folder on this machine.
    Folder(PathBuf),
}

impl Artifact {
    /// A file of which only the content is known.
    pub fn file(content: impl Into<Bytes>) -> Self {
        Self::File { media_type: None, content: content.into(), location: String::new() }
    }
}

/// Reads one kind of service. Its [`Runner`](crate::Runner) runs it.
pub trait Kind: Send + Sync {
    /// The artifact's service, or `None` if the artifact is not of this kind. It may block.
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>>;

    /// Whether a file of this media type is worth downloading.
    fn reads_files_of(&self, _media_type: &str) -> bool {
        false
    }

    /// What to say of something that was asked for by name and is not of this kind.
    fn why_not(&self) -> &str {
        "it is no service that this broker knows"
    }
}

/// Fetches a source's files again for runs, so that no sandbox needs the source's credentials.
#[async_trait]
pub trait Downloads: Send + Sync {
    /// The file at an artifact's `location`, checked against `digest`: `sha256:` and its hash.
    async fn download(&self, location: &str, digest: &str) -> Result<Bytes, Fault>;
}

type SecretsByService = BTreeMap<String, Vec<String>>;

/// The kinds that one source offers, and the settings with which it publishes them.
#[derive(Clone, Default)]
pub struct Publisher {
    /// The source's name, from which every id derives. With none, names are taken as they are.
    pub source: String,
    /// The first that takes an artifact reads it.
    pub kinds: Vec<Arc<dyn Kind>>,
    /// Whether every service that can run on bind does, and not only those that say so.
    pub runs_on_bind: bool,
    /// Where the dashboards of services that ask for it are redirected from.
    pub dashboard_redirector: Option<String>,
    /// For each service name, the parameters that associated secrets supply.
    pub hidden: BTreeMap<String, BTreeSet<String>>,
    /// For each service name, its associated secrets; and where those are.
    pub associated: Option<(SecretsByService, Arc<dyn Secrets>)>,
}

impl Publisher {
    /// The defaults, for a source of this name.
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// Offers one more kind.
    pub fn with_kind(mut self, kind: impl Kind + 'static) -> Self {
        self.kinds.push(Arc::new(kind));
        self
    }

    /// The same publisher, hiding the present keys of each service's associated secrets.
    pub async fn current(&self) -> Result<Self, Fault> {
        if self.kinds.is_empty() {
            return Err(Fault::permanent("its publisher has no kind of service"));
        }
        let Some((associated, secrets)) = &self.associated else { return Ok(self.clone()) };
        let mut hidden = BTreeMap::<_, BTreeSet<_>>::new();
        for (service, names) in associated {
            for name in names {
                let keys = secrets.read(name).await?.unwrap_or_default().into_keys();
                hidden.entry(service.clone()).or_default().extend(keys);
            }
        }
        Ok(Self { hidden, ..self.clone() })
    }

    /// The artifact's service, or `None` if it is of none of the kinds. It may block.
    pub fn read(&self, artifact: &Artifact) -> Option<Result<Arc<Service>, Fault>> {
        Some(self.kinds.iter().find_map(|kind| kind.read(artifact, self))?.map(Arc::new))
    }

    /// Whether any of the kinds reads files of this media type.
    pub fn reads_files_of(&self, media_type: &str) -> bool {
        self.kinds.iter().any(|kind| kind.reads_files_of(media_type))
    }

    /// The fault of something that had to be a service, and is of none of the kinds.
    pub fn not_a_service(&self) -> Fault {
        Fault::permanent(self.kinds.first().map_or("it is no service", |kind| kind.why_not()))
    }

    /// The catalog's name and id for this source's item called `item`.
    pub fn name_and_id(&self, item: &str) -> (String, String) {
        let joined = if self.source.is_empty() { item.to_owned() } else { format!("{}-{item}", self.source) };
        let name: String = joined.replace(['/', '.', ':'], "-").chars().take(MAX_NAME_CHARACTERS).collect();
        let name = name.strip_suffix('-').unwrap_or(&name);
        (name.to_owned(), md5(name))
    }

    /// The id of a service's plan, from both names.
    pub fn plan_id(service: &str, plan: &str) -> String {
        md5(&format!("{service}-{plan}"))
    }
}

fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}

/// A [`Publisher`] for async code. It reads on another thread, since a large file would hold up every request, and
/// one at a time, however many its source downloads at once.
pub struct BackgroundPublisher {
    publisher: Arc<Publisher>,
    turn: Mutex<()>,
}

impl From<Publisher> for BackgroundPublisher {
    fn from(publisher: Publisher) -> Self {
        Self { publisher: publisher.into(), turn: Mutex::default() }
    }
}

impl BackgroundPublisher {
    /// See [`Publisher::read`].
    pub async fn read(&self, artifact: Artifact) -> Option<Result<Arc<Service>, Fault>> {
        // Labels are too small to be worth another thread.
        if matches!(artifact, Artifact::Image(_)) {
            return self.publisher.read(&artifact);
        }
        let (_turn, publisher) = (self.turn.lock().await, self.publisher.clone());
        let read = tokio::task::spawn_blocking(move || publisher.read(&artifact)).await;
        read.during("reading it").unwrap_or_else(|fault| Some(Err(fault)))
    }

    /// The same, for an artifact that has to be a service.
    pub async fn require(&self, artifact: Artifact) -> Result<Arc<Service>, Fault> {
        self.read(artifact).await.unwrap_or_else(|| Err(self.publisher.not_a_service()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(test_strategies::seeded())]

        #[test]
        fn a_service_name_is_short_and_decides_the_id(source in "[a-z.]{0,30}", item in "[-/.:aé😀]{1,60}") {
            let (name, id) = Publisher::new(source).name_and_id(&item);
            prop_assert!(name.chars().count() <= 51 && !name.contains(['/', '.', ':']));
            prop_assert_eq!(Publisher::default().name_and_id(&format!("{name}-")), (name, id));
        }
    }
}
