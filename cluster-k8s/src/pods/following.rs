//! Follows a pod from its gate to its end.

use std::{pin::pin, sync::Arc, time::Duration};

use broker_core::{Failure, Fault, Outcome};
use client_kubernetes::{Step, delete, patiently};
use kind_support::Exit;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;
use tokio::time::Instant;

use super::{
    PodRun,
    condition::{self, Condition},
    manifest::{GATE, GRACE_SECONDS},
    seen::SeenPod,
    watch::Updates,
};
use crate::fault;

const PROGRESS_ANNOTATION: &str = "apb_last_operation";
/// How long a pod is trusted to be unchanged when the watch is silent.
const RECHECK_AFTER: Duration = Duration::from_secs(10);
const ATTENDING_INTERVAL: Duration = Duration::from_secs(2);
/// A pull can fail for a moment, as when the kubelet limits its own rate.
const STUCK_PATIENCE: Duration = Duration::from_secs(90);
/// A pod on a node that is cut off never finishes stopping.
const STOP_PATIENCE: Duration = Duration::from_secs(GRACE_SECONDS as u64 + 40);

impl PodRun<'_> {
    async fn read_pod(&self, uid: &str) -> Result<Option<Arc<SeenPod>>, Fault> {
        let pod = self
            .sandbox
            .api::<SeenPod>()
            .get_opt(&self.name())
            .await
            .step("reading the bundle's pod")
            .map_err(fault)?;
        Ok(pod.filter(|pod| pod.metadata.uid.as_deref() == Some(uid)).map(Arc::new))
    }

    async fn next_state(
        &self,
        uid: &str,
        updates: &mut Updates,
        within: Duration,
    ) -> Result<Option<Arc<SeenPod>>, Fault> {
        match tokio::time::timeout(within, updates.next()).await {
            Ok(Some(pod)) if pod.metadata.uid.as_deref() == Some(uid) => Ok(Some(pod)),
            _ => self.read_pod(uid).await,
        }
    }

    /// The server refuses a patch whose UID is not the pod's.
    async fn lift_gate(&self, uid: &str) -> Result<Option<Arc<SeenPod>>, Fault> {
        let metadata = json!({"uid": uid});
        let patch = Patch::Strategic(
            json!({"metadata": metadata, "spec": {"schedulingGates": [{"name": GATE, "$patch": "delete"}]}}),
        );
        let (pods, name, options) = (self.sandbox.api::<SeenPod>(), self.name(), PatchParams::default());
        match patiently("releasing the bundle's pod", || pods.patch(&name, &options, &patch)).await {
            Ok(pod) => Ok(Some(Arc::new(pod))),
            Err(_) if self.read_pod(uid).await?.is_none() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn follow(&self, uid: &str, mut updates: Updates) -> Result<Outcome, Fault> {
        let mut halted = pin!(self.journal.halted());
        let (mut shown, mut stuck_since, mut is_released) = (None, None, self.job.checkpoint.is_none());
        let mut latest = if is_released { self.lift_gate(uid).await? } else { self.read_pod(uid).await? };
        let (deadline, mut redactor) = (self.sandbox.site.settings.deadline, None);
        let mut needs_attending = self.program.needs_attending(self.job);
        loop {
            let Some(pod) = latest else {
                let exit = Exit {
                    reason: "its pod was deleted or evicted before its result was read".to_owned(),
                    ..Exit::default()
                };
                return self.conclude(None, exit).await;
            };
            let condition = condition::of(&pod);
            let obstacle = match &condition {
                Condition::Pending(obstacle) => obstacle.clone(),
                Condition::Stuck { cause, .. } => Some(cause.clone()),
                _ => None,
            };
            let time_left = self.time_left();
            let is_running = matches!(condition, Condition::Running);
            if is_running {
                self.started.notify_one();
            }
            let reason_to_stop = match condition {
                Condition::Ended { exit, started } => {
                    let outcome = self.conclude(Some(&pod), exit).await?;
                    return Ok(outcome.map_err(|failure| Failure { never_started: !started, ..failure }));
                }
                _ if futures::poll!(&mut halted).is_ready() => Some("a delete stopped it".to_owned()),
                _ if time_left.is_zero() => {
                    let why = obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
                    Some(format!("it did not finish within its deadline of {} s{why}", deadline.as_secs()))
                }
                Condition::Gated if !is_released => {
                    (latest, is_released) = (self.lift_gate(uid).await?, true);
                    continue;
                }
                Condition::Stuck { cause, is_hopeless } => (is_hopeless
                    || stuck_since.get_or_insert_with(Instant::now).elapsed() > STUCK_PATIENCE)
                    .then_some(cause),
                _ => None,
            };
            if let Some(reason) = reason_to_stop {
                return self.stop(uid, &mut updates, reason, is_running).await;
            }
            let progress = obstacle.or_else(|| pod.annotations().get(PROGRESS_ANNOTATION).cloned());
            if let Some(text) = progress.filter(|text| Some(text) != shown.as_ref()) {
                let redactor = match &redactor {
                    Some(redactor) => redactor,
                    None => redactor.insert(self.redactor().await?),
                };
                self.journal.progress(redactor.redact(&text));
                shown = Some(text);
            }
            needs_attending = needs_attending && !(is_running && self.program.attend(self).await?);
            let patience = if needs_attending { ATTENDING_INTERVAL } else { RECHECK_AFTER };
            latest = tokio::select! { pod = self.next_state(uid, &mut updates, patience.min(time_left)) => pod?,
                () = self.journal.halted() => Some(pod),
            };
        }
    }

    /// Ends the pod before the outcome is stored, so that it cannot overlap the next operation.
    async fn stop(
        &self,
        uid: &str,
        updates: &mut Updates,
        reason: String,
        mut has_run: bool,
    ) -> Result<Outcome, Fault> {
        let mut exit = Exit { reason, ..Exit::default() };
        if has_run {
            self.read_log(&mut exit).await;
        }
        delete::<SeenPod>(&self.sandbox.api(), &self.name()).await?;
        let asked = Instant::now();
        while let Some(pod) = self.next_state(uid, updates, Duration::from_secs(1)).await? {
            match condition::of(&pod) {
                // A container that never ran is reported as ended with an unknown status.
                Condition::Ended { .. } => {
                    has_run |= pod.status.container_statuses.iter().any(|container| container.container_id.is_some());
                    break;
                }
                Condition::Running => has_run = true,
                _ => {}
            }
            if asked.elapsed() > STOP_PATIENCE {
                break;
            }
        }
        let outcome = self.conclude(None, exit).await?;
        Ok(outcome.map_err(|failure| Failure { never_started: !has_run, ..failure }))
    }
}
