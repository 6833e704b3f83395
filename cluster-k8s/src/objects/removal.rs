//! Deletes an owner's objects, and waits until they are gone.

use std::time::Duration;

use broker_core::Fault;
use client_kubernetes::{Method, escape};
use format_json::{is_blank, items, text};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    OWNER_LABEL, Objects, Reference, Report, acceptance, for_all, is, kstatus, name, pod_spec,
    readiness::{EXPLAIN_AFTER, pause},
};

/// How long finalizers and terminating pods may hold up one stage.
pub(super) const PATIENCE: Duration = Duration::from_secs(600);
const CLAIM: &str = "PersistentVolumeClaim";

/// Names the finalizers that keep an object which is being deleted. Waiting for its own pods is no obstacle.
pub(super) fn held_by(reference: &Reference, live: &Value) -> Option<String> {
    let finalizers = items(&live["metadata"]["finalizers"]).iter().filter_map(Value::as_str);
    let finalizers: Vec<_> = finalizers.filter(|name| *name != "foregroundDeletion").collect();
    (!finalizers.is_empty() && !live["metadata"]["deletionTimestamp"].is_null())
        .then(|| format!("waiting for {reference}: it is held by the finalizer {}", finalizers.join(" and ")))
}

impl Objects {
    /// What is absent, or has since become someone else's, counts as deleted.
    pub async fn remove(&self, references: &[Reference], report: Report<'_>) -> Result<(), Fault> {
        self.remove_with_claims(references, true, report).await
    }

    /// Without `takes_older`, a claim stays that a StatefulSet found and did not make.
    pub(super) async fn remove_with_claims(
        &self,
        references: &[Reference],
        takes_older: bool,
        report: Report<'_>,
    ) -> Result<(), Fault> {
        // They stay while their pods do, and go first in case this is cut short.
        for claim in self.claims_of(references, takes_older).await? {
            self.delete(&claim, &drop).await?;
        }
        self.remove_in_stages(references, report).await
    }

    /// Removes what has left a template, but for what may hold data, which it returns: volume claims, and resources
    /// that an operator reports on.
    pub async fn prune(&self, references: &[Reference], report: Report<'_>) -> Result<Vec<Reference>, Fault> {
        let (mut kept, mut others) = (Vec::new(), Vec::new());
        for reference in references {
            let is_operated = kstatus::is_custom(reference.identity()[0])
                && !acceptance::KINDS.contains(&reference.kind.as_str())
                && self.read_own(reference).await?.is_some_and(|(_, live)| !is_blank(&live["status"]));
            if reference.kind == CLAIM || is_operated { &mut kept } else { &mut others }.push(reference.clone());
        }
        kept.extend(self.claims_of(&others, true).await?);
        kept.iter().for_each(|reference| report(format!("{reference} kept")));
        self.remove_in_stages(&others, report).await.map(|()| kept)
    }

    async fn remove_in_stages(&self, references: &[Reference], report: Report<'_>) -> Result<(), Fault> {
        let mut ordered: Vec<_> = references.iter().collect();
        ordered.sort_by_key(|reference| std::cmp::Reverse(reference.stage()));
        for stage in ordered.chunk_by(|a, b| a.stage() == b.stage()) {
            let started = Instant::now();
            let (mut held, mut shown) = (Vec::new(), String::new());
            for (reference, exists) in
                stage.iter().zip(for_all(stage, |reference| self.delete(reference, report)).await)
            {
                held.extend(exists?.then_some(*reference));
            }
            while let Some(reference) = held.last() {
                match self.read_own(reference).await? {
                    None => drop(held.pop()),
                    Some((_, live)) if started.elapsed() > PATIENCE => {
                        return Err(Fault::permanent(format!(
                            "{reference} is held by the finalizers {}",
                            live["metadata"]["finalizers"]
                        )));
                    }
                    Some((_, live)) => {
                        let obstacle = held_by(reference, &live).filter(|_| started.elapsed() > EXPLAIN_AFTER);
                        if let Some(obstacle) = obstacle.filter(|obstacle| *obstacle != shown) {
                            report(obstacle.clone());
                            shown = obstacle;
                        }
                        pause(started).await;
                    }
                }
            }
        }
        Ok(())
    }

    /// The claims that the StatefulSets among `references` have made, and would leave behind.
    async fn claims_of(&self, references: &[Reference], takes_older: bool) -> Result<Vec<Reference>, Fault> {
        let mut claims = Vec::new();
        for reference in references.iter().filter(|reference| reference.kind == "StatefulSet") {
            let set = self.read_own(reference).await?.map(|(_, live)| live).unwrap_or_default();
            let templates = items(&set["spec"]["volumeClaimTemplates"]);
            if !is(&set, "apps", "StatefulSet") || templates.is_empty() {
                continue;
            }
            let path = format!(
                "/api/v1/namespaces/{}/persistentvolumeclaims?labelSelector={OWNER_LABEL}%3D{}",
                escape(&reference.namespace),
                self.owner
            );
            let listed = self.call(format!("listing the claims of {reference}"), Method::GET, &path, None).await?;
            let stems: Vec<_> =
                templates.iter().map(|template| format!("{}-{}", name(template), reference.name)).collect();
            let is_its = |claim: &&Value| {
                name(claim).rsplit_once('-').is_some_and(|(stem, ordinal)| {
                    stems.iter().any(|own| own == stem) && ordinal.parse::<u32>().is_ok()
                })
            };
            let refer = |claim: &Value| {
                Reference::to(&json!({"apiVersion": "v1", "kind": CLAIM, "metadata": claim["metadata"]}))
            };
            let made_at = |object: &Value| text(&object["metadata"]["creationTimestamp"]).to_owned();
            let counts = |claim: &&Value| takes_older || made_at(claim) >= made_at(&set);
            claims.extend(items(&listed["items"]).iter().filter(is_its).filter(counts).map(refer));
        }
        Ok(claims)
    }

    /// Returns whether there was anything to delete.
    async fn delete(&self, reference: &Reference, report: Report<'_>) -> Result<bool, Fault> {
        let Some((path, live)) = self.read_own(reference).await? else { return Ok(false) };
        if self.delete_live(reference, &path, &live).await? {
            report(format!("{reference} deleted"));
        }
        Ok(true)
    }

    /// Starts to delete exactly this object. Returns whether it was still there.
    pub(super) async fn delete_live(&self, reference: &Reference, path: &str, live: &Value) -> Result<bool, Fault> {
        // In the foreground, a workload is gone only when its pods are.
        let policy = if pod_spec(live).is_some() { "Foreground" } else { "Background" };
        let options = json!({"propagationPolicy": policy, "preconditions": {"uid": live["metadata"]["uid"]}});
        match self.call(format!("deleting {reference}"), Method::DELETE, path, Some(&options)).await {
            Err(error) if error.has_code(404) || error.has_code(409) => Ok(false),
            deleted => Ok(deleted.map(|_| true)?),
        }
    }
}
