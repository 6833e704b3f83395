//! Lets the tasks of one replica take turns at a record.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use tokio::sync::OwnedMutexGuard;

use crate::lock;

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    /// Waits until nobody else has a turn at `key`. The turn ends when it is dropped.
    pub(super) async fn take(&self, key: &str) -> OwnedMutexGuard<()> {
        let queue = {
            let mut queues = lock(&self.0);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(key).and_then(Weak::upgrade).unwrap_or_default();
            queues.insert(key.to_owned(), Arc::downgrade(&queue));
            queue
        };
        queue.lock_owned().await
    }
}
