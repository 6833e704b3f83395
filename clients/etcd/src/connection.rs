//! Reaching an etcd cluster through whichever member answers.

use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use broker_core::{During, Fault, lock};
use etcd_client::{Certificate, Client, ConnectOptions, Identity, TlsOptions};
use secrecy::{ExposeSecret, SecretString};

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// How to reach etcd.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The URLs of one or more members.
    pub endpoints: Vec<String>,
    /// What every key starts with. Brokers with different prefixes can share an etcd.
    pub prefix: String,
    /// The authorities that `https` endpoints are checked against, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The files of a client certificate and its key.
    pub client_files: Option<(PathBuf, PathBuf)>,
    /// A user name and password.
    pub login: Option<(String, SecretString)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { endpoints: Vec::new(), prefix: "/chandler".to_owned(), ca_file: None, client_files: None, login: None }
    }
}

/// Uses one member until it fails, then the next. A balancer would keep sending to a dead one.
pub(crate) struct Members {
    settings: Settings,
    current: Mutex<Option<(usize, Client)>>,
    /// Counts failures. The member in use is this modulo their number.
    turn: AtomicUsize,
    connecting: tokio::sync::Mutex<()>,
}

impl Members {
    pub(crate) fn new(settings: Settings) -> Result<Self, Fault> {
        if settings.endpoints.is_empty() {
            return Err(Fault::new("etcd needs at least one endpoint"));
        }
        Ok(Self { settings, current: Mutex::new(None), turn: AtomicUsize::new(0), connecting: Default::default() })
    }

    /// Files are read for each connection, so renewed certificates are picked up.
    fn options(&self, endpoint: &str) -> Result<ConnectOptions, Fault> {
        let read = |path: &Path| std::fs::read(path).during(format_args!("reading {}", path.display()));
        let mut options =
            ConnectOptions::new().with_connect_timeout(CONNECT_TIMEOUT).with_keep_alive(KEEP_ALIVE, CALL_TIMEOUT);
        options = options.with_require_leader(true);
        if endpoint.starts_with("https:") {
            let mut tls = match &self.settings.ca_file {
                Some(file) => TlsOptions::new().ca_certificate(Certificate::from_pem(read(file)?)),
                None => TlsOptions::new().with_enabled_roots(),
            };
            if let Some((certificate, key)) = &self.settings.client_files {
                tls = tls.identity(Identity::from_pem(read(certificate)?, read(key)?));
            }
            options = options.with_tls(tls);
        }
        if let Some((user, password)) = &self.settings.login {
            options = options.with_user(user, password.expose_secret()).with_auto_token_refresh(true);
        }
        Ok(options)
    }

    async fn client(&self, turn: usize, endpoint: &str) -> Result<Client, Fault> {
        let connected =
            || lock(&self.current).clone().filter(|(made_in, _)| *made_in == turn).map(|(_, client)| client);
        if let Some(client) = connected() {
            return Ok(client);
        }
        let _alone = self.connecting.lock().await;
        if let Some(client) = connected() {
            return Ok(client);
        }
        let client = Client::connect([endpoint], Some(self.options(endpoint)?))
            .await
            .map_err(|error| fault(endpoint, &error))?;
        *lock(&self.current) = Some((turn, client.clone()));
        Ok(client)
    }

    /// Makes one call. It is not repeated, because a repeat of a write that held would conflict.
    pub(crate) async fn write<T, F>(&self, call: impl FnOnce(Client) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        let turn = self.turn.load(Ordering::SeqCst);
        let endpoint = &self.settings.endpoints[turn % self.settings.endpoints.len()];
        let attempt = async { call(self.client(turn, endpoint).await?).await.map_err(|error| fault(endpoint, &error)) };
        let result =
            tokio::time::timeout(CALL_TIMEOUT, attempt).await.during(format_args!("etcd at {endpoint}")).flatten();
        if result.is_err() {
            self.turn.compare_exchange(turn, turn.wrapping_add(1), Ordering::SeqCst, Ordering::SeqCst).ok();
        }
        result
    }

    /// Makes a call that changes nothing, trying each member once.
    pub(crate) async fn read<T, F>(&self, call: impl Fn(Client) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, etcd_client::Error>>,
    {
        for _ in 1..self.settings.endpoints.len() {
            if let Ok(reply) = self.write(&call).await {
                return Ok(reply);
            }
        }
        self.write(&call).await
    }
}

fn fault(endpoint: &str, error: &etcd_client::Error) -> Fault {
    match error {
        etcd_client::Error::GRpcStatus(status) => {
            let step = format!("etcd at {endpoint}: {}", status.message());
            std::error::Error::source(status)
                .map_or_else(|| Fault::new(step.clone()), |cause| Fault::describing(&step, cause))
        }
        error => Fault::describing(format_args!("etcd at {endpoint}"), error),
    }
}
