//! Moving to a new key, so that no record is written with an old one afterwards.
//!
//! A process seals only with a ring that it has lately found to have the newest key: by loading the keys, or else by
//! reading the record that gets a new key first. So one that cannot load a new key stops writing, and one that was
//! paused looks again before it goes on.

use std::{
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::TryStreamExt;
use tokio::time::Instant;

use super::{
    Keyring, Keys, Plain, Selection, Unreadable, Vault,
    identity::{COPY, IDENTITY},
    unless_raced,
};
use crate::{Fault, lock};

/// How long a ring may be used before it is checked again.
const TRUSTED_FOR: Duration = Duration::from_secs(6);
/// A write that ends later than this after that check is checked once more.
pub(crate) const LONGEST_SEALING: Duration = Duration::from_secs(8);

pub(super) struct Rings {
    pub(super) current: Arc<Keyring>,
    /// When the latest check of `current` began.
    checked: Instant,
    /// Those that writes in flight still hold.
    replaced: Vec<Weak<Keyring>>,
}

/// The right to seal one write, which holds it until the store has answered.
pub(super) struct Permit {
    pub(super) ring: Arc<Keyring>,
    checked: Instant,
}

impl Rings {
    pub(super) async fn first(keys: &Keys, may_make_key: bool) -> Result<Self, Fault> {
        let (checked, mut ring) = (Instant::now(), keys.load().await?);
        if may_make_key && ring.newest().is_none() {
            ring = keys.add_after(&ring).await?;
        }
        Ok(Self { current: Arc::new(ring), checked, replaced: Vec::new() })
    }
}

impl Vault {
    pub(crate) async fn reload_keys(&self) -> Result<(), Fault> {
        let (began, loaded) = (Instant::now(), self.keys.load().await?);
        let mut rings = lock(&self.rings);
        // If the secret is deleted or replaced, carrying on with the known keys loses nothing.
        let gone = || Fault::new("the encryption key in use is gone from its secret; put it back before a restart");
        // A load that was overtaken by a later one lacks that one's keys.
        if began >= rings.checked || loaded.newest() > rings.current.newest() {
            let joined = Arc::new(loaded.succeeding(&rings.current).ok_or_else(gone)?);
            let replaced = Arc::downgrade(&std::mem::replace(&mut rings.current, joined));
            rings.replaced.push(replaced);
            rings.replaced.retain(|ring| ring.strong_count() > 0);
            rings.checked = rings.checked.max(began);
        }
        Ok(())
    }

    /// The oldest key with which this process may still be writing.
    pub(crate) fn oldest_key_in_use(&self) -> u32 {
        let rings = lock(&self.rings);
        let in_use = rings.replaced.iter().filter_map(Weak::upgrade).chain([rings.current.clone()]);
        in_use.filter_map(|ring| ring.newest()).min().unwrap_or_default()
    }

    pub(super) async fn permit_to_seal(&self) -> Result<Permit, Fault> {
        let began = Instant::now();
        if self.store().is_shared() && lock(&self.rings).checked + TRUSTED_FOR < began {
            if self.get_intact(COPY).await?.0.is_none() {
                self.reload_keys().await?;
            }
            let mut rings = lock(&self.rings);
            rings.checked = rings.checked.max(began);
        }
        let rings = lock(&self.rings);
        Ok(Permit { ring: rings.current.clone(), checked: rings.checked })
    }

    /// Whether a write took so long that a rotation may have passed it by.
    pub(super) async fn has_outlived(&self, permit: &Permit) -> Result<bool, Fault> {
        Ok(self.store().is_shared()
            && permit.checked.elapsed() > LONGEST_SEALING
            && self.permit_to_seal().await?.ring.newest() > permit.ring.newest())
    }

    /// Rewrites every record that is older than `key`, until a whole pass finds none. Nobody may still write with an
    /// older one. Returns the records that no key opens.
    pub(crate) async fn reseal(&self, key: u32) -> Result<Vec<Unreadable>, Fault> {
        loop {
            let (mut is_clean, mut left) = (true, Vec::new());
            let mut stored = pin!(self.scan(Selection::Prefix("")));
            while let Some(examined) = stored.try_next().await? {
                match examined {
                    Ok(plain) if plain.key_number >= key || plain.key == IDENTITY => {}
                    Ok(Plain { key, json, unfinished, version, .. }) => {
                        is_clean = false;
                        unless_raced(self.put_json(&key, &json, unfinished, Some(version)).await)?;
                    }
                    Err(newer) if newer.is_newer() => return Err(newer.into()),
                    Err(unreadable) => left.push(unreadable),
                }
            }
            if is_clean {
                return self.note_sealed_with(key).await.map(|()| left);
            }
        }
    }
}
