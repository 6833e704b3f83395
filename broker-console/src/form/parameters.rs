//! The fields of a plan's parameters, in the order and groups of its form definition.

use std::collections::BTreeSet;

use broker_core::{InstanceView, Schema, Service, Values, is_secret_name, osb::Plan};
use format_form::Field as Parameter;
use format_json::{entries, items, text};
use serde_json::Value;

use super::{Control, Field, Form, Group, field::Known};

const UNGROUPED: &str = "Parameters";

fn tree(schema: &Schema) -> Value {
    serde_json::to_value(schema).unwrap_or_default()
}

/// Whether an object or a list is named as a secret, or declares one inside.
fn holds_secret(name: &str, schema: &Value) -> bool {
    let inner = || entries(&schema["properties"]).chain(entries(&schema["items"]["properties"]));
    let mut types = items(&schema["type"]).iter().chain([&schema["type"]]).map(text);
    types.any(|name| ["object", "array"].contains(&name))
        && (is_secret_name(name) || inner().any(|(name, schema)| is_secret_name(name) || holds_secret(name, schema)))
}

/// Which parameters a form asks for.
pub(crate) struct Asked<'a> {
    schema: Value,
    definition: Value,
    passwords: BTreeSet<String>,
    /// For an update: the values that may be shown, and the properties of the instance's present plan.
    current: Option<(&'a Values, Value)>,
}

impl<'a> Asked<'a> {
    fn new(service: &Service, plan: &Plan, schema: &Schema, subject: &str) -> Self {
        let metadata = plan.metadata.as_ref().map(|json| json.value()).unwrap_or_default();
        let definition = metadata["schemas"][subject]["create"]["openshift_form_definition"].clone();
        Self { schema: tree(schema), definition, passwords: service.passwords.clone(), current: None }
    }

    pub(crate) fn to_provision(service: &Service, plan: &Plan) -> Self {
        Self::new(service, plan, &plan.schemas.service_instance.create.parameters, "service_instance")
    }

    pub(crate) fn to_bind(service: &Service, plan: &Plan) -> Self {
        Self::new(service, plan, &plan.schemas.service_binding.create.parameters, "service_binding")
    }

    /// What may change, and what is new in the plan or version that the instance moves to.
    pub(crate) fn to_update(instance: &'a InstanceView, from: &Plan, service: &Service, to: &Plan) -> Self {
        let mut asked = Self::to_provision(service, to);
        let known = tree(&from.schemas.service_instance.create.parameters)["properties"].clone();
        let updatable = tree(&to.schemas.service_instance.update.parameters);
        if let Some(properties) = asked.schema.get_mut("properties").and_then(Value::as_object_mut) {
            properties.retain(|name, _| updatable["properties"].get(name).is_some() || known.get(name).is_none());
        }
        asked.passwords.extend(instance.passwords.iter().cloned());
        Self { current: Some((&instance.parameters, known)), ..asked }
    }

    fn field(&self, parameter: &Parameter) -> Field {
        let Parameter { name, schema, is_required, .. } = *parameter;
        let is_secret = self.passwords.contains(name) || holds_secret(name, schema);
        let Some((current, _)) = self.current.as_ref().filter(|(_, known)| known.get(name).is_some()) else {
            let value = parameter.default();
            let is_required = is_required && !(is_secret && value.is_some());
            let field = Field::of_parameter(parameter, &Known { value, is_required, is_secret });
            return Field { placeholder: if field.is_secret && field.has_default { "Default" } else { "" }, ..field };
        };
        let value = current.get(name);
        let known = Known { value, is_required: is_required && value.is_some(), is_secret };
        let field = Field::of_parameter(parameter, &known);
        let is_hidden = field.is_secret || is_secret || self.passwords.contains("*");
        match field.control {
            _ if !is_hidden => field,
            Control::Area | Control::Json => {
                Field { placeholder: "Unchanged. What you enter replaces all of the hidden value.", ..field }
            }
            _ => Field { placeholder: "Unchanged", ..field },
        }
    }
}

impl Form {
    pub(crate) fn with_parameters(mut self, asked: &Asked) -> Self {
        let form = format_form::Form::new(&asked.schema, &asked.definition);
        let parameters = form.fields();
        if !parameters.is_empty() || form.takes_other_names() {
            let about = "One JSON object, for what the fields cannot take: other names, or a secret of several lines.";
            let field = Field::new("json", "Parameters as JSON", about);
            self.json = Some(Field { control: Control::Json, ..field });
        }
        for parameter in &parameters {
            self.add(parameter.group.unwrap_or(UNGROUPED), asked.field(parameter));
        }
        if let Some(json) = &mut self.json {
            json.is_secret = !asked.passwords.is_empty()
                || self.groups.iter().flat_map(|group| &group.fields).any(|field| field.is_secret);
        }
        Self { changes_values: asked.current.is_some(), ..self }
    }

    pub(crate) fn add(&mut self, group: &str, field: Field) {
        match self.groups.iter_mut().find(|known| known.title == group) {
            Some(known) => known.fields.push(field),
            None => self.groups.push(Group { title: group.to_owned(), fields: vec![field] }),
        }
    }
}
