//! A fixed number of slots for connections. When all are taken, a new connection gets that of the one idle for longest,
//! so that clients who say nothing cannot shut others out.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use broker_core::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// In place of a tick, while a request is being answered.
const BUSY: u64 = u64::MAX;

pub(super) struct Slots {
    free: Arc<Semaphore>,
    table: Arc<Table>,
}

/// Requests change only atomics here, so connections never wait for each other.
#[derive(Default)]
struct Table {
    ticks: AtomicU64,
    /// By the tick at which each came in.
    connections: Mutex<HashMap<u64, Arc<Activity>>>,
}

struct Activity {
    idle_since: AtomicU64,
    evicted: CancellationToken,
}

impl Table {
    fn next_tick(&self) -> u64 {
        self.ticks.fetch_add(1, Ordering::Relaxed)
    }

    fn remove_longest_idle(&self) -> Option<Arc<Activity>> {
        let mut connections = lock(&self.connections);
        let ticks = connections.iter().map(|(number, activity)| (activity.idle_since.load(Ordering::Relaxed), *number));
        let (_, number) = ticks.min().filter(|(idle_since, _)| *idle_since != BUSY)?;
        connections.remove(&number)
    }
}

impl Slots {
    pub(super) fn new(count: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), table: Arc::default() }
    }

    /// `None` if every connection is busy with a request.
    pub(super) async fn acquire(&self) -> Option<Arc<Slot>> {
        if self.free.available_permits() == 0 {
            self.table.remove_longest_idle()?.evicted.cancel();
        }
        let permit = self.free.clone().acquire_owned().await.ok()?;
        let number = self.table.next_tick();
        let activity = Arc::new(Activity { idle_since: number.into(), evicted: CancellationToken::new() });
        lock(&self.table.connections).insert(number, activity.clone());
        Some(Arc::new(Slot { table: self.table.clone(), number, activity, _permit: permit }))
    }
}

pub(super) struct Slot {
    table: Arc<Table>,
    number: u64,
    activity: Arc<Activity>,
    _permit: OwnedSemaphorePermit,
}

impl Slot {
    /// Cancelled when the connection must close, to make room.
    pub(super) fn evicted(&self) -> CancellationToken {
        self.activity.evicted.clone()
    }

    /// Keeps the slot for as long as `answer` takes.
    pub(super) async fn keep_during<T>(self: Arc<Self>, answer: impl Future<Output = T>) -> T {
        self.activity.idle_since.store(BUSY, Ordering::Relaxed);
        let answered = answer.await;
        self.activity.idle_since.store(self.table.next_tick(), Ordering::Relaxed);
        answered
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.table.connections).remove(&self.number);
    }
}
