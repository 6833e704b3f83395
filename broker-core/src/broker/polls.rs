//! Polls for the state of an operation.

use tokio::time::Instant;

use super::Broker;
use crate::{
    Caller, Refusal,
    osb::{LastOperation, State},
    record::{Binding, Instance, Operation, Subject, is_delete_token, keys},
};

impl Broker {
    /// Reports on the operation with `token`, or on the latest, of an instance or one of its bindings.
    pub async fn poll(
        &self,
        caller: &Caller,
        instance_id: &str,
        binding_id: Option<&str>,
        token: Option<&str>,
    ) -> Result<LastOperation, Refusal> {
        let key = binding_id.map_or_else(|| keys::instance(instance_id), |id| keys::binding(instance_id, id));
        if let Some(report) = token.and_then(|token| self.records.leased_report(&caller.account, &key, token)) {
            return Ok(report);
        }
        // Boxed, so that an answer from memory does not carry their large futures.
        match binding_id {
            Some(_) => Box::pin(self.poll_record::<Binding>(caller, key, token)).await,
            None => Box::pin(self.poll_record::<Instance>(caller, key, token)).await,
        }
    }

    async fn poll_record<T: Subject>(
        &self,
        caller: &Caller,
        key: String,
        token: Option<&str>,
    ) -> Result<LastOperation, Refusal> {
        let (read_at, stored) = (Instant::now(), self.records.get::<T>(&key).await?);
        let Some(record) =
            stored.map(|stored| stored.value).filter(|record| caller.account.sees_records_of(&record.owner))
        else {
            if let Some(token) = token.filter(|token| is_delete_token(token))
                && let Some(report) = self.records.parting_report(&key, token).await?
            {
                return Ok(report);
            }
            let was_deleted = match token {
                Some(token) => is_delete_token(token),
                None => self.records.was_removed(&key).await?,
            };
            return Err(if was_deleted {
                Refusal::Gone
            } else {
                Refusal::NotFound(format!("there is no such {}", T::NOUN))
            });
        };
        // An imported operation is polled by its bare id, and some clients send only the action.
        let is_named = |operation: &Operation, token: &str| {
            [&operation.token(), &operation.id, operation.action.name()].contains(&token)
        };
        let operation = match token {
            None => record.operations.last(),
            Some(token) => match record.operations.iter().rfind(|operation| is_named(operation, token)) {
                None => {
                    return Err(Refusal::Invalid(format!("this {} has no such operation", T::NOUN)));
                }
                found => found,
            },
        };
        let Some(operation) = operation else {
            let description = format!("the {} needed no operation", T::NOUN);
            let log = String::new();
            return Ok(LastOperation {
                state: State::Succeeded,
                description,
                instance_usable: None,
                update_repeatable: None,
                reason: None,
                noteworthy: false,
                log,
            });
        };
        self.records.lease_report(&record, operation, read_at);
        Ok(operation.report())
    }
}
