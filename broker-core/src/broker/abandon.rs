//! Giving up on an instance or a binding whose delete cannot work.

use super::{
    Broker,
    request::{AttemptError, Committed, Request},
};
use crate::{
    Action, Caller, Refusal,
    engine::Driven,
    record::{Instance, Stored, keys},
};

const MAX_REASON_BYTES: usize = 1000;

impl Broker {
    /// Forgets a binding, or an instance with its bindings, and runs nothing. What they made stays.
    ///
    /// Runs that are under way are asked to stop, and until they have it is refused with [`Refusal::Concurrency`].
    pub async fn abandon(
        &self,
        caller: &Caller,
        instance_id: &str,
        binding_id: Option<&str>,
        reason: &str,
    ) -> Result<(), Refusal> {
        if reason.trim().is_empty() {
            return Err(Refusal::Invalid("abandoning needs a reason, for the audit log".to_owned()));
        }
        let action = if binding_id.is_some() { Action::Unbind } else { Action::Deprovision };
        let abandons_because = Some(&reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]);
        let request = Request { abandons_because, ..self.request(caller, action, instance_id, binding_id, false) };
        match binding_id {
            Some(id) => request.settle(|| self.try_abandon_binding(&request, id)).await.map(drop),
            None => request.settle(|| self.try_abandon_instance(&request)).await.map(drop),
        }
    }

    async fn try_abandon_binding(
        &self,
        request: &Request<'_>,
        id: &str,
    ) -> Result<Committed<crate::record::Binding>, AttemptError> {
        let Request { caller, instance_id, .. } = *request;
        let (instance, stored) = self.visible_binding(caller, instance_id, id).await?.ok_or(Refusal::Gone)?;
        let service = self.records.service(&instance.subject.setup.service).await?;
        self.permit(caller, Action::Unbind, &stored.value, &service).await?;
        if self.halt(&stored).await? {
            return Err(being_stopped());
        }
        self.records.delete_with_state(&stored).await?;
        Ok(Committed::without_operation(stored))
    }

    async fn try_abandon_instance(&self, request: &Request<'_>) -> Result<Committed<Instance>, AttemptError> {
        let Request { caller, instance_id: id, .. } = *request;
        let stored = self.visible::<Instance>(caller, &keys::instance(id)).await?.ok_or(Refusal::Gone)?;
        let service = self.records.service(&stored.value.subject.setup.service).await?;
        self.permit(caller, Action::Deprovision, &stored.value, &service).await?;
        let (bindings, mut is_busy) = (self.records.bindings_of(id).await?, self.halt(&stored).await?);
        for binding in &bindings {
            is_busy |= self.halt(binding).await?;
        }
        if is_busy {
            return Err(being_stopped());
        }
        for binding in &bindings {
            self.records.delete_with_state(binding).await?;
        }
        self.records.delete_with_state(&stored).await?;
        Ok(Committed::without_operation(stored))
    }

    /// Asks a record's runs to stop. Returns whether any is still running or being cleaned up.
    async fn halt<T: Driven>(&self, stored: &Stored<T>) -> Result<bool, AttemptError> {
        let mut record = stored.value.clone();
        let running = record.operations.iter_mut().filter(|operation| operation.ending.is_none() && !operation.halt);
        if running.map(|operation| operation.halt = true).count() > 0 {
            self.engine.adopt(&self.records.put_uncrowded(record, Some(stored)).await?.value);
        }
        Ok(stored.value.is_unfinished())
    }
}

fn being_stopped() -> AttemptError {
    Refusal::Concurrency("a run is being stopped; try again shortly".to_owned()).into()
}
