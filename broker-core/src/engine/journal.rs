//! Writes to one operation, each of which first checks that this replica still holds it.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use super::{
    Engine, Signals,
    outcome::{end_of_log, shorten},
};
use crate::{
    Fault, Journal, lock,
    record::{Operation, Record, Stored, Subject},
};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(500);
/// A silent run's age is stored this often, so a takeover adds no more than this to its deadline.
const AGE_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Held<T> {
    pub(super) engine: Arc<Engine>,
    pub(super) key: String,
    pub(super) id: String,
    pub(super) signals: Signals,
    pub(super) progress: watch::Sender<Option<String>>,
    log: watch::Sender<String>,
    /// The record as last seen, which saves a read before each write.
    latest: Mutex<Option<Stored<T>>>,
    /// When this replica first called the runner, and how old the run was then.
    joined: OnceLock<(Instant, Duration)>,
}

impl<T: Subject> Held<T> {
    pub(super) fn new(engine: Arc<Engine>, key: String, id: String, signals: Signals) -> Self {
        Self {
            engine,
            key,
            id,
            signals,
            progress: watch::Sender::new(None),
            log: watch::Sender::default(),
            latest: Mutex::new(None),
            joined: OnceLock::new(),
        }
    }

    /// Starts to count the run's age, unless this replica already does.
    pub(super) fn join(&self, operation: &Operation) {
        self.joined.get_or_init(|| (Instant::now(), Duration::from_secs(operation.age_seconds)));
    }

    pub(super) fn remember(&self, stored: Stored<T>) -> Stored<T> {
        *lock(&self.latest) = Some(stored.clone());
        stored
    }

    /// Whether the store says that the operation is ours and has no outcome.
    pub(super) async fn is_running(&self) -> Result<bool, Fault> {
        let stored = self.read().await?;
        Ok(stored.is_some_and(|stored| self.ours(&stored.value).is_some_and(|operation| operation.ending.is_none())))
    }

    /// The operation, if it is still this replica's to finish.
    pub(super) fn ours<'a>(&self, record: &'a Record<T>) -> Option<&'a Operation> {
        record
            .operation(&self.id)
            .filter(|operation| operation.holder == self.engine.replica_id() && !operation.cleaned)
    }

    pub(super) async fn read(&self) -> Result<Option<Stored<T>>, Fault> {
        let stored = self.engine.records.get(&self.key).await?;
        lock(&self.latest).clone_from(&stored);
        Ok(stored)
    }

    /// Returns `None`, having written nothing, if the operation is no longer ours or `change` declines.
    pub(super) async fn write(
        &self,
        mut change: impl FnMut(&mut Record<T>) -> Option<()> + Send,
    ) -> Result<Option<Stored<T>>, Fault> {
        let known = lock(&self.latest).take();
        let guarded = |record: &mut Record<T>| self.ours(record).map(drop).and_then(|()| change(record));
        let stored = self.engine.records.modify(&self.key, known, guarded).await?;
        lock(&self.latest).clone_from(&stored);
        Ok(stored)
    }

    /// Changes the operation while it has no outcome. Returns whether that was done.
    pub(super) async fn write_running(&self, change: impl Fn(&mut Operation) + Send + Sync) -> Result<bool, Fault> {
        let running = |record: &mut Record<T>| {
            let operation = record.operation_mut(&self.id).filter(|operation| operation.ending.is_none())?;
            operation.age_seconds = self.age().as_secs();
            change(operation);
            Some(())
        };
        Ok(self.write(running).await?.is_some())
    }

    /// Stores the latest progress and log, so that any replica can show them.
    pub(super) async fn publish(&self) -> Infallible {
        let (mut progress, mut log) = (self.progress.subscribe(), self.log.subscribe());
        loop {
            let stored = tokio::select! {
                _ = log.changed() => {
                    let tail = log.borrow_and_update().clone();
                    self.write_running(|operation| operation.log.clone_from(&tail)).await
                }
                _ = progress.changed() => {
                    let description = progress.borrow_and_update().clone();
                    self.write_running(|operation| operation.progress.clone_from(&description)).await
                }
                () = tokio::time::sleep(AGE_INTERVAL) => self.write_running(|_| ()).await,
            };
            if let Err(fault) = stored {
                tracing::debug!(%fault, "cannot store progress");
            }
            tokio::time::sleep(PUBLISH_INTERVAL).await;
        }
    }
}

#[async_trait]
impl<T: Subject> Journal for Held<T> {
    async fn checkpoint(&self, value: Value) -> Result<(), Fault> {
        match self.write_running(|operation| operation.checkpoint = Some(value.clone())).await? {
            true => Ok(()),
            false => Err(Fault::new("another replica has taken this operation over")),
        }
    }

    fn progress(&self, description: String) {
        let description = Some(shorten(&description));
        self.progress.send_if_modified(|shown| std::mem::replace(shown, description) != *shown);
    }

    fn log(&self, tail: String) {
        let tail = end_of_log(&tail);
        self.log.send_if_modified(|shown| std::mem::replace(shown, tail) != *shown);
    }

    fn age(&self) -> Duration {
        self.joined.get().map_or(Duration::ZERO, |(joined, age_then)| *age_then + joined.elapsed())
    }

    async fn halted(&self) {
        self.signals.halt.cancelled().await;
    }
}
