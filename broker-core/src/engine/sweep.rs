//! Housekeeping: orphans, silent replicas and old encryption keys.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::TryStreamExt;

use super::{Engine, scan::Unfinished};
use crate::{
    Fault, Ledger,
    record::{Binding, Instance, keys},
    store::Selection,
};

/// Looking for orphaned bindings reads every binding, so only one sweep in this many does.
const SWEEPS_PER_BINDING_CHECK: u64 = 60;
const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(5);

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
        let mut bindings = pin!(self.records.vault.scan(Selection::Prefix(keys::BINDINGS)));
        while let Some(plain) = bindings.try_next().await? {
            let stored = plain?.parse::<crate::record::Record<Binding>>()?;
            let binding = &stored.value.subject;
            let instance = self.records.get::<Instance>(&keys::instance(&binding.instance_id)).await?;
            if instance.is_none_or(|instance| instance.value.subject.uid != binding.instance_uid)
                && !stored.value.is_unfinished()
            {
                self.records.delete_with_state(&stored).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn reseal_forever(self: Arc<Self>) {
        let vault = &self.records.vault;
        loop {
            tokio::time::sleep(KEY_CHECK_INTERVAL).await;
            let reseal = async {
                if vault.needs_resealing().await? {
                    // By then every replica seals with the new key.
                    tokio::time::sleep(KEY_CHECK_INTERVAL * 2).await;
                    let key = vault.reseal().await?;
                    tracing::info!(target: crate::AUDIT_TARGET, key, "every record is now encrypted with the newest key");
                }
                Ok::<_, Fault>(())
            };
            if let Err(fault) = reseal.await {
                tracing::warn!(%fault, "cannot check for a new encryption key");
            }
        }
    }
}
