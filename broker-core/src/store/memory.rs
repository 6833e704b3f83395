//! A store that lasts as long as the process.

use std::{collections::BTreeMap, ops::Bound, sync::Mutex};

use async_trait::async_trait;
use futures::{StreamExt, stream::BoxStream};
use tokio::sync::broadcast;

use super::{Change, Entry, Page, Selection, Store, StoreError, Version, Write};
use crate::{Fault, lock};

/// Implements [`Store::watch`] for a store whose writes all happen in this process.
#[derive(Clone)]
pub struct Watchers(broadcast::Sender<Change>);

impl Default for Watchers {
    fn default() -> Self {
        Self(broadcast::Sender::new(1024))
    }
}

impl Watchers {
    /// Tells every watcher.
    pub fn announce(&self, change: Change) {
        self.0.send(change).ok();
    }

    /// Starts a watch, which ends if its reader falls behind.
    pub fn watch(&self) -> BoxStream<'static, Change> {
        let next =
            |mut changes: broadcast::Receiver<Change>| async move { Some((changes.recv().await.ok()?, changes)) };
        futures::stream::unfold(self.0.subscribe(), next).fuse().boxed()
    }
}

/// A store in memory, for tests and trials. Several brokers in one process can share it.
#[derive(Default)]
pub struct MemoryStore {
    content: Mutex<Content>,
    watchers: Watchers,
}

#[derive(Default)]
struct Content {
    all: BTreeMap<String, Entry>,
    unfinished: BTreeMap<String, Entry>,
    writes: u64,
}

impl Content {
    fn expect(&self, key: &str, version: Option<&Version>) -> Result<(), StoreError> {
        if self.all.get(key).map(|entry| &entry.version) == version { Ok(()) } else { Err(StoreError::Conflict) }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        Ok(lock(&self.content).all.get(key).cloned())
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        let content = lock(&self.content);
        let (map, prefix) = match selection {
            Selection::Prefix(prefix) => (&content.all, prefix),
            Selection::Unfinished | Selection::LatelyUnfinished => (&content.unfinished, ""),
        };
        let start = page.as_deref().map_or(Bound::Included(prefix), Bound::Excluded);
        let selected = map.range::<str, _>((start, Bound::Unbounded)).take_while(|(key, _)| key.starts_with(prefix));
        Ok(Page::in_key_order(selected.take(limit).map(|(_, entry)| entry.clone()).collect(), limit))
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        let mut content = lock(&self.content);
        content.expect(&write.key, write.replaces.as_ref())?;
        content.writes += 1;
        let version = Version(content.writes.to_string());
        let entry = Entry { key: write.key.clone(), value: write.value, version: version.clone() };
        content.unfinished.remove(&write.key);
        if write.unfinished {
            content.unfinished.insert(write.key.clone(), entry.clone());
        }
        content.all.insert(write.key.clone(), entry);
        self.watchers.announce(Change::Written(write.key));
        Ok(version)
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        let mut content = lock(&self.content);
        content.expect(key, Some(version))?;
        content.all.remove(key);
        content.unfinished.remove(key);
        self.watchers.announce(Change::Deleted(key.to_owned()));
        Ok(())
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        Ok(self.watchers.watch())
    }
}
