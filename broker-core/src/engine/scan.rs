//! Finds unfinished operations, and takes over those whose holder is gone.

use std::{collections::HashSet, pin::pin, sync::Arc, time::Duration};

use futures::TryStreamExt;

use super::{Driven, Engine, replicas::Sightings};
use crate::{
    Fault, lock,
    record::{Binding, Instance, Operation, Record, Stored, interrupted::fail_waiting, keys},
    store::{Plain, Selection},
};

const SCAN_INTERVAL: Duration = Duration::from_millis(1500);
const CONCURRENT_CLAIMS: usize = 16;

/// A record with an operation that is not cleaned up.
pub(super) enum Unfinished {
    Instance(Stored<Instance>),
    Binding(Stored<Binding>),
}

impl Unfinished {
    pub(super) fn parse(plain: &Plain) -> Result<Self, Fault> {
        if plain.key.starts_with(keys::INSTANCES) {
            plain.parse().map(Self::Instance)
        } else {
            plain.parse().map(Self::Binding)
        }
    }

    pub(super) fn operations(&self) -> impl Iterator<Item = &Operation> {
        let all = match self {
            Self::Instance(stored) => &stored.value.operations,
            Self::Binding(stored) => &stored.value.operations,
        };
        all.iter().filter(|operation| !operation.cleaned)
    }
}

impl Engine {
    pub(super) async fn scan_forever(self: Arc<Self>) {
        let (mut sightings, mut reported) = (Sightings::default(), HashSet::new());
        loop {
            let result = self.scan(&mut sightings, &mut reported).await;
            if let Err(fault) = &result {
                sightings = Sightings::default();
                if lock(&self.last_scan).is_ok() {
                    tracing::warn!(%fault, "cannot scan the store for unfinished operations");
                }
            }
            *lock(&self.last_scan) = result;
            tokio::time::sleep(SCAN_INTERVAL).await;
        }
    }

    async fn scan(self: &Arc<Self>, sightings: &mut Sightings, reported: &mut HashSet<String>) -> Result<(), Fault> {
        let (mut records, mut unreadable) = (Vec::new(), HashSet::new());
        // A stale record does no harm: a claim is conditional, and a worker reads for itself.
        let mut listing = pin!(self.records.vault.scan(Selection::LatelyUnfinished));
        while let Some(plain) = listing.try_next().await? {
            match plain.map_err(Fault::from).and_then(|plain| Unfinished::parse(&plain)) {
                Ok(record) => records.push(record),
                Err(fault) => drop(unreadable.insert(fault.to_string())),
            }
        }
        for fault in unreadable.difference(reported) {
            tracing::error!(fault, "an unfinished record is left alone");
        }
        *reported = unreadable;
        // Runs that have started get their slots back before any that waited.
        records.sort_by_key(|record| record.operations().map(|op| (op.checkpoint.is_none(), op.accepted_at)).min());

        let holders = records.iter().flat_map(Unfinished::operations).map(|operation| operation.holder.as_str());
        let mut others: Vec<_> = holders.filter(|holder| *holder != self.replica_id()).collect();
        others.sort_unstable();
        others.dedup();
        let dead = &sightings.dead(&self.records, &others).await?;

        for batch in records.chunks(CONCURRENT_CLAIMS) {
            let claims = batch.iter().map(|record| async move {
                match record {
                    Unfinished::Instance(stored) => self.claim(stored, dead).await,
                    Unfinished::Binding(stored) => self.claim(stored, dead).await,
                }
            });
            futures::future::try_join_all(claims).await?;
        }
        Ok(())
    }

    async fn claim<T: Driven>(self: &Arc<Self>, stored: &Stored<T>, dead: &[&str]) -> Result<(), Fault> {
        let is_abandoned = |operation: &Operation| !operation.cleaned && dead.contains(&operation.holder.as_str());
        let mut claimed = None;
        if self.runners.contains_key(&stored.value.kind) && stored.value.operations.iter().any(is_abandoned) {
            let take = |record: &mut Record<T>| {
                let abandoned = record.operations.iter_mut().filter(|operation| is_abandoned(operation));
                abandoned.map(|operation| self.replica_id().clone_into(&mut operation.holder)).reduce(|(), ()| ())
            };
            let key = T::key(&stored.value);
            claimed = self.records.modify(&key, Some(stored.clone()), take).await?;
            if claimed.is_some() {
                tracing::info!(record = key, "took over from a replica that is gone");
            }
        }
        let waits_again = |operation: &Operation| self.records.waits_again(operation);
        if stored.value.operations.iter().any(waits_again) {
            let fail = |record: &mut Record<T>| fail_waiting(record, waits_again);
            claimed = self.records.modify(&T::key(&stored.value), None, fail).await?.or(claimed);
        }
        self.adopt(&claimed.as_ref().unwrap_or(stored).value);
        Ok(())
    }
}
