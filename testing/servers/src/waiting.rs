//! Waiting for a condition.

use std::time::{Duration, Instant};

/// Long enough for a busy machine. No test passes or fails by being fast.
const PATIENCE: Duration = Duration::from_secs(240);

/// Waits until `look` finds something.
pub async fn eventually<T, F: Future<Output = Option<T>>>(what: &str, look: impl Fn() -> F) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500))).await;
    }
}

/// Waits until `holds` is true.
pub async fn until<F: Future<Output = bool>>(what: &str, holds: impl Fn() -> F) {
    eventually(what, || async { holds().await.then_some(()) }).await;
}
