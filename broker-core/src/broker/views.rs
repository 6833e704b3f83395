//! What may be shown of a record in any state: no password, no credential and no saved state.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use crate::{
    Action, Refusal, Service, Values,
    osb::{BindingSummary, InstanceSummary, LastOperation, OperationSummary, State},
    record::{Binding, Instance, Operation, Record, Status},
    redact::without_passwords,
};

/// An instance, as a console shows it.
#[derive(Debug, Clone)]
pub struct InstanceView {
    /// What a listing says of it.
    pub summary: InstanceSummary,
    /// The exact service that it runs, which the catalog may no longer list.
    pub service: Arc<Service>,
    /// The account that made it.
    pub owner: String,
    /// Whether its provision succeeded.
    pub is_made: bool,
    /// Its web interface, without any password that its service put in the URL.
    pub dashboard_url: Option<String>,
    /// Its parameters, without passwords.
    pub parameters: Values,
    /// Every name that any version of its service called a password, and those whose value has a secret inside.
    pub passwords: BTreeSet<String>,
    /// Its latest operations, newest first.
    pub history: Vec<OperationView>,
}

/// A binding, as a console shows it.
#[derive(Debug, Clone)]
pub struct BindingView {
    /// What a listing says of it.
    pub summary: BindingSummary,
    /// Whether its bind succeeded.
    pub is_made: bool,
    /// When it should be rotated.
    pub renew_before: Option<Timestamp>,
    /// The binding that it succeeds.
    pub predecessor: Option<String>,
    /// Its parameters, without passwords.
    pub parameters: Values,
    /// Its latest operations, newest first.
    pub history: Vec<OperationView>,
}

/// One operation of an instance or a binding.
#[derive(Debug, Clone)]
pub struct OperationView {
    /// What it does.
    pub action: Action,
    /// The user who asked for it, or else the account.
    pub asked_by: String,
    /// When it was accepted.
    pub accepted_at: Timestamp,
    /// When its outcome was stored.
    pub ended_at: Option<Timestamp>,
    /// What a poll says of it.
    pub report: LastOperation,
}

fn history<T>(record: &Record<T>) -> Vec<OperationView> {
    let view = |operation: &Operation| OperationView {
        action: operation.action,
        asked_by: if operation.user.is_empty() { &operation.account } else { &operation.user }.clone(),
        accepted_at: operation.accepted_at,
        ended_at: operation.ending.as_ref().map(|ending| ending.at),
        report: operation.report(),
    };
    record.operations.iter().rev().map(view).collect()
}

/// A record that needed no operation, or was imported without one, reports its creation.
fn last_operation<T>(record: &Record<T>, create: Action) -> OperationSummary {
    let Some(operation) = record.operations.last() else {
        let state = if record.status == Status::Ready { State::Succeeded } else { State::Failed };
        return OperationSummary { action: create, state, description: String::new() };
    };
    let LastOperation { state, description, .. } = operation.report();
    OperationSummary { action: operation.action, state, description }
}

impl InstanceView {
    pub(super) fn new(record: Record<Instance>, service: Arc<Service>) -> Result<Self, Refusal> {
        let (history, last_operation) = (history(&record), last_operation(&record, Action::Provision));
        let (dashboard_url, mut setup) = (record.subject.shown_dashboard(), record.subject.setup);
        let parameters = without_passwords(setup.parameters.clone(), &setup.passwords);
        setup.passwords.extend(setup.parameters.keys().filter(|name| !parameters.contains_key(*name)).cloned());
        let from_context = |key| setup.context.text(key).filter(|text| !text.is_empty()).map(str::to_owned);
        let summary = InstanceSummary {
            id: record.id,
            service_id: service.offering.id.clone(),
            maintenance_info: service.plan(&setup.plan_id)?.maintenance_info.clone(),
            plan_id: setup.plan_id,
            namespace: (!record.target.dedicated).then_some(record.target.namespace),
            platform: from_context("platform"),
            name: from_context("instance_name"),
            created_at: record.created_at,
            last_operation,
        };
        Ok(Self {
            summary,
            service,
            owner: record.owner,
            is_made: record.status == Status::Ready,
            dashboard_url,
            parameters,
            passwords: setup.passwords,
            history,
        })
    }
}

impl BindingView {
    pub(super) fn new(record: Record<Binding>) -> Self {
        let (history, last_operation) = (history(&record), last_operation(&record, Action::Bind));
        let Binding { expiry, predecessor, parameters, passwords, .. } = record.subject;
        let Record { id, created_at, status, .. } = record;
        Self {
            summary: BindingSummary { id, created_at, expires_at: expiry.expires_at, last_operation },
            is_made: status == Status::Ready,
            renew_before: expiry.renew_before,
            predecessor,
            parameters: without_passwords(parameters, &passwords),
            history,
        }
    }
}
