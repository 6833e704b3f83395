//! Finds the class and plan that an instance names. There is no fallback from one scope to the other.

use broker_core::Values;
use serde::de::DeserializeOwned;

use crate::{
    api::{Choice, Class, Family, Instance, Key, Object, Plan, Properties, Reason, Service, Spec, names},
    order::Parameters,
    runtime::{Objects, Outcome, blocked, listed},
};

const NO_CLASS: Reason = Reason::ReferencesNonexistentServiceClass;
const NO_PLAN: Reason = Reason::ReferencesNonexistentServicePlan;

/// A plan with its class.
pub(crate) struct Offer {
    pub(crate) class: Class,
    pub(crate) plan: Plan,
}

impl Offer {
    /// What was resolved before stays so, since a broker may rename its entries.
    pub(crate) async fn of_instance(objects: &Objects, instance: &Instance) -> Outcome<Self> {
        let recorded = instance.plans_at_broker().into_iter().next();
        if let Some(key) = recorded.as_ref().filter(|_| instance.status.reconciled_generation == instance.generation())
        {
            return Self::require(objects, key).await;
        }
        let class = instance.status.service.as_ref().filter(|_| recorded.is_some());
        let class = class.map(|service| service.key(Family::Class, instance.namespace(), &service.class));
        let choice = instance.spec.choice().map_err(|cause| blocked(NO_CLASS, cause))?;
        let class = match class {
            Some(key) => objects.get(&key).await?.ok_or_else(|| blocked(NO_CLASS, format!("{key} does not exist")))?,
            None => Self::find_class(objects, instance, &choice).await?,
        };
        let resolved = match instance.resolved(Family::Plan) {
            Some(key) => objects.get::<Plan>(&key).await?,
            None => None,
        };
        match resolved.filter(|plan| plan.spec.entry.class.name == class.name()) {
            Some(plan) => Ok(Self { class, plan }),
            None => Self::find_plan(objects, class, &choice).await,
        }
    }

    /// The plan with this key, if it and its class exist.
    pub(crate) async fn load(objects: &Objects, plan: &Key) -> Outcome<Option<Self>> {
        let Some::<Plan>(plan) = objects.get(plan).await? else { return Ok(None) };
        let class = objects.get(&plan.key().beside(Family::Class, &plan.spec.entry.class.name)).await?;
        Ok(class.map(|class| Self { class, plan }))
    }

    pub(crate) async fn require(objects: &Objects, plan: &Key) -> Outcome<Self> {
        Self::load(objects, plan).await?.ok_or_else(|| blocked(NO_PLAN, format!("{plan} or its class does not exist")))
    }

    pub(crate) async fn find_class(objects: &Objects, instance: &Instance, choice: &Choice<'_>) -> Outcome<Class> {
        if let Some(key) = instance.resolved(Family::Class)
            && let Some(class) = objects.get(&key).await?
        {
            return Ok(class);
        }
        let scope = instance.namespace().filter(|_| choice.form.namespaced);
        let found: Vec<Class> = find(objects, scope, choice.form.suffix, Some(choice.class), None).await?;
        let kind = Family::Class.within(scope).name();
        only(found, NO_CLASS, &format!("{kind} with the {} {:?}", choice.form.suffix, choice.class))
    }

    /// With no plan named, the class's only one.
    pub(crate) async fn find_plan(objects: &Objects, class: Class, choice: &Choice<'_>) -> Outcome<Self> {
        let label = names::reference_label(&class.key());
        let mut found: Vec<Plan> =
            find(objects, class.namespace(), choice.form.suffix, choice.plan, Some(label)).await?;
        found.retain(|plan| plan.spec.entry.class.name == class.name());
        let named = choice.plan.map(|name| format!(" with the {} {name:?}", choice.form.suffix)).unwrap_or_default();
        let plan = only(found, NO_PLAN, &format!("plan of {}{named}", class.spec.entry.external_name))?;
        Ok(Self { class, plan })
    }

    /// Refuses an entry that has left its broker's catalog.
    pub(crate) fn check_listed(&self) -> Outcome {
        let gone = |reason, name: &str| Err(blocked(reason, format!("{name} is no longer in its broker's catalog")));
        match (self.class.status.removed_from_broker_catalog, self.plan.status.removed_from_broker_catalog) {
            (true, _) => gone(Reason::ReferencesDeletedServiceClass, &self.class.spec.entry.external_name),
            (_, true) => gone(Reason::ReferencesDeletedServicePlan, &self.to_string()),
            _ => Ok(()),
        }
    }

    /// Refuses a move away from this plan, unless the catalog allows one.
    pub(crate) fn check_updatable(&self) -> Outcome {
        match self.plan.spec.plan_updatable.unwrap_or(self.class.spec.plan_updatable) {
            true => Ok(()),
            false => Err(blocked(Reason::PlanNotUpdatable, format!("an instance of {self} cannot change its plan"))),
        }
    }

    pub(crate) fn service(&self) -> Service {
        let entry = &self.class.spec.entry;
        Service {
            namespaced: self.class.namespace().is_some(),
            broker: entry.broker.clone(),
            class: self.class.name().to_owned(),
            external_name: entry.external_name.clone(),
            external_id: entry.external_id.clone(),
        }
    }

    pub(crate) fn labels(&self) -> Vec<(String, String)> {
        let [class, mut plan] = [self.class.key(), self.plan.key()].map(|key| names::reference_label(&key));
        // The only reader of this label is `svcat describe plan`, which looks for the name and not for its hash.
        if self.plan.namespace().is_none() && self.plan.name().len() <= names::MAX_LENGTH {
            plan.1 = self.plan.name().to_owned();
        }
        vec![class, plan]
    }

    pub(super) fn defaults(&self) -> Values {
        let [of_class, of_plan] = [&self.class.spec.entry, &self.plan.spec.entry];
        Parameters::merge(of_class.default_provision_parameters.clone(), of_plan.default_provision_parameters.clone())
    }

    pub(super) fn name_plan_in(&self, mut properties: Properties) -> Properties {
        let named = (self.plan.spec.entry.external_name.clone(), self.plan.spec.entry.external_id.clone());
        match self.plan.namespace() {
            Some(_) => (properties.service_plan_external_name, properties.service_plan_external_id) = named,
            None => {
                (properties.cluster_service_plan_external_name, properties.cluster_service_plan_external_id) = named
            }
        }
        Properties { plan: self.plan.name().to_owned(), ..properties }
    }
}

impl std::fmt::Display for Offer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "plan {} of {}", self.plan.spec.entry.external_name, self.class.spec.entry.external_name)
    }
}

pub(super) type Found<S> = Object<S, crate::api::EntryDetails>;

pub(super) async fn find<S: Spec + Default + DeserializeOwned>(
    objects: &Objects,
    scope: Option<&str>,
    suffix: &str,
    value: Option<&str>,
    label: Option<(String, String)>,
) -> Outcome<Vec<Found<S>>> {
    let by_value = match (suffix, value) {
        ("Name", Some(name)) => return Ok(Vec::from_iter(objects.get(&Key::new(S::FAMILY, scope, name)).await?)),
        (_, value) => value.map(|value| names::label(&suffix.replacen('E', "e", 1), value)),
    };
    let labels: Vec<_> = label.into_iter().chain(by_value).collect();
    Ok(objects.list(S::FAMILY.within(scope), scope, &labels).await?)
}

/// An entry that has left the catalog gives way to one that is in it.
fn only<S: Default>(mut found: Vec<Found<S>>, reason: Reason, what: &str) -> Outcome<Found<S>> {
    if found.iter().any(|entry| !entry.status.removed_from_broker_catalog) {
        found.retain(|entry| !entry.status.removed_from_broker_catalog);
    }
    if found.len() > 1 {
        let names = listed(&found.iter().map(Object::name).collect::<Vec<_>>());
        return Err(blocked(reason, format!("there is more than one {what}; choose among the objects {names}")));
    }
    found.pop().ok_or_else(|| blocked(reason, format!("there is no {what}")))
}
