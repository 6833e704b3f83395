//! Templates on a cluster: applied by a user, or provisioned as services.

mod application;
mod runner;

pub use application::Application;
use broker_core::ids;
use format_json::at;

use crate::{Arguments, Template};
pub use runner::TemplateRunner;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use broker_core::Fault;
use cluster_k8s::objects::{Reference, is};

const GENERATED_BY: [&str; 3] = ["metadata", "annotations", "openshift.io/generated-by"];
const APP_LABELS: [&str; 3] = ["app", "app.kubernetes.io/instance", "app.kubernetes.io/component"];

/// What is remembered of one use of a template. This is part of the storage format.
#[derive(Clone, Serialize, Deserialize)]
struct Inventory {
    /// What its objects are labelled with.
    owner: String,
    /// The values that must not change: generated ones, and those that name objects.
    values: Arguments,
    /// Every object that it may have made.
    objects: Vec<Reference>,
}

impl Inventory {
    fn new() -> Self {
        Self { owner: ids::random(), values: Arguments::new(), objects: Vec::new() }
    }

    /// The template's objects and message. It keeps the values that the next use needs.
    fn render(&mut self, template: &Template, given: &Arguments, name: &str) -> Result<(Vec<Value>, String), Fault> {
        let values = template.resolve(given, &self.values).map_err(Fault::permanent)?;
        let changed = |name: &String| self.values.get(name).zip(values.get(name)).is_some_and(|(old, new)| old != new);
        if let Some(parameter) = template.naming_parameters().into_iter().find(changed) {
            return Err(Fault::permanent(format!(
                "parameter {parameter} names objects of {name}, so another value would replace them and their data; keep its value, or make a second copy under another name"
            )));
        }
        self.values.extend(template.lasting(&values));
        let mut processed = template.process(&values).map_err(Fault::permanent)?;
        let message = std::mem::take(&mut processed.message);
        let mut objects = processed.into_flat();
        mark(&mut objects, name);
        Ok((objects, message))
    }

    /// The same inventory, listing `more` objects too.
    fn and(&self, more: &[Reference]) -> Self {
        Self { objects: [Reference::except(&self.objects, more), more.to_vec()].concat(), ..self.clone() }
    }
}

/// Labels and annotates objects of every kind as `oc new-app` does those that it knows.
fn mark(objects: &mut [Value], name: &str) {
    let is_deployment =
        |object: &Value| is(object, "apps", "Deployment") || is(object, "apps.openshift.io", "DeploymentConfig");
    let has_app_label = |object: &Value| APP_LABELS.iter().any(|label| !object["metadata"]["labels"][label].is_null());
    let is_label = name.len() <= 63
        && name.trim_matches(|c: char| !c.is_ascii_alphanumeric()) == name
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_labelled = objects.iter().any(|object| {
        has_app_label(object) || (object["kind"] == "DeploymentConfig" && has_app_label(&object["spec"]["template"]))
    });
    for object in objects {
        *at(object, &GENERATED_BY) = "OpenShiftNewApp".into();
        if is_deployment(object) {
            *at(at(object, &["spec", "template"]), &GENERATED_BY) = "OpenShiftNewApp".into();
        }
        for label in APP_LABELS.iter().filter(|_| is_label && !is_labelled) {
            *at(object, &["metadata", "labels", label]) = name.into();
        }
    }
}
