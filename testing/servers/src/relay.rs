//! A network that fails.

use std::net::SocketAddr;

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Cut,
    Silence,
}

/// Passes TCP connections on to a server. A failure hits those that are open, and later ones work.
pub struct Relay {
    /// Where it listens.
    pub address: SocketAddr,
    failures: watch::Sender<Failure>,
}

async fn pass_on(mut near: TcpStream, mut far: TcpStream, mut failures: watch::Receiver<Failure>) {
    tokio::select! {
        biased;
        _ = failures.changed() => {}
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
    }
    if *failures.borrow() == Failure::Silence {
        std::future::pending::<()>().await;
    }
}

impl Relay {
    /// Relays to `server`, a host and a port, for as long as the test's runtime lives.
    pub async fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), failures: watch::Sender::new(Failure::Cut) };
        let failures = relay.failures.clone();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(pass_on(near, TcpStream::connect(&server).await.unwrap(), failures.subscribe()));
            }
        });
        relay
    }

    /// Closes the connections.
    pub fn cut(&self) {
        self.failures.send_replace(Failure::Cut);
    }

    /// Passes nothing more over the connections, and leaves them open.
    pub fn silence(&self) {
        self.failures.send_replace(Failure::Silence);
    }
}
