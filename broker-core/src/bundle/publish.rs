//! Turns a spec into a service, with the names and ids that the Automation Broker gave it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Spec, parameters,
    spec::{Parameter, PlanSpec},
};
use crate::{
    Fault, Secrets, Service,
    osb::{BindingSchemas, InputSchema, InstanceSchemas, Json, MaintenanceInfo, Offering, Plan, Schemas},
    redact::is_secret_name,
};

/// The kind of a service whose payload is a [`Container`].
pub const CONTAINER: &str = "container";
/// The kind of a service whose payload is a [`Process`].
pub const PROCESS: &str = "process";

/// The label of an image that holds its spec, in base64.
pub const SPEC_LABEL: &str = "com.redhat.apb.spec";
const RUNTIME_LABELS: [&str; 2] = ["com.redhat.bundle.runtime", "com.redhat.apb.runtime"];
/// The label that is `files` on an image with the file interface.
pub const INTERFACE_LABEL: &str = "io.chandler.bundle.interface";
const MAX_NAME_CHARACTERS: usize = 51;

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
pub struct Container {
    /// The image. That of a listed bundle is named by digest.
    pub image: String,
    /// The image's `USER`.
    pub user: String,
    /// What the image speaks.
    pub interface: Interface,
    /// The chart that the image installs, if it is the Helm runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<crate::chart::Pinned>,
}

/// A bundle that runs as a local process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    /// The name of the broker's copy of the bundle's folder.
    pub copy: String,
}

/// What a registry says about an image.
#[derive(Debug, Clone, Default)]
pub struct Image {
    /// The host and repository, without a tag.
    pub name: String,
    /// The manifest's digest.
    pub digest: String,
    /// The image's `USER`.
    pub user: String,
    /// The image's labels.
    pub labels: BTreeMap<String, String>,
}

type SecretsByService = BTreeMap<String, Vec<String>>;

/// The settings with which one source publishes bundles.
#[derive(Clone, Default)]
pub struct Publisher {
    /// The source's name, from which every id derives. With none, names are taken as they are.
    pub source: String,
    /// Whether every bundle runs on bind, and not only those that say so.
    pub runs_on_bind: bool,
    /// Where the dashboards of bundles that ask for it are redirected from.
    pub dashboard_redirector: Option<String>,
    /// For each service name, the parameters that associated secrets supply.
    pub hidden: BTreeMap<String, BTreeSet<String>>,
    /// For each service name, its associated secrets; and where those are.
    pub associated: Option<(SecretsByService, Arc<dyn Secrets>)>,
}

impl Publisher {
    /// The same publisher, hiding the present keys of each service's associated secrets.
    pub async fn current(&self) -> Result<Self, Fault> {
        let Some((associated, secrets)) = &self.associated else { return Ok(self.clone()) };
        let mut hidden = BTreeMap::<_, BTreeSet<_>>::new();
        for (service, names) in associated {
            for name in names {
                hidden
                    .entry(service.clone())
                    .or_default()
                    .extend(secrets.read(name).await?.unwrap_or_default().into_keys());
            }
        }
        Ok(Self { hidden, ..self.clone() })
    }

    /// The service in an image, or `None` if the image is no bundle.
    pub fn image(&self, image: &Image) -> Option<Result<Arc<Service>, Fault>> {
        let encoded = image.labels.get(SPEC_LABEL).filter(|label| !label.is_empty())?;
        Some(self.labelled_image(image, encoded).map(Arc::new).map_err(Fault::permanent))
    }

    fn labelled_image(&self, image: &Image, encoded: &str) -> Result<Service, String> {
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
        let container = Container {
            image: format!("{}@{}", image.name, image.digest),
            user: image.user.clone(),
            interface,
            chart: None,
        };
        Ok(self.container(&spec, &container, Some(&image.digest)))
    }

    pub(crate) fn container(&self, spec: &Spec, container: &Container, revision: Option<&str>) -> Service {
        Service {
            evaluates_templates: container.interface != Interface::Files,
            ..self.service(spec, CONTAINER, json!(container), revision)
        }
    }

    /// The service of a spec. A new `revision` of its code is offered as an upgrade.
    pub fn service(&self, spec: &Spec, kind: &str, payload: Value, revision: Option<&str>) -> Service {
        let (name, id) = self.name_and_id(&spec.name);
        let runs_on_bind = self.runs_on_bind || spec.runs_on_bind;
        let no_names = BTreeSet::new();
        let hidden = self.hidden.get(&name).unwrap_or(&no_names);
        let plans = spec.plans.iter().map(|plan| Plan {
            id: Self::plan_id(&name, &plan.name),
            binding_rotatable: runs_on_bind && (spec.bindable || plan.bindable),
            maintenance_info: revision.map(maintenance_info),
            ..catalog_plan(plan, hidden)
        });
        let all_parameters = spec.plans.iter().flat_map(|plan| plan.parameters.iter().chain(&plan.bind_parameters));
        let passwords = all_parameters.filter(|parameter| is_secret(parameter));
        let offering = Offering {
            id,
            description: or_name(&spec.description, &spec.name),
            bindable: spec.bindable,
            tags: spec.tags.clone(),
            metadata: (!spec.metadata.is_empty()).then(|| Json::from(&spec.metadata.clone().into())),
            instances_retrievable: true,
            bindings_retrievable: spec.bindable || spec.plans.iter().any(|plan| plan.bindable),
            allow_context_updates: true,
            plan_updateable: spec.plans.iter().any(|plan| !plan.updates_to.is_empty()),
            plans: plans.collect(),
            name,
        };
        Service {
            offering,
            kind: kind.to_owned(),
            payload,
            runs_on_bind,
            requires_async: spec.requires_async,
            evaluates_templates: false,
            dashboard_redirector: self.dashboard_redirector.clone().filter(|_| spec.redirects_dashboard),
            passwords: passwords.map(|parameter| parameter.name.clone()).collect(),
        }
    }

    /// The catalog's name and id for this source's item called `item`.
    pub fn name_and_id(&self, item: &str) -> (String, String) {
        let joined = if self.source.is_empty() { item.to_owned() } else { format!("{}-{item}", self.source) };
        let name: String = joined.replace(['/', '.', ':'], "-").chars().take(MAX_NAME_CHARACTERS).collect();
        let name = name.strip_suffix('-').unwrap_or(&name);
        (name.to_owned(), md5(name))
    }

    /// The id of a service's plan, from both names.
    pub fn plan_id(service: &str, plan: &str) -> String {
        md5(&format!("{service}-{plan}"))
    }
}

/// Many published bundles ask for a password as plain text.
fn is_secret(parameter: &Parameter) -> bool {
    let is_free_text = parameter.json_type == "string" && parameter.choices.is_empty();
    parameter.display_type.eq_ignore_ascii_case("password") || (is_free_text && is_secret_name(&parameter.name))
}

fn md5(text: &str) -> String {
    hex::encode(Md5::digest(text))
}

/// Platforms reject a catalog that has an empty description.
fn or_name(description: &str, name: &str) -> String {
    if description.trim().is_empty() { name } else { description }.to_owned()
}

/// A revision has no order, so it goes in the build part of a semantic version.
pub(crate) fn maintenance_info(revision: &str) -> MaintenanceInfo {
    let short: String = revision.rsplit(':').next().unwrap_or_default().chars().take(16).collect();
    MaintenanceInfo { version: format!("1.0.0+{short}"), description: Some(format!("Bundle revision {revision}")) }
}

fn catalog_plan(plan: &PlanSpec, hidden: &BTreeSet<String>) -> Plan {
    let create: Vec<&Parameter> =
        plan.parameters.iter().filter(|parameter| !hidden.contains(&parameter.name)).collect();
    let update: Vec<&Parameter> = create.iter().copied().filter(|parameter| parameter.updatable).collect();
    let bind: Vec<&Parameter> =
        plan.bind_parameters.iter().filter(|parameter| !hidden.contains(&parameter.name)).collect();
    let mut metadata = plan.metadata.clone();
    let forms = json!({
        "service_instance": {"create": parameters::form(&create), "update": parameters::form(&update)},
        "service_binding": {"create": parameters::form(&bind)},
    });
    metadata.insert("schemas".to_owned(), forms);
    Plan {
        name: plan.name.clone(),
        description: or_name(&plan.description, &plan.name),
        free: Some(plan.free),
        bindable: plan.bindable.then_some(true),
        plan_updateable: Some(!plan.updates_to.is_empty()),
        updates_to: plan.updates_to.clone(),
        metadata: Some(Json::from(&metadata.into())),
        schemas: Schemas {
            service_instance: InstanceSchemas {
                create: InputSchema { parameters: parameters::create_schema(&create) },
                update: InputSchema { parameters: parameters::update_schema(&update) },
            },
            service_binding: BindingSchemas { create: InputSchema { parameters: parameters::create_schema(&bind) } },
        },
        ..Plan::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(about: Value, parameters: Value) -> Service {
        let mut spec = json!({"version": "1.0", "name": "a", "plans": [{"name": "b", "parameters": parameters}]});
        spec.as_object_mut().unwrap().extend(about.as_object().unwrap().clone());
        let spec = Spec::read(spec.to_string().as_bytes()).unwrap();
        Publisher::default().service(&spec, PROCESS, Value::Null, Some("sha256:0123456789abcdef0123"))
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
