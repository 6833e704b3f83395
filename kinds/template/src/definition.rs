//! A template as what a service definition runs.

use broker_core::Fault;
use format_json::{at, entries, text};
use format_names::with_guess;
use format_yaml::Node;
use serde::Deserialize;
use serde_json::{Value, json};
use service_definition::{Content, Context, Runnable, mistake};

use crate::{Arguments, TEMPLATE, Template, Templates, process::references};

/// Where the payload lists the template's secret parameters.
pub(crate) const SECRETS_KEY: &str = "secret_parameters";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    file: String,
}

impl Template {
    fn object_names(&self) -> impl Iterator<Item = (&Value, &str)> {
        self.flat_objects().map(|object| (object, text(&object["metadata"]["name"])))
    }

    /// A definition's `values` as arguments. A name that they leave at its default becomes the instance's alone.
    pub fn arguments_from(&self, values: &Value, instance: &str) -> Arguments {
        let is_naming =
            |wanted: &str| self.object_names().any(|(_, name)| references(name).any(|(_, it)| it == wanted));
        let naming = self.parameters.iter().filter(|it| !it.value.is_empty() && is_naming(&it.name));
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let given =
            entries(values).filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), as_text(value)));
        naming.map(|it| (it.name.clone(), format!("{instance}-{}", it.value))).chain(given).collect()
    }
}

impl Content for Templates {
    fn key(&self) -> &'static str {
        TEMPLATE
    }

    fn read(&self, what: &Node, context: &Context) -> Result<Runnable, Fault> {
        let Named { file } = what.deserialize().map_err(|error| mistake(error.within(what, TEMPLATE)))?;
        let template = Template::read_as_service(&context.files.get(&file)?[..]);
        let template = template.map_err(|error| Fault::permanent(format!("{file}, {error}")))?;
        let names = || template.parameters.iter().map(|parameter| parameter.name.as_str());
        for (plan, values) in &context.values {
            if let Some((name, _)) = entries(values).find(|(name, _)| !names().any(|known| known == *name)) {
                return Err(Fault::permanent(with_guess(format!("{file} has no parameter {name}"), name, names())));
            }
            let resolved = template.resolve(&template.arguments_from(values, "instance"), &Arguments::new());
            resolved.map_err(|cause| Fault::permanent(format!("in the values of plan {plan}, {cause}")))?;
        }
        let is_fixed = |(_, name): &(&Value, &str)| !name.is_empty() && !name.contains("${");
        let warn = |(object, name): (&Value, &str)| {
            format!("{} {name} has a fixed name, so a namespace holds only one instance", text(&object["kind"]))
        };
        let (warnings, mut payload) = (template.object_names().filter(is_fixed).map(warn).collect(), json!(template));
        *at(&mut payload, &[SECRETS_KEY]) = json!(template.secret_parameters());
        Ok(Runnable { kind: TEMPLATE, payload, warnings, ..Runnable::default() })
    }
}
