//! Health and credentials that a service spells out for itself, from objects that it names.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use broker_core::{Fault, Values};
use serde_json::Value;
use tokio::time::Instant;

use super::{Objects, Reference, Report, credentials::decoded, for_all, readiness::pause};

/// An operator may write its Secret a moment after it says that all is well.
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(30);

/// What a service says about one instance. `objects` holds its objects by their aliases, with Secrets decoded.
pub trait Inspection: Send + Sync {
    /// The objects to read, by alias. They need not be the instance's own: an operator may have made them.
    fn objects(&self, namespace: &str) -> Result<BTreeMap<String, Reference>, Fault>;

    /// Whether [`obstacle`](Self::obstacle) takes the place of that object's conditions, if it is a custom resource.
    fn judges(&self, alias: &str) -> bool;

    /// Why the instance is not ready yet.
    fn obstacle(&self, objects: &Value) -> Option<String>;

    /// Its credentials, or which one is missing.
    fn credentials(&self, objects: &Value) -> Result<Values, String>;
}

impl Objects {
    /// The inner error names an object that does not exist.
    async fn named_by(&self, inspection: &dyn Inspection) -> Result<Result<Value, String>, Fault> {
        let read = async |(alias, reference): (String, Reference)| {
            let unserved = || Fault::permanent(format!("this cluster does not serve the kind of {reference}"));
            let path = self.locate(&reference).await?.ok_or_else(unserved)?;
            let live = self.read(&reference, &path).await?;
            Ok(live.map(|live| (alias, decoded(&live))).ok_or(format!("{reference} does not exist")))
        };
        let found: Result<Vec<_>, Fault> =
            for_all(inspection.objects(&self.namespace)?, read).await.into_iter().collect();
        Ok(found?.into_iter().collect())
    }

    /// The objects whose readiness `inspection` decides.
    pub(crate) fn judged_by(&self, inspection: &dyn Inspection) -> Result<Vec<Reference>, Fault> {
        let judged = inspection.objects(&self.namespace)?.into_iter().filter(|(alias, _)| inspection.judges(alias));
        Ok(judged.map(|(_, reference)| reference).collect())
    }

    /// The credentials as they are now.
    pub async fn inspect(&self, inspection: &dyn Inspection) -> Result<Values, Fault> {
        self.named_by(inspection).await?.and_then(|objects| inspection.credentials(&objects)).map_err(Fault::permanent)
    }

    /// Waits until the instance is healthy, and returns its credentials. Refuses when `until` gives a reason to stop.
    pub async fn wait_until_healthy(
        &self,
        inspection: &dyn Inspection,
        until: impl Future<Output = String>,
        report: Report<'_>,
    ) -> Result<Values, Fault> {
        let (started, mut until, mut shown, mut healthy_since) = (Instant::now(), pin!(until), String::new(), None);
        loop {
            let obstacle = match self.named_by(inspection).await {
                Err(fault) if fault.is_permanent() => return Err(fault),
                Err(fault) => fault.to_string(),
                Ok(Err(missing)) => missing,
                Ok(Ok(objects)) => {
                    match inspection.obstacle(&objects).ok_or_else(|| inspection.credentials(&objects)) {
                        Ok(obstacle) => obstacle,
                        Err(Ok(credentials)) => return Ok(credentials),
                        Err(Err(missing))
                            if healthy_since.get_or_insert_with(Instant::now).elapsed() < CREDENTIALS_PATIENCE =>
                        {
                            missing
                        }
                        Err(Err(missing)) => return Err(Fault::permanent(missing)),
                    }
                }
            };
            if obstacle != shown {
                report(format!("waiting, since {obstacle}"));
                shown = obstacle;
            }
            tokio::select! {
                reason = &mut until => return Err(Fault::permanent(format!("{reason}, and {shown}"))),
                () = pause(started) => {}
            }
        }
    }
}
