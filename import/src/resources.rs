//! The Automation Broker's `automationbroker.io` resources, brought into the form that it gives etcd.

use format_json::{at, entries, items_mut, take, text};
use serde_json::{Value, json};

use crate::OldRecords;

/// Several fields are strings that hold JSON. Other text stays, and is refused where an object is needed.
fn unquoted(field: &Value) -> Value {
    if text(field).is_empty() {
        Value::Null
    } else {
        serde_json::from_str(text(field)).unwrap_or_else(|_| field.clone())
    }
}

fn spec(bundle: &Value) -> Value {
    let mut spec = bundle["spec"].clone();
    for (from, to) in [("metadata", "metadata"), ("Alpha", "alpha")] {
        *at(&mut spec, &[to]) = unquoted(&bundle["spec"][from]);
    }
    *at(&mut spec, &["name"]) = bundle["spec"]["fq_name"].clone();
    *at(&mut spec, &["id"]) = bundle["metadata"]["name"].clone();
    for plan in items_mut(spec.get_mut("plans")) {
        *at(plan, &["metadata"]) = unquoted(&plan["metadata"]);
        *at(plan, &["bind_parameters"]) = take(plan, &["bindParameters"]);
        for list in ["parameters", "bind_parameters"] {
            for parameter in items_mut(plan.get_mut(list)) {
                *at(parameter, &["default"]) = unquoted(&parameter["default"])["default"].clone();
                *at(parameter, &["maxlength"]) = take(parameter, &["deprecatedMaxLength"]);
            }
        }
    }
    spec
}

fn jobs(resource: &Value) -> Vec<Value> {
    let mut jobs: Vec<_> = entries(&resource["status"]["jobs"]).collect();
    // Times are whole seconds, and within one a create comes first.
    jobs.sort_by_key(|(_, job)| {
        (text(&job["lastModifiedTime"]), !["provision", "bind"].contains(&text(&job["method"])))
    });
    jobs.into_iter().map(|(token, job)| json!({"token": token, "method": job["method"], "state": job["state"], "error": job["error"]})).collect()
}

impl OldRecords {
    /// Reads the objects of the kinds Bundle, BundleInstance and BundleBinding.
    pub fn from_resources(bundles: &[Value], instances: &[Value], bindings: &[Value]) -> Self {
        let (mut records, name) = (Self::default(), |resource: &Value| text(&resource["metadata"]["name"]).to_owned());
        let specs: std::collections::HashMap<_, _> =
            bundles.iter().map(|bundle| (name(bundle), spec(bundle))).collect();
        for instance in instances {
            let own = &instance["spec"];
            let spec = specs.get(text(&own["bundle"]["name"]));
            let record = json!({"spec": spec, "context": own["context"], "parameters": unquoted(&own["parameters"]), "dashboard_url": own["dashboardUrl"]});
            records.instances.insert(name(instance), record);
        }
        for binding in bindings {
            let own = &binding["spec"];
            records.bindings.insert(
                name(binding),
                json!({"service_id": own["bundleInstance"]["name"], "parameters": unquoted(&own["parameters"])}),
            );
        }
        records.jobs = instances.iter().chain(bindings).map(|resource| (name(resource), jobs(resource))).collect();
        records
    }
}
