//! A definition as an author's project.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use authoring::{Findings, Package, Places, Project, ProjectKind, Starter, Tools};
use broker_core::{Fault, Kind, Publisher};
use format_yaml::{Error, Node};

use crate::{Content, DEFINITION_FILE, Definitions, Files, MEDIA_TYPE, read};

const PLACES: Places =
    Places { name: "name", description: "description", tags: "tags", plan: |index| format!("plans.{index}") };

/// Gives all that a definition can run. Without tools, those only check what they can without a network.
pub type Contents = fn(Option<&Tools>) -> Vec<Arc<dyn Content>>;

/// A folder with a `service.yaml`.
pub struct DefinitionProject {
    /// Its name on the command line, which says what its starter runs.
    pub name: &'static str,
    /// The files that a new one starts from.
    pub starter_files: &'static [(&'static str, &'static str)],
    /// What it can run.
    pub contents: Contents,
}

impl ProjectKind for DefinitionProject {
    fn name(&self) -> &'static str {
        self.name
    }

    fn describing_files(&self) -> &'static [&'static str] {
        &[DEFINITION_FILE]
    }

    /// Kubernetes objects are often in a file of this name too.
    fn owns(&self, _: &Path, file: &Path) -> bool {
        let tree = || read::parse(&std::fs::read(file).ok()?).ok();
        file.ends_with(DEFINITION_FILE) && tree().is_none_or(|tree| tree.get("apiVersion").is_none())
    }

    fn starter(&self) -> Starter {
        Starter { files: self.starter_files, test_arguments: "", push_arguments: "REGISTRY/new-service-apb" }
    }

    fn lint(&self, project: &Project, _: &[u8], tree: &Node, findings: &mut Findings) {
        let (file, definitions) = (&project.file, Definitions((self.contents)(None)));
        // What is packed, so that a file which is ignored counts as missing.
        let files = project
            .pack()
            .and_then(|(_, package)| Files::in_package(&package).map_err(|error| Fault::permanent(error.to_string())));
        match files.and_then(|files| definitions.service(&files, &Publisher::default())) {
            Ok((service, warnings)) => {
                warnings.into_iter().for_each(|warning| findings.warning(file, warning));
                findings.check_platforms(file, tree, &service, &PLACES);
                for schema in service.offering.plans.iter().map(|plan| plan.create_schema()) {
                    for name in schema.defaults().unwrap_or_default().keys() {
                        let unfit = authoring::unfit_default(schema, name);
                        unfit.into_iter().for_each(|cause| findings.warning(file, tree.mistake("parameters", cause)));
                    }
                }
            }
            Err(fault) => findings.error(file, fault.find_cause().cloned().unwrap_or(Error::at(1, fault.to_string()))),
        }
    }

    fn place(&self, project: &Project, path: &Path) -> Option<PathBuf> {
        Some(path.strip_prefix(&project.folder).ok()?.to_owned()).filter(|_| !path.is_dir())
    }

    fn package(&self, project: &Project) -> Result<Package, Fault> {
        Ok(Package::File { media_type: MEDIA_TYPE, content: project.pack()?.1, config: None, name_and_tag: None })
    }

    fn reader(&self, tools: &Tools) -> Result<Arc<dyn Kind>, Fault> {
        Ok(Arc::new(Definitions((self.contents)(Some(tools)))))
    }
}
