//! Requests about instances.

use super::{
    Broker,
    request::{AttemptError, Committed, Request},
};
use crate::{
    Action, Caller, Refusal,
    decide::{Decision, instance as decide},
    osb::{self, Answer, ProvisionRequest, UpdateRequest},
    record::{Instance, Status, keys},
    redact::without_passwords,
};

pub(super) fn no_such_instance() -> String {
    "there is no such instance".to_owned()
}

impl Broker {
    /// Makes an instance. The answer holds its dashboard URL.
    pub async fn provision(
        &self,
        caller: &Caller,
        id: &str,
        body: &ProvisionRequest,
        accepts_incomplete: bool,
    ) -> Result<Answer<Option<String>>, Refusal> {
        let request = self.request(caller, Action::Provision, id, None, accepts_incomplete);
        let committed = request.settle(|| self.try_provision(&request, body)).await?;
        Ok(self.answer(&request, committed).await?.map(|record| record.subject.shown_dashboard()))
    }

    async fn try_provision(
        &self,
        request: &Request<'_>,
        body: &ProvisionRequest,
    ) -> Result<Committed<Instance>, AttemptError> {
        let Request { caller, instance_id: id, .. } = *request;
        let namespace = decide::requested_namespace(&caller.account, &body.context)?;
        if let Some(stored) = self.records.get::<Instance>(&keys::instance(id)).await? {
            if !caller.account.sees_records_of(&stored.value.owner) {
                return Err(Refusal::Conflict("this instance id is taken".to_owned()).into());
            }
            let service = self.records.service(&stored.value.subject.setup.service).await?;
            // First, so that a comparison cannot be used to guess another user's parameters.
            self.permit(caller, Action::Provision, &stored.value, &service).await?;
            let decision =
                decide::provision_again(&stored.value, self.engine.ruled(&service), body, namespace.as_deref())?;
            return self.commit(request, &service, Some(stored), decision).await;
        }
        let service = self.catalog.service(&caller.account, &body.service_id).await?;
        let service =
            service.ok_or_else(|| Refusal::Invalid(format!("no service has the id {:?}", body.service_id)))?;
        let record = decide::provision(id, body, namespace, self.engine.ruled(&service), request.operation.clone())?;
        self.permit(caller, Action::Provision, &record, &service).await?;
        self.records.keep_service(&record.subject.setup.service, &service).await?;
        self.commit(request, &service, None, Decision::Write(record.into())).await
    }

    /// Changes an instance.
    pub async fn update(
        &self,
        caller: &Caller,
        id: &str,
        body: &UpdateRequest,
        accepts_incomplete: bool,
    ) -> Result<Answer<osb::Updated>, Refusal> {
        let request = self.request(caller, Action::Update, id, None, accepts_incomplete);
        let committed = request.settle(|| self.try_update(&request, body)).await?;
        let ran = committed.operation.is_some();
        Ok(self.answer(&request, committed).await?.map(|record| {
            let awaits_removal = record.status == Status::Failed || record.has_failed(Action::Deprovision);
            let why = match awaits_removal && body.maintenance_info.is_some() {
                true => "nothing was run; the next deprovision uses the new version",
                false => "nothing was run; the instance already has this version, plan and parameters",
            };
            osb::Updated {
                dashboard_url: record.subject.shown_dashboard(),
                ran,
                description: (!ran).then(|| why.into()),
            }
        }))
    }

    async fn try_update(
        &self,
        request: &Request<'_>,
        body: &UpdateRequest,
    ) -> Result<Committed<Instance>, AttemptError> {
        let Request { caller, instance_id: id, .. } = *request;
        let stored = self.visible::<Instance>(caller, &keys::instance(id)).await?;
        let stored = stored.ok_or_else(|| Refusal::Invalid(no_such_instance()))?;
        let own = self.records.service(&stored.value.subject.setup.service).await?;
        self.permit(caller, Action::Update, &stored.value, &own).await?;
        let listed = match body.maintenance_info {
            Some(_) => self.catalog.service(&caller.account, &own.offering.id).await?,
            None => self.catalog.listed(&caller.account, &own.offering.id).ok().flatten(),
        };
        let decision = match stored.value.operation(&request.operation.id) {
            Some(ours) => Decision::Join(ours.id.clone()),
            None => decide::update(
                &stored.value,
                self.engine.ruled(&own),
                listed.as_deref().map(|it| self.engine.ruled(it)),
                body,
                request.operation.clone(),
            )?,
        };
        if let Some(listed) = listed.filter(|_| body.maintenance_info.is_some()) {
            self.records.keep_service(&listed.digest(), &listed).await?;
        }
        self.commit(request, &own, Some(stored), decision).await
    }

    /// Removes an instance that has no bindings.
    pub async fn deprovision(
        &self,
        caller: &Caller,
        id: &str,
        accepts_incomplete: bool,
    ) -> Result<Answer<()>, Refusal> {
        let request = self.request(caller, Action::Deprovision, id, None, accepts_incomplete);
        let committed = request.settle(|| self.try_deprovision(&request)).await?;
        Ok(self.answer(&request, committed).await?.map(drop))
    }

    async fn try_deprovision(&self, request: &Request<'_>) -> Result<Committed<Instance>, AttemptError> {
        let Request { caller, instance_id: id, .. } = *request;
        let stored = self.visible::<Instance>(caller, &keys::instance(id)).await?.ok_or(Refusal::Gone)?;
        let service = self.records.service(&stored.value.subject.setup.service).await?;
        self.permit(caller, Action::Deprovision, &stored.value, &service).await?;
        let bindings = self.records.bindings_of(id).await?;
        let bindings = bindings.iter().map(|binding| &binding.value);
        let decision = match stored.value.operation(&request.operation.id) {
            Some(ours) => Decision::Join(ours.id.clone()),
            None => {
                decide::deprovision(&stored.value, self.engine.ruled(&service), bindings, request.operation.clone())?
            }
        };
        self.commit(request, &service, Some(stored), decision).await
    }

    /// Fetches an instance as it is in the store now.
    pub async fn instance(&self, caller: &Caller, id: &str) -> Result<osb::Instance, Refusal> {
        let record = self.known_instance(caller, id).await?;
        if record.status != Status::Ready {
            return Err(Refusal::NotFound("this instance is not provisioned".to_owned()));
        }
        if record.pending().is_some_and(|operation| operation.action == Action::Update) {
            return Err(Refusal::Concurrency("this instance is being updated".to_owned()));
        }
        let (dashboard_url, setup) = (record.subject.shown_dashboard(), record.subject.setup);
        let service = self.records.service(&setup.service).await?;
        Ok(osb::Instance {
            service_id: service.offering.id.clone(),
            maintenance_info: service.plan(&setup.plan_id)?.maintenance_info.clone(),
            plan_id: setup.plan_id,
            dashboard_url,
            parameters: without_passwords(setup.parameters, &setup.passwords),
        })
    }
}
