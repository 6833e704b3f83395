//! Reaching the server.

use std::{path::PathBuf, time::Duration};

use broker_core::{During, Fault};
use client_tls::Trust;
use tokio::sync::mpsc;
use tokio_postgres::{
    AsyncMessage, Client, Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use crate::Settings;

/// For each host in turn, so that one which is down leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const UNREAD_NOTIFICATIONS: usize = 4096;
/// A server's own defaults must not weaken a write, nor let an abandoned one wait for ever.
const SESSION_SETTINGS: &str = "
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) struct Server {
    config: Config,
    password_file: Option<PathBuf>,
    tls: MakeRustlsConnect,
}

/// One connection. It is closed when this is dropped.
pub(crate) struct Connection {
    pub(crate) client: Client,
    /// Ends when the connection does, or when its reader has fallen behind.
    pub(crate) notifications: mpsc::Receiver<String>,
    _driver: AbortOnDropHandle<()>,
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

/// TLS is verified whenever it is used, and is never given up because a server declines it.
fn parse(settings: &Settings) -> Result<Config, Fault> {
    let url = settings.url.replace("sslmode=verify-full", "sslmode=require");
    let mut config: Config = url.parse().during("reading the URL of PostgreSQL")?;
    if config.get_ssl_mode() == SslMode::Prefer {
        let is_local = config.get_hosts().iter().all(is_this_machine) && config.get_hostaddrs().is_empty();
        config.ssl_mode(if is_local && settings.ca_file.is_none() { SslMode::Disable } else { SslMode::Require });
    }
    if config.get_ssl_mode() == SslMode::Disable && settings.ca_file.is_some() {
        return Err(Fault::permanent("an authority is given for PostgreSQL, yet its URL says sslmode=disable"));
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("chandler");
    }
    // A standby could answer with old data.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

impl Server {
    pub(crate) async fn new(settings: &Settings) -> Result<Self, Fault> {
        let trust = match &settings.ca_file {
            Some(file) => {
                let step = format!("reading {}", file.display());
                // Read here so that a mistake is named at once, and again at each handshake.
                Trust::nobody().and_pem(&tokio::fs::read(file).await.during(&step)?).during(&step)?;
                Trust::nobody().and_file(file.clone())
            }
            None => Trust::system(),
        };
        let tls = MakeRustlsConnect::new(trust.client_config().during("setting up TLS")?);
        Ok(Self { config: parse(settings)?, password_file: settings.password_file.clone(), tls })
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Fault> {
        let mut config = self.config.clone();
        if let Some(file) = &self.password_file {
            let text = tokio::fs::read_to_string(file).await.during(format_args!("reading {}", file.display()))?;
            config.password(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
        }
        let (client, mut socket) = config.connect(self.tls.clone()).await.during("connecting to PostgreSQL")?;
        let (sender, notifications) = mpsc::channel(UNREAD_NOTIFICATIONS);
        let driver = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message
                    && sender.try_send(notification.payload().to_owned()).is_err()
                {
                    break;
                }
            }
        }));
        client.batch_execute(SESSION_SETTINGS).await.during("setting up a session of PostgreSQL")?;
        Ok(Connection { client, notifications, _driver: driver })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_unless_the_server_is_local_or_the_url_says_otherwise() {
        for (url, has_authority, expected) in [
            ("postgres://db.example/x", false, Some(SslMode::Require)),
            ("postgres://db.example/x?sslmode=prefer", false, Some(SslMode::Require)),
            ("postgres://localhost,db.example/x", false, Some(SslMode::Require)),
            ("postgres://db.example/x?sslmode=disable", false, Some(SslMode::Disable)),
            ("postgres://127.0.0.1/x", false, Some(SslMode::Disable)),
            ("host=/run/postgresql", false, Some(SslMode::Disable)),
            ("postgres://127.0.0.1/x?sslmode=verify-full", false, Some(SslMode::Require)),
            ("postgres://127.0.0.1/x", true, Some(SslMode::Require)),
            ("postgres://db.example/x?sslmode=disable", true, None),
        ] {
            let settings = Settings { ca_file: has_authority.then(PathBuf::new), ..Settings::new(url) };
            assert_eq!(parse(&settings).ok().map(|config| config.get_ssl_mode()), expected, "{url}");
        }
    }
}
