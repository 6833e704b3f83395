//! Brokers: mirroring their catalogs as classes and plans.

mod mirror;
mod removal;
mod restrictions;

use std::time::Duration;

use client_osb::Catalog;
use jiff::Timestamp;

use crate::{
    api::{BrokerDetails, BrokerSpec, Reason, options},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, Work, blocked, connection, listed},
};

pub(crate) use removal::clear_up;
pub(crate) use restrictions::Restrictions;

type BrokerWork<'a> = Work<'a, BrokerSpec, BrokerDetails>;

/// What one catalog may cost. Anyone who has a namespace can register a broker there.
struct Limits {
    bytes: usize,
    entries: usize,
}

const CLUSTER_LIMITS: Limits = Limits { bytes: 32 << 20, entries: 50_000 };
const NAMESPACE_LIMITS: Limits = Limits { bytes: 8 << 20, entries: 3_000 };
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) async fn reconcile(work: &mut BrokerWork<'_>) -> Outcome<Action> {
    if work.is_deleted() {
        let hold = match removal::delete_broker(work).await {
            Err(ReconcileError::Blocked(hold)) => UnmetCondition { condition: "Deleted", ..hold },
            ended => return ended,
        };
        // Its instances still need their plans, and may need a newer version before they can go.
        work.show(&hold);
        work.save().await?;
        return serve(work).await.and(Err(ReconcileError::Blocked(hold)));
    }
    work.restore_finalizer().await?;
    serve(work).await?;
    Ok(Action::Done)
}

async fn serve(work: &mut BrokerWork<'_>) -> Outcome {
    work.status.observed_generation = work.generation();
    let outcome = relist(work).await;
    if let Err(ReconcileError::Blocked(problem)) = &outcome {
        let since = *work.status.operation_start_time.get_or_insert_with(Timestamp::now);
        if Timestamp::now().duration_since(since).unsigned_abs() > work.context.settings.operation_timeout {
            work.note("Failed", true, Reason::ErrorReconciliationRetryTimeout, &problem.message);
        }
    }
    outcome
}

async fn relist(work: &mut BrokerWork<'_>) -> Outcome {
    let login = connection::read_login(work.context, work).await?;
    let is_asked = work.context.take_relist_request(&work.key());
    let is_current = !is_asked
        && work.status.is("Ready")
        && work.status.reconciled_generation == work.generation()
        && work.status.secret_version == login.version
        && !work.status.osb_version.is_empty();
    let mut next = next_relist(work)?;
    if !is_current || next.is_some_and(|time| time <= Timestamp::now()) {
        let etag = work.status.catalog_etag.clone().filter(|_| is_current);
        // Somebody changed the spec, most likely to ask for a relist.
        let is_wanted = ![0, work.generation()].contains(&work.status.reconciled_generation);
        let catalog = fetch(work, &login, etag.as_deref(), is_wanted).await?;
        if !is_current {
            login.keep(work.context, work).await?;
        }
        if let Some(catalog) = catalog {
            store(work, catalog).await?;
        }
        work.status.reconciled_generation = work.generation();
        work.status.secret_version = login.version;
        work.status.last_catalog_retrieval_time = Some(Timestamp::now());
        work.status.operation_start_time = None;
        work.status.clear("Failed");
        next = next_relist(work)?;
    }
    if work.status.removed_entries > 0 {
        removal::prune(work).await?;
    }
    next.into_iter().for_each(|time| work.wake_at(time));
    Ok(())
}

fn next_relist(work: &BrokerWork) -> Outcome<Option<Timestamp>> {
    let given = work.spec.relist_duration.as_deref().map(|text| options::duration("spec.relistDuration", text));
    let interval = given.transpose().map_err(|cause| blocked(Reason::ErrorFetchingCatalog, cause))?;
    let interval = interval.unwrap_or(work.context.settings.relist_interval).max(SHORTEST_INTERVAL);
    let last = work.status.last_catalog_retrieval_time.filter(|_| work.spec.relist_behavior != "Manual");
    Ok(last.and_then(|last| last.checked_add(interval).ok()))
}

fn limits(work: &BrokerWork) -> Limits {
    if work.namespace().is_some() { NAMESPACE_LIMITS } else { CLUSTER_LIMITS }
}

async fn fetch(
    work: &mut BrokerWork<'_>,
    login: &connection::Account,
    etag: Option<&str>,
    wants_refresh: bool,
) -> Outcome<Option<Catalog>> {
    work.give_up_turn();
    login.hide_from(&mut work.redactor);
    let client = work.context.connections.client(work.context, work, login).await?.with_refresh(wants_refresh);
    let fetched = client.negotiate_catalog(etag, limits(work).bytes).await;
    let (version, catalog) = fetched.map_err(|error| {
        let problem = UnmetCondition::new(Reason::ErrorFetchingCatalog, work.redactor.redact(&error.to_string()));
        ReconcileError::Blocked(UnmetCondition { retry_after: error.retry_after(), ..problem })
    })?;
    work.status.osb_version = version.to_owned();
    Ok(catalog)
}

async fn store(work: &mut BrokerWork<'_>, mut catalog: Catalog) -> Outcome {
    let unusable = |cause| blocked(Reason::ErrorSyncingCatalog, cause);
    Restrictions::parse(work).map_err(unusable)?.apply(&mut catalog.offerings);
    let count = catalog.offerings.iter().map(|it| 1 + it.plans.len()).sum::<usize>();
    let limit = limits(work).entries;
    if count > limit {
        return Err(unusable(format!("the catalog has {count} classes and plans, and the limit is {limit}")));
    }
    let mirrored = mirror::write(work.objects(), work, &catalog.offerings).await;
    let mirrored = mirrored.map_err(|error| unusable(error.to_string()))?;
    work.status.removed_entries = mirrored.removed;
    work.status.catalog_etag = catalog.etag.filter(|_| mirrored.refused.is_empty());
    let mut message = "Successfully fetched catalog entries from broker.".to_owned();
    let skipped = [catalog.skipped, mirrored.refused].concat();
    if !skipped.is_empty() {
        message += &format!(" Left out: {}.", work.redactor.redact(&listed(&skipped)));
    }
    work.achieve("Ready", Reason::FetchedCatalog, &message);
    Ok(())
}
