//! The files that a new service starts from.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use broker_core::{During, Fault};

use crate::ProjectKind;

/// What the starters are called, so that they are valid as they stand.
const PLACEHOLDER: &str = "new-service";
const MAX_NAME_BYTES: usize = 40;

/// Writes a service that works into `folder`, and returns its files. It overwrites nothing.
/// `known` are the kinds of which the folder must hold no service yet.
pub fn start(
    folder: &Path,
    kind: &dyn ProjectKind,
    name: &str,
    known: &[&'static dyn ProjectKind],
) -> Result<Vec<PathBuf>, Fault> {
    let is_name = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && format_names::is_dns_label(name);
    if !is_name {
        let rule = format!(
            "a name starts with a letter and has up to {MAX_NAME_BYTES} lower-case letters, digits and hyphens"
        );
        return Err(Fault::new(format!("{name:?} will not do: {rule}; give another with --name")));
    }
    let paths: Vec<_> = kind.starter().files.iter().map(|(file, _)| folder.join(file)).collect();
    let described = crate::Project::open(folder, known).ok().map(|project| project.file);
    if let Some(taken) = paths.iter().find(|path| path.exists()).or(described.as_ref()) {
        return Err(Fault::new(format!("{} exists; start in an empty folder", taken.display())));
    }
    for (path, (_, content)) in paths.iter().zip(kind.starter().files) {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mode = if content.starts_with("#!") { 0o777 } else { 0o666 };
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
