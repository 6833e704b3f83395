//! Drives stored operations to their end.
//!
//! Each unfinished operation names one holder, and each write to it checks that name, so a replica
//! that lost an operation can change nothing. A scan finds operations without a living holder and
//! takes them. Recovery at start-up is simply the first scan.

mod journal;
mod outcome;
mod replicas;
mod rotation;
mod scan;
mod slots;
mod subjects;
mod sweep;
mod turns;
mod worker;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

pub(crate) use subjects::Driven;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{replicas::Presence, slots::Slots, turns::Turns, worker::Worker};
use crate::{
    Action, Fault, Refusal, Runner, Service, lock,
    record::{Operation, Record, Records},
    rules::{NoRules, RuledService},
};

/// The `tracing` target of the lines that say who did what.
pub const AUDIT_TARGET: &str = "audit";

const WRITE_CHECK_INTERVAL: Duration = Duration::from_secs(5);
const WRITE_RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// How much work one replica takes on.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Operations that run at once, and one more for each further account. The rest wait, and accounts take turns.
    pub max_runs: usize,
    /// Unfinished operations of one account, past which its new ones are refused.
    pub max_queued: usize,
    /// How often to look for orphans.
    pub sweep_interval: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_runs: 64, max_queued: 1000, sweep_interval: Duration::from_secs(60) }
    }
}

/// The operations that a replica holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Load {
    /// Those that are running.
    pub running: usize,
    /// Those that wait for their turn or are being cleaned up.
    pub waiting: usize,
}

/// Hears of finished operations, for metrics.
pub trait Observer: Send + Sync {
    /// An operation ended on this replica, `duration` after it was accepted.
    fn finished(&self, action: Action, succeeded: bool, duration: Duration);
}

/// How the scan and requests speak to a worker.
#[derive(Clone, Default)]
struct Signals {
    halt: CancellationToken,
    /// May come from a stale read, so the worker reads the record again before it lets go.
    lost: Arc<Notify>,
}

#[derive(Default)]
struct Workers {
    by_operation: HashMap<String, Signals>,
    by_account: HashMap<String, usize>,
}

pub(crate) struct Engine {
    records: Arc<Records>,
    runners: HashMap<String, Arc<dyn Runner>>,
    limits: Limits,
    observer: Option<Arc<dyn Observer>>,
    presence: Presence,
    slots: Slots,
    state_turns: Turns,
    workers: Mutex<Workers>,
    last_scan: Mutex<Result<(), Fault>>,
    last_write: Mutex<Result<(), Fault>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Engine {
    pub(crate) async fn start(
        records: Arc<Records>,
        runners: HashMap<String, Arc<dyn Runner>>,
        limits: Limits,
        observer: Option<Arc<dyn Observer>>,
        replica_id: String,
        replica_name: String,
    ) -> Arc<Self> {
        let engine = Arc::new(Self {
            presence: Presence::new(records.clone(), replica_id, replica_name),
            slots: Slots::new(limits.max_runs),
            state_turns: Turns::default(),
            records: records.clone(),
            runners,
            limits,
            observer,
            workers: Mutex::default(),
            last_scan: Mutex::new(Ok(())),
            last_write: Mutex::new(Ok(())),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        // A store that takes no writes can still answer fetches and polls.
        if let Err(fault) = engine.introduce().await {
            tracing::warn!(%fault, "cannot write to the store; starting all the same");
            *lock(&engine.last_write) = if records.vault.store().is_shared() { Err(fault) } else { Ok(()) };
        }
        engine.spawn(engine.clone().scan_forever());
        engine.spawn(engine.clone().sweep_forever());
        engine.spawn(engine.clone().rotate_forever());
        if records.vault.store().is_shared() {
            engine.spawn(engine.clone().check_writes_forever());
            let beating = engine.clone();
            engine.spawn(async move { beating.presence.beat_forever(|| beating.is_working()).await });
            engine.spawn(async move { records.follow_store().await });
        }
        engine
    }

    async fn introduce(&self) -> Result<(), Fault> {
        if self.records.vault.store().is_shared() {
            self.presence.announce().await?;
        }
        self.records.vault.keep_identity().await.map(drop)
    }

    /// A full etcd answers every read, so only a write shows whether this replica is ready.
    async fn check_writes_forever(self: Arc<Self>) {
        loop {
            let pause = if lock(&self.last_write).is_ok() { WRITE_CHECK_INTERVAL } else { WRITE_RECHECK_INTERVAL };
            tokio::time::sleep(pause).await;
            let result = self.records.vault.check_writable().await;
            let before = std::mem::replace(&mut *lock(&self.last_write), result.clone());
            if let (Ok(()), Err(fault)) = (before, result) {
                tracing::warn!(%fault, "the store takes no writes");
            }
        }
    }

    /// Runs `task` until it ends or the replica stops.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }

    pub(crate) async fn unless_stopping<T>(&self, wait: impl Future<Output = T>) -> Result<T, Fault> {
        self.stopping.run_until_cancelled(wait).await.ok_or_else(stopping)
    }

    pub(crate) fn replica_id(&self) -> &str {
        self.presence.id()
    }

    pub(crate) fn ruled<'a>(&'a self, service: &'a Service) -> RuledService<'a> {
        let rules = self.runners.get(&service.kind).map_or(&NoRules as _, |runner| runner.rules(service));
        RuledService { service, rules }
    }

    /// Refuses an operation that this replica could not drive.
    pub(crate) fn admit(&self, kind: &str, operation: &Operation) -> Result<(), Refusal> {
        if self.stopping.is_cancelled() {
            return Err(stopping().into());
        }
        if !self.runners.contains_key(kind) {
            return Err(Refusal::Unprocessable(format!("this broker is not set up to run {kind} services")));
        }
        match lock(&self.workers).by_account.get(&operation.account) {
            Some(&held) if held >= self.limits.max_queued => Err(Refusal::Busy),
            _ => Ok(()),
        }
    }

    /// Brings this replica's workers in line with a record.
    pub(crate) fn adopt<T: Driven>(self: &Arc<Self>, record: &Record<T>) {
        for operation in record.operations.iter().filter(|operation| !operation.cleaned) {
            let is_ours = operation.holder == self.replica_id();
            let mut workers = lock(&self.workers);
            match workers.by_operation.get(&operation.id) {
                Some(signals) if !is_ours => signals.lost.notify_one(),
                Some(signals) if operation.halt => signals.halt.cancel(),
                None if is_ours && !self.records.waits_again(operation) => {
                    let Some(runner) = self.runners.get(&record.kind) else { continue };
                    let signals = workers.by_operation.entry(operation.id.clone()).or_default().clone();
                    *workers.by_account.entry(operation.account.clone()).or_default() += 1;
                    drop(workers);
                    self.spawn(Worker::new(self.clone(), runner.clone(), record, operation, signals).drive());
                }
                _ => {}
            }
        }
    }

    fn retire(&self, operation: &str, account: &str) {
        let mut workers = lock(&self.workers);
        workers.by_operation.remove(operation);
        if let Some(held) = workers.by_account.get_mut(account) {
            *held -= 1;
        }
    }

    fn is_working(&self) -> bool {
        !lock(&self.workers).by_operation.is_empty()
    }

    pub(crate) fn load(&self) -> Load {
        let running = self.slots.taken();
        Load { running, waiting: lock(&self.workers).by_operation.len().saturating_sub(running) }
    }

    pub(crate) fn readiness(&self) -> Result<(), Fault> {
        if self.stopping.is_cancelled() {
            return Err(stopping());
        }
        lock(&self.last_scan).clone().and(lock(&self.last_write).clone())
    }

    pub(crate) async fn shut_down(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(fault) = self.presence.withdraw().await {
            tracing::warn!(%fault, "cannot hand work over; other replicas will take it after a delay");
        }
    }
}

fn stopping() -> Fault {
    Fault::new("this replica is stopping")
}
