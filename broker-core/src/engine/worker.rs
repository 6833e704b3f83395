//! Takes one operation from accepted to cleaned up.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use futures::FutureExt;
use tokio::time::Instant;
use tracing::Instrument;

use super::{
    Driven, Engine, Signals,
    journal::Held,
    outcome::{Verdict, completed, shorten},
    slots::Slot,
    subjects::{Prepared, job},
};
use crate::{
    AUDIT_TARGET, Action, Failure, Fault, Finished, Job, Journal, Outcome, Runner, Target,
    record::{Ending, Operation, Record, Status, Stored},
    store::StoreError,
};

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(4))
    .without_max_times();
/// How long a run may keep failing to get as far as its first checkpoint.
const START_PATIENCE: Duration = Duration::from_secs(600);

pub(super) struct Worker<T> {
    held: Held<T>,
    runner: Arc<dyn Runner>,
    action: Action,
    account: String,
    target: Target,
    slot: Option<Slot>,
    failing_since: Option<Instant>,
    /// Whether the runner was called and has not been cleaned up after.
    has_run: bool,
    /// Whether the operation had no outcome when this replica took it.
    was_pending: bool,
    has_reported: bool,
    /// The record with the outcome that was just stored, which the next step need not read.
    written: Option<Stored<T>>,
}

enum Step {
    Again,
    Done,
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.held.engine.retire(&self.held.id, &self.account);
    }
}

impl<T: Driven> Worker<T> {
    pub(super) fn new(
        engine: Arc<Engine>,
        runner: Arc<dyn Runner>,
        record: &Record<T>,
        operation: &Operation,
        signals: Signals,
    ) -> Self {
        let is_running = operation.checkpoint.is_some() && operation.ending.is_none();
        Self {
            slot: is_running.then(|| engine.slots.try_take(&operation.account)).flatten(),
            held: Held::new(engine, T::key(record), operation.id.clone(), signals),
            runner,
            action: operation.action,
            account: operation.account.clone(),
            target: record.target.clone(),
            failing_since: None,
            has_run: false,
            was_pending: operation.ending.is_none(),
            has_reported: false,
            written: None,
        }
    }

    pub(super) async fn drive(mut self) {
        let span = tracing::error_span!(parent: None, "operation", operation = self.held.id, record = self.held.key);
        let steps = async {
            let mut delays = RETRIES.build();
            loop {
                match self.step().await {
                    Ok(Step::Done) => break,
                    Ok(Step::Again) => {}
                    Err(fault) => {
                        tracing::warn!(%fault, "a step failed and will be repeated");
                        tokio::time::sleep(delays.next().unwrap_or_default()).await;
                    }
                }
            }
        };
        steps.instrument(span).await;
    }

    async fn step(&mut self) -> Result<Step, Fault> {
        let mut news = self.held.engine.records.news();
        let stored = match self.written.take() {
            None => self.held.read().await?,
            written => written,
        };
        let Some((stored, operation)) =
            stored.as_ref().and_then(|stored| Some((stored, self.held.ours(&stored.value)?)))
        else {
            return self.let_go(stored.as_ref()).await;
        };
        if let Some(ending) = &operation.ending {
            self.report(operation, ending);
            return self.clean_up(stored, operation, ending.succeeded).await;
        }
        let record = &stored.value;
        if record
            .operations
            .iter()
            .take_while(|earlier| earlier.id != operation.id)
            .any(|earlier| earlier.ending.is_none())
        {
            news.of(&self.held.key).await;
            return Ok(Step::Again);
        }
        if operation.halt {
            self.held.signals.halt.cancel();
        }
        let prepared = match operation.halt && operation.checkpoint.is_none() {
            true => Prepared::Refuse("a delete stopped it".to_owned()),
            false => T::prepare(&self.held.engine.records, stored, operation).await?,
        };
        let outcome = match prepared {
            Prepared::Wait(prefix) => {
                self.slot = None;
                news.of(&prefix).await;
                return Ok(Step::Again);
            }
            Prepared::Refuse(cause) => Err(Failure::before_start(cause)),
            Prepared::Run(_) if !self.take_slot(operation).await => return Ok(Step::Again),
            // Only now is the state read, so that operations which wait hold none in memory.
            Prepared::Run(instance) => match job(&self.held.engine.records, stored, &instance, operation).await? {
                Err(cause) => Err(Failure { never_started: operation.checkpoint.is_none(), ..Failure::new(cause) }),
                Ok(job) => {
                    self.held.join(operation);
                    let Some(outcome) = self.run(&job).await? else { return Ok(Step::Again) };
                    outcome
                }
            },
        };
        self.slot = None;
        let verdict = Verdict::new(operation.action, outcome);
        // The run is over. Only its outcome is tried again, so that no runner sees the job twice.
        self.written = (|| self.held.store_outcome(record, operation, verdict.clone()))
            .retry(RETRIES)
            .notify(|fault, _| tracing::warn!(%fault, "cannot store the outcome yet"))
            .await?;
        Ok(Step::Again)
    }

    /// Returns `false` after a wait, since the record must then be read again.
    async fn take_slot(&mut self, operation: &Operation) -> bool {
        let Held { engine, signals, .. } = &self.held;
        if self.slot.is_none() {
            self.slot = engine.slots.try_take(&self.account);
        }
        // A run that has started is rejoined even when no slot is free.
        if self.slot.is_some() || operation.checkpoint.is_some() {
            return true;
        }
        tokio::select! {
            slot = engine.slots.take(&self.account) => self.slot = slot,
            () = signals.halt.cancelled() => {}
            () = signals.lost.notified() => {}
        }
        false
    }

    /// Returns `None` if the record must be read again first.
    async fn run(&mut self, job: &Job) -> Result<Option<Outcome>, Fault> {
        let signals = &self.held.signals;
        self.has_run = true;
        let result = tokio::select! {
            biased;
            () = signals.lost.notified() => return Ok(None),
            result = AssertUnwindSafe(self.runner.run(job, &self.held)).catch_unwind() => result,
            never = self.held.publish() => match never {},
        };
        match result {
            Ok(Ok(outcome)) => Ok(Some(outcome)),
            Err(_panic) => Ok(Some(Err(Failure::new("the runner crashed")))),
            Ok(Err(fault)) => {
                let since = *self.failing_since.get_or_insert_with(Instant::now);
                if job.checkpoint.is_none() && since.elapsed() > START_PATIENCE {
                    return Ok(Some(Err(Failure::new(format!("it could not be started: {fault}")))));
                }
                let description = shorten(&format!("trying again: {fault}"));
                if *self.held.progress.borrow() != Some(description.clone()) {
                    self.held.progress(description.clone());
                    self.held.write_running(|operation| operation.progress = Some(description.clone())).await?;
                }
                Err(fault)
            }
        }
    }

    /// Goes by the stored outcome, so that neither a lost reply nor a crash loses the audit line.
    fn report(&mut self, operation: &Operation, ending: &Ending) {
        if std::mem::replace(&mut self.has_reported, true) {
            return;
        }
        let (Ending { succeeded, description, .. }, action) = (ending, operation.action);
        let cause = (!succeeded).then_some(description);
        if *succeeded && *description != completed(action) {
            tracing::warn!("{description}");
        }
        tracing::info!(target: AUDIT_TARGET, account = self.account, user = operation.user, action = action.name(), succeeded, cause, "outcome");
        if let Some(observer) = self.held.engine.observer.as_ref().filter(|_| self.was_pending) {
            let duration = ending.at.duration_since(operation.accepted_at).try_into().unwrap_or_default();
            observer.finished(action, *succeeded, duration);
        }
    }

    async fn clean_up(&mut self, stored: &Stored<T>, operation: &Operation, succeeded: bool) -> Result<Step, Fault> {
        let records = &self.held.engine.records;
        let removes_record = succeeded && operation.action.deletes();
        if removes_record && stored.value.operations.iter().any(|other| other.id != operation.id && !other.cleaned) {
            records.news().of(&self.held.key).await;
            return Ok(Step::Again);
        }
        self.runner.clean_up(&self.finished(succeeded, removes_record)).await?;
        self.has_run = false;
        if !removes_record {
            let mark =
                |record: &mut Record<T>| record.operation_mut(&self.held.id).map(|operation| operation.cleaned = true);
            return self.held.write(mark).await.map(|_| Step::Done);
        }
        let mut news = records.news();
        // While this record stays, no new instance can take its id beside a binding that is still at work.
        if let Some(busy) = T::remove_dependants(records, &stored.value).await? {
            news.of(&busy).await;
            return Ok(Step::Again);
        }
        match records.delete_with_state(stored).await {
            Ok(()) => Ok(Step::Done),
            Err(StoreError::Conflict) => Ok(Step::Again),
            Err(StoreError::Fault(fault)) => Err(fault),
        }
    }

    /// A replica that woke from a pause may have made things after the new holder cleaned up.
    async fn let_go(&self, stored: Option<&Stored<T>>) -> Result<Step, Fault> {
        let record = stored.map(|stored| &stored.value);
        let operation = record.and_then(|record| record.operation(&self.held.id));
        if self.has_run && operation.is_none_or(|operation| operation.ending.is_some()) {
            let succeeded =
                operation.and_then(|operation| operation.ending.as_ref()).is_none_or(|ending| ending.succeeded);
            // An abandoned instance has no record either, and only a provision can have made its namespace anew.
            let is_removed = record.map_or(self.action == Action::Provision, |record| record.status == Status::Deleted);
            self.runner.clean_up(&self.finished(succeeded, is_removed)).await?;
        }
        Ok(Step::Done)
    }

    fn finished(&self, succeeded: bool, is_removed: bool) -> Finished {
        let (operation, target) = (self.held.id.clone(), self.target.clone());
        Finished { operation, target, succeeded, instance_removed: is_removed && T::IS_INSTANCE }
    }
}
