//! Calls to a broker, followed to their end.
//!
//! Each call is recorded in the status before it is made, and its answer as soon as it is known.
//! A crash between the two sends the same request again, which a broker must treat as the same call.

use std::time::Duration;

use broker_core::osb::{FailureReason, State};
use client_osb::{Client, Error, Progress, Target};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::{
    api::{Broker, Operation, Pause, Reason, Service, Spec, Tracked, User, digest},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, Work, blocked, connection::connect},
};

const SHORTEST_POLL_INTERVAL: Duration = Duration::from_millis(150);
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// The interval is this fraction of the operation's age, so a late poll adds under 1% to its length.
const POLLS_PER_AGE: u32 = 150;
/// Polls that follow closely share one reconcile, and so cost the API server nothing.
const POLLING_SPELL: Duration = Duration::from_secs(2);

/// An instance or a binding at its broker.
pub(crate) struct Call {
    pub(crate) client: Client,
    pub(crate) target: Target,
    pub(crate) broker: Broker,
}

/// How far an asynchronous operation is.
pub(crate) enum Polled {
    /// The next poll is due after this long.
    Running(Duration),
    Succeeded,
    Failed(Failure),
}

/// An asynchronous operation that ended badly.
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) instance_usable: bool,
    pub(crate) update_repeatable: bool,
    pub(crate) reason: Option<FailureReason>,
}

impl Failure {
    pub(crate) fn new(message: String) -> Self {
        Self { message, instance_usable: true, update_repeatable: true, reason: None }
    }
}

impl<S: Spec + Default, D: Default + Serialize> Work<'_, S, Tracked<D>> {
    /// `target` needs no `service_id`. Fails for as long as the broker has asked to be left alone.
    pub(crate) async fn call(&mut self, service: &Service, target: Target, user: Option<&User>) -> Outcome<Call> {
        let (mut client, broker) = connect(self, &service.broker_key(self.namespace())).await?;
        let request = digest::user_request(self, &broker);
        self.status.pause.take_if(|pause| pause.request != request || pause.until <= Timestamp::now());
        if let Some(pause) = &self.status.pause {
            return Err(ReconcileError::Paused(pause.until.duration_since(Timestamp::now()).unsigned_abs()));
        }
        if let Some(User { username, uid, groups, extra }) = user {
            let identity = json!({"username": username, "uid": uid, "groups": groups, "extra": extra});
            client = client.on_behalf_of("kubernetes", &identity);
        }
        Ok(Call { client, target: Target { service_id: service.external_id.clone(), ..target }, broker })
    }

    fn pause(&mut self, call: &Call, length: Option<Duration>) {
        let until = length.and_then(|length| Timestamp::now().checked_add(length).ok());
        self.status.pause =
            until.map(|until| Pause { until, request: digest::user_request(self, &call.broker).into() });
    }

    pub(crate) fn begin(&mut self, operation: Operation) {
        self.status.current_operation = operation;
        self.status.operation_start_time = Some(Timestamp::now());
    }

    pub(crate) async fn start_polling(&mut self, token: Option<String>) -> Outcome {
        self.status.async_op_in_progress = true;
        self.status.last_operation = token;
        self.save().await
    }

    /// A failed call, in words that are safe to show. No other call is made before its `Retry-After` has passed.
    pub(crate) fn failed_call(&mut self, call: &Call, reason: Reason, error: &Error) -> UnmetCondition {
        self.pause(call, error.retry_after().filter(|_| !error.is_final()));
        if error.has_code("MaintenanceInfoConflict") {
            self.context.ask_for_relist(&call.broker.key());
        }
        UnmetCondition {
            retry_after: error.retry_after(),
            ..UnmetCondition::new(reason, self.redactor.redact(&error.to_string()))
        }
    }

    /// Polls the recorded operation, and shows its progress as this condition and reason.
    pub(crate) async fn follow(
        &mut self,
        call: &Call,
        is_delete: bool,
        (condition, reason): (&'static str, Reason),
    ) -> Outcome<Polled> {
        let started = *self.status.operation_start_time.get_or_insert_with(Timestamp::now);
        let of_plan = self.status.maximum_polling_seconds.filter(|it| *it > 0).map(|it| Duration::from_secs(it.into()));
        let limit = of_plan.unwrap_or(Duration::MAX).min(self.context.settings.operation_timeout);
        let spell = Instant::now();
        let mut is_shown = false;
        let ended = loop {
            let poll = call.client.poll(&call.target, self.status.last_operation.as_deref()).await;
            let age = Duration::try_from(Timestamp::now().duration_since(started)).unwrap_or_default();
            let poll = match poll {
                Ok(poll) if poll.report.state == State::Succeeded => {
                    if poll.report.noteworthy {
                        let remark = self.redactor.redact(&poll.report.description);
                        self.tell(false, Reason::BrokerRemark, &remark);
                    }
                    break Polled::Succeeded;
                }
                Ok(poll) if poll.report.state == State::Failed => {
                    let description = self.redactor.redact(&poll.report.description);
                    self.pause(call, poll.retry_after);
                    super::log::keep(self.objects(), self, &self.redactor.redact(&poll.report.log)).await;
                    break Polled::Failed(Failure {
                        message: format!("the broker reports a failure: {description}"),
                        instance_usable: poll.report.instance_usable != Some(false),
                        update_repeatable: poll.report.update_repeatable != Some(false),
                        reason: poll.report.reason,
                    });
                }
                Err(error) if is_delete && error.has_status(410) => break Polled::Succeeded,
                _ if age > limit => {
                    break Polled::Failed(Failure::new(format!(
                        "the broker did not finish in {}",
                        humantime::format_duration(limit)
                    )));
                }
                Ok(poll) => poll,
                Err(error) => {
                    let problem = self.failed_call(call, Reason::ErrorPollingLastOperation, &error);
                    // A broker that has forgotten the operation must not keep a deletion waiting.
                    if (is_delete || self.is_deleted()) && error.is_unknown_operation() {
                        break Polled::Failed(Failure::new(problem.message));
                    }
                    return Err(ReconcileError::Blocked(problem).under(condition));
                }
            };
            if !std::mem::replace(&mut is_shown, true) {
                let description = Some(&*poll.report.description).filter(|text| !text.is_empty());
                let message = description.map_or("The broker is at work.".to_owned(), |it| self.redactor.redact(it));
                self.note(condition, false, reason, &message);
                self.save().await?;
            }
            let own_pace = (age / POLLS_PER_AGE).clamp(SHORTEST_POLL_INTERVAL, LONGEST_POLL_INTERVAL);
            let wait = poll.retry_after.unwrap_or_default().min(limit.saturating_sub(age)).max(own_pace);
            if spell.elapsed() + wait > POLLING_SPELL {
                return Ok(Polled::Running(wait));
            }
            sleep(wait).await;
        };
        self.status.stop_polling();
        Ok(ended)
    }

    /// Deprovisions or unbinds, or goes on doing so. Any failure is tried again later, from the start.
    pub(crate) async fn remove(
        &mut self,
        call: &Call,
        progress: (&'static str, Reason),
        failed: Reason,
    ) -> Outcome<Action> {
        let unknown =
            |problem| ReconcileError::Blocked(UnmetCondition { is_unknown: true, ..problem }).under(progress.0);
        if !self.status.async_op_in_progress {
            self.status.operation_start_time = Some(Timestamp::now());
            self.claim().await?;
            match call.client.delete(&call.target).await {
                Ok(Progress::Accepted(token)) => self.start_polling(token).await?,
                Ok(_) => return Ok(Action::Done),
                Err(error) => {
                    self.status.deletion_begun |= self.is_deleted() && error.may_leave_orphan();
                    return Err(unknown(self.failed_call(call, failed, &error)));
                }
            }
        }
        self.status.deletion_begun |= self.is_deleted();
        match self.follow(call, true, progress).await? {
            Polled::Running(wait) => Ok(Action::requeue(wait)),
            Polled::Succeeded => Ok(Action::Done),
            Polled::Failed(failure) => Err(unknown(UnmetCondition::new(failed, failure.message))),
        }
    }

    /// What the status records of the class and its broker.
    pub(crate) fn recorded_service(&self) -> Outcome<Service> {
        let missing = || blocked(Reason::ReferencesNonexistentServiceClass, "the status names no class");
        self.status.service.clone().ok_or_else(missing)
    }
}
