//! A store in one redb file. Writes that arrive together share one flush to disk.

use std::{
    ops::Bound,
    path::Path,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use broker_core::{
    During, Fault,
    store::{Change, Entry, Page, Selection, Store, StoreError, Version, Watchers, Write},
};
use bytes::Bytes;
use futures::stream::BoxStream;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};
use tokio::sync::oneshot;

use crate::store_file::StoreFile;

pub(crate) const RECORDS: TableDefinition<&str, (u64, &[u8])> = TableDefinition::new("records");
pub(crate) const UNFINISHED: TableDefinition<&str, ()> = TableDefinition::new("unfinished");
/// Holds the number of the last write, from which versions come.
pub(crate) const COUNTER: TableDefinition<(), u64> = TableDefinition::new("counter");
const MAX_BATCH: usize = 256;
/// How long writes are refused after one failed. Each failure costs a check of the whole file.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// The embedded store. One process at a time can have it open.
pub struct EmbeddedStore {
    file: Arc<StoreFile>,
    watchers: Watchers,
    writer: Option<(mpsc::Sender<Request>, JoinHandle<()>)>,
}

struct Request {
    key: String,
    expected: Option<Version>,
    /// The value and whether it is unfinished, or `None` to delete.
    content: Option<(Bytes, bool)>,
    reply: oneshot::Sender<Result<Version, StoreError>>,
}

impl EmbeddedStore {
    /// Opens the file, making it and its folder if they are missing.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let file = Arc::new(StoreFile::open(path)?);
        // Makes the tables.
        file.with("opening", |database| commit(database, &[]))?;
        let (watchers, (requests, queue)) = (Watchers::default(), mpsc::channel());
        let write = {
            let (file, watchers) = (file.clone(), watchers.clone());
            move || write_batches(&file, &queue, &watchers)
        };
        let thread = std::thread::Builder::new().name("store-writer".to_owned()).spawn(write);
        let thread = thread.during("starting the store's writer")?;
        Ok(Self { file, watchers, writer: Some((requests, thread)) })
    }

    async fn write(
        &self,
        key: String,
        expected: Option<Version>,
        content: Option<(Bytes, bool)>,
    ) -> Result<Version, StoreError> {
        let (reply, answer) = oneshot::channel();
        if let Some((requests, _)) = &self.writer {
            requests.send(Request { key, expected, content, reply }).ok();
        }
        answer.await.during("writing to the store")?
    }
}

fn read_page(
    database: &Database,
    selection: Selection,
    page: Option<&str>,
    limit: usize,
) -> Result<Vec<Entry>, redb::Error> {
    let transaction = database.begin_read()?;
    let records = transaction.open_table(RECORDS)?;
    let from = |first| (page.map_or(Bound::Included(first), Bound::Excluded), Bound::<&str>::Unbounded);
    let mut entries = Vec::new();
    match selection {
        Selection::Prefix(prefix) => {
            for record in records.range(from(prefix))?.take(limit) {
                let (key, record) = record?;
                if !key.value().starts_with(prefix) {
                    break;
                }
                entries.push(entry(key.value(), record.value()));
            }
        }
        Selection::Unfinished | Selection::LatelyUnfinished => {
            for marked in transaction.open_table(UNFINISHED)?.range(from(""))?.take(limit) {
                let (key, _) = marked?;
                entries.extend(records.get(key.value())?.map(|record| entry(key.value(), record.value())));
            }
        }
    }
    Ok(entries)
}

impl Drop for EmbeddedStore {
    /// Waits for the writer, so that the file can be opened again at once.
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.writer.take() {
            drop(requests);
            thread.join().ok();
        }
    }
}

fn entry(key: &str, (number, value): (u64, &[u8])) -> Entry {
    Entry { key: key.to_owned(), value: Bytes::copy_from_slice(value), version: Version(number.to_string()) }
}

fn write_batches(file: &StoreFile, queue: &mpsc::Receiver<Request>, watchers: &Watchers) {
    let (mut failure, mut is_open) = (None::<(Fault, Instant)>, true);
    loop {
        let next = if is_open { queue.recv().map_err(Into::into) } else { queue.recv_timeout(FAILURE_PAUSE) };
        let batch: Vec<_> = match next {
            Ok(first) => std::iter::once(first).chain(queue.try_iter().take(MAX_BATCH)).collect(),
            Err(RecvTimeoutError::Timeout) => Vec::new(),
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let results = match &failure {
            Some((fault, since)) if since.elapsed() < FAILURE_PAUSE => Err(fault.clone()),
            _ => file.with("writing to", |database| commit(database, &batch)).inspect_err(|fault| {
                is_open = file.reopen(fault);
                failure = Some((fault.clone(), Instant::now()));
            }),
        };
        let results = results.unwrap_or_else(|fault| vec![Err(fault.into()); batch.len()]);
        for (Request { key, content, reply, .. }, result) in batch.into_iter().zip(results) {
            if result.is_ok() {
                watchers.announce(if content.is_some() { Change::Written(key) } else { Change::Deleted(key) });
            }
            reply.send(result).ok();
        }
    }
}

fn commit(database: &Database, batch: &[Request]) -> Result<Vec<Result<Version, StoreError>>, redb::Error> {
    let mut transaction = database.begin_write()?;
    // With one phase, damage to the last commit looks like a crash during it, and is silently rolled back.
    transaction.set_two_phase_commit(true);
    let mut results = Vec::new();
    {
        let (mut records, mut unfinished) = (transaction.open_table(RECORDS)?, transaction.open_table(UNFINISHED)?);
        let mut counter = transaction.open_table(COUNTER)?;
        let mut number = counter.get(())?.map_or(0, |number| number.value());
        for Request { key, expected, content, .. } in batch {
            let key = key.as_str();
            if records.get(key)?.map(|record| Version(record.value().0.to_string())) != *expected {
                results.push(Err(StoreError::Conflict));
                continue;
            }
            number += 1;
            match content {
                Some((value, _)) => drop(records.insert(key, (number, &value[..]))?),
                None => drop(records.remove(key)?),
            }
            match content {
                Some((_, true)) => drop(unfinished.insert(key, ())?),
                _ => drop(unfinished.remove(key)?),
            }
            results.push(Ok(Version(number.to_string())));
        }
        counter.insert((), number)?;
    }
    transaction.commit()?;
    Ok(results)
}

#[async_trait]
impl Store for EmbeddedStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        // A read is a few pages from memory, which costs less than handing it to another thread.
        self.file.with("reading", |database| {
            let records = database.begin_read()?.open_table(RECORDS)?;
            Ok(records.get(key)?.map(|record| entry(key, record.value())))
        })
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        tokio::task::coop::consume_budget().await;
        let entries = self.file.with("reading", |database| read_page(database, selection, page.as_deref(), limit))?;
        Ok(Page::in_key_order(entries, limit))
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        self.write(write.key, write.replaces, Some((write.value, write.unfinished))).await
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        self.write(key.to_owned(), Some(version.clone()), None).await.map(drop)
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        Ok(self.watchers.watch())
    }

    fn is_shared(&self) -> bool {
        false
    }
}
