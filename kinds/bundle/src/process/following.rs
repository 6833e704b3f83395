//! Follows a run from its gate to its end.

use std::{pin::pin, time::Duration};

use broker_core::{During, Fault, Job, Journal, Redactor};
use client_local::files::blocking;
use kind_support::Exit;
use tokio::{process::Child, time::Instant};

use super::{family::Family, workspace::Workspace};

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// The last lines of a log arrive a moment after the exit code, or never if a process stays behind.
const LOG_PATIENCE: Duration = Duration::from_millis(500);
const DISK_IS_FULL: &str = "it filled the broker's disk, so its large files were dropped";

pub(super) struct Run<'a> {
    pub(super) job: &'a Job,
    pub(super) journal: &'a dyn Journal,
    pub(super) workspace: Workspace,
    pub(super) deadline: Duration,
}

impl Run<'_> {
    pub(super) async fn in_background<T: Send + 'static>(
        &self,
        step: &str,
        work: impl FnOnce(&Workspace) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let workspace = self.workspace.clone();
        blocking(step.to_owned(), move || work(&workspace)).await
    }

    async fn fills_disk(&self) -> Result<bool, Fault> {
        self.in_background("looking at the disk", |workspace| Ok(workspace.fills_disk())).await
    }

    /// Waits until the bundle has ended, or must be stopped. Returns the reason for that.
    async fn watch(&self, child: &mut Option<Child>, family: &mut Family) -> Result<Option<String>, Fault> {
        let (mut halted, mut shown, mut redactor) = (pin!(self.journal.halted()), String::new(), None);
        while self.workspace.is_running().during("looking at the run")? {
            family.group = family.group.or_else(|| self.workspace.process_group());
            if self.journal.age() > self.deadline {
                return Ok(Some(format!("it did not finish within {} s", self.deadline.as_secs())));
            }
            if let Some(progress) = self.workspace.progress().filter(|progress| *progress != shown) {
                let job = redactor.is_none().then(|| self.job.clone());
                if let Some(job) = job {
                    redactor =
                        Some(self.in_background("reading the state", move |_| Ok(Redactor::for_job(&job))).await?);
                }
                redactor.iter().for_each(|redactor| self.journal.progress(redactor.redact(&progress)));
                shown = progress;
            }
            let exited = async {
                match child.as_mut().filter(|child| child.id().is_some()) {
                    Some(child) => drop(child.wait().await),
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = exited => {}
                () = &mut halted => return Ok(Some("a delete stopped it".to_owned())),
                () = tokio::time::sleep(LOOK_INTERVAL) => {
                    if self.fills_disk().await? {
                        return Ok(Some(DISK_IS_FULL.to_owned()));
                    }
                }
            }
        }
        // A broker that died while it stopped this run may have left some of it alive.
        Ok(futures::FutureExt::now_or_never(halted).map(|()| "a delete stopped it".to_owned()))
    }

    /// Returns when nothing of the run is left to overlap the next operation.
    async fn stop(&self, family: Family) -> Result<(), Fault> {
        self.in_background("stopping the run", move |workspace| family.stop(workspace)).await
    }

    /// `child` is the supervisor, if this process has just started it.
    pub(super) async fn follow(&self, mut child: Option<Child>) -> Result<Exit, Fault> {
        let group = child.as_ref().and_then(|child| rustix::process::Pid::from_raw(child.id()?.try_into().ok()?));
        let mut family = Family::of(&self.workspace);
        family.group = group;
        self.workspace.open_gate().during("starting the bundle")?;
        let stopped = self.watch(&mut child, &mut family).await?;

        // What a run leaves running may be its service, but not if a delete is all that can follow.
        let code = self.workspace.exit_code();
        if stopped.is_some() || code.is_none() || (code != Some(0) && self.job.action.creates()) {
            self.stop(family).await?;
        }
        if code == Some(0) && self.job.action.creates() {
            self.in_background("marking the run", |workspace| {
                std::fs::write(workspace.path(super::family::CREATED), "")
            })
            .await?;
        }
        let ended = Instant::now();
        while code != Some(0) && ended.elapsed() < LOG_PATIENCE && self.workspace.is_supervised().unwrap_or(false) {
            tokio::time::sleep(LOOK_INTERVAL / 10).await;
        }
        let fills_disk = self.fills_disk().await?;
        let read = move |workspace: &Workspace| {
            fills_disk.then(|| workspace.shed()).transpose()?;
            workspace.exit()
        };
        let mut exit = self.in_background("reading the run's results", read).await?;
        if fills_disk {
            exit.interrupt(DISK_IS_FULL.to_owned());
        } else if let Some(why) = stopped.filter(|_| exit.code != Some(0)) {
            exit.interrupt(why);
        }
        Ok(exit)
    }
}
