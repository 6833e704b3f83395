//! Templates on a cluster: applied by a user, or provisioned as services.

mod application;
mod blueprint;

pub use application::Application;
use broker_core::Fault;
use cluster_k8s::objects::is;
use format_json::at;
use serde_json::Value;

use crate::{Arguments, Template};

const GENERATED_BY: [&str; 3] = ["metadata", "annotations", "openshift.io/generated-by"];
const APP_LABELS: [&str; 3] = ["app", "app.kubernetes.io/instance", "app.kubernetes.io/component"];

/// The template's objects and message. It keeps the values that the next use needs.
fn render(
    template: &Template,
    given: &Arguments,
    name: &str,
    kept: &mut Arguments,
) -> Result<(Vec<Value>, String), Fault> {
    let values = template.resolve(given, kept).map_err(Fault::permanent)?;
    let changed = |name: &String| kept.get(name).zip(values.get(name)).is_some_and(|(old, new)| old != new);
    if let Some(parameter) = template.naming_parameters().into_iter().find(changed) {
        return Err(Fault::permanent(format!(
            "parameter {parameter} names objects of {name}, so another value would replace them and their data; keep its value, or make a second copy under another name"
        )));
    }
    kept.extend(template.lasting(&values));
    let mut processed = template.process(&values).map_err(Fault::permanent)?;
    let message = std::mem::take(&mut processed.message);
    let mut objects = processed.into_flat();
    mark(&mut objects, name);
    Ok((objects, message))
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
