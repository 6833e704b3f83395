//! An author's folder, and what kind of service it holds.

use std::{
    fs,
    path::{Path, PathBuf},
};

use broker_core::{During, Fault};

pub(crate) const SPEC: &str = "apb.yml";
pub(crate) const CHART: &str = "Chart.yaml";
pub(crate) const PROGRAM: &str = "run";
const TEMPLATES: [&str; 3] = ["template.yaml", "template.yml", "template.json"];
/// The second is where classic bundles keep them.
const PLAYBOOK_FOLDERS: [&str; 2] = ["project", "playbooks"];

/// What a service is written as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// `apb.yml` and a program called `run`.
    Shell,
    /// `apb.yml` and a playbook for each action.
    Ansible,
    /// An OpenShift Template.
    Template,
    /// A Helm chart.
    Helm,
}

/// The files of one service.
#[derive(Debug, Clone)]
pub struct Project {
    /// What it is written as.
    pub kind: Kind,
    /// The folder.
    pub folder: PathBuf,
    /// The file that describes it: `apb.yml`, the template or `Chart.yaml`.
    pub file: PathBuf,
    /// Whether only that file was named, so that nothing beside it is looked at.
    pub is_bare: bool,
}

impl Project {
    /// Takes a folder, or the file that describes a service.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let is_bare = fs::metadata(path).during(format_args!("reading {}", path.display()))?.is_file();
        let names = [SPEC, CHART].into_iter().chain(TEMPLATES);
        let file = names.map(|name| path.join(name)).chain([path.to_owned()]).find(|file| file.is_file());
        let advice = "start one with `chandler bundle init`";
        let file = file.ok_or_else(|| {
            Fault::new(format!("{} has no {SPEC}, {CHART} or {}; {advice}", path.display(), TEMPLATES[0]))
        })?;
        let folder = file.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")).to_owned();
        let mut project = Self { kind: Kind::Shell, folder, file, is_bare };
        let is_template = || {
            let tree =
                project.read().ok().and_then(|bytes| format_yaml::parse_first(&format_yaml::text(&bytes).ok()?).ok());
            tree.is_some_and(|tree| tree.entries().iter().any(|(key, _)| ["kind", "objects"].contains(key)))
        };
        project.kind = match project.file.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            CHART => Kind::Helm,
            name if TEMPLATES.contains(&name) || (name != SPEC && is_template()) => Kind::Template,
            _ if !project.folder.join(PROGRAM).exists() && project.playbooks().is_some() => Kind::Ansible,
            _ => Kind::Shell,
        };
        Ok(project)
    }

    /// The content of [`file`](Self::file).
    pub fn read(&self) -> Result<Vec<u8>, Fault> {
        fs::read(&self.file).during(format_args!("reading {}", self.file.display()))
    }

    pub(crate) fn playbooks(&self) -> Option<PathBuf> {
        PLAYBOOK_FOLDERS.iter().map(|name| self.folder.join(name)).find(|folder| folder.is_dir())
    }
}
