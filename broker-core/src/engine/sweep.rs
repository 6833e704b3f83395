//! Housekeeping: orphans and silent replicas.

use std::{collections::HashSet, pin::pin, sync::Arc};

use async_trait::async_trait;
use futures::TryStreamExt;

use super::{Engine, scan::Unfinished};
use crate::{
    Fault, Ledger, catalog,
    record::{Binding, Instance, Record, keys},
    store::{Selection, unless_raced},
};

/// Looking for orphaned bindings reads every binding, so only one sweep in this many does.
const SWEEPS_PER_BINDING_CHECK: u64 = 60;

#[async_trait]
impl Ledger for Engine {
    async fn unfinished(&self) -> Result<HashSet<String>, Fault> {
        let mut ids = HashSet::new();
        for plain in self.records.vault.list(Selection::Unfinished).await? {
            ids.extend(Unfinished::parse(&plain)?.operations().map(|operation| operation.id.clone()));
        }
        Ok(ids)
    }
}

impl Engine {
    pub(super) async fn sweep_forever(self: Arc<Self>) {
        for round in 0u64.. {
            for (kind, runner) in &self.runners {
                if let Err(fault) = runner.sweep(&*self).await {
                    tracing::warn!(%fault, kind, "cannot sweep for orphans");
                }
            }
            if let Err(fault) = self.records.finish_swaps().await {
                tracing::warn!(%fault, "cannot remove unused state");
            }
            if round % SWEEPS_PER_BINDING_CHECK == 1
                && let Err(fault) = self.sweep_records().await
            {
                tracing::warn!(%fault, "cannot sweep the store");
            }
            tokio::time::sleep(self.limits.sweep_interval).await;
        }
    }

    /// A binding is orphaned when its replica dies between writing it and withdrawing it.
    async fn sweep_records(&self) -> Result<(), Fault> {
        self.presence.forget_silent().await?;
        catalog::sweep(&self.records.vault).await?;
        let mut bindings = pin!(self.records.vault.scan(Selection::Prefix(keys::BINDINGS)));
        while let Some(examined) = bindings.try_next().await? {
            let orphan = async {
                let stored = examined?.parse::<Record<Binding>>()?;
                let binding = &stored.value.subject;
                let instance = self.records.get::<Instance>(&keys::instance(&binding.instance_id)).await?;
                let is_orphan = instance.is_none_or(|instance| instance.value.subject.uid != binding.instance_uid);
                Ok::<_, Fault>((is_orphan && !stored.value.is_unfinished()).then_some(stored))
            };
            match orphan.await {
                Ok(Some(orphan)) => drop(unless_raced(self.records.delete_with_state(&orphan).await)?),
                Ok(None) => {}
                Err(fault) => tracing::warn!(%fault, "cannot tell whether a binding is an orphan"),
            }
        }
        Ok(())
    }
}
