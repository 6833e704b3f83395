//! The two ways to write a bundle.

mod lint;
mod programs;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use authoring::{Findings, Package, Project, ProjectKind, Starter};
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{Fault, Kind};
use format_yaml::Node;

use crate::{BundleImages, INTERFACE_LABEL, PROGRAM, SPEC_FILE, SPEC_LABEL};

/// The second is where classic bundles keep them.
const PLAYBOOK_FOLDERS: [&str; 2] = ["project", "playbooks"];
const FILE_INTERFACE: (&str, &str) = (INTERFACE_LABEL, "files");

/// `apb.yml` and a program called `run`.
pub struct Shell;

/// `apb.yml` and a playbook for each action.
pub struct Ansible;

fn playbooks(folder: &Path) -> Option<PathBuf> {
    PLAYBOOK_FOLDERS.iter().map(|name| folder.join(name)).find(|folder| folder.is_dir())
}

fn below(path: &Path, folder: &Path, place: &str) -> Option<PathBuf> {
    Some(Path::new(place).join(path.strip_prefix(folder).ok()?))
}

fn layer(project: &Project, base_labels: &[(&'static str, &'static str)]) -> Result<Package, Fault> {
    let ((tar, zipped), spec) = (project.pack()?, BASE64_STANDARD.encode(project.read()?));
    Ok(Package::Layer { tar, zipped, labels: [(SPEC_LABEL.to_owned(), spec)].into(), base_labels: base_labels.into() })
}

impl ProjectKind for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn describing_files(&self) -> &'static [&'static str] {
        &[SPEC_FILE]
    }

    fn owns(&self, _: &Path, _: &Path) -> bool {
        true
    }

    fn starter(&self) -> Starter {
        Starter {
            files: authoring::starter_files!("starters/shell": "apb.yml", "run"),
            test_arguments: "",
            push_arguments: "REGISTRY/new-service-apb --base SHELL_BASE_IMAGE",
        }
    }

    fn lint(&self, project: &Project, bytes: &[u8], tree: &Node, findings: &mut Findings) {
        lint::check(project, false, bytes, tree, findings);
    }

    fn place(&self, project: &Project, path: &Path) -> Option<PathBuf> {
        below(path, &project.folder, "opt/bundle")
    }

    fn package(&self, project: &Project) -> Result<Package, Fault> {
        layer(project, &[FILE_INTERFACE])
    }

    fn reader(&self, _: &authoring::Tools) -> Result<Arc<dyn Kind>, Fault> {
        Ok(Arc::new(BundleImages))
    }

    fn runs_locally(&self) -> bool {
        true
    }
}

impl ProjectKind for Ansible {
    fn name(&self) -> &'static str {
        "ansible"
    }

    fn describing_files(&self) -> &'static [&'static str] {
        &[SPEC_FILE]
    }

    fn owns(&self, folder: &Path, _: &Path) -> bool {
        !folder.join(PROGRAM).exists() && playbooks(folder).is_some()
    }

    fn starter(&self) -> Starter {
        Starter {
            files: authoring::starter_files!("starters/ansible": "apb.yml", "project/group_vars/all.yml",
                "project/provision.yml", "project/update.yml", "project/deprovision.yml"),
            test_arguments: " --image REGISTRY/scratch --base ANSIBLE_BASE_IMAGE",
            push_arguments: "REGISTRY/new-service-apb --base ANSIBLE_BASE_IMAGE",
        }
    }

    fn lint(&self, project: &Project, bytes: &[u8], tree: &Node, findings: &mut Findings) {
        lint::check(project, true, bytes, tree, findings);
    }

    fn place(&self, project: &Project, path: &Path) -> Option<PathBuf> {
        let role = || below(path, &project.folder.join("roles"), "opt/apb/project/roles");
        below(path, &playbooks(&project.folder)?, "opt/apb/project").or_else(role)
    }

    fn package(&self, project: &Project) -> Result<Package, Fault> {
        layer(project, &[FILE_INTERFACE, ("io.chandler.bundle.base", "ansible")])
    }

    fn reader(&self, _: &authoring::Tools) -> Result<Arc<dyn Kind>, Fault> {
        Ok(Arc::new(BundleImages))
    }
}
