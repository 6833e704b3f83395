//! etcd v3 as a [`Store`].
//!
//! Under the prefix, `records/KEY` holds each value. `unfinished/KEY` holds a copy of each
//! unfinished one, written in the same transaction, so listing those is one range read.
//!
//! ```no_run
//! # async fn connect() -> Result<(), broker_core::Fault> {
//! let settings = client_etcd::Settings { endpoints: vec!["http://127.0.0.1:2379".into()], ..Default::default() };
//! let store = client_etcd::EtcdStore::connect(settings).await?;
//! # Ok(())
//! # }
//! ```

mod connection;
mod ranges;
mod v2;

use async_trait::async_trait;
use broker_core::{
    Fault,
    store::{Change, Entry, Page, Selection, Store, StoreError, Version, Write},
};
use connection::Members;
pub use connection::Settings;
use etcd_client::{Compare, CompareOp, Event, EventType, KeyValue, Txn, TxnOp, WatchOptions};
use futures::{StreamExt, stream::BoxStream};
use ranges::Ranges;

pub use v2::read_v2;

/// A store that any number of replicas can share.
pub struct EtcdStore {
    members: Members,
    ranges: Ranges,
    records: String,
    unfinished: String,
}

impl EtcdStore {
    /// Connects, and checks that one endpoint answers.
    pub async fn connect(settings: Settings) -> Result<Self, Fault> {
        let prefix = settings.prefix.trim_end_matches('/').to_owned();
        let store = Self {
            members: Members::new(settings)?,
            ranges: Ranges::new(),
            records: format!("{prefix}/records/"),
            unfinished: format!("{prefix}/unfinished/"),
        };
        store.get("").await?;
        Ok(store)
    }

    /// Applies `changes` if the key is at `expected`, and returns the new revision.
    async fn change(&self, key: &str, expected: Option<&Version>, changes: [TxnOp; 2]) -> Result<Version, StoreError> {
        // etcd gives an absent key the revision 0.
        let revision = expected.map_or(Ok(0), |version| version.0.parse()).map_err(|_| StoreError::Conflict)?;
        let unchanged = Compare::mod_revision(key_under(&self.records, key), CompareOp::Equal, revision);
        let transaction = Txn::new().when([unchanged]).and_then(changes);
        let reply = self.members.write(|client| async move { client.kv_client().txn(transaction).await }).await?;
        match reply.header().filter(|_| reply.succeeded()) {
            Some(header) => Ok(Version(header.revision().to_string())),
            None => Err(StoreError::Conflict),
        }
    }
}

/// Damage can leave any bytes in a key. Each becomes one character, so that the record can still be named and deleted.
fn key_below(root: &str, key: &[u8]) -> String {
    key.strip_prefix(root.as_bytes()).unwrap_or(key).iter().copied().map(char::from).collect()
}

fn key_under(root: &str, key: &str) -> Vec<u8> {
    root.bytes().chain(key.chars().map(|character| u8::try_from(character).unwrap_or(u8::MAX))).collect()
}

fn entry(root: &str, pair: KeyValue) -> Entry {
    let version = Version(pair.mod_revision().to_string());
    let (key, value) = pair.into_key_value();
    Entry { key: key_below(root, &key), value: value.into(), version }
}

#[async_trait]
impl Store for EtcdStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        let key = &key_under(&self.records, key);
        let mut reply =
            self.members.read(|client| async move { client.kv_client().get(key.as_slice(), None).await }).await?;
        Ok(reply.take_kvs().pop().map(|pair| entry(&self.records, pair)))
    }

    /// Each page is read at the newest revision, so compaction cannot break a listing.
    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        let (root, prefix) = match selection {
            Selection::Prefix(prefix) => (&self.records, prefix),
            Selection::Unfinished | Selection::LatelyUnfinished => (&self.unfinished, ""),
        };
        let after = page.map(|last| key_under(root, &last));
        let pairs = self.ranges.page(&self.members, format!("{root}{prefix}"), after, limit).await?;
        Ok(Page::in_key_order(pairs.into_iter().map(|pair| entry(root, pair)).collect(), limit))
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        let (record, copy) = (key_under(&self.records, &write.key), key_under(&self.unfinished, &write.key));
        let mark =
            if write.unfinished { TxnOp::put(copy, write.value.clone(), None) } else { TxnOp::delete(copy, None) };
        self.change(&write.key, write.replaces.as_ref(), [TxnOp::put(record, write.value, None), mark]).await
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        let changes = [&self.records, &self.unfinished].map(|root| TxnOp::delete(key_under(root, key), None));
        self.change(key, Some(version), changes).await.map(drop)
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        let open = |client: etcd_client::Client| async move {
            let mut watches = client.watch_client().max_decoding_message_size(usize::MAX);
            let mut replies = watches.watch(self.records.as_str(), Some(WatchOptions::new().with_prefix())).await?;
            // The first reply says that the watch exists.
            replies.message().await.map(|_| replies)
        };
        let root = self.records.clone();
        let change = move |event: Event| {
            let key = key_below(&root, event.kv().map(KeyValue::key).unwrap_or_default());
            if event.event_type() == EventType::Delete { Change::Deleted(key) } else { Change::Written(key) }
        };
        let events = futures::stream::unfold(self.members.read(open).await?, |mut replies| async move {
            let reply = replies.message().await.ok()?.filter(|reply| !reply.canceled())?;
            Some((futures::stream::iter(reply.events().to_vec()), replies))
        });
        Ok(events.flatten().map(change).boxed())
    }
}
