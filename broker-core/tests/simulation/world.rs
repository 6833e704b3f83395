//! A store and a cluster as each simulated replica reaches them: late, not at all, or without a reply.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use broker_core::{
    Action, Failure, Fault, Finished, Job, Journal, Ledger, Outcome, Results, Runner, StateChanges, Store, async_trait,
    lock,
    store::{Change, Entry, MemoryStore, Page, Selection, StoreError, Version, Write},
};
use futures::stream::BoxStream;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

const LOSS_PERCENT: u64 = 3;
/// The id of a binding whose bind fails.
pub(super) const FAILING: &str = "failing";

/// A defect put in on purpose, to show that the checks can fail.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Bug {
    /// Starts a new pod whenever it finds no checkpoint, and stores that only afterwards.
    StartsBeforeCheckpoint,
    StoreIgnoresVersions,
}

struct Pod {
    uid: u64,
    ends: Option<Instant>,
}

/// One start of a bundle.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub(super) action: &'static str,
    pub(super) instance: String,
    pub(super) binding: Option<String>,
    pub(super) operation: String,
    pub(super) period: std::ops::Range<Instant>,
    /// The files of the instance's state that it was given, and then those of the binding's.
    pub(super) state: Vec<String>,
}

pub(super) struct World {
    pub(super) store: MemoryStore,
    pub(super) runs: Mutex<Vec<Run>>,
    pods: Mutex<BTreeMap<String, Pod>>,
    chance: Mutex<StdRng>,
    bug: Option<Bug>,
}

impl World {
    pub(super) fn new(seed: u64, bug: Option<Bug>) -> Self {
        let chance = StdRng::seed_from_u64(seed).into();
        Self { store: MemoryStore::default(), runs: Mutex::default(), pods: Mutex::default(), chance, bug }
    }

    pub(super) fn below(&self, limit: u64) -> u64 {
        lock(&self.chance).random_range(0..limit)
    }

    pub(super) fn up_to_millis(&self, limit: u64) -> Duration {
        Duration::from_millis(self.below(limit))
    }

    pub(super) fn pod_count(&self) -> usize {
        lock(&self.pods).len()
    }

    fn create_pod(&self, job: &Job) -> u64 {
        lock(&self.pods).entry(job.operation.clone()).or_insert(Pod { uid: self.below(u64::MAX), ends: None }).uid
    }

    /// Lifts the pod's gate, and returns when it ends. `None` means that no pod has this UID.
    fn release(&self, job: &Job, uid: u64) -> Option<Instant> {
        let mut pods = lock(&self.pods);
        let pod = pods.get_mut(&job.operation).filter(|pod| pod.uid == uid)?;
        Some(*pod.ends.get_or_insert_with(|| {
            let period = Instant::now()..Instant::now() + self.up_to_millis(3000);
            lock(&self.runs).push(Run {
                action: job.action.name(),
                instance: job.instance_id.clone(),
                binding: job.binding.as_ref().map(|binding| binding.id.clone()),
                operation: job.operation.clone(),
                period: period.clone(),
                state: job.state.keys().chain(job.binding.iter().flat_map(|it| it.state.keys())).cloned().collect(),
            });
            period.end
        }))
    }
}

/// One process's way to the world.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) world: Arc<World>,
    pub(super) death: CancellationToken,
    pub(super) paused_until: Arc<Mutex<Instant>>,
}

impl Link {
    async fn travel(&self) -> Result<(), Fault> {
        sleep(self.world.up_to_millis(30)).await;
        let wakes = *lock(&self.paused_until);
        sleep_until(wakes).await;
        if self.death.is_cancelled() {
            std::future::pending::<()>().await;
        }
        if self.world.below(100) < LOSS_PERCENT { Err(Fault::new("a message was lost")) } else { Ok(()) }
    }

    async fn call<T>(&self, effect: impl Future<Output = T>) -> Result<T, Fault> {
        self.travel().await?;
        let reply = effect.await;
        self.travel().await.map(|()| reply)
    }
}

#[async_trait]
impl Store for Link {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.call(self.world.store.get(key)).await?
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        let listed = self.call(self.world.store.list(selection, page, limit)).await?;
        if matches!(selection, Selection::LatelyUnfinished) && self.world.below(4) == 0 {
            sleep(self.world.up_to_millis(2000)).await;
        }
        listed
    }

    async fn put(&self, mut write: Write) -> Result<Version, StoreError> {
        let put = async {
            if self.world.bug == Some(Bug::StoreIgnoresVersions) && write.key != "broker" {
                write.replaces = self.world.store.get(&write.key).await?.map(|entry| entry.version);
            }
            self.world.store.put(write).await
        };
        self.call(put).await?
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        self.call(self.world.store.delete(key, version)).await?
    }

    /// The watch breaks after a few changes.
    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        let changes = self.call(self.world.store.watch()).await??;
        Ok(Box::pin(futures::StreamExt::take(changes, self.world.below(50) as usize)))
    }
}

/// Follows the pod runner's protocol: create behind a gate, store the UID, lift the gate on that UID.
#[async_trait]
impl Runner for Link {
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        let uid = match &job.checkpoint {
            Some(uid) => uid.as_u64().unwrap(),
            None => {
                let is_hasty = self.world.bug == Some(Bug::StartsBeforeCheckpoint);
                if is_hasty {
                    lock(&self.world.pods).remove(&job.operation);
                }
                let uid = self.call(async { self.world.create_pod(job) }).await?;
                if is_hasty {
                    self.call(async { self.world.release(job, uid) }).await?;
                }
                journal.checkpoint(uid.into()).await?;
                uid
            }
        };
        let Some(ends) = self.call(async { self.world.release(job, uid) }).await? else {
            return Ok(Err(Failure::new("its pod is gone")));
        };
        journal.progress("running".to_owned());
        sleep_until(ends).await;
        let credentials = job.action.creates().then(|| [("made_by", job.operation.as_str())].into());
        // Bytes that are no text are stored outside the record.
        let file = |name: &str| StateChanges::from([(name, [255])]);
        let (state, binding_state) = match (job.action, &job.binding) {
            (Action::Bind, Some(binding)) => (file(&binding.id), file("own")),
            (_, Some(binding)) => {
                (StateChanges { removed: [binding.id.clone()].into(), ..Default::default() }, file("own"))
            }
            (action, None) => (file(action.name()), StateChanges::default()),
        };
        let outcome = match job.action == Action::Bind && job.binding.as_ref().is_some_and(|it| it.id == FAILING) {
            true => Err(Failure { state, binding_state, ..Failure::new("as it always does") }),
            false => Ok(Results { credentials, state, binding_state, ..Results::default() }),
        };
        self.call(async { outcome }).await
    }

    async fn clean_up(&self, finished: &Finished) -> Result<(), Fault> {
        self.call(async { lock(&self.world.pods).retain(|id, _| *id != finished.operation) }).await
    }

    async fn sweep(&self, ledger: &dyn Ledger) -> Result<(), Fault> {
        let seen: Vec<_> = self.call(async { lock(&self.world.pods).keys().cloned().collect() }).await?;
        let unfinished = ledger.unfinished().await?;
        self.call(async { lock(&self.world.pods).retain(|id, _| unfinished.contains(id) || !seen.contains(id)) }).await
    }
}
