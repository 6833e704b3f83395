//! Manifests as the objects of an instance.

use broker_core::{Fault, Job, Rules};
use cluster_k8s::{Blueprint, objects::Inspection};
use serde_json::Value;
use service_definition::{Instance, Kept, Recipe};

use crate::Manifests;

fn recipe(job: &Job) -> Result<Recipe, Fault> {
    Recipe::of(&job.service)?.ok_or_else(|| Fault::permanent("its stored service has no definition"))
}

fn instance(job: &Job, kept: &Kept) -> Result<(Instance, String), Fault> {
    let recipe = recipe(job)?;
    let name = recipe.instance_name(&job.instance_id);
    Ok((recipe.for_job(job, &name, kept)?, name))
}

impl Rules for Manifests {
    fn check_text(&self, text: &str) -> Result<(), &'static str> {
        service_definition::check_text(text)
    }
}

impl Blueprint for Manifests {
    fn render(&self, job: &Job, kept: &mut Kept) -> Result<Vec<Value>, Fault> {
        recipe(job)?.draw(kept);
        let (instance, name) = instance(job, kept)?;
        crate::render(&job.service.payload, &instance, &name, &job.target.namespace, kept)
    }

    fn is_secret(&self, _: &Job, name: &str) -> bool {
        Recipe::is_generated(name)
    }

    fn inspection(&self, job: &Job, kept: &Kept) -> Result<Option<Box<dyn Inspection>>, Fault> {
        Ok(Some(Box::new(instance(job, kept)?.0)))
    }
}
