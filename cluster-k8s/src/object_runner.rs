//! Applies sets of objects with no pod, as the service account that a bundle's pod would have.
//!
//! Applying is repeatable, so an interrupted run is simply planned and applied again. A replica
//! that has lost the operation loses the account with the sandbox.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use broker_core::{
    Action, During, Failure, Fault, Finished, Job, Journal, Outcome, Redactor, Results, Rules, Runner, Service,
    StateChanges, Values, ids,
};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Sandbox, Site,
    objects::{Inspection, Objects, Reference, Undo, bind_results},
};

/// The file of the instance's state that holds its inventory.
const STATE_KEY: &str = "template";

/// Both must fit in the instance's record while an operation runs.
const MAX_INVENTORY_BYTES: usize = 128 << 10;
const MAX_CHECKPOINT_BYTES: usize = 320 << 10;

/// A kind of service whose instances are sets of objects. `kept` holds the texts that last from run to run.
pub trait Blueprint: Rules {
    /// The objects of the job's instance. What it adds to `kept` is stored before any of them is made.
    fn render(&self, job: &Job, kept: &mut BTreeMap<String, String>) -> Result<Vec<Value>, Fault>;

    /// Whether the kept text of this name must stay out of messages.
    fn is_secret(&self, job: &Job, name: &str) -> bool;

    /// The instance's health and credentials. With none, the objects' annotations expose the credentials.
    fn inspection(&self, job: &Job, kept: &BTreeMap<String, String>) -> Result<Option<Box<dyn Inspection>>, Fault>;
}

/// Applies the objects of a [`Blueprint`], waits for them, and undoes a change that fails.
pub struct ObjectRunner {
    site: Arc<Site>,
    blueprint: Box<dyn Blueprint>,
}

/// What is remembered of one set of objects. This is part of the storage format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inventory {
    /// What its objects are labelled with.
    pub owner: String,
    /// The values that must not change: generated ones, and those that name objects.
    pub values: BTreeMap<String, String>,
    /// Every object that it may have made.
    pub objects: Vec<Reference>,
}

impl Inventory {
    /// That of a new owner.
    pub fn empty() -> Self {
        Self { owner: ids::random(), values: BTreeMap::new(), objects: Vec::new() }
    }

    /// The same inventory, listing `more` objects too.
    pub fn and(&self, more: &[Reference]) -> Self {
        Self { objects: [Reference::except(&self.objects, more), more.to_vec()].concat(), ..self.clone() }
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// With the generated values, and every object that exists or is about to.
    inventory: Inventory,
    /// As the first attempt found things.
    undo: Option<Undo>,
    /// Why it is being undone, if it is.
    failure: Option<String>,
}

struct Run<'a> {
    job: &'a Job,
    journal: &'a dyn Journal,
    site: &'a Site,
    blueprint: &'a dyn Blueprint,
    objects: Objects,
    checkpoint: Checkpoint,
    /// The objects as the last finished operation left them.
    before: Vec<Reference>,
}

impl ObjectRunner {
    /// Runs in the site's cluster. The sweep of a [`PodRunner`](crate::PodRunner) covers its sandboxes too.
    pub fn new(site: Arc<Site>, blueprint: impl Blueprint + 'static) -> Self {
        Self { site, blueprint: Box::new(blueprint) }
    }
}

fn state(inventory: &Inventory) -> StateChanges {
    [(STATE_KEY, json!(inventory).to_string())].into()
}

impl Run<'_> {
    fn redactor(&self) -> Redactor {
        // The names of objects in the inventory are no secrets.
        let mut redactor = Redactor::for_job(&Job { state: Default::default(), ..self.job.clone() });
        let secret =
            self.checkpoint.inventory.values.iter().filter(|(name, _)| self.blueprint.is_secret(self.job, name));
        secret.for_each(|(_, value)| redactor.add(value));
        redactor
    }

    async fn save(&self) -> Result<(), Fault> {
        self.journal.checkpoint(json!(self.checkpoint)).await
    }

    async fn until_stopped(&self) -> String {
        crate::until_stopped(self.journal, self.site.settings.deadline, Duration::ZERO).await
    }

    /// Returns the objects that the instance has now, once they are ready, and the credentials of its inspection.
    async fn apply(&mut self) -> Result<(Vec<Reference>, Option<Values>), Fault> {
        let objects = self.blueprint.render(self.job, &mut self.checkpoint.inventory.values)?;
        let inspection = self.blueprint.inspection(self.job, &self.checkpoint.inventory.values)?;
        let plan = self.objects.check(objects).await?;
        let (wanted, undo) = (plan.references(), plan.undoing());
        let inventory = self.checkpoint.inventory.and(&wanted);
        if json!(inventory).to_string().len() > MAX_INVENTORY_BYTES
            || json!((&inventory, &undo)).to_string().len() > MAX_CHECKPOINT_BYTES
        {
            return Err(Fault::permanent(
                "it has too many objects, or changes too much at once, to be kept track of as a service",
            ));
        }
        self.checkpoint.inventory = inventory;
        self.checkpoint.undo.get_or_insert(undo);
        self.save().await?;

        let redactor = self.redactor();
        self.objects.apply(&plan, &drop).await?;
        let report = |line: String| self.journal.progress(redactor.redact(&line));
        let judged = inspection.as_deref().map(|it| self.objects.judged_by(it)).transpose()?.unwrap_or_default();
        self.objects.wait_for_judged(&wanted, &judged, self.until_stopped(), &report).await?;
        let Some(inspection) = inspection else { return Ok((wanted, None)) };
        Ok((wanted, Some(self.objects.wait_until_healthy(&*inspection, self.until_stopped(), &report).await?)))
    }

    async fn credentials(&self) -> Result<Values, Fault> {
        match self.blueprint.inspection(self.job, &self.checkpoint.inventory.values)? {
            Some(inspection) => self.objects.inspect(&*inspection).await,
            None => self.objects.credentials(&self.before).await,
        }
    }

    async fn apply_or_undo(&mut self) -> Result<Results, Fault> {
        let attempt = match self.checkpoint.failure.clone() {
            Some(cause) => Err(Fault::permanent(cause)),
            None => self.apply().await,
        };
        match (attempt, self.checkpoint.undo.is_some()) {
            (Ok((objects, inspected)), _) => {
                let kept = self.objects.prune(&Reference::except(&self.before, &objects), &drop).await?;
                let credentials = match inspected {
                    // What cannot be exposed fails the bind that asks for it.
                    None => Fault::unless_permanent(self.objects.credentials(&objects).await)?,
                    inspected => inspected,
                };
                let names: Vec<_> = kept.iter().map(Reference::to_string).collect();
                Ok(Results {
                    remark: (!kept.is_empty()).then(|| {
                        format!("no longer in use, and kept until the instance is deleted: {}", names.join(", "))
                    }),
                    credentials,
                    state: state(&Inventory { objects, ..self.checkpoint.inventory.clone() }.and(&kept)),
                    ..Results::default()
                })
            }
            (Err(cause), true) if cause.is_permanent() => {
                Err(self.undo(cause.to_string()).await.unwrap_or_else(|fault| fault))
            }
            (Err(fault), _) => Err(fault),
        }
    }

    /// Returns the refusal to report.
    async fn undo(&mut self, cause: String) -> Result<Fault, Fault> {
        self.checkpoint.failure = Some(cause.clone());
        self.save().await?;
        let Some(undo) = &self.checkpoint.undo else { return Ok(Fault::permanent(cause)) };
        match self.objects.undo(undo, &drop).await {
            Err(second) if second.is_permanent() => {
                Ok(Fault::permanent(format!("{cause}; and it could not be undone: {second}")))
            }
            undone => undone.map(|()| Fault::permanent(cause)),
        }
    }

    async fn act(&mut self, sandbox: &Sandbox<'_>) -> Result<Results, Fault> {
        sandbox.open(self.job).await?;
        match self.job.action {
            Action::Provision | Action::Update => self.apply_or_undo().await,
            Action::Bind => bind_results(self.job, self.credentials().await?),
            Action::Deprovision | Action::Unbind => {
                self.save().await?;
                let report = |line| self.journal.progress(line);
                tokio::select! {
                    removed = self.objects.remove(&self.before, &report) => removed.map(|()| Results::default()),
                    () = self.journal.halted() => Err(Fault::permanent("it was stopped")),
                }
            }
        }
    }
}

#[async_trait]
impl Runner for ObjectRunner {
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        let sandbox = Sandbox::new(&self.site, &job.operation);
        // Every object is in the target, and goes with it.
        if job.action == Action::Unbind
            || (job.action == Action::Deprovision && sandbox.is_closed(&job.target.namespace).await?)
        {
            return Ok(Ok(Results::default()));
        }
        let stored = job.state.text(STATE_KEY).map(serde_json::from_str).transpose().during("reading the inventory")?;
        let inventory: Inventory = stored.unwrap_or_else(Inventory::empty);
        let before = inventory.objects.clone();
        let checkpoint =
            job.checkpoint.clone().map(serde_json::from_value).transpose().during("reading the checkpoint")?;
        let checkpoint = checkpoint.unwrap_or(Checkpoint { inventory, undo: None, failure: None });
        let objects = sandbox.objects(job, checkpoint.inventory.owner.clone())?;
        let mut run = Run { job, journal, site: &self.site, blueprint: &*self.blueprint, objects, checkpoint, before };
        let result = match run.act(&sandbox).await {
            // A webhook that is down must not hold the instance, and its delete, for ever.
            Err(fault) if !fault.is_permanent() => Err(run
                .until_stopped()
                .now_or_never()
                .map_or_else(|| fault.clone(), |why| Fault::permanent(format!("{why}: {fault}")))),
            result => result,
        };
        let kept = if job.binding.is_none() { state(&run.checkpoint.inventory) } else { StateChanges::default() };
        result.map(Ok).or_else(|fault| {
            let fault = fault.reworded(|message| run.redactor().redact(message));
            crate::outcome_of(fault, |cause| Failure { state: kept, ..Failure::new(cause) })
        })
    }

    fn rules(&self, _: &Service) -> &dyn Rules {
        &*self.blueprint
    }

    async fn clean_up(&self, finished: &Finished) -> Result<(), Fault> {
        Sandbox::new(&self.site, &finished.operation).remove(finished).await
    }
}
