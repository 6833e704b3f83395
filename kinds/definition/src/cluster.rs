//! A definition's health and credentials, as a cluster's runners look for them.

use std::collections::BTreeMap;

use broker_core::{Fault, Values};
use cluster_k8s::objects::{Inspection, Reference};
use format_json::text;
use serde_json::{Value, json};

use crate::{Instance, uses::uses};

impl Inspection for Instance {
    fn objects(&self, namespace: &str) -> Result<BTreeMap<String, Reference>, Fault> {
        let refer = |(alias, written): (&String, _)| {
            let object = self.fill(&json!(written))?;
            let [api_version, kind, name] = ["apiVersion", "kind", "name"].map(|key| text(&object[key]));
            Ok((alias.clone(), Reference::new(api_version, kind, namespace, name)))
        };
        self.plan.objects.iter().map(refer).collect()
    }

    fn judges(&self, alias: &str) -> bool {
        let read = uses(&json!(self.recipe.health), "").unwrap_or_default();
        read.iter().any(|used| used.root == "objects" && used.name == alias)
    }

    fn obstacle(&self, objects: &Value) -> Option<String> {
        self.unmet_condition(objects)
    }

    fn credentials(&self, objects: &Value) -> Result<Values, String> {
        Instance::credentials(self, objects)
    }
}
