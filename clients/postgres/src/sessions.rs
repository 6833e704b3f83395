//! A pool of connections, each with the store's statements prepared.

use std::{sync::Arc, time::Duration};

use broker_core::{During, Fault};
use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, RecycleError, RecycleResult};
use tokio_postgres::{Row, Statement, types::ToSql};

use crate::server::{Connection, Server};

const CONNECTIONS: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Replicas that start together would race to create it. A role that may not create tables needs only to find it.
const CREATE_TABLE: &str = r#"
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('chandler_records'));
        IF to_regclass('chandler_records') IS NULL THEN
            CREATE TABLE chandler_records (
                broker text COLLATE "C" NOT NULL,
                position text COLLATE "C" NOT NULL,
                key text NOT NULL,
                value bytea NOT NULL,
                version text NOT NULL,
                unfinished boolean NOT NULL,
                PRIMARY KEY (broker, position)
            );
            ALTER TABLE chandler_records ALTER value SET STORAGE EXTERNAL;
            CREATE INDEX chandler_records_unfinished ON chandler_records (broker, position) WHERE unfinished;
        END IF;
    END $$"#;

/// `$1` is always the broker. A write is one statement with its notification, so they commit together.
#[derive(Clone, Copy)]
pub(crate) enum Query {
    Get,
    ListPrefix,
    ListUnfinished,
    Create,
    Replace,
    Delete,
    Notify,
}

/// In the order of [`Query`].
const STATEMENTS: [&str; 7] = [
    "SELECT key, value, version FROM chandler_records WHERE broker = $1 AND position = $2",
    "SELECT key, value, version FROM chandler_records
     WHERE broker = $1 AND position > $2 AND position >= $4 AND position < $4 || chr(127) AND starts_with(key, $5)
     ORDER BY position LIMIT $3",
    "SELECT key, value, version FROM chandler_records
     WHERE broker = $1 AND position > $2 AND unfinished ORDER BY position LIMIT $3",
    "INSERT INTO chandler_records (broker, position, key, value, version, unfinished) VALUES ($1, $2, $3, $4, $5, $6)
     ON CONFLICT DO NOTHING RETURNING pg_notify('chandler_' || md5(broker), 'w' || version || key)",
    "UPDATE chandler_records SET key = $3, value = $4, version = $5, unfinished = $6
     WHERE broker = $1 AND position = $2 AND version = $7
     RETURNING pg_notify('chandler_' || md5(broker), 'w' || version || key)",
    "DELETE FROM chandler_records WHERE broker = $1 AND position = $2 AND version = $3
     RETURNING pg_notify('chandler_' || md5(broker), 'd' || version || key)",
    "SELECT pg_notify('chandler_' || md5($1), $2)",
];

struct Session {
    connection: Connection,
    statements: Vec<Statement>,
    /// Stays set if a caller gives up, since the connection may have gone silent.
    awaits_answer: bool,
}

struct Opener(Arc<Server>);

impl Manager for Opener {
    type Type = Session;
    type Error = Fault;

    async fn create(&self) -> Result<Session, Fault> {
        let connection = self.0.connect().await?;
        let statements = futures::future::try_join_all(STATEMENTS.map(|text| connection.client.prepare(text))).await;
        Ok(Session {
            statements: statements.during("preparing statements in PostgreSQL")?,
            connection,
            awaits_answer: false,
        })
    }

    async fn recycle(&self, session: &mut Session, _: &Metrics) -> RecycleResult<Fault> {
        let is_usable = !session.awaits_answer && !session.connection.client.is_closed();
        if is_usable { Ok(()) } else { Err(RecycleError::message("it is closed or silent")) }
    }
}

#[derive(Clone)]
pub(crate) struct Sessions {
    pool: Pool<Opener>,
    pub(crate) broker: String,
}

pub(crate) async fn in_time<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let late = |_| Fault::new(format!("PostgreSQL did not answer within {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

impl Sessions {
    /// Creates the table if it is missing.
    pub(crate) async fn open(server: Arc<Server>, broker: String) -> Result<Self, Fault> {
        let create = async {
            server.connect().await?.client.batch_execute(CREATE_TABLE).await.during("creating table chandler_records")
        };
        in_time(create).await?;
        let pool = Pool::builder(Opener(server)).max_size(CONNECTIONS).build().during("making a pool")?;
        Ok(Self { pool, broker })
    }

    async fn take(&self) -> Result<Object<Opener>, Fault> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(fault) => fault,
            error => Fault::during("taking a connection to PostgreSQL", error),
        })
    }

    pub(crate) async fn query(&self, query: Query, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>, Fault> {
        let values = [&[&self.broker as &(dyn ToSql + Sync)], values].concat();
        let mut session = in_time(self.take()).await?;
        session.awaits_answer = true;
        let (client, statement) = (&session.connection.client, &session.statements[query as usize]);
        let rows = in_time(async { client.query(statement, &values).await.during("asking PostgreSQL") }).await;
        match rows {
            Ok(_) => session.awaits_answer = false,
            // Its server may be gone without a word, or have become a standby, and then so has that of the others.
            Err(_) => drop(self.pool.retain(|_, _| false)),
        }
        rows
    }
}
