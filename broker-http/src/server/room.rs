//! A fixed number of seats for connections. When all are taken, a newcomer gets that of the one idle for longest,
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

/// In place of a turn, while a request is being answered.
const BUSY: u64 = u64::MAX;

pub(super) struct Room {
    free: Arc<Semaphore>,
    register: Arc<Register>,
}

/// Requests change only atomics here, so connections never wait for each other.
#[derive(Default)]
struct Register {
    turns: AtomicU64,
    /// By the turn at which each came in.
    guests: Mutex<HashMap<u64, Arc<Guest>>>,
}

struct Guest {
    idle_since: AtomicU64,
    dismissed: CancellationToken,
}

impl Register {
    fn next_turn(&self) -> u64 {
        self.turns.fetch_add(1, Ordering::Relaxed)
    }

    fn remove_longest_idle(&self) -> Option<Arc<Guest>> {
        let mut guests = lock(&self.guests);
        let turns = guests.iter().map(|(number, guest)| (guest.idle_since.load(Ordering::Relaxed), *number));
        let (_, number) = turns.min().filter(|(idle_since, _)| *idle_since != BUSY)?;
        guests.remove(&number)
    }
}

impl Room {
    pub(super) fn new(seats: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(seats)), register: Arc::default() }
    }

    /// `None` if every connection is busy with a request.
    pub(super) async fn admit(&self) -> Option<Arc<Seat>> {
        if self.free.available_permits() == 0 {
            self.register.remove_longest_idle()?.dismissed.cancel();
        }
        let permit = self.free.clone().acquire_owned().await.ok()?;
        let number = self.register.next_turn();
        let guest = Arc::new(Guest { idle_since: number.into(), dismissed: CancellationToken::new() });
        lock(&self.register.guests).insert(number, guest.clone());
        Some(Arc::new(Seat { register: self.register.clone(), number, guest, _permit: permit }))
    }
}

pub(super) struct Seat {
    register: Arc<Register>,
    number: u64,
    guest: Arc<Guest>,
    _permit: OwnedSemaphorePermit,
}

impl Seat {
    /// Cancelled when the connection must close, to make room.
    pub(super) fn taken(&self) -> CancellationToken {
        self.guest.dismissed.clone()
    }

    /// Keeps the seat for as long as `answer` takes.
    pub(super) async fn keep_during<T>(self: Arc<Self>, answer: impl Future<Output = T>) -> T {
        self.guest.idle_since.store(BUSY, Ordering::Relaxed);
        let answered = answer.await;
        self.guest.idle_since.store(self.register.next_turn(), Ordering::Relaxed);
        answered
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        lock(&self.register.guests).remove(&self.number);
    }
}
