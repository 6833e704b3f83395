//! Many clients and replicas on paused time. `CHANDLER_SEEDS=7..8` chooses the seeds.
//!
//! A seed fixes the faults and the clients' choices. Operation ids and tokio's `select!` stay random.
#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod fleet;
mod races;
mod world;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use broker_core::{
    Account, Broker, Caller, Refusal, Store, lock,
    osb::{Answer, BindRequest, ProvisionRequest, State, UpdateRequest},
    store::Selection,
};
use fleet::Fleet;
use futures::future::try_join_all;
use serde_json::{from_value, json};
use tokio::time::{sleep, timeout};
use world::{Bug, Run, World};

const SEEDS: u64 = 24;
const CLIENTS: usize = 8;

struct Client<'a> {
    fleet: &'a Fleet,
    caller: Caller,
    id: String,
}

impl Client<'_> {
    /// Sends a request twice at once, and follows both to their end.
    async fn complete<T>(
        &self,
        binding: Option<&str>,
        request: impl AsyncFn(&Broker, bool) -> Result<Answer<T>, Refusal>,
    ) -> anyhow::Result<()> {
        let once = async || {
            let is_async = self.fleet.world.below(4) > 0;
            let token = match self.fleet.ask(async |broker| request(broker, is_async).await).await {
                Ok(Answer::Accepted(token)) => token,
                Ok(_) | Err(Refusal::Gone) => return Ok(()),
                Err(refusal) => return Err(refusal.into()),
            };
            loop {
                match self
                    .fleet
                    .ask(async |broker| broker.poll(&self.caller, &self.id, binding, Some(&token)).await)
                    .await
                {
                    Ok(report) if report.state == State::InProgress => sleep(Duration::from_millis(500)).await,
                    Ok(report) if report.state == State::Failed => bail!("{token} failed: {}", report.description),
                    Ok(_) | Err(Refusal::Gone) => return Ok(()),
                    Err(refusal) => bail!("the acknowledged {token} is lost: {refusal}"),
                }
            }
        };
        let (first, second) = tokio::join!(once(), once());
        first.and(second)
    }

    async fn bind_and_unbind(&self, name: &str) -> anyhow::Result<()> {
        let Self { fleet, caller, id } = self;
        let bind: BindRequest = from_value(json!({"service_id": "service", "plan_id": "large"}))?;
        self.complete(Some(name), async |broker, is_async| broker.bind(caller, id, name, &bind, is_async).await)
            .await?;
        let shown = fleet.ask(async |broker| broker.binding(caller, id, name).await).await?;
        let is_its_run = |run: &Run| {
            run.binding.as_deref() == Some(name) && shown.credentials.text("made_by") == Some(&run.operation)
        };
        ensure!(
            lock(&fleet.world.runs).iter().any(is_its_run),
            "binding {name} has credentials that its run did not make"
        );
        self.complete(Some(name), async |broker, is_async| broker.unbind(caller, id, name, is_async).await).await
    }

    async fn lifecycle(&self) -> anyhow::Result<()> {
        let Self { fleet, caller, id } = self;
        let provision: ProvisionRequest = from_value(
            json!({"service_id": "service", "plan_id": "small", "organization_guid": "o", "space_guid": "s"}),
        )?;
        let update: UpdateRequest = from_value(json!({"service_id": "service", "plan_id": "large"}))?;
        let plan =
            async || fleet.ask(async |broker| broker.instance(caller, id).await).await.map(|shown| shown.plan_id);

        self.complete(None, async |broker, is_async| broker.provision(caller, id, &provision, is_async).await).await?;
        ensure!(plan().await? == "small");
        self.complete(None, async |broker, is_async| broker.update(caller, id, &update, is_async).await).await?;
        ensure!(plan().await? == "large", "a fetch is older than a poll");
        tokio::try_join!(self.bind_and_unbind("x"), self.bind_and_unbind("y"))?;
        self.complete(None, async |broker, is_async| broker.deprovision(caller, id, is_async).await).await?;
        ensure!(matches!(plan().await, Err(Refusal::NotFound(_))), "it outlived its deprovision");
        Ok(())
    }

    fn check_runs(&self) -> anyhow::Result<()> {
        let runs: Vec<_> = lock(&self.fleet.world.runs).iter().filter(|run| run.instance == self.id).cloned().collect();
        let mut actions: Vec<_> = runs.iter().map(|run| run.action).collect();
        actions.sort_unstable();
        ensure!(
            actions == ["bind", "bind", "deprovision", "provision", "unbind", "unbind", "update"],
            "{} ran {actions:?}",
            self.id
        );
        for Run { action, binding, state, .. } in &runs {
            let has = |file: &str| state.iter().any(|name| name == file);
            let is_whole = match (*action, binding) {
                ("provision", _) => state.is_empty(),
                ("update", _) => state == &["provision"],
                ("deprovision", _) => state == &["provision", "update"],
                (action, binding) => {
                    has("update") && [has("own"), has(binding.as_ref().unwrap())] == [action == "unbind"; 2]
                }
            };
            ensure!(is_whole, "the {action} of {} was given {state:?}", self.id);
        }
        Ok(())
    }

    fn check_overlaps(&self) -> anyhow::Result<()> {
        let runs: Vec<_> = lock(&self.fleet.world.runs).iter().filter(|run| run.instance == self.id).cloned().collect();
        let are_independent = |a: &Run, b: &Run| a.binding.is_some() && b.binding.is_some() && a.binding != b.binding;
        let are_apart = |a: &Run, b: &Run| a.period.end <= b.period.start || are_independent(a, b);
        let overlaps = |(index, a): (usize, &Run)| !runs[index + 1..].iter().all(|b| are_apart(a, b));
        ensure!(!runs.iter().enumerate().any(overlaps), "runs of {} overlap: {runs:?}", self.id);
        Ok(())
    }
}

async fn simulate(seed: u64, bug: Option<Bug>) -> anyhow::Result<()> {
    let fleet = &Fleet::start(World::new(seed, bug)).await;
    let caller = Caller::new(Arc::new(Account::default()));
    let clients = |kind: &str| -> Vec<_> {
        (0..CLIENTS).map(|n| Client { fleet, caller: caller.clone(), id: format!("{kind}{n}") }).collect()
    };
    let (clients, binders, unbinders) = (clients("i"), clients("binder"), clients("unbinder"));
    let all = futures::future::try_join3(
        try_join_all(clients.iter().map(Client::lifecycle)),
        try_join_all(binders.iter().map(Client::bind_during_deprovision)),
        try_join_all(unbinders.iter().map(Client::unbind_during_deprovision)),
    );
    let lifecycles = timeout(Duration::from_secs(3600), all);
    tokio::select! {
        ended = lifecycles => drop(ended.context("an operation is stuck")??),
        () = fleet.disturb_forever() => {}
    }

    // Paused replicas wake, and each sweeps a few times.
    sleep(Duration::from_secs(600)).await;
    clients.iter().try_for_each(Client::check_runs)?;
    clients.iter().chain(&unbinders).try_for_each(Client::check_overlaps)?;
    ensure!(fleet.world.pod_count() == 0, "a pod is left");
    for prefix in ["instances/", "bindings/", "state/", "swaps/"] {
        let left = fleet.world.store.list(Selection::Prefix(prefix), None, 1).await?.entries;
        ensure!(left.is_empty(), "record {} is left", left[0].key);
    }
    Ok(())
}

/// A runtime for each seed, so that its replicas end with it.
fn run(seed: u64, bug: Option<Bug>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(simulate(seed, bug)).with_context(|| format!("CHANDLER_SEEDS={seed}..{}", seed + 1))
}

#[test]
fn every_operation_runs_once_and_leaves_nothing() {
    let chosen = std::env::var("CHANDLER_SEEDS").unwrap_or(format!("0..{SEEDS}"));
    let (first, end) = chosen.split_once("..").unwrap();
    let (seeds, threads) =
        (first.parse().unwrap()..end.parse().unwrap(), std::thread::available_parallelism().unwrap().get());
    std::thread::scope(|scope| {
        for offset in 0..threads {
            let mut share = seeds.clone().skip(offset).step_by(threads);
            scope.spawn(move || share.try_for_each(|seed| run(seed, None)).unwrap());
        }
    });
}

#[test]
fn planted_bugs_are_caught() {
    for bug in [Bug::StartsBeforeCheckpoint, Bug::StoreIgnoresVersions] {
        let caught = (0..SEEDS).find_map(|seed| run(seed, Some(bug)).err());
        println!("{bug:?}: {:#}", caught.unwrap_or_else(|| panic!("{bug:?} went unnoticed")));
    }
}
