//! The real `chandler serve`, with a folder and a configuration of its own.

use std::{fs, path::PathBuf, process::Command, sync::Arc};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, Ran, chandler, free_port, merge, osb::Osb, probe, run, unique, write};

pub(crate) const PASSWORD: &str = "the-admin-password";

/// Clones share the folder, and so are replicas of one broker.
#[derive(Clone)]
pub(crate) struct Setup {
    folder: Arc<TempDir>,
    pub(crate) config: Value,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) port: u16,
}

impl Setup {
    /// The embedded store, the account `admin` and no source.
    pub(crate) fn new() -> Self {
        let folder = Arc::new(tempfile::Builder::new().prefix("chandler tést ").tempdir().unwrap());
        let environment = vec![("KUBECONFIG".to_owned(), "/no/cluster".to_owned())];
        let mut setup = Self { folder, config: Value::Null, environment, port: free_port() };
        setup.config = json!({
            "dao": {"type": "embedded", "directory": setup.path("data")},
            "log": {"level": "trace"},
            "broker": {"auth": [setup.account("admin", json!({"assert_identity": true}))]},
        });
        setup
    }

    /// With the probe bundle, run as a local process.
    pub(crate) fn local() -> Self {
        let setup = Self::new();
        probe::write_folder(&setup.path("bundles/probe"), &probe::spec(), &setup.path("runs.txt"));
        let registry = json!({"registry": [{"type": "folder", "name": "test", "path": setup.path("bundles")}]});
        setup.with(registry)
    }

    pub(crate) fn with(mut self, changes: Value) -> Self {
        merge(&mut self.config, changes);
        self
    }

    pub(crate) fn with_variable(mut self, name: &str, value: impl Into<String>) -> Self {
        self.environment.push((name.to_owned(), value.into()));
        self
    }

    pub(crate) fn and_account(mut self, account: Value) -> Self {
        self.config["broker"]["auth"].as_array_mut().unwrap().push(account);
        self
    }

    /// The entry of a basic account whose password is [`PASSWORD`].
    pub(crate) fn account(&self, name: &str, settings: Value) -> Value {
        write(self.path(name).join("username"), name);
        write(self.path(name).join("password"), format!("{PASSWORD}\n"));
        let mut entry = json!({"type": "basic", "name": name, "directory": self.path(name)});
        merge(&mut entry, settings);
        entry
    }

    /// Changes the local probe's spec.
    pub(crate) fn rewrite_probe(&self, changes: Value) {
        let mut spec = probe::spec();
        merge(&mut spec, changes);
        write(self.path("bundles/probe/apb.yml"), spec.to_string());
    }

    /// The broker's own namespace.
    pub(crate) fn home(&self) -> &str {
        self.config["openshift"]["namespace"].as_str().unwrap()
    }

    /// A stand-in cluster that knows the broker and `routes`, for tests that run no pod.
    pub(crate) async fn with_mock_cluster(self, routes: axum::Router) -> Self {
        let review = json!({"status": {"userInfo": {"username": "broker"}}});
        let router =
            routes.route("/apis/authentication.k8s.io/v1/selfsubjectreviews", axum::routing::post(axum::Json(review)));
        let kubeconfig = json!({
            "clusters": [{"name": "idle", "cluster": {"server": super::serve_mock(router).await}}],
            "contexts": [{"name": "idle", "context": {"cluster": "idle"}}],
            "current-context": "idle",
        });
        let file = self.path("kubeconfig");
        write(&file, kubeconfig.to_string());
        self.with_variable("KUBECONFIG", file.to_str().unwrap())
    }

    pub(crate) fn replica(&self) -> Self {
        Self { port: free_port(), ..self.clone() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What the local probe has run, as `ACTION INSTANCE` lines.
    pub(crate) fn runs(&self) -> Vec<String> {
        fs::read_to_string(self.path("runs.txt")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let file = self.path(&unique("config"));
        write(&file, format!("{:#}", self.config));
        let mut command = chandler();
        command.args(arguments).arg("-c").arg(file).envs(self.environment.clone()).current_dir(self.path(""));
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments))
    }

    pub(crate) async fn start(&self) -> Server {
        let address = format!("127.0.0.1:{}", self.port);
        let process = Process::spawn(self.command(&["serve", "--listen", &address]), self.path(&unique("log")));
        let mut server = Server { process, osb: Osb::new(format!("https://{address}")), _setup: self.clone() };
        let answers = || async {
            assert_eq!(server.process.status(), None, "the broker ended");
            server.try_send("GET", "/healthz", None).await.is_ok()
        };
        super::until("the broker", answers).await;
        server.osb.choose_first_service().await;
        server
    }
}

/// A running broker, and through `Deref` its client.
pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) osb: Osb,
    _setup: Setup,
}

impl std::ops::Deref for Server {
    type Target = Osb;

    fn deref(&self) -> &Osb {
        &self.osb
    }
}
