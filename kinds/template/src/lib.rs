//! OpenShift Templates: reading them, filling them in and offering them as services.
//!
//! ```
//! use kind_template::{Arguments, Template};
//!
//! let text = "{kind: Template, apiVersion: v1, parameters: [{name: N}], objects: [{kind: X, size: '${{N}}'}]}";
//! let template = Template::read(text.as_bytes())?;
//! let values = template.resolve(&Arguments::from([("N".into(), "3".into())]), &Arguments::new())?;
//! assert_eq!(template.process(&values)?.objects[0]["size"], 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "cluster")]
mod cluster;
mod definition;
mod generate;
mod process;
#[cfg(feature = "authoring")]
mod project;
#[cfg(test)]
mod properties;
mod publish;
mod read;

use std::collections::BTreeMap;

#[cfg(feature = "cluster")]
pub use cluster::Application;
pub use process::{Processed, Processor};
#[cfg(feature = "authoring")]
pub use project::TemplateProject;
pub use publish::{TEMPLATE, Templates};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Values of parameters, by name.
pub type Arguments = BTreeMap<String, String>;

/// A template's objects as written. Each is made when it is taken, so that a large template takes little memory.
pub type Objects = Box<dyn ExactSizeIterator<Item = Value>>;

/// A list of objects with parameters. A stored service holds one in this form.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    /// Its `metadata.name`, or nothing.
    pub name: String,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// Labels for every object.
    pub labels: BTreeMap<String, String>,
    /// Things that are ignored, and look like slips.
    #[serde(skip)]
    pub warnings: Vec<format_yaml::Error>,
    annotations: BTreeMap<String, String>,
    message: String,
    objects: Vec<Value>,
}

/// One parameter of a [`Template`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameter {
    /// What `${NAME}` refers to.
    pub name: String,
    /// A label for forms.
    pub display_name: String,
    /// Help for forms.
    pub description: String,
    /// The default.
    pub value: String,
    /// The expression that gives a value when there is no default.
    pub generator: Option<String>,
    /// Whether it must end up with a value.
    pub required: bool,
}

impl Template {
    /// The value of every parameter: the given one, else the default, else the one `kept` from an
    /// earlier use, else a generated one. Names that the template does not declare are left out.
    pub fn resolve(&self, given: &Arguments, kept: &Arguments) -> Result<Arguments, String> {
        let (mut values, mut missing) = (Arguments::new(), Vec::new());
        for Parameter { name, value, generator, required, .. } in &self.parameters {
            let value = match (given.get(name), generator.as_ref().filter(|_| value.is_empty())) {
                (Some(given), _) => given.clone(),
                (None, None) => value.clone(),
                (None, Some(expression)) => match kept.get(name) {
                    Some(kept) => kept.clone(),
                    None => generate::generate(expression).map_err(|cause| format!("parameter {name}: {cause}"))?,
                },
            };
            missing.extend((*required && value.is_empty()).then_some(name.as_str()));
            values.insert(name.clone(), value);
        }
        match missing[..] {
            [] => Ok(values),
            [name] => Err(format!("parameter {name} is required")),
            _ => Err(format!("parameters {} are required", missing.join(", "))),
        }
    }

    /// Those of `values` that a later use must keep: what could be generated, and what names objects.
    pub fn lasting(&self, values: &Arguments) -> Arguments {
        let naming = self.naming_parameters();
        let lasts = |parameter: &&Parameter| parameter.generator.is_some() || naming.contains(&parameter.name);
        let value = |parameter: &Parameter| Some((parameter.name.clone(), values.get(&parameter.name)?.clone()));
        self.parameters.iter().filter(lasts).filter_map(value).collect()
    }
}
