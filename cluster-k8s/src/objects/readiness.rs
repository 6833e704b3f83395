//! Waits until objects work.

use std::{pin::pin, time::Duration};

use broker_core::Fault;
use format_json::{is_blank, items, text};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Objects, Reference, Report, acceptance, group,
    kstatus::{self, Status},
    shapes::group_of,
};

const WAIT_ANNOTATION: &str = "template.alpha.openshift.io/wait-for-ready";
/// Most things are ready before anyone wonders why they are not.
pub(super) const EXPLAIN_AFTER: Duration = Duration::from_secs(1);
pub(super) const WAITED_KINDS: [&str; 9] =
    ["Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet", "Job", "Pod", "Build", "BuildConfig", "Route"];

#[derive(Debug, PartialEq)]
pub(super) enum Readiness {
    Ready,
    Waiting(String),
    Failed(String),
}

pub(super) fn is_exempt(object: &Value) -> bool {
    text(&object["metadata"]["annotations"][WAIT_ANNOTATION]).eq_ignore_ascii_case("false")
}

/// Looks often at first, and then about every second.
pub(super) async fn pause(started: Instant) {
    tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_secs(1))).await;
}

pub(super) fn readiness(object: &Value, known: Status) -> Readiness {
    use Readiness::{Failed, Ready, Waiting};
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or_default();
    let condition = |kind: &str, state: &str| {
        let found = items(&status["conditions"]).iter().find(|found| found["type"] == kind && found["status"] == state);
        found.map(|found| text(&found["message"]).to_owned())
    };
    let replicas =
        |wanted: i64, updated: i64, ready: i64, all: i64| match updated >= wanted && ready >= wanted && all <= wanted {
            true => Ready,
            false => Waiting(
                condition("ReplicaFailure", "True")
                    .unwrap_or(format!("{} of {wanted} replicas are ready", ready.min(updated))),
            ),
        };
    let wanted = spec["replicas"].as_i64().unwrap_or_default();
    let is_observed = count("observedGeneration") >= object["metadata"]["generation"].as_i64().unwrap_or_default();
    match (group(object), text(&object["kind"])) {
        ("apps" | "apps.openshift.io" | "batch", _) if spec["paused"] == true || spec["suspend"] == true => Ready,
        ("apps" | "apps.openshift.io", _) if !is_observed => Waiting("its controller has not seen it yet".to_owned()),
        // Its hooks run after its pods are up.
        ("apps.openshift.io", "DeploymentConfig")
            if wanted > 0
                && condition("Progressing", "False").is_none()
                && !items(&status["conditions"])
                    .iter()
                    .any(|found| found["reason"] == "NewReplicationControllerAvailable") =>
        {
            Waiting("its rollout has not ended".to_owned())
        }
        ("apps", "Deployment") | ("apps.openshift.io", "DeploymentConfig") => condition("Progressing", "False")
            .map_or_else(
                || replicas(wanted, count("updatedReplicas"), count("availableReplicas"), count("replicas")),
                Failed,
            ),
        ("apps", "StatefulSet") => {
            let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or_default();
            let updated = if spec["updateStrategy"]["type"] == "OnDelete" {
                wanted
            } else {
                count("updatedReplicas") + partition
            };
            replicas(wanted, updated, count("readyReplicas"), count("replicas"))
        }
        ("apps", "DaemonSet") => {
            let (wanted, is_manual) = (count("desiredNumberScheduled"), spec["updateStrategy"]["type"] == "OnDelete");
            replicas(
                wanted,
                if is_manual { wanted } else { count("updatedNumberScheduled") },
                count("numberAvailable"),
                0,
            )
        }
        ("batch", "Job") if status["completionTime"].is_null() => {
            condition("Failed", "True").map_or(Waiting("it has not completed".to_owned()), Failed)
        }
        ("", "Pod") if status["phase"] == "Failed" => Failed("it failed".to_owned()),
        ("", "Pod") if status["phase"] != "Succeeded" && condition("Ready", "True").is_none() => {
            Waiting("it is not ready".to_owned())
        }
        ("build.openshift.io", "Build") => match text(&status["phase"]) {
            "Complete" => Ready,
            phase @ ("Failed" | "Error" | "Cancelled") => Failed(format!("its build ended as {phase}")),
            _ => Waiting("its build has not ended".to_owned()),
        },
        ("route.openshift.io", "Route") if is_blank(&spec["host"]) && is_blank(&status["ingress"]) => {
            Waiting("it has no host yet".to_owned())
        }
        (_, kind) if acceptance::KINDS.contains(&kind) => acceptance::obstacle(object).map_or(Ready, Waiting),
        (group, _) if kstatus::is_custom(group) => kstatus::readiness(object, known),
        _ => Ready,
    }
}

impl Objects {
    async fn look_at(&self, reference: &Reference, judged: &[Reference], explains: bool) -> Result<Readiness, Fault> {
        let Some((path, live)) = self.read_own(reference).await? else {
            // A Job may delete itself as soon as it has ended.
            return Ok(if reference.kind == "Job" {
                Readiness::Ready
            } else {
                Readiness::Failed("it was deleted".to_owned())
            });
        };
        if is_exempt(&live) {
            return Ok(Readiness::Ready);
        }
        let starts_a_build = |trigger: &Value| ["ConfigChange", "ImageChange"].contains(&text(&trigger["type"]));
        // A BuildConfig is as ready as its latest build.
        if super::is(&live, "build.openshift.io", "BuildConfig")
            && items(&live["spec"]["triggers"]).iter().any(starts_a_build)
        {
            let build = format!("{}-{}", path.replace("/buildconfigs/", "/builds/"), live["status"]["lastVersion"]);
            return Ok(self
                .read(reference, &build)
                .await?
                .map_or(Readiness::Waiting("no build has started".to_owned()), |build| {
                    readiness(&build, Status::Expected)
                }));
        }
        let kind = self.kind(&reference.api_version, &reference.kind).await?;
        Ok(match readiness(&live, Status::of(reference, kind.as_ref(), judged)) {
            Readiness::Waiting(why) if explains => Readiness::Waiting(self.explain(&live, why).await),
            state => state,
        })
    }

    /// Refuses when one fails, or when `until` gives a reason to stop.
    pub async fn wait_for(
        &self,
        references: &[Reference],
        until: impl Future<Output = String>,
        report: Report<'_>,
    ) -> Result<(), Fault> {
        self.wait_for_judged(references, &[], until, report).await
    }

    /// The same, but the conditions of the custom resources in `judged` do not count.
    pub(crate) async fn wait_for_judged(
        &self,
        references: &[Reference],
        judged: &[Reference],
        until: impl Future<Output = String>,
        report: Report<'_>,
    ) -> Result<(), Fault> {
        let is_waited_for = |it: &&Reference| {
            let kind = it.kind.as_str();
            WAITED_KINDS.contains(&kind)
                || acceptance::KINDS.contains(&kind)
                || kstatus::is_custom(group_of(&it.api_version))
        };
        let mut waiting: Vec<_> = references.iter().filter(is_waited_for).collect();
        let (started, mut until, mut shown) = (Instant::now(), pin!(until), String::new());
        loop {
            let mut obstacles = Vec::new();
            // Only the first is shown.
            let look =
                |(index, reference)| self.look_at(reference, judged, index == 0 && started.elapsed() > EXPLAIN_AFTER);
            for (reference, state) in
                waiting.iter().zip(super::for_all(waiting.iter().copied().enumerate(), look).await)
            {
                match state? {
                    Readiness::Ready => {}
                    Readiness::Waiting(why) => obstacles.push((*reference, why)),
                    Readiness::Failed(why) => return Err(Fault::permanent(format!("{reference} failed: {why}"))),
                }
            }
            let Some(line) = obstacles.first().map(|(reference, why)| format!("waiting for {reference}: {why}")) else {
                return Ok(());
            };
            if line != shown {
                report(line.clone());
            }
            (waiting, shown) = (obstacles.into_iter().map(|(reference, _)| reference).collect(), line);
            tokio::select! {
                reason = &mut until => return Err(Fault::permanent(format!("{reason} while {shown}"))),
                () = pause(started) => {}
            }
        }
    }
}
