//! Whether the brokers, classes and plans that an access policy names exist. A name that matches nothing guards nothing.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::offer::{Found, find};
use crate::{
    api::{Class, Family, Key, Plan, Policy, PolicySpec, Reason, Spec},
    runtime::{Action, Header, Objects, Outcome, UnmetCondition, Work, listed},
};

async fn named<S: Spec + Default + DeserializeOwned>(objects: &Objects, name: &str) -> Outcome<Vec<Found<S>>> {
    let mut found = Vec::new();
    for form in ["ExternalName", "ExternalID", "Name"] {
        found.extend(find(objects, None, form, Some(name), None).await?);
    }
    Ok(found)
}

/// Says which of its names match nothing, if any do.
pub(crate) async fn mistake(objects: &Objects, policy: &Policy) -> Outcome<Option<String>> {
    let spec = &policy.spec;
    let mut unknown = Vec::new();
    let mut classes = Vec::new();
    for name in &spec.brokers {
        if objects.get::<Header>(&Key::new(Family::Broker, None, name)).await?.is_none() {
            unknown.push(format!("broker {name}"));
        }
    }
    for name in &spec.classes {
        let mut found: Vec<Class> = named(objects, name).await?;
        found.retain(|class| spec.covers_broker(&class.spec.entry));
        if found.is_empty() {
            unknown.push(format!("class {name}"));
        }
        classes.extend(found);
    }
    let is_covered = |plan: &Plan| {
        spec.covers_broker(&plan.spec.entry)
            && (spec.classes.is_empty() || classes.iter().any(|class| class.name() == plan.spec.entry.class.name))
    };
    for name in &spec.plans {
        if !named(objects, name).await?.iter().any(is_covered) {
            unknown.push(format!("plan {name}"));
        }
    }
    let advice = "`kubectl get clusterserviceclasses,clusterserviceplans` lists the names";
    Ok((!unknown.is_empty()).then(|| format!("nothing matches {}, so that guards nothing; {advice}", listed(&unknown))))
}

pub(crate) async fn reconcile(work: &mut Work<'_, PolicySpec, BTreeMap<String, String>>) -> Outcome<Action> {
    match mistake(work.objects(), work).await? {
        Some(message) => work.show(&UnmetCondition::new(Reason::NameMatchesNothing, message)),
        None => work.achieve("Ready", Reason::NamesMatch, "Every broker, class and plan that it names exists"),
    }
    work.status.observed_generation = work.generation();
    work.status.reconciled_generation = work.generation();
    Ok(Action::Done)
}
