//! What the five changing requests share: deciding again after a race, committing, and waiting.

use std::time::Duration;

use jiff::Timestamp;

use super::{AUDIT_TARGET, Broker};
use crate::{
    Action, Caller, Fault, Refusal, Service,
    decide::Decision,
    engine::Driven,
    ids,
    osb::Answer,
    record::{Operation, Record, Stored, Subject},
    store::StoreError,
};

const MAX_RACES: usize = 20;
const MAX_FAULTS: u32 = 2;
const FAULT_DELAY: Duration = Duration::from_millis(100);

/// One changing request.
pub(super) struct Request<'a> {
    pub(super) caller: &'a Caller,
    pub(super) instance_id: &'a str,
    pub(super) binding_id: Option<&'a str>,
    pub(super) accepts_incomplete: bool,
    /// The reason, if it abandons its record in place of deleting it.
    pub(super) abandons_because: Option<&'a str>,
    /// The operation that the request would start. Its id survives every attempt, so an attempt
    /// recognises an earlier one whose reply was lost.
    pub(super) operation: Operation,
}

/// Why an attempt at a request gave no answer.
pub(super) enum AttemptError {
    Refused(Refusal),
    /// A record changed after it was read.
    Raced,
}

impl From<Refusal> for AttemptError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Fault> for AttemptError {
    fn from(fault: Fault) -> Self {
        Self::Refused(fault.into())
    }
}

impl From<StoreError> for AttemptError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict => Self::Raced,
            StoreError::Fault(fault) => fault.into(),
        }
    }
}

/// A record as a request left it, and the id of the operation that the request is now part of.
pub(super) struct Committed<T> {
    pub(super) stored: Stored<T>,
    pub(super) operation: Option<String>,
    pub(super) is_new: bool,
}

impl<T> Committed<T> {
    pub(super) fn without_operation(stored: Stored<T>) -> Self {
        Self { stored, operation: None, is_new: false }
    }
}

impl Broker {
    pub(super) fn request<'a>(
        &self,
        caller: &'a Caller,
        action: Action,
        instance_id: &'a str,
        binding_id: Option<&'a str>,
        accepts_incomplete: bool,
    ) -> Request<'a> {
        let operation = Operation {
            user: caller.user().map(|user| user.name().to_owned()).unwrap_or_default(),
            holder: self.engine.replica_id().to_owned(),
            ..Operation::new(ids::random(), action, caller.account.name.clone(), Timestamp::now())
        };
        Request { caller, instance_id, binding_id, accepts_incomplete, abandons_because: None, operation }
    }

    /// Reads a record as `caller` sees it.
    pub(super) async fn visible<T: Subject>(&self, caller: &Caller, key: &str) -> Result<Option<Stored<T>>, Fault> {
        Ok(self.records.get(key).await?.filter(|stored| stored.value.is_seen_by(&caller.account)))
    }

    /// Carries out a decision about `current` with one conditional write.
    pub(super) async fn commit<T: Driven>(
        &self,
        request: &Request<'_>,
        service: &Service,
        current: Option<Stored<T>>,
        decision: Decision<T>,
    ) -> Result<Committed<T>, AttemptError> {
        let operation = match &decision {
            Decision::Write(record) => record.pending().map(|operation| operation.id.clone()),
            Decision::Join(id) => Some(id.clone()),
            Decision::Unchanged => None,
        };
        // Many platforms bind only synchronously, whatever the service wishes.
        if operation.is_some() && service.requires_async && !request.accepts_incomplete && request.binding_id.is_none()
        {
            return Err(Refusal::AsyncRequired.into());
        }
        let (stored, is_new) = match (decision, current) {
            (Decision::Write(record), current) => {
                if operation.is_some() {
                    self.engine.admit(&record.kind, &request.operation)?;
                }
                (self.records.put_uncrowded(*record, current.as_ref()).await?, current.is_none())
            }
            (_, Some(current)) => {
                let is_new = current.value.created_at == Some(request.operation.accepted_at);
                (current, is_new)
            }
            (_, None) => return Err(AttemptError::Raced),
        };
        self.engine.adopt(&stored.value);
        Ok(Committed { stored, operation, is_new })
    }

    /// Answers at once or, for a synchronous caller, when the operation has ended.
    pub(super) async fn answer<T: Subject>(
        &self,
        request: &Request<'_>,
        committed: Committed<T>,
    ) -> Result<Answer<Record<T>>, Refusal> {
        let Committed { stored: Stored { value: mut record, .. }, operation, is_new } = committed;
        let done = |record| if is_new { Answer::Created(record) } else { Answer::Done(record) };
        let Some(id) = operation else { return Ok(done(record)) };
        let (key, mut news) = (T::key(&record), self.records.news());
        let superseded = || Refusal::Failed(format!("the {} was deleted meanwhile", T::NOUN));
        let mut is_fresh = false;
        loop {
            let operation = record.operation(&id).ok_or_else(superseded)?;
            match &operation.ending {
                _ if request.accepts_incomplete => return Ok(Answer::Accepted(operation.token())),
                Some(ending) if ending.succeeded => return Ok(done(record)),
                Some(ending) => return Err(Refusal::Failed(ending.description.clone())),
                None if is_fresh => self.engine.unless_stopping(news.of(&key)).await?,
                None => is_fresh = true,
            }
            match self.records.get(&key).await {
                Ok(Some(stored)) if stored.value.operation(&id).is_some() => record = stored.value,
                Ok(_) if request.operation.action.deletes() => return Ok(done(record)),
                Ok(_) => return Err(superseded()),
                Err(fault) => tracing::debug!(%fault, "cannot read an awaited record"),
            }
        }
    }
}

impl Request<'_> {
    /// Repeats `attempt` until it commits or is refused, and writes the audit line.
    pub(super) async fn settle<T, F>(&self, attempt: impl Fn() -> F) -> Result<Committed<T>, Refusal>
    where
        F: Future<Output = Result<Committed<T>, AttemptError>>,
    {
        let (mut races, mut faults) = (0, 0);
        let result = loop {
            match attempt().await {
                Ok(committed) => break Ok(committed),
                Err(AttemptError::Raced) if races < MAX_RACES => races += 1,
                Err(AttemptError::Raced) => {
                    break Err(Refusal::Concurrency("other requests keep changing it".to_owned()));
                }
                Err(AttemptError::Refused(Refusal::Unavailable(_))) if faults < MAX_FAULTS => {
                    faults += 1;
                    tokio::time::sleep(FAULT_DELAY * faults).await;
                }
                Err(AttemptError::Refused(refusal)) => break Err(refusal),
            }
        };
        let committed = result.as_ref().ok();
        tracing::info!(
            target: AUDIT_TARGET,
            account = self.operation.account,
            user = self.operation.user,
            action = self.abandons_because.map_or(self.operation.action.name(), |_| "abandon"),
            reason = self.abandons_because,
            instance = self.instance_id,
            binding = self.binding_id,
            namespace = committed.map(|committed| committed.stored.value.target.namespace.as_str()),
            operation = committed.and_then(|committed| committed.operation.as_deref()),
            refusal = result.as_ref().err().map(tracing::field::display),
            "request"
        );
        result
    }
}
