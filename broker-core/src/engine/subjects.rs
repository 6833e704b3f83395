//! Where driving an instance differs from driving a binding.

use async_trait::async_trait;

use super::{
    journal::Held,
    outcome::{Verdict, after_refusal},
};
use crate::{
    Action, Failure, Fault, Job, JobBinding, Results, StateChanges, StateFiles, Values,
    decide::instance::bindings_remain,
    osb::FailureReason,
    record::{Binding, Instance, Operation, Record, Records, Setup, Stored, Subject, keys},
    store::StoreError,
};

const REMEMBERED_MERGES: usize = 256;

pub(crate) enum Prepared {
    /// Run, in this instance.
    Run(Box<Stored<Instance>>),
    /// Look again when a key with this prefix changes.
    Wait(String),
    Refuse(String),
}

#[async_trait]
pub(crate) trait Driven: Subject {
    const IS_INSTANCE: bool;

    async fn prepare(records: &Records, stored: &Stored<Self>, operation: &Operation) -> Result<Prepared, Fault>;

    /// The binding of a job, or why the job cannot run.
    async fn job_binding(
        records: &Records,
        stored: &Stored<Self>,
        instance: &Instance,
    ) -> Result<Result<Option<JobBinding>, String>, Fault>;

    /// Judges an outcome by other records, and saves the part of it that lives in one.
    async fn review(
        held: &Held<Self>,
        record: &Record<Self>,
        operation: &Operation,
        verdict: &mut Verdict,
    ) -> Result<(), Fault>;

    /// The changes to the state that this record holds.
    fn own_state(results: &Results) -> &StateChanges;

    /// Takes in what a run returned, but for its state.
    fn absorb(&mut self, change: Option<Setup>, results: &Results);

    /// Removes the records that go with this one. Returns the prefix of those that are still at work.
    async fn remove_dependants(_: &Records, _: &Record<Self>) -> Result<Option<String>, Fault> {
        Ok(None)
    }
}

async fn state_of<T: Subject>(records: &Records, stored: &Stored<T>) -> Result<Result<StateFiles, String>, Fault> {
    let loaded = records.load_state(stored.clone()).await?;
    Ok(loaded.map_or_else(|| Err(format!("the {} is gone", T::NOUN)), |(_, files)| files))
}

/// The job of an operation, or why it cannot run. A run never starts without its state.
pub(super) async fn job<T: Driven>(
    records: &Records,
    stored: &Stored<T>,
    instance: &Stored<Instance>,
    operation: &Operation,
) -> Result<Result<Job, String>, Fault> {
    let Record { id, target, subject, .. } = &instance.value;
    let setup = operation.change.as_ref().unwrap_or(&subject.setup);
    let service = records.service(&setup.service).await?;
    let (state, binding) = match (state_of(records, instance).await?, T::job_binding(records, stored, subject).await?) {
        (Ok(state), Ok(binding)) => (state, binding),
        (Err(cause), _) | (_, Err(cause)) => return Ok(Err(format!("{cause}; restore a backup, or abandon it"))),
    };
    Ok(Ok(Job {
        operation: operation.id.clone(),
        action: operation.action,
        plan: service.plan(&setup.plan_id).map_err(|refusal| Fault::new(refusal.to_string()))?.clone(),
        service,
        instance_id: id.clone(),
        target: target.clone(),
        context: setup.context.clone(),
        user: operation.user.clone(),
        parameters: setup.parameters.clone(),
        credentials: subject.credentials.clone(),
        state,
        binding,
        checkpoint: operation.checkpoint.clone(),
    }))
}

#[async_trait]
impl Driven for Instance {
    const IS_INSTANCE: bool = true;

    async fn prepare(records: &Records, stored: &Stored<Self>, operation: &Operation) -> Result<Prepared, Fault> {
        let record = &stored.value;
        // The record now says that it is closing, so this listing sees every binding that could stay.
        if operation.action.deletes() && operation.checkpoint.is_none() {
            let bindings = records.bindings_of(&record.id).await?;
            if bindings.iter().any(|binding| binding.value.is_unfinished()) {
                return Ok(Prepared::Wait(keys::bindings_of(&record.id)));
            }
            if let live @ 1.. = bindings.iter().filter(|binding| binding.value.is_live_on(record)).count() {
                return Ok(Prepared::Refuse(bindings_remain(live)));
            }
        }
        Ok(Prepared::Run(stored.clone().into()))
    }

    async fn job_binding(_: &Records, _: &Stored<Self>, _: &Self) -> Result<Result<Option<JobBinding>, String>, Fault> {
        Ok(Ok(None))
    }

    /// A service that has no update can still move to the version that mends its unbind.
    async fn review(
        held: &Held<Self>,
        record: &Record<Self>,
        operation: &Operation,
        verdict: &mut Verdict,
    ) -> Result<(), Fault> {
        let old = &record.subject.setup;
        let changes_only_version = |new: &Setup| new.plan_id == old.plan_id && new.parameters == old.parameters;
        if verdict.failure.as_ref().is_some_and(|failure| failure.reason == Some(FailureReason::NotImplemented))
            && operation.change.as_ref().is_some_and(changes_only_version)
            && held.engine.records.bindings_of(&record.id).await?.iter().any(|it| it.value.has_failed(Action::Unbind))
        {
            verdict.failure = None;
            verdict.remark = Some("the service has no update; the next unbind uses the new version".to_owned());
        }
        Ok(())
    }

    fn own_state(results: &Results) -> &StateChanges {
        &results.state
    }

    fn absorb(&mut self, change: Option<Setup>, results: &Results) {
        if let Some(setup) = change {
            self.setup = setup;
        }
        let keeps_old = |new: &Values| new.is_empty() && self.credentials.is_some();
        self.credentials = results.credentials.clone().filter(|new| !keeps_old(new)).or(self.credentials.take());
        self.dashboard_url = results.dashboard_url.clone().or(self.dashboard_url.take());
    }

    async fn remove_dependants(records: &Records, record: &Record<Self>) -> Result<Option<String>, Fault> {
        let mut busy = None;
        for binding in records.bindings_of(&record.id).await? {
            match binding.value.is_unfinished() {
                true => busy = Some(keys::bindings_of(&record.id)),
                false => records.delete_with_state(&binding).await?,
            }
        }
        Ok(busy)
    }
}

async fn instance_of(records: &Records, binding: &Binding) -> Result<Option<Stored<Instance>>, Fault> {
    let instance = records.get::<Instance>(&keys::instance(&binding.instance_id)).await?;
    Ok(instance.filter(|instance| instance.value.subject.uid == binding.instance_uid))
}

/// Why a bind that ran well gives its user nothing, if it does.
async fn uselessness(records: &Records, binding: &Binding, results: &Results) -> Result<Option<Failure>, Fault> {
    if !results.shares_credentials && binding.predecessor.is_none() {
        return Ok(None);
    }
    let shared = instance_of(records, binding).await?.and_then(|instance| instance.value.subject.credentials);
    let effective = |shares: bool, own: &Option<Values>| {
        own.clone().or(shared.clone().filter(|_| shares)).filter(|values| !values.is_empty())
    };
    let Some(new) = effective(results.shares_credentials, &results.credentials) else {
        return Ok(Some(Failure::new("the service returned no credentials")));
    };
    let Some(id) = &binding.predecessor else { return Ok(None) };
    let old = records.get::<Binding>(&keys::binding(&binding.instance_id, id)).await?.map(|old| old.value.subject);
    let is_same = old.and_then(|old| effective(old.shares_credentials, &old.credentials)) == Some(new);
    let failure = Failure::new("it cannot be rotated: the service returned the same credentials again");
    Ok(is_same.then_some(Failure { reason: Some(FailureReason::SameCredentials), ..failure }))
}

/// Saves a binding's changes to its instance's state. The inner error names what was not kept.
async fn merge_state(held: &Held<Binding>, binding: &Binding, verdict: &Verdict) -> Result<Result<(), String>, Fault> {
    let records = &held.engine.records;
    // Runs that end together would otherwise each write the whole state, again and again.
    let _turn = held.engine.state_turns.take(&binding.instance_uid).await;
    let (mut changes, mut refusals, mut shed) = (verdict.results.state.clone(), 0, Vec::new());
    loop {
        let Some(instance) = instance_of(records, binding).await? else { return Ok(Ok(())) };
        let (instance, before) = match records.load_state(instance).await? {
            Some((instance, Ok(before))) if !instance.value.subject.merged.contains(&held.id) => (instance, before),
            Some((_, Err(cause))) => return Ok(Err(cause)),
            _ => return Ok(Ok(())),
        };
        let (mut record, mut after) = (instance.value.clone(), before.clone());
        let misfit = after.apply(&changes, verdict.state_limit()).err();
        let mistakes: Vec<_> = shed.iter().cloned().chain(misfit).collect();
        let applied = if mistakes.is_empty() { Ok(()) } else { Err(mistakes.join("; and ")) };
        if after == before || !held.is_running().await? {
            return Ok(applied);
        }
        // After a crash, one that was kept in part must fail again.
        if applied.is_ok() {
            let merged = &mut record.subject.merged;
            merged.drain(..merged.len().saturating_sub(REMEMBERED_MERGES - 1));
            merged.push(held.id.clone());
        }
        match records.put_with_state(record, &instance, &after).await {
            Ok(Ok(_)) => return Ok(applied),
            Ok(Err(fault)) => shed.extend(after_refusal(fault, &mut refusals, &mut changes).await),
            Err(StoreError::Conflict) => {}
            Err(StoreError::Fault(fault)) => return Err(fault),
        }
    }
}

#[async_trait]
impl Driven for Binding {
    const IS_INSTANCE: bool = false;

    /// This record was written before the instance is read, so it and a deprovision cannot both start.
    async fn prepare(records: &Records, stored: &Stored<Self>, operation: &Operation) -> Result<Prepared, Fault> {
        let may_run = |instance: &Stored<Instance>| operation.checkpoint.is_some() || !instance.value.is_closing();
        Ok(match instance_of(records, &stored.value.subject).await?.filter(may_run) {
            Some(instance) => Prepared::Run(instance.into()),
            None => Prepared::Refuse("the instance is being deleted".to_owned()),
        })
    }

    async fn job_binding(
        records: &Records,
        stored: &Stored<Self>,
        instance: &Instance,
    ) -> Result<Result<Option<JobBinding>, String>, Fault> {
        let binding = &stored.value.subject;
        let credentials = if binding.shares_credentials { &instance.credentials } else { &binding.credentials };
        Ok(state_of(records, stored).await?.map(|state| {
            Some(JobBinding {
                id: stored.value.id.clone(),
                parameters: binding.parameters.clone(),
                credentials: credentials.clone(),
                predecessor: binding.predecessor.clone(),
                state,
            })
        }))
    }

    async fn review(
        held: &Held<Self>,
        record: &Record<Self>,
        operation: &Operation,
        verdict: &mut Verdict,
    ) -> Result<(), Fault> {
        if operation.action == Action::Bind
            && let Some(failure) = uselessness(&held.engine.records, &record.subject, &verdict.results).await?
        {
            // An unbind that was given them would revoke what other bindings use.
            (verdict.results.credentials, verdict.results.shares_credentials) = (None, false);
            verdict.failure.get_or_insert(failure);
        }
        if !verdict.results.state.is_empty()
            && let Err(mistake) = merge_state(held, &record.subject, verdict).await?
        {
            verdict.not_kept(mistake);
        }
        Ok(())
    }

    fn own_state(results: &Results) -> &StateChanges {
        &results.binding_state
    }

    fn absorb(&mut self, _: Option<Setup>, results: &Results) {
        if results.credentials.is_some() || results.shares_credentials {
            (self.credentials, self.shares_credentials) = (results.credentials.clone(), results.shares_credentials);
            self.expiry = results.expiry;
        }
    }
}
