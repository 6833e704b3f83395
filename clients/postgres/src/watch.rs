//! Changes, from `LISTEN`.
//!
//! A connection can go silent without closing, and some poolers drop notifications. So a watch that hears nothing
//! sends a notification of its own over another connection, and ends unless something then arrives.

use std::time::Duration;

use broker_core::{During, Fault, store::Change};
use futures::{StreamExt, stream::BoxStream};
use tokio::time::timeout;

use crate::{
    server::{Connection, Server},
    sessions::{Query, Sessions, in_time},
};

const SILENCE: Duration = Duration::from_secs(5);
const ECHO_PATIENCE: Duration = Duration::from_secs(3);
const LISTEN: &str = "SELECT 'LISTEN chandler_' || md5($1)";
/// A notification is `w` or `d`, the version and the key.
const VERSION_BYTES: usize = 32;

struct Watch {
    connection: Connection,
    sessions: Sessions,
}

fn change(notification: &str) -> Option<Change> {
    let key = notification.get(1 + VERSION_BYTES..)?.to_owned();
    Some(if notification.starts_with('d') { Change::Deleted(key) } else { Change::Written(key) })
}

impl Watch {
    async fn next(&mut self) -> Option<Change> {
        loop {
            let notification = match timeout(SILENCE, self.connection.notifications.recv()).await {
                Ok(notification) => notification?,
                Err(_) => {
                    self.sessions.query(Query::Notify, &[&"echo"]).await.ok()?;
                    timeout(ECHO_PATIENCE, self.connection.notifications.recv()).await.ok()??
                }
            };
            if let Some(change) = change(&notification) {
                return Some(change);
            }
        }
    }
}

pub(crate) async fn start(server: &Server, sessions: Sessions) -> Result<BoxStream<'static, Change>, Fault> {
    let listen = async {
        let (connection, step) = (server.connect().await?, "listening to PostgreSQL");
        let command = connection.client.query_one(LISTEN, &[&sessions.broker]).await.during(step)?;
        connection.client.batch_execute(command.try_get(0).during(step)?).await.during(step)?;
        Ok(connection)
    };
    let watch = Watch { connection: in_time(listen).await?, sessions };
    Ok(futures::stream::unfold(watch, |mut watch| async { Some((watch.next().await?, watch)) }).fuse().boxed())
}
