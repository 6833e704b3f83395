//! Plans and their parameters, in the words of `apb.yml`.

mod parameter;
mod reader;
mod schema;

use std::collections::BTreeSet;

use broker_core::{
    Values,
    osb::{BindingSchemas, InputSchema, InstanceSchemas, Json, Plan, Schemas},
};
use format_yaml::{Error, Node};
pub use parameter::Parameter;
pub use reader::{Level, Reader};
use serde_json::json;

use crate::Named;

/// A plan as its author wrote it.
#[derive(Debug, Default)]
pub struct PlanSpec {
    /// Its name.
    pub name: String,
    /// One line for people.
    pub description: String,
    /// Whether it costs nothing.
    pub free: bool,
    /// Whether it takes bindings, even if its service does not.
    pub bindable: bool,
    /// What a platform may display.
    pub metadata: Values,
    /// Those of an instance.
    pub parameters: Vec<Parameter>,
    /// Those of a binding.
    pub bind_parameters: Vec<Parameter>,
    /// The names of the plans that an instance can move to.
    pub updates_to: Vec<String>,
}

/// A description, or else the name. Platforms reject a catalog that has an empty description.
pub fn or_name(description: &str, name: &str) -> String {
    if description.trim().is_empty() { name } else { description }.to_owned()
}

impl Reader {
    /// One item of `plans`.
    pub fn plan(&mut self, item: &Node) -> Result<PlanSpec, Error> {
        let (mut plan, mut parameters, mut bind_parameters) = (PlanSpec::default(), Named::default(), Named::default());
        for (key, node) in item.entries_in_place() {
            match key {
                "name" => plan.name = self.text(key, node),
                "description" => plan.description = self.text(key, node),
                "free" => plan.free = self.flag(key, node),
                "bindable" => plan.bindable = self.flag(key, node),
                "metadata" => plan.metadata.extend(self.object(key, node).0),
                "parameters" => self.parameters(key, node, &mut parameters)?,
                "bind_parameters" => self.parameters(key, node, &mut bind_parameters)?,
                "updates_to" => plan.updates_to.extend(self.texts(key, node)),
                _ => self.other_key(Level::Plan, key, node),
            }
        }
        if plan.name.trim().is_empty() {
            return Err(item.mistake("name", "a plan needs a name"));
        }
        Ok(PlanSpec { parameters: parameters.items, bind_parameters: bind_parameters.items, ..plan })
    }
}

impl PlanSpec {
    /// The plan as a catalog lists it, without the parameters that are `hidden`. It has no id yet.
    pub fn in_catalog(&self, hidden: &BTreeSet<String>) -> Plan {
        let create: Vec<&Parameter> =
            self.parameters.iter().filter(|parameter| !hidden.contains(&parameter.name)).collect();
        let update: Vec<&Parameter> = create.iter().copied().filter(|parameter| parameter.updatable).collect();
        let bind: Vec<&Parameter> =
            self.bind_parameters.iter().filter(|parameter| !hidden.contains(&parameter.name)).collect();
        let mut metadata = self.metadata.clone();
        let forms = json!({
            "service_instance": {"create": schema::form(&create), "update": schema::form(&update)},
            "service_binding": {"create": schema::form(&bind)},
        });
        metadata.insert("schemas".to_owned(), forms);
        Plan {
            name: self.name.clone(),
            description: or_name(&self.description, &self.name),
            free: Some(self.free),
            bindable: self.bindable.then_some(true),
            plan_updateable: Some(!self.updates_to.is_empty()),
            updates_to: self.updates_to.clone(),
            metadata: Some(Json::from(&metadata.into())),
            schemas: Schemas {
                service_instance: InstanceSchemas {
                    create: InputSchema { parameters: schema::create_schema(&create) },
                    update: InputSchema { parameters: schema::update_schema(&update) },
                },
                service_binding: BindingSchemas { create: InputSchema { parameters: schema::create_schema(&bind) } },
            },
            ..Plan::default()
        }
    }
}
