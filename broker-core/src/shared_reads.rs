//! Lets concurrent readers of one key share a round trip without seeing anything stale.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use crate::lock;

/// Past this a reader goes alone, so that one stalled call delays only its own caller.
const PATIENCE: Duration = Duration::from_secs(1);

/// The latest read of a key, and the ticket drawn just before it began.
type LatestRead<T> = Arc<tokio::sync::Mutex<Option<(u64, T)>>>;

/// Reads that are in flight, by key. A reader takes another's result only if that read began after the reader arrived.
pub struct SharedReads<T> {
    tickets: AtomicU64,
    in_flight: Mutex<HashMap<String, (usize, LatestRead<T>)>>,
}

impl<T> Default for SharedReads<T> {
    fn default() -> Self {
        Self { tickets: AtomicU64::default(), in_flight: Mutex::default() }
    }
}

impl<T: Clone> SharedReads<T> {
    /// The result of `read`, or of another caller's read of the same key.
    pub async fn get<F: Future<Output = T>>(&self, key: &str, read: impl FnOnce() -> F) -> T {
        let arrived = self.tickets.fetch_add(1, Ordering::SeqCst);
        let reader = Reader::join(self, key);
        let Ok(mut latest) = tokio::time::timeout(PATIENCE, reader.latest.lock()).await else { return read().await };
        if let Some((_, result)) = latest.as_ref().filter(|(began, _)| *began > arrived) {
            return result.clone();
        }
        let began = self.tickets.fetch_add(1, Ordering::SeqCst);
        let result = read().await;
        *latest = Some((began, result.clone()));
        result
    }
}

/// Keeps a key in the table while anyone reads it.
struct Reader<'a, T> {
    reads: &'a SharedReads<T>,
    key: &'a str,
    latest: LatestRead<T>,
}

impl<'a, T> Reader<'a, T> {
    fn join(reads: &'a SharedReads<T>, key: &'a str) -> Self {
        let mut in_flight = lock(&reads.in_flight);
        let (readers, latest) = in_flight.entry(key.to_owned()).or_default();
        *readers += 1;
        Self { reads, key, latest: latest.clone() }
    }
}

impl<T> Drop for Reader<'_, T> {
    fn drop(&mut self) {
        let mut in_flight = lock(&self.reads.in_flight);
        match in_flight.get_mut(self.key) {
            Some((readers @ 2.., _)) => *readers -= 1,
            _ => drop(in_flight.remove(self.key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all, poll};

    use super::*;

    #[tokio::test]
    async fn readers_share_only_a_read_of_their_key_that_began_after_they_came() {
        let (reads, count) = (SharedReads::default(), AtomicU64::new(0));
        let read = || async {
            let number = count.fetch_add(1, Ordering::SeqCst);
            tokio::task::yield_now().await;
            number
        };

        let seen = join_all(["a", "a", "b", "a"].map(|key| reads.get(key, read))).await;

        assert_eq!(seen, [0, 2, 1, 2]);
        assert!(lock(&reads.in_flight).is_empty());
    }

    #[tokio::test]
    async fn a_reader_that_gives_up_holds_nobody_back() {
        let reads = SharedReads::default();
        let (mut first, mut second) =
            (reads.get("a", std::future::pending).boxed(), reads.get("a", async || 1).boxed());
        assert!(poll!(&mut first).is_pending() && poll!(&mut second).is_pending());

        drop(first);

        assert_eq!(second.now_or_never(), Some(1));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_read_holds_others_back_only_briefly() {
        let reads = SharedReads::default();
        let mut stalled = reads.get("a", std::future::pending).boxed();
        assert!(poll!(&mut stalled).is_pending());

        assert_eq!(tokio::time::timeout(PATIENCE * 2, reads.get("a", async || 1)).await, Ok(1));
    }
}
