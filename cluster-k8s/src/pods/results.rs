//! Turns the end of a pod into the outcome of its run.

use std::time::Duration;

use broker_core::{Fault, Outcome, Redactor, ids, lock};
use futures::FutureExt;
use kind_support::Exit;
use kube::ResourceExt;
use tokio::time::Instant;

use super::{PodRun, REMARK_FILE, in_background, seen::SeenPod};

const DASHBOARD_ANNOTATION: &str = "apb_dashboard_url";
const EXPOSE_FILE: &str = "expose";
/// How long a step that follows the pod may keep failing, as it does while a webhook is down.
const FAULT_PATIENCE: Duration = Duration::from_secs(120);
const FAULT_PAUSE: Duration = Duration::from_secs(2);

impl PodRun<'_> {
    pub(super) async fn conclude(&self, pod: Option<&SeenPod>, exit: Exit) -> Result<Outcome, Fault> {
        let mut exit = match self.read_results(exit.clone()).await {
            // The sandbox may be on its way out, and the failure already has a better cause.
            Err(fault) if fault.is_permanent() && exit.code != Some(0) => exit,
            read => read?,
        };
        self.program.interpret(self.job, &mut exit);
        exit.obstacle = lock(&self.obstacle).clone();
        if let Some(url) = pod.and_then(|pod| pod.annotations().get(DASHBOARD_ANNOTATION)) {
            exit.files.entry("dashboard_url".to_owned()).or_insert_with(|| url.clone().into());
        }
        if exit.code == Some(0)
            && self.job.binding.is_none()
            && let Err(cause) = self.follow_up(&mut exit).await
        {
            // What a create or an update returned is in effect, and must be kept. A delete has to be repeated.
            if self.job.action.deletes() { exit.interrupt(cause) } else { exit.mistakes.push(cause) }
        }

        let (job, mut has_something_to_show) = (self.job.clone(), false);
        let quiet = kind_support::conclude(&job, &exit, || {
            has_something_to_show = true;
            Redactor::default()
        });
        if !has_something_to_show {
            return Ok(quiet);
        }
        if pod.is_some() {
            self.read_log(&mut exit).await;
        }
        let redactor = self.redactor().await?;
        in_background(move || kind_support::conclude(&job, &exit, || redactor)).await
    }

    /// Does what is left to the broker after an instance's pod has ended well.
    async fn follow_up(&self, exit: &mut Exit) -> Result<(), String> {
        let mut further = self.insist(|| self.program.follow_up(self)).await?;
        exit.remark = further.remove(REMARK_FILE).map(|remark| String::from_utf8_lossy(&remark).into_owned());
        exit.files.extend(further);
        if let Some(request) = exit.files.remove(EXPOSE_FILE).filter(|_| !self.job.action.deletes()) {
            let request = String::from_utf8_lossy(&request);
            let exposed = self.insist(|| self.expose(request.trim())).await;
            exit.add_url(exposed.map_err(|cause| format!("its service cannot be exposed: {cause}"))?);
        }
        Ok(())
    }

    /// Repeats a step through faults, but not for ever: the pod has ended, and its instance must be free again.
    async fn insist<T, F: Future<Output = Result<T, Fault>>>(&self, step: impl Fn() -> F) -> Result<T, String> {
        let (started, is_delete) = (Instant::now(), self.job.action.deletes());
        loop {
            let result = tokio::select! {
                biased;
                result = step() => result,
                () = self.journal.halted(), if is_delete => return Err("it was stopped".to_owned()),
            };
            let gives_up = started.elapsed() > FAULT_PATIENCE.min(self.sandbox.site.settings.deadline)
                || self.journal.halted().now_or_never().is_some();
            match result {
                Err(fault) if !fault.is_permanent() && !gives_up => {
                    self.journal.progress(format!("trying again: {fault}"))
                }
                result => return result.map_err(|fault| fault.to_string()),
            }
            tokio::time::sleep(FAULT_PAUSE).await;
        }
    }

    /// Takes `SERVICE` or `SERVICE:PORT`.
    async fn expose(&self, request: &str) -> Result<String, Fault> {
        let (service, port) = request.split_once(':').map_or((request, None), |(service, port)| (service, Some(port)));
        let owner = ids::digest(format!("{}\n{}", self.sandbox.site.broker_id, self.job.instance_id));
        self.sandbox.objects(self.job, owner)?.expose(service, port).await
    }

    /// The output and the results of a pod that still runs, if it has printed anything.
    pub(super) async fn so_far(&self) -> Option<(Exit, Redactor)> {
        let mut exit = Exit::default();
        self.read_log(&mut exit).await;
        let exit = Some(exit).filter(|exit| !exit.log.is_empty())?;
        tokio::try_join!(self.read_results(exit), self.redactor()).ok()
    }
}
