//! Provision, update and deprovision.

use format_names::is_dns_label;

use super::{Decision, busy, check_id, parameters::Update, repeat_create, text};
use crate::{
    Account, Action, Refusal, Target, Values,
    osb::{FieldError, MaintenanceInfo, Plan, ProvisionRequest, UpdateRequest},
    record::{Binding, Instance, Operation, Record, SavedState, Setup, Status},
    rules::RuledService,
};

/// The namespace that a provision asks for, if any.
pub(crate) fn requested_namespace(account: &Account, context: &Values) -> Result<Option<String>, Refusal> {
    let refuse = |description: &str| {
        let path = ["context", "namespace"].map(str::to_owned).into();
        Err(Refusal::InvalidFields(FieldError { path, description: description.to_owned() }.into()))
    };
    match (context.get("namespace").filter(|name| !name.is_null()), account.namespaces.as_deref()) {
        (Some(name), _) => match name.as_str().filter(|name| is_dns_label(name)) {
            Some(name) => Ok(Some(name.to_owned())),
            None => refuse("context.namespace is not the name of a namespace"),
        },
        (None, None) => Ok(None),
        (None, Some([only])) if is_dns_label(only) => Ok(Some(only.clone())),
        (None, Some(_)) => refuse("this account must name a namespace in context.namespace"),
    }
}

/// Decides a provision of an id that is not in use.
pub(crate) fn provision(
    id: &str,
    request: &ProvisionRequest,
    namespace: Option<String>,
    service: RuledService,
    operation: Operation,
) -> Result<Record<Instance>, Refusal> {
    check_id("instance", id)?;
    if request.organization_guid.is_empty() || request.space_guid.is_empty() {
        return Err(Refusal::Invalid("organization_guid and space_guid must not be empty".to_owned()));
    }
    let plan = service.plan(&request.plan_id)?;
    check_version(plan, request.maintenance_info.as_ref())?;
    text::check_inert(service, "the instance id", id)?;
    text::check_inert(service, "the user name", &operation.user)?;
    text::check_size("context", &request.context)?;
    let setup = Setup {
        service: service.digest(),
        plan_id: plan.id.clone(),
        parameters: text::admit(service, plan.create_schema(), &request.parameters)?,
        passwords: service.passwords.clone(),
        context: request.context.clone(),
    };
    service.rules.check_parameters(&service, plan, &setup.parameters)?;
    let uid = operation.id.clone();
    Ok(Record {
        id: id.to_owned(),
        owner: operation.account.clone(),
        creator: operation.account.clone(),
        created_at: Some(operation.accepted_at),
        status: Status::Creating,
        kind: service.kind.clone(),
        target: Target { dedicated: namespace.is_none(), namespace: namespace.unwrap_or(format!("chandler-{uid}")) },
        subject: Instance {
            uid,
            setup,
            credentials: None,
            dashboard_url: None,
            state: SavedState::default(),
            merged: vec![],
        },
        operations: vec![operation],
    })
}

/// Decides a provision of an id that is in use. Who asks is no part of the comparison.
pub(crate) fn provision_again(
    record: &Record<Instance>,
    service: RuledService,
    request: &ProvisionRequest,
    namespace: Option<&str>,
) -> Result<Decision<Instance>, Refusal> {
    let setup = &record.subject.setup;
    let defaults = service.plan(&setup.plan_id)?.create_schema().defaults()?;
    let differences = [
        ("service", service.offering.id != request.service_id),
        ("plan", setup.plan_id != request.plan_id),
        ("namespace", namespace != Some(record.target.namespace.as_str()).filter(|_| !record.target.dedicated)),
        ("set of parameters", !text::is_repeat(defaults, &request.parameters, &setup.parameters)),
    ];
    match differences.iter().find(|(_, differs)| *differs) {
        Some((what, _)) => Err(Refusal::Conflict(format!("an instance with this id exists with another {what}"))),
        None => repeat_create(record),
    }
}

fn check_version(plan: &Plan, asked: Option<&MaintenanceInfo>) -> Result<(), Refusal> {
    match asked {
        Some(asked) if plan.maintenance_info.as_ref().is_none_or(|offered| offered.version != asked.version) => {
            Err(Refusal::MaintenanceInfoConflict)
        }
        _ => Ok(()),
    }
}

/// Decides an update. `own` is the service that the instance has, and `listed` the catalog's.
pub(crate) fn update(
    record: &Record<Instance>,
    own: RuledService,
    listed: Option<RuledService>,
    request: &UpdateRequest,
    mut operation: Operation,
) -> Result<Decision<Instance>, Refusal> {
    if request.service_id != own.offering.id {
        return Err(Refusal::Invalid("service_id is not this instance's service".to_owned()));
    }
    let old = &record.subject.setup;
    let (service, plan) = destination(old, own, listed, request)?;
    text::check_inert(service, "the user name", &operation.user)?;
    text::check_size("context", &request.context)?;
    let digest = if request.maintenance_info.is_some() { service.digest() } else { old.service.clone() };
    let update = Update { from: own.plan(&old.plan_id)?, service, to: plan, stored: &old.parameters };
    // A newer version may be the only one that can remove what a broken one made, and it may be unable to update that.
    let asks_for_no_more = update.changes(&request.parameters)?.is_empty()
        && (plan.id == old.plan_id || service.plan(&old.plan_id).is_err());
    let mends_removal = digest != old.service
        && service.rules.deletes_without_update(&|path| record.subject.state.has_inline(path))
        && (record.status == Status::Failed || (record.has_failed(Action::Deprovision) && asks_for_no_more));
    let moves = digest != old.service || plan.id != old.plan_id;
    let new = Setup {
        service: digest,
        plan_id: plan.id.clone(),
        parameters: match moves && !mends_removal {
            true => update.moved(&request.parameters)?,
            false => update.in_place(&request.parameters)?,
        },
        passwords: &old.passwords | &service.passwords,
        context: if request.context.is_empty() { &old.context } else { &request.context }.clone(),
    };
    if !own.evaluates_templates {
        text::check_inert(service, "the instance id", &record.id)?;
        text::check_inert_values(service, &new.parameters, &plan.create_schema().defaults()?)?;
    }
    let same_work =
        |a: &Setup, b: &Setup| (&a.service, &a.plan_id, &a.parameters) == (&b.service, &b.plan_id, &b.parameters);
    if let Some(pending) = record.pending() {
        return match &pending.change {
            Some(change) if same_work(change, &new) => Ok(Decision::Join(pending.id.clone())),
            _ => Err(busy::<Instance>(pending)),
        };
    }
    // After a failed update nobody knows which values are in effect, so even the stored ones are applied.
    // After a failed deprovision, the version may have been moved with no run.
    let is_settled = !(record.has_failed(Action::Update)
        || (record.has_failed(Action::Deprovision) && request.maintenance_info.is_some()));
    let mut record = record.clone();
    match record.status {
        _ if mends_removal => record.subject.setup = new,
        Status::Failed if new.service == old.service && request.maintenance_info.is_some() && asks_for_no_more => {
            return Ok(Decision::Unchanged);
        }
        Status::Failed => {
            return Err(Refusal::Unprocessable("the provision failed; deprovision this instance".to_owned()));
        }
        _ if is_settled && new == *old => return Ok(Decision::Unchanged),
        _ if is_settled && same_work(old, &new) => record.subject.setup = new,
        _ => {
            service.rules.check_parameters(&service, plan, &new.parameters)?;
            operation.change = Some(new);
            record.push(operation);
        }
    }
    Ok(Decision::Write(record.into()))
}

/// The service and plan that an update leads to. Only `maintenance_info` changes the service.
fn destination<'a>(
    old: &Setup,
    own: RuledService<'a>,
    listed: Option<RuledService<'a>>,
    request: &UpdateRequest,
) -> Result<(RuledService<'a>, &'a Plan), Refusal> {
    let plan_id = request.plan_id.as_deref().unwrap_or(&old.plan_id);
    let service = match &request.maintenance_info {
        Some(_) => listed.filter(|listed| listed.kind == own.kind).ok_or(Refusal::MaintenanceInfoConflict)?,
        None => own,
    };
    let plan = service.service.plan(plan_id).map_err(|unknown| match listed {
        Some(listed) if listed.plan(plan_id).is_ok() => {
            Refusal::Unprocessable("that plan needs a newer version; send its maintenance_info too".to_owned())
        }
        _ => unknown,
    })?;
    check_version(plan, request.maintenance_info.as_ref())?;
    if plan.id != old.plan_id {
        let from = service.plan(&old.plan_id).or_else(|_| own.plan(&old.plan_id))?;
        let movable = from.plan_updateable.unwrap_or(service.offering.plan_updateable);
        if !movable || !(from.updates_to.is_empty() || from.updates_to.contains(&plan.name)) {
            return Err(Refusal::Unprocessable(format!("plan {} cannot change to plan {}", from.name, plan.name)));
        }
    }
    Ok((service, plan))
}

/// Decides a deprovision. Bindings go first, so that no application loses its database by surprise.
pub(crate) fn deprovision<'a>(
    record: &Record<Instance>,
    service: RuledService,
    bindings: impl Iterator<Item = &'a Record<Binding>>,
    operation: Operation,
) -> Result<Decision<Instance>, Refusal> {
    text::check_inert(service, "the user name", &operation.user)?;
    let is_in_the_way = |binding: &&Record<Binding>| binding.is_live_on(record) || binding.pending().is_some();
    let live: Vec<_> = bindings.filter(is_in_the_way).collect();
    if record.is_closing() || live.is_empty() {
        return super::delete(record, operation);
    }
    if live.iter().all(|binding| binding.pending().is_some()) {
        return Err(Refusal::Concurrency("a binding of this instance is being made or removed".to_owned()));
    }
    Err(Refusal::Unprocessable(bindings_remain(live.len())))
}

pub(crate) fn bindings_remain(count: usize) -> String {
    format!("this instance still has {count} binding{}; unbind first", if count == 1 { "" } else { "s" })
}
