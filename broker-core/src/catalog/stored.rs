//! The catalog in the store: one small head, which names pages that never change.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::edition::Edition;
use crate::{
    During, Fault, Service, ids,
    record::keys,
    store::{Plain, Selection, Vault, entries, unless_raced},
};

// The name of a source is escaped, so none has a `=`.
pub(super) const HEAD: &str = "catalog/=head";
const PAGES: &str = "catalog/=pages/";
/// A page is closed once it passes this size. With one more service it still fits a record.
const PAGE_BYTES: usize = 200 << 10;
/// By then a page that no head names is no longer on its way into one.
const ORPHANED_AFTER_SECONDS: i64 = 3600;

/// By origin.
pub(super) type Services = BTreeMap<String, Arc<Service>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    /// Counts its writes, which shows a store that has gone back in time.
    pub(super) serial: u64,
    pub(super) configuration: Edition,
    /// Counts the refreshes that were asked of any replica.
    pub(super) requests: u64,
    /// Those of the current configuration, in its order.
    pub(super) sources: Vec<StoredSource>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredSource {
    pub(super) name: String,
    /// Counts the loads that were stored. A load is stale if another was stored while it ran.
    pub(super) loads: u64,
    /// How many refreshes had been asked for when the latest of them began.
    pub(super) answered: u64,
    pub(super) content: Edition,
    /// `None` until it has loaded.
    pub(super) pages: Option<Vec<Page>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Page {
    pub(super) key: String,
    digest: String,
}

impl Head {
    pub(super) fn source(&self, name: &str) -> Option<&StoredSource> {
        self.sources.iter().find(|source| source.name == name)
    }

    pub(super) fn source_mut(&mut self, name: &str) -> Option<&mut StoredSource> {
        self.sources.iter_mut().find(|source| source.name == name)
    }

    pub(super) fn pages(&self) -> impl Iterator<Item = &Page> {
        self.sources.iter().flat_map(|source| source.pages.iter().flatten())
    }
}

fn encode(services: &Services) -> impl Iterator<Item = Result<Vec<u8>, Fault>> {
    let mut remaining = services.iter().peekable();
    std::iter::from_fn(move || {
        remaining.peek()?;
        let mut page = b"[".to_vec();
        while let Some(item) = remaining.next_if(|_| page.len() < PAGE_BYTES) {
            page.extend((page.len() > 1).then_some(b','));
            if let Err(fault) = serde_json::to_writer(&mut page, &item).during("encoding the catalog") {
                return Some(Err(fault));
            }
        }
        page.push(b']');
        Some(Ok(page))
    })
}

fn decode(page: &Plain) -> Result<Vec<(String, Arc<Service>)>, Fault> {
    Ok(page.parse()?.value)
}

pub(super) async fn digest(services: &Services) -> Result<String, Fault> {
    let mut digests = String::new();
    for page in encode(services) {
        digests += &ids::digest(page?);
        tokio::task::yield_now().await;
    }
    Ok(ids::digest(digests))
}

/// Writes the pages that are not among `reusable`, and notes their keys in `written` first.
pub(super) async fn write(
    vault: &Vault,
    services: &Services,
    reusable: &[Page],
    written: &mut Vec<String>,
) -> Result<Vec<Page>, Fault> {
    let mut pages = Vec::new();
    for content in encode(services) {
        let content = content?;
        let digest = ids::digest(&content);
        if let Some(same) = reusable.iter().find(|page| page.digest == digest) {
            pages.push(same.clone());
            continue;
        }
        let key = format!("{PAGES}{}-{}", Timestamp::now().as_second(), ids::random());
        written.push(key.clone());
        vault.put_json(&key, &content, false, None).await?;
        pages.push(Page { key, digest });
    }
    Ok(pages)
}

/// The services on those pages that are intact, and whether all are.
pub(super) async fn read(vault: &Vault, pages: &[Page]) -> Result<(Services, bool), Fault> {
    let (mut services, mut is_whole) = (Services::new(), true);
    for page in pages {
        match vault.get_intact(&page.key).await?.0 {
            Some(page) => services.extend(decode(&page)?),
            None => is_whole = false,
        }
    }
    Ok((services, is_whole))
}

/// What release 0.1 stored for a source, which had no head.
pub(super) async fn read_headless(vault: &Vault, source: &str) -> Result<Option<Services>, Fault> {
    let mut services: Option<Services> = None;
    for page in vault.list(Selection::Prefix(&keys::catalog_of(source))).await? {
        services.get_or_insert_default().extend(decode(&page)?);
    }
    Ok(services)
}

/// The services on every page that can be read.
pub(crate) async fn stored_services(vault: &Vault) -> Result<Vec<Arc<Service>>, Fault> {
    let (mut pages, mut services) = (pin!(vault.scan(Selection::Prefix(keys::CATALOG))), Vec::new());
    while let Some(page) = pages.try_next().await? {
        if let Some(page) = page.ok().filter(|page| page.key != HEAD) {
            services.extend(decode(&page)?.into_iter().map(|(_, service)| service));
        }
    }
    Ok(services)
}

/// Removes the pages that a crash left, and those of release 0.1.
pub(crate) async fn sweep(vault: &Vault) -> Result<(), Fault> {
    let Some(head) = vault.get_intact(HEAD).await?.0 else { return Ok(()) };
    let head: Head = head.parse()?.value;
    let mut stored = pin!(entries(vault.store(), Selection::Prefix(keys::CATALOG)));
    while let Some(entry) = stored.try_next().await? {
        let written = entry.key.strip_prefix(PAGES).and_then(|name| name.split('-').next()?.parse::<i64>().ok());
        let is_recent = written.is_some_and(|at| at > Timestamp::now().as_second() - ORPHANED_AFTER_SECONDS);
        if entry.key != HEAD && !is_recent && head.pages().all(|page| page.key != entry.key) {
            unless_raced(vault.store().delete(&entry.key, &entry.version).await)?;
        }
    }
    Ok(())
}
