//! Runs actions as pods, each at most once.
//!
//! A pod is created behind a scheduling gate, its UID is stored with the operation, and only then
//! is the gate lifted, on that UID. A replica that has lost the operation cannot store a UID, so
//! a pod that it creates never starts.

mod condition;
mod following;
mod input;
mod manifest;
mod output;
mod program;
mod results;
mod seen;
mod watch;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use broker_core::{
    During, Failure, Fault, Finished, Job, Journal, Ledger, Outcome, Redactor, Rules, Runner, Service, lock,
};
use client_kubernetes::{create, ensure, patiently};
use k8s_openapi::api::core::v1::Secret;
use kind_support::{Exit, relay_log};
use kube::ResourceExt;
pub use manifest::CONTAINER_NAME;
pub use program::{Launch, Program, REMARK_FILE, ResultFiles};
use seen::SeenPod;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use watch::PodWatch;

use crate::{
    Site,
    sandbox::{self, Sandbox},
};

/// Runs each action as a pod, as a [`Program`] describes it.
pub struct PodRunner {
    site: Arc<Site>,
    watch: PodWatch,
    first: Arc<dyn Program>,
    others: Vec<Arc<dyn Program>>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    uid: String,
    stand_in: bool,
    #[serde(default)]
    since_seconds: u64,
}

/// One pod of an operation.
pub struct PodRun<'a> {
    /// Where it runs.
    pub sandbox: &'a Sandbox<'a>,
    /// What it is for.
    pub job: &'a Job,
    journal: &'a dyn Journal,
    program: &'a Arc<dyn Program>,
    /// Whether it is given the sandbox as its namespace, because the real one is gone.
    stand_in: bool,
    /// The operation's age when this pod's own deadline began to run.
    since: Duration,
    /// Until the container runs, there is no log to ask the node for.
    started: Notify,
    /// What its program last saw it wait for.
    obstacle: Mutex<Option<String>>,
}

/// Work that grows with the state must not hold up requests.
async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.during("reading a run's files")
}

impl PodRunner {
    /// Starts the one watch that serves all runs. Needs a tokio runtime.
    pub fn new(site: Arc<Site>, program: impl Program + 'static) -> Self {
        Self { watch: PodWatch::start(&site), site, first: Arc::new(program), others: Vec::new() }
    }

    /// Adds a program for other services of the same stored kind.
    pub fn and(mut self, program: impl Program + 'static) -> Self {
        self.others.push(Arc::new(program));
        self
    }

    fn program(&self, service: &Service) -> &Arc<dyn Program> {
        std::iter::once(&self.first).chain(&self.others).find(|program| program.runs(service)).unwrap_or(&self.first)
    }

    async fn run_pod(&self, run: &PodRun<'_>, uid: Option<String>) -> Result<Outcome, Fault> {
        let updates = self.watch.subscribe(&run.sandbox.name, &run.name());
        let uid = match uid {
            Some(uid) => uid,
            None => match run.prepare().await {
                Ok(uid) => uid,
                // The first pod's checkpoint would make the engine try for ever.
                Err(fault) if !fault.is_permanent() && run.stand_in && run.has_overstayed() => {
                    return Ok(Err(Failure::new(format!("its second pod could not be started: {fault}"))));
                }
                Err(fault) => return crate::outcome_of(fault, Failure::before_start),
            },
        };
        let live_log = async {
            run.started.notified().await;
            tokio::join!(relay_log(run.journal, || run.so_far()), run.program.observe(run)).0
        };
        tokio::select! {
            biased;
            ended = run.follow(&uid, updates) => ended.or_else(|fault| crate::outcome_of(fault, Failure::new)),
            never = live_log => match never {},
        }
    }
}

impl PodRun<'_> {
    /// The pod's name.
    pub fn name(&self) -> String {
        format!("{}{}", self.sandbox.name, if self.stand_in { "-again" } else { "" })
    }

    /// The namespace that it is to work in: the job's target or, for a delete when that is gone, the empty sandbox.
    pub fn target(&self) -> &str {
        if self.stand_in { &self.sandbox.name } else { &self.job.target.namespace }
    }

    /// Resolves, with the reason, when a delete or the deadline ends the wait for anything further.
    pub async fn until_stopped(&self) -> String {
        crate::until_stopped(self.journal, self.sandbox.site.settings.deadline, self.since).await
    }

    /// Gives what shows a line as the operation's progress, without the run's secrets.
    pub async fn reporter(&self) -> Result<impl Fn(String) + Sync, Fault> {
        let (results, redactor) = tokio::try_join!(self.read_results(Exit::default()), self.redactor())?;
        let redactor = results.with_own_secrets(redactor);
        Ok(move |line: String| self.journal.progress(redactor.redact(&line)))
    }

    /// Shows what the pod waits for. A failure names the last such thing.
    pub async fn report_obstacle(&self, obstacle: String) -> Result<(), Fault> {
        let before = lock(&self.obstacle).replace(obstacle.clone());
        if before.as_ref() != Some(&obstacle) {
            self.reporter().await?(obstacle);
        }
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.since.saturating_add(self.sandbox.site.settings.deadline).saturating_sub(self.journal.age())
    }

    /// Whether it was asked to stop, or the operation has had the time of both its pods.
    fn has_overstayed(&self) -> bool {
        futures::FutureExt::now_or_never(self.journal.halted()).is_some()
            || self.journal.age() > self.sandbox.site.settings.deadline.saturating_mul(2)
    }

    /// The operator's Secrets with these names.
    async fn originals(&self, names: &[String]) -> Result<Vec<Secret>, Fault> {
        let site = self.sandbox.site;
        let api = &site.cluster.within::<Secret>(&site.settings.namespace);
        let read =
            |name| patiently(format!("reading Secret {}/{name}", site.settings.namespace), move || api.get(name));
        Ok(futures::future::try_join_all(names.iter().map(String::as_str).map(read)).await?)
    }

    async fn redactor(&self) -> Result<Redactor, Fault> {
        let (settings, job, program) = (&self.sandbox.site.settings, self.job.clone(), self.program.clone());
        let mut redactor = in_background(move || program.redactor(&job)).await?;
        for name in settings.secrets_of(&self.job.service) {
            // The copy is what the bundle saw. It is missing when the sandbox is being deleted.
            let copy = self.sandbox.api::<Secret>().get_opt(name).await.ok().flatten();
            let secrets = match copy {
                Some(copy) => vec![copy],
                None => self.originals(std::slice::from_ref(name)).await?,
            };
            let values = secrets.into_iter().flat_map(|secret| secret.data).flat_map(|data| data.into_values());
            values.for_each(|value| redactor.add(&String::from_utf8_lossy(&value.0)));
        }
        Ok(redactor)
    }

    /// Makes everything up to the gated pod, and stores that pod's UID.
    async fn prepare(&self) -> Result<String, Fault> {
        let (sandbox, job, settings) = (self.sandbox, self.job, &self.sandbox.site.settings);
        let wanted = [settings.secrets_of(&job.service), &settings.pull_secrets].concat();
        let originals = self.originals(&wanted).await?;
        sandbox.open(job).await?;
        sandbox.open_network(&job.target.namespace).await?;
        for Secret { metadata, data, type_, .. } in originals {
            let metadata = sandbox.metadata(&metadata.name.unwrap_or_default());
            create(&sandbox.api(), &Secret { metadata, data, type_, ..Default::default() }).await?;
        }
        let launch = self.program.launch(self).await?;
        let manifest = self.manifest(&launch, &self.create_input(&launch).await?);
        let pod = ensure::<SeenPod>(&sandbox.api(), &serde_json::json!(manifest)).await?;
        let uid = pod.uid().unwrap_or_default();
        let checkpoint = Checkpoint { uid: uid.clone(), stand_in: self.stand_in, since_seconds: self.since.as_secs() };
        self.journal.checkpoint(serde_json::json!(checkpoint)).await?;
        Ok(uid)
    }
}

#[async_trait]
impl Runner for PodRunner {
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        let checkpoint: Option<Checkpoint> =
            job.checkpoint.clone().map(serde_json::from_value).transpose().during("reading the checkpoint")?;
        let sandbox = &Sandbox::new(&self.site, &job.operation);
        let run = PodRun {
            sandbox,
            job,
            journal,
            program: self.program(&job.service),
            stand_in: checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.stand_in),
            since: Duration::from_secs(checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.since_seconds)),
            started: Notify::new(),
            obstacle: Mutex::default(),
        };
        if let Some(done) = run.program.without_pod(sandbox, job).await.transpose() {
            return done.map(Ok).or_else(|fault| crate::outcome_of(fault, Failure::before_start));
        }
        let outcome = self.run_pod(&run, checkpoint.map(|checkpoint| checkpoint.uid)).await?;

        // No role can be granted in a namespace that is gone, so a delete that looks there fails
        // before it frees anything outside. It gets one more pod, with an empty namespace to look in.
        let failed_inside = outcome.as_ref().is_err_and(|failure| !failure.never_started);
        if failed_inside && job.action.deletes() && !run.stand_in && sandbox.is_closed(&job.target.namespace).await? {
            let again = PodRun { stand_in: true, since: journal.age(), started: Notify::new(), ..run };
            return self.run_pod(&again, None).await;
        }
        Ok(outcome)
    }

    fn rules(&self, service: &Service) -> &dyn Rules {
        &**self.program(service)
    }

    async fn clean_up(&self, finished: &Finished) -> Result<(), Fault> {
        Sandbox::new(&self.site, &finished.operation).remove(finished).await
    }

    async fn sweep(&self, ledger: &dyn Ledger) -> Result<(), Fault> {
        sandbox::sweep(&self.site, ledger).await
    }
}
