//! The one catalog that all replicas serve, and this replica's copy of it.
//!
//! A change is served only once it is stored, and is one conditional write of the head.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use tokio::sync::{Mutex, watch};

use super::{
    listing::Listing,
    stored::{self, HEAD, Head, Services, StoredSource},
};
use crate::{
    Fault,
    record::Records,
    store::{Entry, Vault, Version, unless_raced},
};

/// One source's services.
#[derive(Clone)]
pub(super) struct Held {
    pub(super) services: Arc<Services>,
    /// Whether all of its pages could be read.
    pub(super) is_whole: bool,
}

#[derive(Clone, Default)]
pub(super) struct Published {
    pub(super) head: Head,
    /// By source, for those that have loaded. Where the head names no pages for one, the next change writes them.
    pub(super) held: BTreeMap<String, Held>,
    pub(super) listing: Arc<Listing>,
    /// The head as it was last read. Unlike a version, these bytes never come twice.
    sealed: Option<Bytes>,
}

impl Published {
    pub(super) fn services(&self, source: &str) -> Option<&Arc<Services>> {
        self.held.get(source).map(|held| &held.services)
    }

    fn in_order(&self) -> impl Iterator<Item = (&str, &Arc<Services>)> {
        self.head.sources.iter().filter_map(|source| Some((source.name.as_str(), self.services(&source.name)?)))
    }
}

pub(super) struct Shared {
    records: Arc<Records>,
    pub(super) published: watch::Sender<Published>,
    turn: Mutex<()>,
}

/// What a write of the head must know of the one in the store.
struct Found {
    version: Option<Version>,
    /// Whether it is missing, damaged or older than this replica's.
    is_lost: bool,
}

impl Shared {
    /// Reads the stored catalog. `sources` are listed if there is none.
    pub(super) async fn open(records: Arc<Records>, sources: &[&str]) -> Result<Self, Fault> {
        let shared = Self { records, published: watch::Sender::default(), turn: Mutex::default() };
        if shared.read().await?.is_lost {
            let mut first = Published::default();
            for &name in sources {
                first.head.sources.push(StoredSource { name: name.to_owned(), ..StoredSource::default() });
                let services = stored::read_headless(shared.vault(), name).await?;
                first.held.extend(services.map(|it| (name.to_owned(), Held { services: it.into(), is_whole: true })));
            }
            shared.adopt(first);
        }
        Ok(shared)
    }

    pub(super) fn vault(&self) -> &Vault {
        &self.records.vault
    }

    /// Makes this replica's copy no older than any change that has finished.
    pub(super) async fn catch_up(&self) -> Result<(), Fault> {
        if !self.vault().store().is_shared() {
            return Ok(());
        }
        let sealed = self.vault().get_sealed(HEAD).await?.map(|entry| entry.value);
        if self.published.borrow().sealed != sealed {
            let _turn = self.turn.lock().await;
            if self.published.borrow().sealed != sealed {
                Box::pin(self.read()).await?;
            }
        }
        Ok(())
    }

    async fn read(&self) -> Result<Found, Fault> {
        let mut entry = self.vault().get_sealed(HEAD).await?;
        loop {
            let known = self.published.borrow().clone();
            let (sealed, version) = entry.clone().map(|Entry { value, version, .. }| (value, version)).unzip();
            let head = match entry {
                Some(entry) => self.vault().unless_damaged(entry).await?.map(|it| it.parse::<Head>()).transpose()?,
                None => None,
            };
            let Some(head) = head.map(|head| head.value).filter(|head| head.serial >= known.head.serial) else {
                self.adopt(Published { sealed, ..known });
                return Ok(Found { version, is_lost: true });
            };
            let (held, lacks_pages) = self.read_sources(&head, &known).await?;
            // A later change removes the pages that it replaces.
            if lacks_pages {
                entry = self.vault().get_sealed(HEAD).await?;
                if entry.as_ref().map(|entry| &entry.value) != sealed.as_ref() {
                    continue;
                }
            }
            self.adopt(Published { head, held, sealed, ..known });
            return Ok(Found { version, is_lost: false });
        }
    }

    /// The services that `head` names, and whether a page that was looked for is lost.
    async fn read_sources(&self, head: &Head, known: &Published) -> Result<(BTreeMap<String, Held>, bool), Fault> {
        let (mut held, mut lacks_pages) = (BTreeMap::new(), false);
        for StoredSource { name, pages, .. } in &head.sources {
            let Some(pages) = pages else { continue };
            let is_unchanged = known.head.source(name).is_some_and(|known| known.pages.as_ref() == Some(pages));
            if let Some(same) = known.held.get(name).filter(|_| is_unchanged) {
                held.insert(name.clone(), same.clone());
                continue;
            }
            let (mut services, is_whole) = stored::read(self.vault(), pages).await?;
            if let Some(last) = known.services(name).filter(|_| !is_whole) {
                services = Services::clone(last).into_iter().chain(services).collect();
            }
            lacks_pages |= !is_whole;
            held.insert(name.clone(), Held { services: services.into(), is_whole });
        }
        Ok((held, lacks_pages))
    }

    fn adopt(&self, mut next: Published) {
        let addresses = |it: &Published| it.in_order().map(|(_, services)| Arc::as_ptr(services)).collect::<Vec<_>>();
        if addresses(&next) != addresses(&self.published.borrow()) {
            next.listing = Arc::new(Listing::new(next.in_order().map(|(name, services)| (name, &**services))));
        }
        self.published.send_replace(next);
    }

    /// Applies `change` to the latest catalog until the write holds. To replace a source's services, it puts them in
    /// `held` and takes the source's `pages`. If the store has lost the catalog, this replica's is written again.
    pub(super) async fn change<T>(&self, mut change: impl FnMut(&mut Published) -> T + Send) -> Result<T, Fault> {
        let _turn = self.turn.lock().await;
        loop {
            let found = self.read().await?;
            let known = self.published.borrow().clone();
            let mut next = known.clone();
            let result = change(&mut next);
            if next.head == known.head && !found.is_lost {
                self.adopt(next);
                return Ok(result);
            }
            let mut written = Vec::new();
            if let Err(fault) = self.write_pages(&mut next, (!found.is_lost).then_some(&known), &mut written).await {
                self.discard(written).await;
                return Err(fault);
            }
            next.head.serial += 1;
            if unless_raced(self.vault().put(HEAD, &next.head, false, found.version).await)?.is_none() {
                self.discard(written).await;
                continue;
            }
            let dropped = known.head.pages().filter(|old| next.head.pages().all(|page| page != *old));
            let dropped = dropped.map(|page| page.key.clone()).collect();
            self.adopt(next);
            self.discard(dropped).await;
            return Ok(result);
        }
    }

    /// `stored` is the catalog that the store is known to have.
    async fn write_pages(
        &self,
        next: &mut Published,
        stored: Option<&Published>,
        written: &mut Vec<String>,
    ) -> Result<(), Fault> {
        for source in next.head.sources.iter_mut().filter(|source| source.pages.is_none() || stored.is_none()) {
            let Some(held) = next.held.get(&source.name) else { continue };
            let intact = stored.filter(|stored| stored.held.get(&source.name).is_some_and(|held| held.is_whole));
            let reusable = intact.and_then(|stored| stored.head.source(&source.name)?.pages.as_deref());
            source.pages =
                Some(stored::write(self.vault(), &held.services, reusable.unwrap_or_default(), written).await?);
        }
        Ok(())
    }

    /// What is left is swept.
    async fn discard(&self, pages: Vec<String>) {
        for key in pages {
            if let Err(fault) = self.vault().discard(&key).await {
                return tracing::debug!(%fault, "cannot remove a page of the catalog");
            }
        }
    }
}
