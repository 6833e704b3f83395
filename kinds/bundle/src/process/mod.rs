//! Runs folder bundles as processes that outlive the broker, so that a restart can rejoin them.
//!
//! A supervisor is started behind a gate, its folder's name is stored with the operation, and only then is the gate
//! opened. An operation with that checkpoint never gets another supervisor, so whatever a power cut does to the
//! folder, the bundle runs at most once.

mod family;
mod following;
mod output;
mod workspace;

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use broker_core::{During, Failure, Fault, Finished, Job, Journal, Ledger, Outcome, Redactor, Runner, ids};
use client_local::files::{blocking, make_private_folder, unless_missing};
use family::Family;
pub use family::processes_below;
use following::Run;
use tokio::process::Child;
use workspace::Workspace;

use crate::Process;

/// The checkpoint of a format 1 run, which worked right in its operation's folder.
const FORMAT_1_CHECKPOINT: &str = "prepared";
/// How long the folder of a run is kept when it is not known whose it is.
const UNOWNED_KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// The runner for services of the kind [`crate::PROCESS`].
pub struct ProcessRunner {
    copies: PathBuf,
    runs: PathBuf,
    deadline: Duration,
    /// The name of the file that marks a run's folder as this broker's.
    mark: String,
}

/// The workspaces in an operation's folder. An attempt that was cut short before its checkpoint leaves one behind.
fn attempts(operation: &Path) -> io::Result<Vec<Workspace>> {
    let entries = unless_missing(fs::read_dir(operation))?.into_iter().flatten().flatten();
    let is_attempt = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b"run-");
    Ok(entries.filter(is_attempt).map(|entry| Workspace(entry.path())).collect())
}

fn stop_failed_create(operation: &Path) -> io::Result<()> {
    let mut created = attempts(operation)?.into_iter().filter(|workspace| workspace.path(family::CREATED).exists());
    created.try_for_each(|workspace| Family::of(&workspace).stop(&workspace))
}

fn remove(operation: &Path) -> io::Result<()> {
    for workspace in attempts(operation)? {
        if workspace.is_running()? {
            let mut family = Family::of(&workspace);
            family.group = workspace.process_group();
            family.kill();
        }
    }
    workspace::remove(operation)
}

impl ProcessRunner {
    /// Runs only what a [`BundleFolders`](crate::BundleFolders) put in `copies`, each run in a
    /// private subfolder of `runs`. Both paths must be absolute.
    pub fn new(copies: PathBuf, runs: PathBuf, deadline: Duration) -> Self {
        Self { copies, runs, deadline, mark: "broker".to_owned() }
    }

    /// Lets several brokers share `runs`: each sweeps only what it marked with its id.
    pub fn of_broker(self, broker_id: &str) -> Self {
        Self { mark: format!("broker-{broker_id}"), ..self }
    }

    fn bundle_folder(&self, job: &Job) -> Option<PathBuf> {
        let Process { copy } = serde_json::from_value(job.service.payload.clone()).ok()?;
        let is_hash = copy.len() == 64 && copy.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(self.copies.join(copy)).filter(|folder| is_hash && folder.is_dir())
    }

    /// A workspace whose supervisor waits at its gate: that of an earlier attempt, or else a new one.
    async fn gated(&self, job: &Job, bundle: PathBuf) -> Result<(Workspace, Option<Child>), Fault> {
        let (operation, mark, action) = (self.runs.join(&job.operation), self.mark.clone(), job.action);
        let binding_state = job.binding.as_ref().map(|binding| &binding.state);
        let input = kind_support::input_files(&crate::vars(job, "local"), &job.state, binding_state);
        let prepare = move || {
            for workspace in attempts(&operation)? {
                if workspace.is_running()? {
                    return Ok((workspace, None));
                }
            }
            make_private_folder(&operation)?;
            fs::File::create(operation.join(mark))?;
            let workspace = Workspace(operation.join(format!("run-{}", &ids::random()[..8])));
            let started = workspace.prepare(&bundle, &input).and_then(|()| workspace.start(action));
            let child = started.inspect_err(|_| drop(workspace::remove(&workspace.0)))?;
            Ok((workspace, Some(child)))
        };
        blocking("preparing the run".to_owned(), prepare).await
    }

    fn is_orphan_ours(&self, operation: &Path) -> bool {
        let names: Vec<_> = fs::read_dir(operation).into_iter().flatten().flatten().map(|it| it.file_name()).collect();
        let age = fs::metadata(operation).and_then(|folder| folder.modified()).ok().and_then(|at| at.elapsed().ok());
        match names.iter().find(|name| name.as_encoded_bytes().starts_with(b"broker")) {
            Some(mark) => *mark == *self.mark,
            None => age.is_some_and(|age| age > UNOWNED_KEPT_FOR),
        }
    }

    async fn remove(&self, operation: &str) -> Result<(), Fault> {
        let folder = self.runs.join(operation);
        blocking(format!("removing {}", folder.display()), move || remove(&folder)).await
    }
}

#[async_trait]
impl Runner for ProcessRunner {
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        let operation = self.runs.join(&job.operation);
        let (workspace, child) = match job.checkpoint.as_ref().map(|name| name.as_str().unwrap_or_default()) {
            Some(FORMAT_1_CHECKPOINT) => (Workspace(operation), None),
            Some(name) => (Workspace(operation.join(name)), None),
            None => {
                let Some(bundle) = self.bundle_folder(job) else {
                    let cause = format!("this version of the bundle is not in {}", self.copies.display());
                    return Ok(Err(Failure::before_start(cause)));
                };
                let (workspace, child) = self.gated(job, bundle).await?;
                journal.checkpoint(workspace.0.file_name().and_then(|name| name.to_str()).into()).await?;
                (workspace, child)
            }
        };
        if !workspace.0.exists() {
            return Ok(Err(Failure::new("the folder of its run is gone, so its result is unknown")));
        }
        let run = Run { job, journal, workspace, deadline: self.deadline };
        let so_far = || async {
            let job = job.clone();
            let look = move |workspace: &Workspace| Ok((workspace.exit()?, Redactor::for_job(&job)));
            run.in_background("reading the run's output", look).await.ok()
        };
        let exit = tokio::select! {
            exit = run.follow(child) => exit?,
            never = kind_support::relay_log(journal, so_far) => match never {},
        };
        let job = job.clone();
        let conclude = move |_: &Workspace| Ok(kind_support::conclude(&job, &exit, || Redactor::for_job(&job)));
        run.in_background("reading the run's results", conclude).await
    }

    async fn clean_up(&self, finished: &Finished) -> Result<(), Fault> {
        if !finished.succeeded {
            let operation = self.runs.join(&finished.operation);
            blocking("stopping a failed run".to_owned(), move || stop_failed_create(&operation)).await?;
        }
        self.remove(&finished.operation).await
    }

    async fn sweep(&self, ledger: &dyn Ledger) -> Result<(), Fault> {
        let folders =
            unless_missing(fs::read_dir(&self.runs)).during("listing the runs")?.into_iter().flatten().flatten();
        let operations: Vec<_> = folders.filter_map(|folder| folder.file_name().into_string().ok()).collect();
        let unfinished = ledger.unfinished().await?;
        for orphan in operations.iter().filter(|operation| !unfinished.contains(*operation)) {
            if self.is_orphan_ours(&self.runs.join(orphan)) {
                self.remove(orphan).await?;
            }
        }
        Ok(())
    }
}
