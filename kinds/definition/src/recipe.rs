//! What a stored service keeps of its definition, and that filled in for one instance.

use std::collections::{BTreeMap, BTreeSet};

use broker_core::{During, Fault, Job, Service, Values, ids};
use format_json::{at, is_blank};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::expression::fill;

/// Where a service's payload holds its recipe.
pub(crate) const PAYLOAD_KEY: &str = "definition";
/// Sets generated values apart from whatever else a runner keeps with them.
const GENERATED: &str = "generated.";
const GENERATED_CHARACTERS: usize = 32;
/// Leaves room for what charts, operators and StatefulSets add to a name.
const NAME_STEM_CHARACTERS: usize = 16;

/// Texts that a runner keeps with an instance from run to run, by name.
pub type Kept = BTreeMap<String, String>;

/// All that a run needs of a definition. This is part of the storage format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub(crate) name: String,
    pub(crate) plans: BTreeMap<String, PlanRecipe>,
    /// In the author's order, since one may use another.
    pub(crate) credentials: Vec<(String, Value)>,
    pub(crate) health: Vec<Condition>,
    pub(crate) generated: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PlanRecipe {
    pub(crate) values: Value,
    pub(crate) objects: BTreeMap<String, ObjectName>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ObjectName {
    #[serde(default = "core_version")]
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

fn core_version() -> String {
    "v1".to_owned()
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Condition {
    pub(crate) value: String,
    pub(crate) equals: Option<String>,
}

/// A recipe, with the values that one instance gives its expressions.
pub struct Instance {
    pub(crate) recipe: Recipe,
    pub(crate) plan: PlanRecipe,
    scope: Value,
}

impl Recipe {
    /// That of a service, if a definition made it.
    pub fn of(service: &Service) -> Result<Option<Self>, Fault> {
        service.payload.get(PAYLOAD_KEY).map(Self::deserialize).transpose().during("reading the stored definition")
    }

    /// Adds the generated values that `kept` lacks.
    pub fn draw(&self, kept: &mut Kept) {
        for name in &self.generated {
            let draw = || Alphanumeric.sample_string(&mut rand::rng(), GENERATED_CHARACTERS);
            kept.entry(format!("{GENERATED}{name}")).or_insert_with(draw);
        }
    }

    /// Whether this entry of what is [kept](Kept) is a generated value, and so a secret.
    pub fn is_generated(name: &str) -> bool {
        name.starts_with(GENERATED)
    }

    /// A name for an instance whose kind has none of its own.
    pub fn instance_name(&self, instance_id: &str) -> String {
        let stem = &self.name[..self.name.floor_char_boundary(NAME_STEM_CHARACTERS)];
        format!("{}-{}", stem.trim_end_matches('-'), &ids::digest(instance_id)[..8])
    }

    /// Fills it in for the job's instance, which is called `name`.
    pub fn for_job(self, job: &Job, name: &str, kept: &Kept) -> Result<Instance, Fault> {
        let about =
            json!({"name": name, "namespace": job.target.namespace, "id": job.instance_id, "plan": job.plan.name});
        self.for_instance(about, &job.parameters, kept)
    }

    pub(crate) fn for_instance(self, about: Value, parameters: &Values, kept: &Kept) -> Result<Instance, Fault> {
        let plan = self.plans.get(format_json::text(&about["plan"])).cloned();
        let plan = plan.ok_or_else(|| Fault::permanent("its definition has no such plan"))?;
        let generated: Value =
            kept.iter().filter_map(|(name, value)| Some((name.strip_prefix(GENERATED)?, value.as_str()))).collect();
        let scope = json!({"instance": about, "parameters": parameters, "generated": generated});
        Ok(Instance { recipe: self, plan, scope })
    }
}

impl Instance {
    /// Replaces the expressions in something that the definition's author wrote.
    pub fn fill(&self, written: &Value) -> Result<Value, Fault> {
        fill(written, &self.scope).map(Option::unwrap_or_default).map_err(Fault::permanent)
    }

    /// What its plan gives to that which is run.
    pub fn values(&self) -> Result<Value, Fault> {
        self.fill(&self.plan.values)
    }

    /// The same, with its expressions.
    pub fn written_values(&self) -> &Value {
        &self.plan.values
    }

    fn scope_with(&self, objects: &Value) -> Value {
        let mut scope = self.scope.clone();
        *at(&mut scope, &["objects"]) = objects.clone();
        scope
    }

    /// The first item of `health` that does not hold, in words. `objects` has the definition's objects by name.
    pub fn unmet_condition(&self, objects: &Value) -> Option<String> {
        let scope = self.scope_with(objects);
        self.recipe.health.iter().find_map(|Condition { value, equals }| {
            let as_text = |written: &str| -> Result<_, String> {
                let found = fill(&written.into(), &scope)?.filter(|found| !is_blank(found) || found.is_boolean());
                Ok(found.map(|found| found.as_str().map_or_else(|| found.to_string(), str::to_owned)))
            };
            let denies = |text: &str| ["false", "unknown", "0"].contains(&text.to_lowercase().as_str());
            // What was found stays out of the message, since it may be a Secret's.
            let judge = || {
                Ok(match (as_text(value)?, equals) {
                    (found, Some(wanted)) => {
                        (found.is_none() || found != as_text(wanted)?).then(|| format!("{value} is not {wanted:?}"))
                    }
                    (found, None) => found.is_none_or(|text| denies(&text)).then(|| format!("{value} does not hold")),
                })
            };
            judge().unwrap_or_else(Some::<String>)
        })
    }

    /// Its credentials, or which one is missing.
    pub fn credentials(&self, objects: &Value) -> Result<Values, String> {
        let (mut scope, mut credentials) = (self.scope_with(objects), Values::default());
        for (name, written) in &self.recipe.credentials {
            let value = fill(written, &scope).map_err(|cause| format!("credential {name}: {cause}"))?;
            let value = value.filter(|value| value != "" || written == "");
            let value =
                value.ok_or_else(|| format!("credential {name}: {} has no value", format_json::text(written)))?;
            *at(&mut scope, &["credentials", name]) = value.clone();
            credentials.insert(name.clone(), value);
        }
        Ok(credentials)
    }
}
