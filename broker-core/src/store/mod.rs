//! Where records are kept, and the encryption around them.

mod cursors;
mod damage;
mod identity;
mod keys;
mod memory;
mod rotation;
mod vault;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream::BoxStream};

pub(crate) use damage::Cause;
pub use damage::Unreadable;
pub(crate) use identity::{COPY, IDENTITY};
pub use keys::{Keyring, Keys};
pub use memory::{MemoryStore, Watchers};
pub(crate) use rotation::LONGEST_SEALING;
pub use vault::Vault;
pub(crate) use vault::{Plain, Versioned, unless_raced};

use crate::Fault;

/// Every store takes values of this size, and is given none larger.
pub const MAX_VALUE_BYTES: usize = 700 << 10;

/// Names one write of one key. A key never has the same version twice, even after a delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version(pub String);

/// A stored value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// ASCII text of up to 4 KiB, in up to three parts with `/` between them.
    pub key: String,
    /// The bytes that were written.
    pub value: Bytes,
    /// The write that stored them.
    pub version: Version,
}

/// A conditional write.
#[derive(Debug, Clone)]
pub struct Write {
    /// The key.
    pub key: String,
    /// The new value.
    pub value: Bytes,
    /// Whether [`Selection::Unfinished`] lists it from now on.
    pub unfinished: bool,
    /// The version to replace. With none, the key must be absent.
    pub replaces: Option<Version>,
}

/// Which entries to list.
#[derive(Debug, Clone, Copy)]
pub enum Selection<'a> {
    /// Keys that start with a prefix, which is empty or ends with `/`.
    Prefix(&'a str),
    /// Entries last written as unfinished. The cost must not depend on how many others there are.
    Unfinished,
    /// The same, asked again and again. It may show deletes, and other processes' writes, a little late.
    LatelyUnfinished,
}

/// Part of a listing, in any order.
#[derive(Debug, Clone, Default)]
pub struct Page {
    /// The entries.
    pub entries: Vec<Entry>,
    /// The token for the next page, if there may be one.
    pub next: Option<String>,
}

impl Page {
    /// A page of a store that lists in key order, whose token is the last key.
    pub fn in_key_order(entries: Vec<Entry>, limit: usize) -> Self {
        Self { next: entries.last().filter(|_| entries.len() == limit).map(|entry| entry.key.clone()), entries }
    }
}

/// What a watch reports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// This key was written.
    Written(String),
    /// This key was deleted.
    Deleted(String),
}

/// Why a store call failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The key is not at the expected version. Nothing was written.
    #[error("the record changed meanwhile")]
    Conflict,
    /// Anything else. A write may or may not have happened.
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Fault(fault) => fault,
            conflict => Self::new(conflict.to_string()),
        }
    }
}

/// A durable map of bytes. Every read sees every write that finished before it began.
#[async_trait]
pub trait Store: Send + Sync {
    /// Reads one key.
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault>;

    /// Lists up to `limit` entries. An entry that is selected throughout is on exactly one page.
    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault>;

    /// Creates a key if it is absent, or replaces it if it is unchanged.
    async fn put(&self, write: Write) -> Result<Version, StoreError>;

    /// Deletes a key if it is unchanged. An absent key is a conflict.
    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError>;

    /// Reports changes from now on. The stream ends rather than miss one.
    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault>;

    /// Whether other processes can use the store at the same time.
    fn is_shared(&self) -> bool {
        true
    }
}

/// All selected entries, read a page at a time.
pub fn entries<'a>(store: &'a dyn Store, selection: Selection<'a>) -> impl Stream<Item = Result<Entry, Fault>> + 'a {
    const PAGE: usize = 200;
    let pages = futures::stream::try_unfold(Some(None), move |token| async move {
        let Some(token) = token else { return Ok::<_, Fault>(None) };
        let page = store.list(selection, token, PAGE).await?;
        Ok(Some((futures::stream::iter(page.entries.into_iter().map(Ok)), page.next.map(Some))))
    });
    pages.try_flatten()
}

/// Some entry, unless the store is empty. A page may have none and still not be the last.
pub async fn any_entry(store: &dyn Store) -> Result<Option<Entry>, Fault> {
    let mut token = None;
    loop {
        let Page { mut entries, next } = store.list(Selection::Prefix(""), token, 1).await?;
        if !entries.is_empty() || next.is_none() {
            return Ok(entries.pop());
        }
        token = next;
    }
}
