//! Finishes a rotation of keys, and says so only once no record needs an old key and none ever will.

use std::{sync::Arc, time::Duration};

use super::Engine;
use crate::{AUDIT_TARGET, Fault};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

impl Engine {
    pub(super) async fn rotate_forever(self: Arc<Self>) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            if let Err(fault) = self.rotate().await {
                tracing::warn!(%fault, "cannot check for a new encryption key");
            }
        }
    }

    async fn rotate(&self) -> Result<(), Fault> {
        let vault = &self.records.vault;
        vault.reload_keys().await?;
        let (key, sealed_with) = vault.keep_identity().await?;
        if sealed_with >= key {
            return Ok(());
        }
        self.presence.wait_until_all_use(key).await?;
        let unreadable = vault.reseal(key).await?;
        for record in &unreadable {
            tracing::error!(fault = %record, "a record cannot be encrypted again; see `chandler repair-store`");
        }
        match unreadable.len() {
            0 => tracing::info!(target: AUDIT_TARGET, key, "every record is now encrypted with the newest key"),
            unreadable => {
                tracing::warn!(target: AUDIT_TARGET, key, unreadable, "only the records that can be read are now encrypted with the newest key");
            }
        }
        Ok(())
    }
}
