//! Turns a spec into a service, with the names and ids that the Automation Broker gave it.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{
    Artifact, Fault, Image, Kind, Publisher, Service,
    osb::{Json, Offering, Plan},
};
use kind_support::{CONTAINER, maintenance_info, plans::or_name};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Spec;

/// The kind of a service whose payload is a [`Process`].
pub const PROCESS: &str = "process";

/// The label of an image that holds its spec, in base64.
pub const SPEC_LABEL: &str = "com.redhat.apb.spec";
const RUNTIME_LABELS: [&str; 2] = ["com.redhat.bundle.runtime", "com.redhat.apb.runtime"];
/// The label that is `files` on an image with the file interface.
pub const INTERFACE_LABEL: &str = "io.chandler.bundle.interface";

/// How a bundle takes its input and returns its results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Interface {
    /// The APB contract, runtime 2: `--extra-vars` in, a Secret and a ConfigMap out.
    Contract,
    /// The APB contract, runtime 1: the pod waits until its credentials are fetched by a command.
    Waiting,
    /// Folders named by `BUNDLE_INPUT` and `BUNDLE_OUTPUT`.
    Files,
}

/// A bundle that runs as a pod.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Container {
    /// The image. That of a listed bundle is named by digest.
    pub image: String,
    /// The image's `USER`.
    pub user: String,
    /// What the image speaks.
    pub interface: Interface,
}

/// A bundle that runs as a local process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    /// The name of the broker's copy of the bundle's folder.
    pub copy: String,
}

/// Reads the images that have a spec in their label. Their services are of the kind [`CONTAINER`].
pub struct BundleImages;

impl Kind for BundleImages {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let Artifact::Image(image) = artifact else { return None };
        let encoded = image.labels.get(SPEC_LABEL).filter(|label| !label.is_empty())?;
        Some(Self::service(image, encoded, publisher).map_err(Fault::permanent))
    }

    fn why_not(&self) -> &str {
        "it has no label com.redhat.apb.spec"
    }
}

impl BundleImages {
    fn service(image: &Image, encoded: &str, publisher: &Publisher) -> Result<Service, String> {
        let text = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], ""));
        let text = text.map_err(|_| format!("label {SPEC_LABEL} is not base64"))?;
        let spec = Spec::read(&text[..]).map_err(|error| format!("apb.yml, {error}"))?;
        spec.warnings.iter().for_each(|warning| tracing::warn!(image = image.name, "apb.yml, {warning}"));
        let runtime =
            RUNTIME_LABELS.iter().find_map(|label| image.labels.get(*label).filter(|value| !value.is_empty()));
        let interface =
            match (runtime.map_or("1", String::as_str), image.labels.get(INTERFACE_LABEL).map_or("", String::as_str)) {
                ("1" | "2", "files") => Interface::Files,
                ("1", "") => Interface::Waiting,
                ("2", "") => Interface::Contract,
                ("1" | "2", other) => return Err(format!("label {INTERFACE_LABEL} must be `files`, not {other:?}")),
                (other, _) => return Err(format!("it needs bundle runtime {other}, and only 1 and 2 exist")),
            };
        let container =
            Container { image: format!("{}@{}", image.name, image.digest), user: image.user.clone(), interface };
        Ok(spec.container_service(publisher, &container, Some(&image.digest)))
    }
}

impl Spec {
    /// Its service, run as pods of `container`.
    pub fn container_service(&self, publisher: &Publisher, container: &Container, revision: Option<&str>) -> Service {
        Service {
            evaluates_templates: container.interface != Interface::Files,
            ..self.service(publisher, CONTAINER, json!(container), revision)
        }
    }

    /// Its service. A new `revision` of its code is offered as an upgrade.
    pub fn service(&self, publisher: &Publisher, kind: &str, payload: Value, revision: Option<&str>) -> Service {
        let (name, id) = publisher.name_and_id(&self.name);
        let runs_on_bind = publisher.runs_on_bind || self.runs_on_bind;
        let no_names = BTreeSet::new();
        let hidden = publisher.hidden.get(&name).unwrap_or(&no_names);
        let plans = self.plans.iter().map(|plan| Plan {
            id: Publisher::plan_id(&name, &plan.name),
            binding_rotatable: runs_on_bind && (self.bindable || plan.bindable),
            maintenance_info: revision.map(maintenance_info),
            ..plan.in_catalog(hidden)
        });
        let all_parameters = self.plans.iter().flat_map(|plan| plan.parameters.iter().chain(&plan.bind_parameters));
        let passwords = all_parameters.filter(|parameter| parameter.is_secret());
        let offering = Offering {
            id,
            description: or_name(&self.description, &self.name),
            bindable: self.bindable,
            tags: self.tags.clone(),
            metadata: (!self.metadata.is_empty()).then(|| Json::from(&self.metadata.clone().into())),
            instances_retrievable: true,
            bindings_retrievable: self.bindable || self.plans.iter().any(|plan| plan.bindable),
            allow_context_updates: true,
            plan_updateable: self.plans.iter().any(|plan| !plan.updates_to.is_empty()),
            plans: plans.collect(),
            name,
        };
        Service {
            offering,
            kind: kind.to_owned(),
            payload,
            runs_on_bind,
            requires_async: self.requires_async,
            evaluates_templates: false,
            dashboard_redirector: publisher.dashboard_redirector.clone().filter(|_| self.redirects_dashboard),
            passwords: passwords.map(|parameter| parameter.name.clone()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(about: Value, parameters: Value) -> Service {
        let mut spec = json!({"version": "1.0", "name": "a", "plans": [{"name": "b", "parameters": parameters}]});
        spec.as_object_mut().unwrap().extend(about.as_object().unwrap().clone());
        let spec = Spec::read(spec.to_string().as_bytes()).unwrap();
        spec.service(&Publisher::default(), PROCESS, Value::Null, Some("sha256:0123456789abcdef0123"))
    }

    #[test]
    fn free_text_with_the_name_of_a_secret_is_one() {
        let parameters = json!([
            {"name": "admin_password", "type": "string"},
            {"name": "pin", "type": "string", "display_type": "password"},
            {"name": "key_size", "type": "int"},
            {"name": "key_type", "type": "enum", "enum": ["rsa", "ec"]},
        ]);
        assert_eq!(Vec::from_iter(service(json!({}), parameters).passwords), ["admin_password", "pin"]);
    }

    #[test]
    fn a_plan_is_in_the_forms_that_cloud_foundry_takes() {
        let parameters = json!([{"name": "size", "type": "int", "exclusive_minimum": 0, "enum": [1, 2, 1]}]);
        let plan = json!(service(json!({}), parameters).offering.plans[0]);
        let schema = &plan["schemas"]["service_instance"]["create"]["parameters"];
        assert_eq!(schema["$schema"], "http://json-schema.org/draft-04/schema#");
        assert_eq!(schema["properties"]["size"]["exclusiveMinimum"], true);
        assert!(jsonschema::draft4::meta::is_valid(schema), "{schema}");
        assert_eq!(plan["maintenance_info"]["version"], "1.0.0+0123456789abcdef");
    }

    #[test]
    fn a_service_past_cloud_foundrys_limits_is_refused() {
        let tags = |length| service(json!({"tags": ["t".repeat(length)]}), json!([])).check();
        assert_eq!((tags(2048), tags(2049)), (Ok(()), Err("its tags have more than 2048 characters".to_owned())));
        let wordy = json!([{"name": "a", "type": "string", "description": "d".repeat(64_000)}]);
        assert_eq!(service(json!({}), wordy).check().unwrap_err(), "a schema of plan \"b\" is larger than 64 kB");
    }
}
