//! Turns a definition into a service.

mod expressions;

use std::{collections::BTreeSet, io, sync::Arc};

use broker_core::{
    Artifact, Fault, Kind, Publisher, Service, ids,
    osb::{Json, MaintenanceInfo, Plan},
};
use format_json::at;
use format_yaml::{Error, Node};
use serde_json::{Value, json};

use crate::{
    DEFINITION_FILE, Files, MEDIA_TYPE, Recipe,
    read::{self, Definition},
    recipe::PAYLOAD_KEY,
};

/// Reads what a definition runs, for one kind of service.
pub trait Content: Send + Sync {
    /// The key that names it in a definition, such as `chart`.
    fn key(&self) -> &'static str;

    /// Reads the value of that key. It may block.
    fn read(&self, what: &Node, context: &Context) -> Result<Runnable, Fault>;
}

/// The rest of the definition that a [`Content`] stands in.
pub struct Context<'a> {
    /// Its folder.
    pub files: &'a Files,
    /// Each plan's name and values, with their expressions.
    pub values: Vec<(&'a str, &'a Value)>,
}

/// What a [`Content`] has read.
#[derive(Default)]
pub struct Runnable {
    /// The [kind](Service::kind) of the service.
    pub kind: &'static str,
    /// An object with all that its runner needs besides the [`Recipe`].
    pub payload: Value,
    /// The part of that in which the runner fills in expressions, if any.
    pub with_expressions: Value,
    /// What will probably not work as its author expects.
    pub warnings: Vec<String>,
}

/// A mistake in `service.yaml`, as a fault that keeps its line.
pub fn mistake(error: Error) -> Fault {
    Fault::permanent(format!("{DEFINITION_FILE}, {error}")).caused_by(error)
}

/// Reads the folders, ConfigMaps and packages that hold a `service.yaml` which runs one of these.
pub struct Definitions(pub Vec<Arc<dyn Content>>);

impl Kind for Definitions {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let files = match artifact {
            Artifact::Folder(folder) if folder.join(DEFINITION_FILE).exists() => Files::in_folder(folder),
            Artifact::Files(files) if files.contains_key(DEFINITION_FILE) => Ok(files.clone().into()),
            Artifact::File { media_type: Some(media_type), content, .. } if media_type == MEDIA_TYPE => {
                Files::in_package(content)
            }
            _ => return None,
        };
        let unreadable = |error: io::Error| match error.raw_os_error() {
            Some(_) => Fault::during("reading its files", error),
            None => Fault::permanent(format!("reading its files: {error}")),
        };
        Some(files.map_err(unreadable).and_then(|files| self.service(&files, publisher)).map(|(service, _)| service))
    }

    fn reads_files_of(&self, media_type: &str) -> bool {
        media_type == MEDIA_TYPE
    }

    fn why_not(&self) -> &str {
        "it has no service.yaml"
    }
}

impl Definitions {
    /// Returns the key too.
    fn runnable(&self, root: &Node, context: &Context) -> Result<(&str, Runnable), Fault> {
        let named: Vec<_> = self.0.iter().filter_map(|content| Some((content, root.get(content.key())?))).collect();
        let [(content, what)] = named[..] else {
            return Err(mistake(Error::at(root.line, format!("give exactly one of {}", self.keys().join(", ")))));
        };
        match content.read(what, context) {
            Err(fault) if fault.is_permanent() && fault.find_cause::<Error>().is_none() => {
                Err(mistake(root.mistake(content.key(), fault.to_string())))
            }
            read => read.map(|runnable| (content.key(), runnable)),
        }
    }

    fn keys(&self) -> Vec<&'static str> {
        self.0.iter().map(|content| content.key()).collect()
    }

    /// The service, and warnings for its author.
    pub(crate) fn service(&self, files: &Files, publisher: &Publisher) -> Result<(Service, Vec<Error>), Fault> {
        let root = read::parse(files.get(DEFINITION_FILE)?).map_err(mistake)?;
        let mut definition = Definition::read(&root, &self.keys()).map_err(mistake)?;
        let values = definition.plans.iter().map(|(plan, recipe)| (plan.name.as_str(), &recipe.values)).collect();
        let (key, runnable) = self.runnable(&root, &Context { files, values })?;
        let checked = expressions::check(&root, &mut definition, (key, &runnable.with_expressions)).map_err(mistake)?;
        let mut warnings = checked.warnings;
        warnings.extend(runnable.warnings.into_iter().map(|warning| root.mistake(key, warning)));

        let Definition {
            name: own_name,
            description,
            tags,
            metadata,
            mut version,
            release_notes,
            plans,
            credentials,
            health,
        } = definition;
        let (name, id) = publisher.name_and_id(&own_name);
        let (mut payload, is_bindable) = (runnable.payload, !credentials.is_empty());
        let by_plan = plans.iter().map(|(plan, recipe)| (plan.name.clone(), recipe.clone())).collect();
        let recipe = Recipe { name: own_name, plans: by_plan, credentials, health, generated: checked.generated };
        *at(&mut payload, &[PAYLOAD_KEY]) = json!(recipe);

        let mut listed: Vec<_> = plans
            .iter()
            .map(|(plan, _)| Plan { id: Publisher::plan_id(&name, &plan.name), ..plan.in_catalog(&BTreeSet::new()) })
            .collect();
        // An instance keeps the rules of its version, so new rules must be an upgrade too.
        let rules: Vec<_> = listed.iter().map(|plan| (&plan.schemas, &plan.updates_to)).collect();
        let revision = ids::digest(json!((&payload, rules)).to_string());
        version.build = semver::BuildMetadata::new(&revision[..8]).unwrap_or_default();
        let maintenance_info = MaintenanceInfo { version: version.to_string(), description: release_notes };
        listed.iter_mut().for_each(|plan| plan.maintenance_info = Some(maintenance_info.clone()));

        let mut service = Service::new(runnable.kind, &id, &name, &description, listed);
        let (offering, parameters) = (&mut service.offering, plans.iter().flat_map(|(plan, _)| &plan.parameters));
        (offering.tags, offering.metadata, offering.bindable) = (tags, Some(Json::from(&metadata)), is_bindable);
        offering.plan_updateable = plans.iter().any(|(plan, _)| !plan.updates_to.is_empty());
        service.passwords = parameters.filter(|it| it.is_secret()).map(|it| it.name.clone()).collect();
        Ok((Service { payload, evaluates_templates: true, ..service }, warnings))
    }
}
