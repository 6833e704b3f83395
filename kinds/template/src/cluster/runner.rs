//! Provisions templates with no pod, as the service account that a bundle's pod would have.
//!
//! Applying is repeatable, so an interrupted run is simply planned and applied again. A replica
//! that has lost the operation loses the account with the sandbox.

use std::sync::Arc;

use async_trait::async_trait;
use broker_core::{
    Action, During, Failure, Fault, Finished, Job, Journal, Outcome, Redactor, Results, Runner, StateChanges,
};
use cluster_k8s::{
    Sandbox, Site,
    objects::{Objects, Reference, Undo, bind_results},
};
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Inventory;
use crate::{Arguments, Template};

/// The file of the instance's state that holds its inventory.
const STATE_KEY: &str = "template";

/// Both must fit in the instance's record while an operation runs.
const MAX_INVENTORY_BYTES: usize = 128 << 10;
const MAX_CHECKPOINT_BYTES: usize = 320 << 10;

/// The runner for services of the kind [`TEMPLATE`](crate::TEMPLATE).
pub struct TemplateRunner {
    site: Arc<Site>,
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
    objects: Objects,
    checkpoint: Checkpoint,
    /// The objects as the last finished operation left them.
    before: Vec<Reference>,
}

impl TemplateRunner {
    /// Runs in the site's cluster. The sweep of a [`PodRunner`](cluster_k8s::PodRunner) covers its sandboxes too.
    pub fn new(site: Arc<Site>) -> Self {
        Self { site }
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
            self.checkpoint.inventory.values.iter().filter(|(name, _)| self.job.service.passwords.contains(*name));
        secret.for_each(|(_, value)| redactor.add(value));
        redactor
    }

    async fn save(&self) -> Result<(), Fault> {
        self.journal.checkpoint(json!(self.checkpoint)).await
    }

    async fn until_stopped(&self) -> String {
        let deadline = self.site.settings.deadline;
        let left = deadline.saturating_sub(self.journal.age());
        match !left.is_zero() && tokio::time::timeout(left, self.journal.halted()).await.is_ok() {
            true => "a delete stopped it".to_owned(),
            false => format!("its deadline of {} s passed", deadline.as_secs()),
        }
    }

    /// Returns the objects that the template has now, once they are ready.
    async fn apply(&mut self) -> Result<Vec<Reference>, Fault> {
        let template: Template =
            serde_json::from_value(self.job.service.payload.clone()).during("reading the stored template")?;
        // A form sends an empty field for a value that is to be generated.
        let is_generated = |name: &str| {
            template.parameters.iter().any(|parameter| parameter.name == name && parameter.generator.is_some())
        };
        let given =
            self.job.parameters.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        let given: Arguments = given.filter(|(name, value)| !value.is_empty() || !is_generated(name)).collect();
        let (objects, _) = self.checkpoint.inventory.render(&template, &given, &template.name)?;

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
        self.objects
            .wait_for(&wanted, self.until_stopped(), &|line| self.journal.progress(redactor.redact(&line)))
            .await?;
        Ok(wanted)
    }

    async fn apply_or_undo(&mut self) -> Result<Results, Fault> {
        let attempt = match self.checkpoint.failure.clone() {
            Some(cause) => Err(Fault::permanent(cause)),
            None => self.apply().await,
        };
        match (attempt, self.checkpoint.undo.is_some()) {
            (Ok(objects), _) => {
                let kept = self.objects.prune(&Reference::except(&self.before, &objects), &drop).await?;
                // What cannot be exposed fails the bind that asks for it.
                let credentials = Fault::unless_permanent(self.objects.credentials(&objects).await)?;
                Ok(Results {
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
            Action::Bind => bind_results(self.job, self.objects.credentials(&self.before).await?),
            Action::Deprovision | Action::Unbind => {
                self.save().await?;
                tokio::select! {
                    removed = self.objects.remove(&self.before, &drop) => removed.map(|()| Results::default()),
                    () = self.journal.halted() => Err(Fault::permanent("it was stopped")),
                }
            }
        }
    }
}

#[async_trait]
impl Runner for TemplateRunner {
    async fn run(&self, job: &Job, journal: &dyn Journal) -> Result<Outcome, Fault> {
        let sandbox = Sandbox::new(&self.site, &job.operation);
        // Every object is in the target, and goes with it.
        if job.action == Action::Unbind
            || (job.action == Action::Deprovision && sandbox.is_closed(&job.target.namespace).await?)
        {
            return Ok(Ok(Results::default()));
        }
        let stored = job.state.text(STATE_KEY).map(serde_json::from_str).transpose().during("reading the inventory")?;
        let inventory: Inventory = stored.unwrap_or_else(Inventory::new);
        let before = inventory.objects.clone();
        let checkpoint =
            job.checkpoint.clone().map(serde_json::from_value).transpose().during("reading the checkpoint")?;
        let checkpoint = checkpoint.unwrap_or(Checkpoint { inventory, undo: None, failure: None });
        let objects = sandbox.objects(job, checkpoint.inventory.owner.clone())?;
        let mut run = Run { job, journal, site: &self.site, objects, checkpoint, before };
        let result = match run.act(&sandbox).await {
            // A webhook that is down must not hold the instance, and its delete, for ever.
            Err(fault) if !fault.is_permanent() => Err(run
                .until_stopped()
                .now_or_never()
                .map_or_else(|| fault.clone().into(), |why| Fault::permanent(format!("{why}: {fault}")))),
            result => result,
        };
        let kept = if job.binding.is_none() { state(&run.checkpoint.inventory) } else { StateChanges::default() };
        result.map(Ok).or_else(|fault| {
            let fault = fault.reworded(|message| run.redactor().redact(message));
            cluster_k8s::outcome_of(fault, |cause| Failure { state: kept, ..Failure::new(cause) })
        })
    }

    async fn clean_up(&self, finished: &Finished) -> Result<(), Fault> {
        Sandbox::new(&self.site, &finished.operation).remove(finished).await
    }
}
