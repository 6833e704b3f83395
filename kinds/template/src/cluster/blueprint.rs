//! A template as the objects of an instance.

use broker_core::{During, Fault, Job, Rules};
use cluster_k8s::{Blueprint, objects::Inspection};
use serde::Deserialize;
use serde_json::Value;
use service_definition::{Kept, Recipe};

use crate::{Arguments, Template, Templates};

fn template(job: &Job) -> Result<Template, Fault> {
    serde_json::from_value(job.service.payload.clone()).during("reading the stored template")
}

/// What the user gave, or what the definition makes of that.
fn arguments(job: &Job, template: &Template, kept: &mut Kept) -> Result<Arguments, Fault> {
    let Some(recipe) = Recipe::of(&job.service)? else {
        let text = |(name, value): (&String, &Value)| Some((name.clone(), value.as_str()?.to_owned()));
        return Ok(job.parameters.iter().filter_map(text).collect());
    };
    recipe.draw(kept);
    let name = recipe.instance_name(&job.instance_id);
    Ok(template.arguments_from(&recipe.for_job(job, &name, kept)?.values()?, &name))
}

impl Rules for Templates {
    fn check_text(&self, text: &str) -> Result<(), &'static str> {
        service_definition::check_text(text)
    }
}

impl Blueprint for Templates {
    fn render(&self, job: &Job, kept: &mut Kept) -> Result<Vec<Value>, Fault> {
        let template = template(job)?;
        let mut given = arguments(job, &template, kept)?;
        // A form sends an empty field for a value that is to be generated.
        let is_generated = |name: &str| template.parameters.iter().any(|it| it.name == name && it.generator.is_some());
        given.retain(|name, value| !value.is_empty() || !is_generated(name));
        super::render(&template, &given, &template.name, kept).map(|(objects, _)| objects)
    }

    fn is_secret(&self, job: &Job, name: &str) -> bool {
        // A definition's own parameters are not the template's.
        let listed =
            Vec::<String>::deserialize(&job.service.payload[crate::definition::SECRETS_KEY]).unwrap_or_default();
        Recipe::is_generated(name) || job.service.passwords.contains(name) || listed.iter().any(|secret| secret == name)
    }

    fn inspection(&self, job: &Job, kept: &Kept) -> Result<Option<Box<dyn Inspection>>, Fault> {
        let Some(recipe) = Recipe::of(&job.service)? else { return Ok(None) };
        let name = recipe.instance_name(&job.instance_id);
        Ok(Some(Box::new(recipe.for_job(job, &name, kept)?)))
    }
}
