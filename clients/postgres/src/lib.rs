//! PostgreSQL as a [`Store`] that any number of replicas can share.
//!
//! All records are rows of one table, `chandler_records`, which the first start creates.
//!
//! ```no_run
//! # async fn example() -> Result<(), broker_core::Fault> {
//! use client_postgres::{PostgresStore, Settings};
//!
//! let settings = Settings::new("postgres://chandler@db.example/chandler");
//! let store = PostgresStore::connect(Settings { password_file: Some("/run/password".into()), ..settings }).await?;
//! # Ok(())
//! # }
//! ```

mod server;
mod sessions;
mod watch;

use std::{borrow::Cow, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use broker_core::{
    During, Fault, Store, ids,
    store::{Change, Entry, Page, Selection, StoreError, Version, Write},
};
use futures::stream::BoxStream;
use server::Server;
use sessions::{Query, Sessions};
use tokio_postgres::Row;

/// An index takes entries of about 2,700 bytes, and a key can be longer.
const INDEXED_BYTES: usize = 2000;

/// How to reach the database.
#[derive(Clone)]
pub struct Settings {
    /// A connection string, as a URL or as `key=value` pairs. Of several hosts, the one that takes writes is used.
    pub url: String,
    /// Holds the password. It is read for each new connection.
    pub password_file: Option<PathBuf>,
    /// The authorities that may vouch for the server, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Brokers with different names share nothing.
    pub broker: String,
}

impl Settings {
    /// The defaults, for the database at `url`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), password_file: None, ca_file: None, broker: "chandler".to_owned() }
    }
}

/// One broker's rows of the table.
pub struct PostgresStore {
    server: Arc<Server>,
    sessions: Sessions,
}

fn indexed_part(key: &str) -> &str {
    &key[..key.floor_char_boundary(INDEXED_BYTES)]
}

/// Where a key stands in the index.
fn position(key: &str) -> Cow<'_, str> {
    if key.len() <= INDEXED_BYTES { key.into() } else { format!("{}{}", indexed_part(key), ids::digest(key)).into() }
}

fn entry(row: &Row) -> Result<Entry, Fault> {
    let read = || {
        let value: Vec<u8> = row.try_get(1)?;
        Ok::<_, tokio_postgres::Error>(Entry {
            key: row.try_get(0)?,
            value: value.into(),
            version: Version(row.try_get(2)?),
        })
    };
    read().during("reading a row of chandler_records")
}

impl PostgresStore {
    /// Connects, and creates the table if it is missing.
    pub async fn connect(settings: Settings) -> Result<Self, Fault> {
        let server = Arc::new(Server::new(&settings).await?);
        Ok(Self { sessions: Sessions::open(server.clone(), settings.broker).await?, server })
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.sessions.query(Query::Get, &[&position(key)]).await?.first().map(entry).transpose()
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        let (after, count) = (position(page.as_deref().unwrap_or_default()), i64::try_from(limit).unwrap_or(i64::MAX));
        let rows = match selection {
            Selection::Prefix(prefix) => {
                self.sessions.query(Query::ListPrefix, &[&after, &count, &indexed_part(prefix), &prefix]).await?
            }
            Selection::Unfinished | Selection::LatelyUnfinished => {
                self.sessions.query(Query::ListUnfinished, &[&after, &count]).await?
            }
        };
        Ok(Page::in_key_order(rows.iter().map(entry).collect::<Result<_, _>>()?, limit))
    }

    async fn put(&self, Write { key, value, unfinished, replaces }: Write) -> Result<Version, StoreError> {
        // Random, so that none comes back even after the database is restored.
        let (version, position, value) = (ids::random(), position(&key), &value[..]);
        let written = match &replaces {
            None => self.sessions.query(Query::Create, &[&position, &key, &value, &version, &unfinished]).await?,
            Some(Version(old)) => {
                self.sessions.query(Query::Replace, &[&position, &key, &value, &version, &unfinished, old]).await?
            }
        };
        if written.is_empty() { Err(StoreError::Conflict) } else { Ok(Version(version)) }
    }

    async fn delete(&self, key: &str, Version(version): &Version) -> Result<(), StoreError> {
        let deleted = self.sessions.query(Query::Delete, &[&position(key), version]).await?;
        if deleted.is_empty() { Err(StoreError::Conflict) } else { Ok(()) }
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        watch::start(&self.server, self.sessions.clone()).await
    }
}
