//! A kind of service in a crate of its own: a JSON file that names an image, and a shell command for each action.
//!
//! ```json
//! {"name": "bucket", "description": "A bucket", "image": "registry.example/tools:1", "parameters": ["region"],
//!  "provision": "make-bucket \"$region\"", "deprovision": "remove-bucket \"$region\""}
//! ```
//!
//! [`CommandFiles`] reads such a file from any source, and [`CommandPods`] runs it in the sandbox.

use broker_core::{Action, Artifact, Builder, During, Fault, Kind, Publisher, Rules, Service, async_trait, osb::Plan};
use cluster_k8s::{Launch, PodRun, PodRunner, Program, Site};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The name that its services are stored with, and that finds their runner.
const COMMANDS: &str = "commands";

#[derive(Serialize, Deserialize)]
struct Definition {
    name: String,
    description: String,
    image: String,
    /// Each becomes an environment variable.
    parameters: Vec<String>,
    provision: String,
    deprovision: String,
}

/// Reads the files.
pub struct CommandFiles;

impl Kind for CommandFiles {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let Artifact::File { content, .. } = artifact else { return None };
        let file: Value = serde_json::from_slice(content).ok().filter(|file: &Value| file["provision"].is_string())?;
        let definition = Definition::deserialize(file).map_err(|error| Fault::permanent(error.to_string()));
        Some(definition.map(|definition| service(&definition, publisher)))
    }
}

fn service(definition: &Definition, publisher: &Publisher) -> Service {
    let (name, id) = publisher.name_and_id(&definition.name);
    let properties: Value = definition.parameters.iter().map(|name| (name, json!({"type": "string"}))).collect();
    let plan = Plan::new(Publisher::plan_id(&name, "default"), "default", "Default plan");
    let plans = vec![plan.with_parameters(json!({"properties": properties}))];
    let mut service = Service::new(COMMANDS, &id, &name, &definition.description, plans);
    (service.offering.bindable, service.payload) = (false, json!(definition));
    service
}

/// Runs their commands.
pub struct CommandPods;

impl Rules for CommandPods {}

#[async_trait]
impl Program for CommandPods {
    async fn launch(&self, pod: &PodRun<'_>) -> Result<Launch, Fault> {
        let definition = Definition::deserialize(&pod.job.service.payload).during("reading the stored service")?;
        let command = if pod.job.action == Action::Deprovision { definition.deprovision } else { definition.provision };
        // As variables, the user's values stay text and stay out of the pod's spec.
        let given =
            pod.job.parameters.iter().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        let own = [("NAMESPACE".to_owned(), pod.target().to_owned()), ("COMMAND".to_owned(), command)];
        Ok(Launch {
            image: definition.image,
            command: ["/bin/sh", "-c", "eval \"$COMMAND\""].map(str::to_owned).into(),
            variables: given.chain(own).collect(),
            ..Launch::default()
        })
    }
}

/// Lets a broker run these services. Its sources need [`CommandFiles`] among their kinds.
pub fn add_runner(builder: Builder, site: std::sync::Arc<Site>) -> Builder {
    builder.runner(COMMANDS, PodRunner::new(site, CommandPods))
}
