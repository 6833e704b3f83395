//! A cluster has one controller. Most tests share it, and those that stop it have the cluster to themselves.

use std::{
    ops::Deref,
    process::Command,
    sync::{Arc, Weak},
};

use serde_json::json;
use tempfile::TempDir;
use tokio::sync::{Mutex, OnceCell, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::Team;
use crate::support::{
    Process, chandler,
    lab::{Lab, kubectl},
    repository, unique, until,
};

const HOME: &str = "chandler-system";
const DEFAULT_PORT: u16 = 9443;

static TURN: RwLock<()> = RwLock::const_new(());
static SHARED: Mutex<Weak<Controller>> = Mutex::const_new(Weak::new());
static TOKEN: OnceCell<String> = OnceCell::const_new();

/// It is killed when this is dropped.
pub(crate) struct Controller {
    process: Process,
    _folder: TempDir,
}

impl Controller {
    /// With the minimal role.
    pub(crate) async fn command(lab: &Lab, folder: &TempDir) -> Command {
        let (kubeconfig, mut command) = (folder.path().join("kubeconfig"), chandler());
        lab.write_kubeconfig(&kubeconfig, TOKEN.get_or_init(|| admit(lab)).await);
        command.args(["controller", "--verbose", "--allow-broker-host", "127.0.0.1"]).env("KUBECONFIG", kubeconfig);
        command
    }

    pub(crate) async fn spawn(lab: &Lab, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Self::command(lab, &folder).await;
        command.args(arguments);
        Self { process: Process::spawn(command, folder.path().join("log")), _folder: folder }
    }

    /// Takes the place of the last one, whose port and therefore whose lease it gets.
    pub(crate) async fn start(lab: &Lab, arguments: &[&str]) -> Self {
        until("the port", || async { std::net::TcpListener::bind(("0.0.0.0", DEFAULT_PORT)).is_ok() }).await;
        let controller = Self::spawn(lab, arguments).await;
        controller.leads().await;
        controller
    }

    pub(crate) async fn leads(&self) {
        self.wait_for_log(r#""message":"ready""#).await;
    }

    /// `--install`, as the cluster's administrator.
    pub(crate) async fn install() {
        let (folder, mut command) = (tempfile::tempdir().unwrap(), chandler());
        command.args(["controller", "--install"]);
        let installer = Self { process: Process::spawn(command, folder.path().join("log")), _folder: folder };
        installer.leads().await;
        assert!(installer.terminate().await.success());
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// Installs the catalog, and returns the token of an account that has the minimal role.
async fn admit(lab: &Lab) -> String {
    Controller::install().await;
    kubectl(&["apply", "-n", HOME, "-f", repository("deploy/controller-rbac.yaml").to_str().unwrap()], "").ok();
    let (user, token) = lab.service_account(HOME, &unique("controller")).await;
    lab.grant("chandler-controller", &user, None).await;
    lab.bind("Role", "chandler-controller", json!({"kind": "User", "name": user}), Some(HOME)).await;
    lab.wait_for_right(&user, json!({"verb": "list", "resource": "secrets"})).await;
    token
}

/// A test's right to the cluster.
pub(crate) struct Catalog {
    pub(crate) lab: Lab,
    controller: Option<Arc<Controller>>,
    _turn: Result<RwLockReadGuard<'static, ()>, RwLockWriteGuard<'static, ()>>,
}

impl Catalog {
    pub(crate) async fn shared() -> Self {
        let (lab, turn) = (Lab::new(), TURN.read().await);
        let mut shared = SHARED.lock().await;
        let controller = match shared.upgrade() {
            Some(running) => running,
            None => Arc::new(Controller::start(&lab, &[]).await),
        };
        *shared = Arc::downgrade(&controller);
        Self { lab, controller: Some(controller), _turn: Ok(turn) }
    }

    /// No other test runs meanwhile.
    pub(crate) async fn alone(arguments: &[&str]) -> Self {
        let (lab, turn) = (Lab::new(), TURN.write().await);
        let controller = Some(Arc::new(Controller::start(&lab, arguments).await));
        Self { lab, controller, _turn: Err(turn) }
    }

    pub(crate) fn controller(&self) -> &Controller {
        self.controller.as_ref().unwrap()
    }

    pub(crate) fn kill(&mut self) {
        self.controller = None;
    }

    pub(crate) async fn restart(&mut self) {
        self.kill();
        self.controller = Some(Arc::new(Controller::start(&self.lab, &[]).await));
    }

    pub(crate) async fn team(&self) -> Team {
        Team::new(&self.lab).await
    }
}
