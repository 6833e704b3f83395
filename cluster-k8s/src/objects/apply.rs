//! Carries out a plan, or undoes it.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use broker_core::{Fault, lock};
use client_kubernetes::{Error, Method};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Objects, Plan, Reference, check::Change, for_all, patch};

/// A new definition takes a moment to be served.
const DEFINITION_LAG: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_max_times(300);

/// Hears what is being done, a line at a time.
pub type Report<'a> = &'a (dyn Fn(String) + Sync);

fn version(object: &Value) -> &Value {
    let metadata = &object["metadata"];
    if metadata["generation"].is_null() { &metadata["resourceVersion"] } else { &metadata["generation"] }
}

/// How to put back what a plan found. A checkpoint holds it.
#[derive(Serialize, Deserialize)]
pub struct Undo {
    new: Vec<Reference>,
    patches: Vec<(Reference, Value)>,
}

impl Plan {
    /// What would take the objects back to how they are now.
    pub fn undoing(&self) -> Undo {
        let patch =
            |change: &Change| Some((change.reference.clone(), patch::inverse(&change.body, change.live.as_ref()?)?));
        Undo { new: self.new_references(), patches: self.changes.iter().filter_map(patch).collect() }
    }

    /// Says what applying it would do.
    pub fn describe(&self, report: Report) {
        for change in &self.changes {
            report(format!(
                "{} would be {}",
                change.reference,
                if change.live.is_some() { "kept up to date" } else { "created" }
            ));
        }
    }
}

impl Objects {
    /// Makes the changes. After a failure it can be undone, or planned and applied again.
    pub async fn apply(&self, plan: &Plan, report: Report<'_>) -> Result<(), Fault> {
        for stage in plan.changes.chunk_by(|a, b| a.reference.stage() == b.reference.stage()) {
            for_all(stage, |change| self.make(change, report)).await.into_iter().collect::<Result<(), _>>()?;
        }
        Ok(())
    }

    async fn make(&self, change: &Change, report: Report<'_>) -> Result<(), Fault> {
        let (method, path) = change.request();
        let call = || self.call(change.reference.to_string(), method.clone(), &path, Some(&change.body));
        let stored = match call
            .retry(DEFINITION_LAG)
            .when(|error: &Error| (change.awaits_definition && error.has_code(404)) || error.is_lost_race())
            .await
        {
            Err(error) if error.is_already_exists() => match self.read_own(&change.reference).await? {
                // The reply to an earlier attempt was lost.
                Some((_, stored)) => stored,
                None => return Err(Fault::permanent(error.to_string())),
            },
            stored => stored?,
        };
        let verb = change
            .live
            .as_ref()
            .map_or("created", |live| if version(live) == version(&stored) { "unchanged" } else { "updated" });
        report(format!("{} {verb}", change.reference));
        Ok(())
    }

    /// Puts back what a plan found, however far it was applied.
    pub async fn undo(&self, undo: &Undo, report: Report<'_>) -> Result<(), Fault> {
        // The plan may have defined new kinds.
        lock(&self.discovered).clear();
        let restored = for_all(&undo.patches, |(reference, patch)| async move {
            let Some((path, _)) = self.read_own(reference).await? else { return Ok(()) };
            self.call(format!("restoring {reference}"), Method::PATCH, &path, Some(patch)).await.map(drop)
        })
        .await;
        self.remove_with_claims(&undo.new, false, report).await?;
        Ok(restored.into_iter().collect::<Result<(), _>>()?)
    }
}
