//! Objects that another tool made, found by the marks that it puts on each of them.

use std::{pin::pin, time::Duration};

use broker_core::{Fault, Values};
use client_kubernetes::{Kind, Method, Step, escape};
use format_json::{at, is_blank, items, text};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Inspection, Objects, Reference, Report,
    credentials::{EXPOSING_KINDS, gather},
    for_all,
    kstatus::{self, Status},
    name,
    readiness::{Readiness, WAITED_KINDS, is_exempt, pause, readiness},
    removal::{PATIENCE, held_by},
    shapes::group_of,
};

/// Between listings of every custom kind.
const LISTING_PAUSE: Duration = Duration::from_secs(2);

/// Says which objects of a namespace belong together.
#[derive(Debug, Clone)]
pub struct Selection {
    /// A label selector that they match.
    pub labels: String,
    /// Annotations that they all have.
    pub annotations: Vec<(&'static str, String)>,
}

impl Objects {
    async fn members(&self, selection: &Selection, kind_name: &str, kind: &Kind) -> Result<Vec<Value>, Fault> {
        let step = format!("listing {}", kind.plural);
        let path = format!("{}?labelSelector={}", kind.collection(&self.namespace), escape(&selection.labels));
        // A role may leave out an optional kind, and then there is none of it.
        let listed = match kind.api_version == "v1" && EXPOSING_KINDS.iter().any(|(_, name)| *name == kind_name) {
            true => self.call(step, Method::GET, &path, None).await?,
            false => match self.cluster.call(Method::GET, &path, None).await.step(step) {
                Err(error) if error.is_refusal() => Value::Null,
                listed => listed?,
            },
        };
        let is_member = |item: &&Value| {
            let marks = &item["metadata"]["annotations"];
            selection.annotations.iter().all(|(name, value)| marks[name] == *value)
        };
        let typed = |mut member: Value| {
            *at(&mut member, &["apiVersion"]) = kind.api_version.as_str().into();
            *at(&mut member, &["kind"]) = kind_name.into();
            member
        };
        Ok(items(&listed["items"]).iter().filter(is_member).cloned().map(typed).collect())
    }

    /// What the selected objects expose as they are now.
    pub async fn credentials_of(&self, selection: &Selection) -> Result<Values, Fault> {
        let mut members = Vec::new();
        for (api_version, name) in EXPOSING_KINDS {
            if let Some(kind) = self.kind(api_version, name).await? {
                members.extend(self.members(selection, name, &kind).await?);
            }
        }
        gather(&members)
    }

    /// Every kind that lives in namespaces, by name. A group whose own server is down has none that can be reached.
    async fn namespaced_kinds(&self) -> Result<Vec<(String, Kind)>, Fault> {
        if let Some(kinds) = self.namespaced.get() {
            return Ok(kinds.clone());
        }
        let groups = self.call("discovering the API groups".to_owned(), Method::GET, "/apis", None).await?;
        let versions = items(&groups["groups"]).iter().map(|group| text(&group["preferredVersion"]["groupVersion"]));
        let mut kinds = Vec::new();
        for found in for_all(versions.chain(["v1"]), |version| self.cluster.kinds(version)).await {
            match found {
                Err(error) if error.has_code(503) => tracing::warn!(%error, "some objects may be missed"),
                found => kinds.extend(found?.into_iter().filter(|(_, kind)| kind.is_namespaced)),
            }
        }
        Ok(self.namespaced.get_or_init(|| kinds).clone())
    }

    async fn members_among(
        &self,
        selection: &Selection,
        kinds: Vec<(String, Kind)>,
    ) -> Result<Vec<(Value, Kind)>, Fault> {
        let (listings, mut all) =
            (for_all(&kinds, |(name, kind)| self.members(selection, name, kind)).await, Vec::new());
        for ((_, kind), members) in kinds.iter().zip(listings) {
            all.extend(members?.into_iter().map(|member| (member, kind.clone())));
        }
        Ok(all)
    }

    /// A selected object of these kinds that is not ready, and why.
    async fn first_obstacle(
        &self,
        selection: &Selection,
        is_wanted: impl Fn(&str, &str) -> bool,
        judged: &[Reference],
    ) -> Result<Option<(Value, Readiness)>, Fault> {
        let mut kinds = self.namespaced_kinds().await?;
        kinds.retain(|(name, kind)| is_wanted(group_of(&kind.api_version), name));
        let judge = |(member, kind): (Value, Kind)| {
            let state = readiness(&member, Status::of(&Reference::to(&member), Some(&kind), judged));
            (state != Readiness::Ready && !is_exempt(&member)).then_some((member, state))
        };
        Ok(self.members_among(selection, kinds).await?.into_iter().find_map(judge))
    }

    /// Names a selected object that is not ready, and why.
    pub async fn first_unready(&self, selection: &Selection) -> Result<Option<String>, Fault> {
        // A cluster can have hundreds of custom kinds, so those are listed only if no workload is to blame.
        let found = match self.first_obstacle(selection, |_, kind| WAITED_KINDS.contains(&kind), &[]).await? {
            None => self.first_obstacle(selection, |group, _| kstatus::is_custom(group), &[]).await?,
            found => found,
        };
        let Some((member, Readiness::Waiting(why) | Readiness::Failed(why))) = found else { return Ok(None) };
        Ok(Some(format!("waiting for {}: {}", Reference::to(&member), self.explain(&member, why).await)))
    }

    /// Waits for the selected custom resources. Refuses when one fails, or when `until` gives a reason to stop.
    pub async fn wait_for_operators(
        &self,
        selection: &Selection,
        inspection: &dyn Inspection,
        until: impl Future<Output = String>,
        report: Report<'_>,
    ) -> Result<(), Fault> {
        let (judged, mut until) = (self.judged_by(inspection)?, pin!(until));
        loop {
            let line = match self.first_obstacle(selection, |group, _| kstatus::is_custom(group), &judged).await {
                Ok(Some((member, Readiness::Waiting(why)))) => format!("waiting for {}: {why}", Reference::to(&member)),
                Ok(Some((member, Readiness::Failed(why)))) => {
                    return Err(Fault::permanent(format!("{} failed: {why}", Reference::to(&member))));
                }
                Err(fault) if !fault.is_permanent() => format!("trying again: {fault}"),
                ended => return ended.map(drop),
            };
            report(line.clone());
            if let Ok(reason) = tokio::time::timeout(LISTING_PAUSE, &mut until).await {
                return Err(Fault::permanent(format!("{reason} while {line}")));
            }
        }
    }

    /// Names a selected object whose deletion a finalizer holds up.
    pub async fn first_held(&self, selection: &Selection) -> Result<Option<String>, Fault> {
        let members = self.members_among(selection, self.namespaced_kinds().await?).await?;
        Ok(members.iter().find_map(|(member, _)| held_by(&Reference::to(member), member)))
    }

    /// The namespace's volume claims that are not being deleted.
    pub async fn claims(&self) -> Result<Vec<Value>, Fault> {
        let (name, everything) =
            ("PersistentVolumeClaim", Selection { labels: String::new(), annotations: Vec::new() });
        let Some(kind) = self.kind("v1", name).await? else { return Ok(Vec::new()) };
        let claims = self.members(&everything, name, &kind).await?.into_iter();
        Ok(claims.filter(|claim| claim["metadata"]["deletionTimestamp"].is_null()).collect())
    }

    /// Deletes the selected objects of every kind, but for those that are kept, and waits until they are gone.
    pub async fn remove_all(&self, selection: &Selection, is_kept: impl Fn(&Value) -> bool) -> Result<(), Fault> {
        let (kinds, mut remains) = (self.namespaced_kinds().await?, Vec::new());
        let listings = for_all(&kinds, |(name, kind)| self.members(selection, name, kind)).await;
        for ((_, kind), members) in kinds.iter().zip(listings) {
            // A controller copies the marks to what it makes, and that goes with its owner.
            let goes = |member: &Value| is_blank(&member["metadata"]["ownerReferences"]) && !is_kept(member);
            let located = |member: Value| (Reference::to(&member), kind.path(&self.namespace, name(&member)), member);
            remains.extend(members?.into_iter().filter(goes).map(located));
        }
        remains.sort_by_key(|(reference, ..)| std::cmp::Reverse(reference.stage()));
        for stage in remains.chunk_by(|a, b| a.0.stage() == b.0.stage()) {
            let started = Instant::now();
            for (reference, path, live) in stage {
                self.delete_live(reference, path, live).await?;
            }
            for (reference, path, live) in stage {
                let is_same = |now: &Value| now["metadata"]["uid"] == live["metadata"]["uid"];
                while let Some(now) = self.read(reference, path).await?.filter(is_same) {
                    if started.elapsed() > PATIENCE {
                        let finalizers = &now["metadata"]["finalizers"];
                        return Err(Fault::permanent(format!("{reference} is held by the finalizers {finalizers}")));
                    }
                    pause(started).await;
                }
            }
        }
        Ok(())
    }
}
