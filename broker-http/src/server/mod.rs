//! Serving a router over TLS, with limits on slow and idle clients.

mod slots;
#[cfg(test)]
mod tests;
mod tls;

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{Router, extract::Request};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit};
use slots::{Slot, Slots};
pub use tls::{Identity, Tls};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::Service;

use crate::accounts::PeerChain;

const MAX_CONNECTIONS: u64 = 4096;
/// The limit on open files at which [`serve`] takes as many connections as it ever does.
pub const WANTED_OPEN_FILES: u64 = 2 * MAX_CONNECTIONS;
/// The request line and all headers.
const MAX_HEAD_BYTES: usize = 128 << 10;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Also how long a connection may be idle: longer than common clients keep one, so that they close first.
const HEADER_TIMEOUT: Duration = Duration::from_secs(100);
/// How long a client may take nothing of its reply.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves until `stop` is cancelled, then gives open requests two seconds to finish. Without `tls` it is plain HTTP.
///
/// Connections get at most half of the process's limit on open files, so raise that to [`WANTED_OPEN_FILES`] first.
pub async fn serve(listener: TcpListener, tls: impl Into<Option<Tls>>, router: Router, stop: CancellationToken) {
    let tls = tls.into();
    let (connections, slots) = (TaskTracker::new(), Slots::new(slot_count()));
    let accept = async {
        loop {
            let socket = match listener.accept().await {
                Ok((socket, _)) => socket,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let Some(slot) = slots.acquire().await else {
                tracing::warn!("closed a new connection, because as many as are allowed are busy");
                continue;
            };
            let connection = Connection { slot, router: router.clone(), stop: stop.child_token() };
            connection.spawn(&connections, socket, tls.as_ref().map(|tls| tls.config().into()));
        }
    };
    stop.run_until_cancelled(accept).await;
    drop(listener);
    connections.close();
    tokio::time::timeout(DRAIN_TIMEOUT, connections.wait()).await.ok();
}

/// The other half of the open files is for the store and the runs.
fn slot_count() -> usize {
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES) / 2) as usize
}

struct Connection {
    slot: Arc<Slot>,
    router: Router,
    stop: CancellationToken,
}

impl Connection {
    fn spawn(self, tasks: &TaskTracker, socket: TcpStream, tls: Option<TlsAcceptor>) {
        tasks.spawn(async move {
            if let Some(Err(error)) = self.slot.evicted().run_until_cancelled(self.open(socket, tls)).await {
                tracing::debug!(%error, "a connection failed");
            }
        });
    }

    async fn open(self, socket: TcpStream, tls: Option<TlsAcceptor>) -> std::io::Result<()> {
        socket.set_nodelay(true)?;
        let Some(tls) = tls else { return self.speak_http(socket, None).await };
        let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(socket)).await??;
        let chain = stream.get_ref().1.peer_certificates().map(|chain| PeerChain(chain.into()));
        self.speak_http(stream, chain).await
    }

    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite, chain: Option<PeerChain>) -> std::io::Result<()> {
        let Self { slot, router, stop } = self;
        let service = service_fn(move |mut request: Request<Incoming>| {
            if let Some(chain) = &chain {
                request.extensions_mut().insert(chain.clone());
            }
            slot.clone().keep_during(router.clone().call(request))
        });
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
        if let Some(result) = stop.run_until_cancelled(connection.as_mut()).await {
            return result.map_err(std::io::Error::other);
        }
        connection.as_mut().graceful_shutdown();
        connection.await.map_err(std::io::Error::other)
    }
}
