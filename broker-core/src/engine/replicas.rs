//! Which replicas are alive.
//!
//! Each has a record that it rewrites while it has work. Others time its silence on their own
//! clocks, so clocks need not agree. A wrong guess costs a takeover and nothing else.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{
    Fault, lock,
    record::{Records, keys},
    store::{LONGEST_SEALING, Selection, StoreError, Version, entries, unless_raced},
};

const BEAT: Duration = Duration::from_secs(2);
/// An idle replica writes rarely, so that an idle store does not grow.
const IDLE_BEAT: Duration = Duration::from_secs(600);
const DEAD_AFTER: Duration = Duration::from_secs(9);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
struct Replica {
    name: String,
    seen: Timestamp,
    /// The oldest encryption key that it may still write with. A replica of release 0.1 does not say.
    #[serde(default)]
    key: Option<u32>,
}

/// This replica's record.
pub(super) struct Presence {
    records: Arc<Records>,
    /// New for each process.
    id: String,
    name: String,
    /// When the record was last written, and the key that it names.
    last_beat: Mutex<Option<(Instant, u32)>>,
}

impl Presence {
    pub(super) fn new(records: Arc<Records>, id: String, name: String) -> Self {
        Self { records, id, name, last_beat: Mutex::default() }
    }

    /// Removes the records of earlier processes with this name, which frees their work at once.
    pub(super) async fn announce(&self) -> Result<(), Fault> {
        self.forget(|replica| replica.name == self.name).await?;
        Ok(self.beat().await?)
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    async fn version(&self) -> Result<Option<Version>, Fault> {
        version_of(&self.records, &self.id).await
    }

    async fn beat(&self) -> Result<(), StoreError> {
        let key = self.records.vault.oldest_key_in_use();
        let replica = Replica { name: self.name.clone(), seen: Timestamp::now(), key: Some(key) };
        self.records.vault.put(&keys::replica(&self.id), &replica, false, self.version().await?).await?;
        *lock(&self.last_beat) = Some((Instant::now(), key));
        Ok(())
    }

    pub(super) async fn beat_forever(&self, is_working: impl Fn() -> bool) {
        loop {
            tokio::time::sleep(BEAT).await;
            let (last, key) = (*lock(&self.last_beat), self.records.vault.oldest_key_in_use());
            let is_due = last.is_none_or(|(at, named)| at.elapsed() > IDLE_BEAT || named != key);
            // Silence would be taken for death, and the rotation would not wait for the write.
            let holds_up_rotation = Some(key) < self.records.vault.ring().newest();
            if (is_due || holds_up_rotation || is_working())
                && let Err(error) = self.beat().await
            {
                tracing::debug!(%error, "cannot write the heartbeat");
            }
        }
    }

    /// Waits until each replica has said that it writes with no key before `key`, or has been taken for dead. Call it
    /// once the key is announced: from then on one that only seemed dead writes nothing before it has loaded the key.
    pub(super) async fn wait_until_all_use(&self, key: u32) -> Result<(), Fault> {
        let (vault, mut sightings, mut reported) = (&self.records.vault, Sightings::default(), Vec::new());
        // A command such as `restore` has no record, and neither has a replica that is just starting.
        if vault.store().is_shared() {
            tokio::time::sleep(LONGEST_SEALING).await;
        }
        loop {
            self.forget_silent().await?;
            let behind: Vec<_> =
                self.all().await?.into_iter().filter(|(.., replica)| replica.key < Some(key)).collect();
            if behind.is_empty() && vault.oldest_key_in_use() >= key {
                return Ok(());
            }
            let names: Vec<_> = behind.iter().map(|(.., replica)| replica.name.clone()).collect();
            if names != std::mem::replace(&mut reported, names.clone()) && !names.is_empty() {
                tracing::warn!(key, replicas = names.join(", "), "waiting for replicas to take the new encryption key");
            }
            // One that names no key would not check its own after a silence.
            let checking = behind.iter().filter(|(.., replica)| replica.key.is_some()).map(|(id, ..)| id.as_str());
            sightings.dead(&self.records, &checking.collect::<Vec<_>>()).await?;
            tokio::time::sleep(BEAT).await;
        }
    }

    pub(super) async fn withdraw(&self) -> Result<(), Fault> {
        match self.version().await? {
            Some(version) => remove(&self.records, &keys::replica(&self.id), &version).await.map(drop),
            None => Ok(()),
        }
    }

    /// Removes the records of replicas that died while idle.
    pub(super) async fn forget_silent(&self) -> Result<(), Fault> {
        self.forget(|replica| Timestamp::now().duration_since(replica.seen) > FORGOTTEN_AFTER).await
    }

    async fn forget(&self, is_obsolete: impl Fn(&Replica) -> bool) -> Result<(), Fault> {
        for (id, version, _) in self.all().await?.iter().filter(|(.., replica)| is_obsolete(replica)) {
            remove(&self.records, &keys::replica(id), version).await?;
        }
        Ok(())
    }

    /// Each replica with its id. A record that cannot be read is removed, since a living replica writes it again.
    async fn all(&self) -> Result<Vec<(String, Version, Replica)>, Fault> {
        let (vault, mut all) = (&self.records.vault, Vec::new());
        for entry in entries(vault.store(), Selection::Prefix(keys::REPLICAS)).try_collect::<Vec<_>>().await? {
            let (key, version) = (entry.key.clone(), entry.version.clone());
            match vault.examine(entry).await? {
                Ok(plain) => all.push((key.replacen(keys::REPLICAS, "", 1), version, plain.parse()?.value)),
                Err(unreadable) if unreadable.is_newer() => return Err(unreadable.into()),
                Err(unreadable) => {
                    tracing::warn!(fault = %unreadable, "removing a heartbeat that cannot be read");
                    remove(&self.records, &key, &version).await?;
                }
            }
        }
        Ok(all)
    }
}

async fn version_of(records: &Records, replica: &str) -> Result<Option<Version>, Fault> {
    Ok(records.vault.store().get(&keys::replica(replica)).await?.map(|entry| entry.version))
}

/// Returns whether the record was still at `version`.
async fn remove(records: &Records, key: &str, version: &Version) -> Result<bool, Fault> {
    Ok(unless_raced(records.vault.store().delete(key, version).await)?.is_some())
}

/// When each other holder was last seen to write.
#[derive(Default)]
pub(super) struct Sightings(HashMap<String, (Version, Instant)>);

impl Sightings {
    /// Which of `holders` are dead. It removes their records, so that all replicas agree.
    pub(super) async fn dead<'a>(&mut self, records: &Records, holders: &[&'a str]) -> Result<Vec<&'a str>, Fault> {
        // Taken first: after a failed scan everyone gets a fresh start, as nobody could write.
        let mut earlier = std::mem::take(&mut self.0);
        let mut dead = Vec::new();
        for &holder in holders {
            let Some(version) = version_of(records, holder).await? else {
                dead.push(holder);
                continue;
            };
            let since = earlier
                .remove(holder)
                .filter(|(seen, _)| *seen == version)
                .map_or_else(Instant::now, |(_, since)| since);
            if since.elapsed() >= DEAD_AFTER && remove(records, &keys::replica(holder), &version).await? {
                dead.push(holder);
            } else {
                self.0.insert(holder.to_owned(), (version, since));
            }
        }
        Ok(dead)
    }
}
