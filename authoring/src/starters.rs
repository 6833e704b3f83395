//! The files that a new service starts from.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use broker_core::{During, Fault};

use crate::{Kind, project::PROGRAM};

/// What the starters are called, so that they are valid as they stand.
const PLACEHOLDER: &str = "new-service";
const MAX_NAME_BYTES: usize = 40;

macro_rules! starter {
    ($kind:literal: $($file:literal),+) => {
        &[$(($file, include_str!(concat!("../starters/", $kind, "/", $file)))),+]
    };
}

fn files(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Shell => starter!("shell": "apb.yml", "run"),
        Kind::Ansible => {
            starter!("ansible": "apb.yml", "project/group_vars/all.yml", "project/provision.yml", "project/update.yml", "project/deprovision.yml")
        }
        Kind::Template => starter!("template": "template.yaml"),
        Kind::Helm => {
            starter!("helm": "Chart.yaml", "values.yaml", "values.schema.json", "plans/small.yaml", "templates/secret.yaml")
        }
    }
}

/// Writes a service that works into `folder`, and returns its files. It overwrites nothing.
pub fn start(folder: &Path, kind: Kind, name: &str) -> Result<Vec<PathBuf>, Fault> {
    let is_name = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && format_names::is_dns_label(name);
    if !is_name {
        let rule = format!(
            "a name starts with a letter and has up to {MAX_NAME_BYTES} lower-case letters, digits and hyphens"
        );
        return Err(Fault::new(format!("{name:?} will not do: {rule}; give another with --name")));
    }
    let paths: Vec<_> = files(kind).iter().map(|(file, _)| folder.join(file)).collect();
    let described = crate::Project::open(folder).ok().map(|project| project.file);
    if let Some(taken) = paths.iter().find(|path| path.exists()).or(described.as_ref()) {
        return Err(Fault::new(format!("{} exists; start in an empty folder", taken.display())));
    }
    for (path, (file, content)) in paths.iter().zip(files(kind)) {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mode = if *file == PROGRAM { 0o777 } else { 0o666 };
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)?
                .write_all(content.replace(PLACEHOLDER, name).as_bytes())
        };
        write().during(format_args!("writing {}", path.display()))?;
    }
    Ok(paths)
}
