//! The broker of a rehearsal, which can be given a new revision and be set back in time.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use broker_core::{
    Account, Broker, Builder, Caller, Fault, Found, MemorySecrets, Refusal, Service, Source, Store, async_trait, ids,
    lock,
    osb::{Answer, FailureReason, MaintenanceInfo, State},
    store::{Entry, Keys, MemoryStore, Selection, Vault, Write},
};
use tokio::time::{Instant, sleep};

use super::INSTANCE;

const PAUSE: Duration = Duration::from_millis(10);
const CLEAN_UP_PATIENCE: Duration = Duration::from_secs(60);
const RECORDS: [&str; 3] = ["instances/", "bindings/", "state/"];

/// One service on a broker that keeps its records in memory.
pub struct Rehearsal {
    /// The service.
    pub service: Service,
    pub(super) broker: Broker,
    pub(super) caller: Caller,
    store: Arc<MemoryStore>,
    listed: Listed,
}

#[derive(Clone)]
struct Listed(Arc<Mutex<Service>>);

#[async_trait]
impl Source for Listed {
    fn name(&self) -> &str {
        INSTANCE
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        Ok(vec![Found { origin: INSTANCE.to_owned(), service: Ok(Arc::new(lock(&self.0).clone())) }])
    }
}

/// An operation that ended in failure.
#[derive(Debug, thiserror::Error)]
#[error("the operation failed")]
struct Failed(Option<FailureReason>);

pub(super) fn reason(fault: &Fault) -> Option<FailureReason> {
    fault.find_cause::<Failed>()?.0
}

pub(super) fn refused(refusal: Refusal) -> Fault {
    match refusal {
        Refusal::Unavailable(fault) => fault,
        refusal => Fault::new(refusal.to_string()),
    }
}

impl Rehearsal {
    /// Starts the broker. `equip` is given its id, and adds the runner.
    pub async fn start<E: From<Fault>>(
        service: Service,
        equip: impl AsyncFnOnce(Builder, &str) -> Result<Builder, E>,
    ) -> Result<Self, E> {
        let (store, listed) = (Arc::new(MemoryStore::default()), Listed(Arc::new(Mutex::new(service.clone()))));
        let vault = Vault::open(store.clone(), Keys::new(Arc::new(MemorySecrets::default()), "keys")).await?;
        let id = vault.broker_id().to_owned();
        let broker = equip(Broker::builder(vault).source(listed.clone()), &id).await?.start().await?;
        let caller =
            Caller::new(Arc::new(Account { name: INSTANCE.to_owned(), auto_escalate: true, ..Account::default() }));
        Ok(Self { service, broker, caller, store, listed })
    }

    /// Lists the same service under a new version.
    pub(super) async fn revise(&self) -> MaintenanceInfo {
        let info = MaintenanceInfo { version: format!("1.0.0+{}", ids::random()), description: None };
        lock(&self.listed.0).offering.plans.iter_mut().for_each(|plan| plan.maintenance_info = Some(info.clone()));
        self.broker.refresh_catalog(&self.caller).await;
        info
    }

    /// Waits for the end of an operation and of its clean-up. Returns what a success has to say.
    pub(super) async fn finish<T>(
        &self,
        binding: Option<&str>,
        answer: Result<Answer<T>, Refusal>,
    ) -> Result<String, Fault> {
        let Answer::Accepted(token) = answer.map_err(refused)? else { return Ok(String::new()) };
        let result = loop {
            match self.broker.poll(&self.caller, INSTANCE, binding, Some(&token)).await {
                Ok(report) if report.state == State::InProgress => sleep(PAUSE).await,
                Ok(report) if report.state == State::Failed => {
                    let log: String = report.log.lines().map(|line| format!("\n     | {line}")).collect();
                    break Err(Fault::new(report.description + &log).caused_by(Failed(report.reason)));
                }
                Ok(report) if report.noteworthy => break Ok(report.description),
                Ok(_) | Err(Refusal::Gone) => break Ok(String::new()),
                Err(refusal) => break Err(refused(refusal)),
            }
        };
        let deadline = Instant::now() + CLEAN_UP_PATIENCE;
        while !self.store.list(Selection::Unfinished, None, 1).await?.entries.is_empty() {
            if Instant::now() > deadline {
                return result.and(Err(Fault::new("its sandbox cannot be removed; you need the broker's rights")));
            }
            sleep(PAUSE).await;
        }
        result
    }

    /// The records of the instance and its bindings.
    pub(super) async fn snapshot(&self) -> Result<Vec<Entry>, Fault> {
        let mut records = Vec::new();
        for prefix in RECORDS {
            records.extend(self.store.list(Selection::Prefix(prefix), None, 1000).await?.entries);
        }
        Ok(records)
    }

    /// A binding that could not be removed must not keep the deprovision from running.
    pub(super) async fn forget_bindings(&self) -> Result<(), Fault> {
        for Entry { key, version, .. } in self.store.list(Selection::Prefix(RECORDS[1]), None, 100).await?.entries {
            self.store.delete(&key, &version).await?;
        }
        Ok(())
    }

    /// Makes the broker forget a delete, as after a restore from a backup, so that the delete runs again.
    pub(super) async fn rewind(&self, snapshot: Vec<Entry>) -> Result<(), Fault> {
        for Entry { key, value, .. } in snapshot {
            let replaces = self.store.get(&key).await?.map(|now| now.version);
            self.store.put(Write { key, value, unfinished: false, replaces }).await?;
        }
        Ok(())
    }
}
