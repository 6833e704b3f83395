//! Requests about bindings.

use super::{
    Broker,
    instances::no_such_instance,
    request::{AttemptError, Committed, Request},
};
use crate::{
    Action, Caller, Refusal,
    decide::{Decision, binding as decide},
    osb::{self, Answer, BindRequest},
    record::{Binding, Instance, Record, Status, Stored, keys},
    redact::without_passwords,
};

impl Broker {
    /// Makes a binding, or the successor of one.
    pub async fn bind(
        &self,
        caller: &Caller,
        instance_id: &str,
        id: &str,
        body: &BindRequest,
        accepts_incomplete: bool,
    ) -> Result<Answer<osb::Binding>, Refusal> {
        let request = self.request(caller, Action::Bind, instance_id, Some(id), accepts_incomplete);
        let committed = request.settle(|| self.try_bind(&request, id, body)).await?;
        Ok(match self.answer(&request, committed).await? {
            Answer::Created(record) => Answer::Created(self.show(record, false).await?),
            Answer::Done(record) => Answer::Done(self.show(record, false).await?),
            Answer::Accepted(token) => Answer::Accepted(token),
        })
    }

    async fn try_bind(
        &self,
        request: &Request<'_>,
        id: &str,
        body: &BindRequest,
    ) -> Result<Committed<Binding>, AttemptError> {
        let Request { caller, instance_id, .. } = *request;
        let (instance_key, key) = (keys::instance(instance_id), keys::binding(instance_id, id));
        let (instance, existing) =
            tokio::try_join!(self.visible::<Instance>(caller, &instance_key), self.records.get::<Binding>(&key))?;
        let instance = instance.ok_or_else(|| Refusal::Invalid(no_such_instance()))?.value;
        let service = self.records.service(&instance.subject.setup.service).await?;
        self.permit(caller, Action::Bind, &instance, &service).await?;
        // An earlier instance of this id may have left it, and the sweep comes only once an hour.
        let is_orphan = |old: &&Stored<Binding>| old.value.subject.instance_uid != instance.subject.uid;
        if let Some(orphan) = existing.as_ref().filter(is_orphan) {
            let is_current = |now: Stored<Instance>| now.value.subject.uid == instance.subject.uid;
            if orphan.value.is_unfinished() {
                return Err(Refusal::Concurrency("an earlier binding with this id is being removed".to_owned()).into());
            } else if self.records.get(&instance_key).await?.is_some_and(is_current) {
                self.records.delete_with_state(orphan).await?;
            }
            return Err(AttemptError::Raced);
        }
        let predecessor = match &body.predecessor_binding_id {
            Some(id) => self.records.get::<Binding>(&keys::binding(instance_id, id)).await?,
            None => None,
        };
        let around = decide::Surroundings {
            instance: &instance,
            service: self.engine.ruled(&service),
            existing: existing.as_ref().map(|stored| &stored.value),
            predecessor: predecessor.as_ref().map(|stored| &stored.value),
        };
        let decision = decide::bind(id, body, &around, request.operation.clone())?;
        let mut committed = self.commit(request, &service, existing, decision).await?;

        // A deprovision marks the instance and then lists bindings, so writing and then rereading
        // makes at least one side see the other. For a binding that is run, its worker rereads.
        if !committed.stored.value.subject.was_run {
            let now = self.records.get::<Instance>(&instance_key).await?.map(|stored| stored.value);
            match now.filter(|now| now.subject.uid == instance.subject.uid) {
                Some(now) if !now.is_closing() => committed.stored.value.subject.credentials = now.subject.credentials,
                now => {
                    // One that an earlier request made may have been acknowledged, and then it stops the deprovision.
                    if committed.is_new || now.is_none() {
                        self.records.delete(&committed.stored).await?;
                    }
                    return Err(Refusal::Concurrency("this instance is being deleted".to_owned()).into());
                }
            }
        }
        Ok(committed)
    }

    /// Removes a binding.
    pub async fn unbind(
        &self,
        caller: &Caller,
        instance_id: &str,
        id: &str,
        accepts_incomplete: bool,
    ) -> Result<Answer<()>, Refusal> {
        let request = self.request(caller, Action::Unbind, instance_id, Some(id), accepts_incomplete);
        let committed = request.settle(|| self.try_unbind(&request, id)).await?;
        Ok(self.answer(&request, committed).await?.map(drop))
    }

    async fn try_unbind(&self, request: &Request<'_>, id: &str) -> Result<Committed<Binding>, AttemptError> {
        let (instance, stored) =
            self.visible_binding(request.caller, request.instance_id, id).await?.ok_or(Refusal::Gone)?;
        let service = self.records.service(&instance.subject.setup.service).await?;
        self.permit(request.caller, Action::Unbind, &stored.value, &service).await?;
        if !stored.value.subject.was_run {
            self.records.delete(&stored).await?;
            return Ok(Committed::without_operation(stored));
        }
        let decision = match stored.value.operation(&request.operation.id) {
            Some(ours) => Decision::Join(ours.id.clone()),
            None => decide::unbind(&stored.value, &instance, self.engine.ruled(&service), request.operation.clone())?,
        };
        self.commit(request, &service, Some(stored), decision).await
    }

    /// Fetches a binding as it is in the store now.
    pub async fn binding(&self, caller: &Caller, instance_id: &str, id: &str) -> Result<osb::Binding, Refusal> {
        match self.visible_binding(caller, instance_id, id).await? {
            Some((_, stored)) if stored.value.status == Status::Ready => self.show(stored.value, true).await,
            Some(_) => Err(Refusal::NotFound("this binding is not made".to_owned())),
            None => Err(Refusal::NotFound("there is no such binding".to_owned())),
        }
    }

    pub(super) async fn visible_binding(
        &self,
        caller: &Caller,
        instance_id: &str,
        id: &str,
    ) -> Result<Option<(Record<Instance>, Stored<Binding>)>, Refusal> {
        let (instance_key, key) = (keys::instance(instance_id), keys::binding(instance_id, id));
        let (instance, binding) =
            tokio::try_join!(self.visible::<Instance>(caller, &instance_key), self.visible::<Binding>(caller, &key))?;
        let both = instance.map(|stored| stored.value).zip(binding);
        Ok(both.filter(|(instance, binding)| instance.subject.uid == binding.value.subject.instance_uid))
    }

    /// Shared credentials are read from the instance each time, so an update never leaves them stale.
    async fn show(&self, record: Record<Binding>, with_parameters: bool) -> Result<osb::Binding, Refusal> {
        let Binding {
            instance_id,
            instance_uid,
            mut credentials,
            shares_credentials,
            expiry,
            parameters,
            passwords,
            ..
        } = record.subject;
        if shares_credentials && credentials.is_none() {
            let instance = self.records.get::<Instance>(&keys::instance(&instance_id)).await?;
            let instance = instance.map(|stored| stored.value.subject).filter(|instance| instance.uid == instance_uid);
            credentials = instance.ok_or_else(|| Refusal::NotFound(no_such_instance()))?.credentials;
        }
        Ok(osb::Binding {
            credentials: credentials.unwrap_or_default(),
            metadata: expiry,
            parameters: with_parameters.then(|| without_passwords(parameters, &passwords)),
        })
    }
}
