//! Bind, rotate and unbind.

use super::{Decision, busy, check_id, repeat_create, text};
use crate::{
    Refusal,
    osb::{BindRequest, Expiry},
    record::{Binding, Instance, Operation, Record, SavedState, Status},
    rules::RuledService,
};

/// The stored records that a bind depends on.
pub(crate) struct Surroundings<'a> {
    pub(crate) instance: &'a Record<Instance>,
    pub(crate) service: RuledService<'a>,
    pub(crate) existing: Option<&'a Record<Binding>>,
    pub(crate) predecessor: Option<&'a Record<Binding>>,
}

pub(crate) fn bind(
    id: &str,
    request: &BindRequest,
    around: &Surroundings,
    operation: Operation,
) -> Result<Decision<Binding>, Refusal> {
    let Surroundings { instance, service, .. } = *around;
    let plan = service.plan(&instance.subject.setup.plan_id)?;
    let app_guid =
        request.bind_resource.as_ref().and_then(|resource| resource.app_guid.clone()).or(request.app_guid.clone());
    if request.predecessor_binding_id.is_none() && (request.service_id.is_none() || request.plan_id.is_none()) {
        return Err(Refusal::Invalid("service_id and plan_id are required".to_owned()));
    }
    let names_this_service = request.service_id.as_ref().is_none_or(|id| *id == service.offering.id)
        && request.plan_id.as_ref().is_none_or(|id| service.plan(id).is_ok());
    if let Some(existing) = around.existing {
        let (stored, defaults) = (&existing.subject, plan.bind_schema().defaults()?);
        let same_request = request.predecessor_binding_id.is_some()
            || (stored.app_guid == app_guid && text::is_repeat(defaults, &request.parameters, &stored.parameters));
        return match names_this_service && same_request && stored.predecessor == request.predecessor_binding_id {
            true => repeat_create(existing),
            false => Err(Refusal::Conflict("a binding with this id exists with other attributes".to_owned())),
        };
    }

    check_id("binding", id)?;
    if !names_this_service {
        return Err(Refusal::Invalid("service_id or plan_id does not belong to this instance".to_owned()));
    }
    if !plan.bindable.unwrap_or(service.offering.bindable) {
        return Err(Refusal::Invalid(format!("plan {} takes no bindings", plan.name)));
    }
    if let Some(pending) = instance.pending() {
        return Err(busy::<Instance>(pending));
    }
    if instance.status != Status::Ready {
        return Err(Refusal::Unprocessable("the provision of this instance failed".to_owned()));
    }
    if service.runs_on_bind {
        text::check_inert(service, "the binding id", id)?;
        text::check_inert(service, "the user name", &operation.user)?;
    } else if instance.subject.credentials.as_ref().is_none_or(|credentials| credentials.is_empty()) {
        return Err(Refusal::Unprocessable("this instance has no credentials for a binding to show".to_owned()));
    }
    let (parameters, app_guid) = match request.predecessor_binding_id {
        None => (text::admit(service, plan.bind_schema(), &request.parameters)?, app_guid),
        Some(_) if !plan.binding_rotatable => {
            return Err(Refusal::Invalid(format!("the bindings of plan {} cannot be rotated", plan.name)));
        }
        Some(_) => {
            let predecessor = check_predecessor(around, request, &operation)?;
            (predecessor.parameters.clone(), predecessor.app_guid.clone())
        }
    };
    let subject = Binding {
        instance_id: instance.id.clone(),
        instance_uid: instance.subject.uid.clone(),
        parameters,
        passwords: instance.subject.setup.passwords.clone(),
        app_guid,
        predecessor: request.predecessor_binding_id.clone(),
        was_run: service.runs_on_bind,
        credentials: None,
        shares_credentials: !service.runs_on_bind,
        expiry: Expiry::default(),
        state: SavedState::default(),
    };
    Ok(Decision::Write(Box::new(Record {
        id: id.to_owned(),
        owner: instance.owner.clone(),
        creator: operation.account.clone(),
        created_at: Some(operation.accepted_at),
        status: if service.runs_on_bind { Status::Creating } else { Status::Ready },
        kind: instance.kind.clone(),
        target: instance.target.clone(),
        subject,
        operations: Vec::from_iter(service.runs_on_bind.then_some(operation)),
    })))
}

fn check_predecessor<'a>(
    around: &Surroundings<'a>,
    request: &BindRequest,
    operation: &Operation,
) -> Result<&'a Binding, Refusal> {
    let usable = |binding: &&Record<Binding>| binding.is_live_on(around.instance) && binding.pending().is_none();
    let Some(Record { subject: predecessor, .. }) = around.predecessor.filter(usable) else {
        return Err(Refusal::Invalid("predecessor_binding_id is no finished binding of this instance".to_owned()));
    };
    if predecessor.expiry.expires_at.is_some_and(|end| end <= operation.accepted_at) {
        return Err(Refusal::Invalid("the predecessor has expired; make a new binding".to_owned()));
    }
    if request.parameters.iter().any(|(name, value)| predecessor.parameters.get(name) != Some(value)) {
        return Err(Refusal::Invalid("a rotation keeps its predecessor's parameters".to_owned()));
    }
    Ok(predecessor)
}

/// Decides the removal of a binding that a runner made.
pub(crate) fn unbind(
    record: &Record<Binding>,
    instance: &Record<Instance>,
    service: RuledService,
    operation: Operation,
) -> Result<Decision<Binding>, Refusal> {
    if instance.is_closing() && !record.is_closing() {
        return Err(Refusal::Concurrency("this instance is being deleted".to_owned()));
    }
    text::check_inert(service, "the user name", &operation.user)?;
    super::delete(record, operation)
}
