//! A catalog entry together with what runs it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Fault, Refusal,
    osb::{Offering, Plan},
};

// The first four are Cloud Foundry's, which rejects a whole catalog for one entry past them.
/// The largest schema of a plan.
pub const MAX_SCHEMA_BYTES: usize = 64_000;
const MAX_TAGS_CHARACTERS: usize = 2048;
const MAX_NAME_CHARACTERS: usize = 255;
const MAX_DESCRIPTION_CHARACTERS: usize = 10_000;
/// The largest service, as JSON.
pub const MAX_SERVICE_BYTES: usize = 480 << 10;
const MAX_SOURCE_BYTES: usize = 64 << 20;

/// Something that can be ordered. An instance keeps the exact service that made it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    /// What the catalog shows.
    pub offering: Offering,
    /// Which [`Runner`](crate::Runner) runs it.
    pub kind: String,
    /// Whatever that runner needs to know, such as an image.
    pub payload: Value,
    /// Whether bind and unbind are run. Otherwise bindings share the instance's credentials.
    pub runs_on_bind: bool,
    /// Whether provision, update and deprovision need `accepts_incomplete`.
    pub requires_async: bool,
    /// Whether its code may evaluate text as a template, so that its [`Rules`](crate::Rules) judge all text first.
    pub evaluates_templates: bool,
    /// The URL, without a query, that redirects to its dashboards. It is known before they are.
    pub dashboard_redirector: Option<String>,
    /// Parameters that a fetch leaves out. With `*`, it leaves out all.
    pub passwords: BTreeSet<String>,
}

impl Service {
    /// A bindable service of one kind, whose runner handles every action.
    pub fn new(kind: &str, id: &str, name: &str, description: &str, plans: Vec<Plan>) -> Self {
        let offering = Offering {
            id: id.to_owned(),
            name: name.to_owned(),
            description: description.to_owned(),
            bindable: true,
            instances_retrievable: true,
            bindings_retrievable: true,
            allow_context_updates: true,
            plan_updateable: plans.len() > 1,
            plans,
            ..Offering::default()
        };
        Self { offering, kind: kind.to_owned(), runs_on_bind: true, ..Self::default() }
    }

    pub(crate) fn plan(&self, id: &str) -> Result<&Plan, Refusal> {
        let plan = self.offering.plans.iter().find(|plan| plan.id == id);
        plan.ok_or_else(|| Refusal::Invalid(format!("service {} has no plan with id {id:?}", self.offering.name)))
    }

    /// The name under which this exact service is stored.
    pub(crate) fn digest(&self) -> String {
        crate::ids::digest(serde_json::to_vec(self).unwrap_or_default())
    }

    /// Says why a platform would reject this service, if one would.
    pub fn check(&self) -> Result<(), String> {
        let Offering { id, name, description, tags, plans, .. } = &self.offering;
        check_texts("the service", id, name, description)?;
        if plans.is_empty() {
            return Err("it has no plan".to_owned());
        }
        if tags.iter().map(|tag| tag.chars().count()).sum::<usize>() > MAX_TAGS_CHARACTERS {
            return Err(format!("its tags have more than {MAX_TAGS_CHARACTERS} characters"));
        }
        let (mut names, mut ids) = (HashSet::new(), HashSet::new());
        for plan in plans {
            let subject = format!("plan {:?}", plan.name);
            check_texts(&subject, &plan.id, &plan.name, &plan.description)?;
            if !names.insert(&plan.name) || !ids.insert(&plan.id) {
                return Err(format!("{subject} is given twice"));
            }
            if [plan.create_schema(), plan.update_schema(), plan.bind_schema()]
                .iter()
                .any(|s| s.size() > MAX_SCHEMA_BYTES)
            {
                return Err(format!("a schema of {subject} is larger than 64 kB"));
            }
        }
        self.size().map(drop)
    }

    fn size(&self) -> Result<usize, String> {
        let size = serde_json::to_vec(self).map_err(|error| error.to_string())?.len();
        if size > MAX_SERVICE_BYTES {
            return Err(format!("its catalog entry is larger than {} KiB", MAX_SERVICE_BYTES >> 10));
        }
        Ok(size)
    }
}

/// Bounds what one load of a [`Source`](crate::Source) holds, while it is still loading.
#[derive(Default)]
pub struct SourceBudget {
    spent: usize,
}

impl SourceBudget {
    /// Counts an item. One that is too large becomes a problem at once, and too many fail the load.
    pub fn admit(&mut self, item: &mut Result<Arc<Service>, Fault>) -> Result<(), Fault> {
        self.spent += match item.as_ref().map(|service| service.size()) {
            Ok(Ok(size)) => size,
            Ok(Err(cause)) => {
                *item = Err(Fault::permanent(cause));
                0
            }
            Err(problem) => problem.to_string().len(),
        };
        if self.spent > MAX_SOURCE_BYTES {
            return Err(Fault::new(format!("its services take more than {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        Ok(())
    }
}

fn check_texts(subject: &str, id: &str, name: &str, description: &str) -> Result<(), String> {
    let fields = [
        ("id", id, MAX_NAME_CHARACTERS),
        ("name", name, MAX_NAME_CHARACTERS),
        ("description", description, MAX_DESCRIPTION_CHARACTERS),
    ];
    match fields.iter().find(|(_, text, limit)| text.trim().is_empty() || text.chars().count() > *limit) {
        Some((field, _, limit)) => Err(format!("the {field} of {subject} must have 1 to {limit} characters")),
        None => Ok(()),
    }
}
