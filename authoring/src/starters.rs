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
    let files = kind.starter().files;
    check_start(folder, name, &files.iter().map(|(file, _)| *file).collect::<Vec<_>>(), known)?;
    let texts: Vec<_> = files.iter().map(|(file, text)| (*file, text.replace(PLACEHOLDER, name))).collect();
    write_new(folder, &texts.iter().map(|(file, text)| (*file, text.as_bytes())).collect::<Vec<_>>())
}

/// Fails unless `name` can be a service's, and `folder` has none of `files` and no service of a `known` kind.
pub fn check_start(folder: &Path, name: &str, files: &[&str], known: &[&'static dyn ProjectKind]) -> Result<(), Fault> {
    let is_name = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && format_names::is_dns_label(name);
    if !is_name {
        let rule = format!(
            "a name starts with a letter and has up to {MAX_NAME_BYTES} lower-case letters, digits and hyphens"
        );
        return Err(Fault::new(format!("{name:?} will not do: {rule}; give another with --name")));
    }
    let paths: Vec<_> = files.iter().map(|file| folder.join(file)).collect();
    let described = crate::Project::open(folder, known).ok().map(|project| project.file);
    if let Some(taken) = paths.iter().find(|path| path.exists()).or(described.as_ref()) {
        return Err(Fault::new(format!("{} exists; start in an empty folder", taken.display())));
    }
    Ok(())
}

/// Writes files that do not exist yet into `folder`, and returns their paths. One that starts with `#!` is executable.
pub fn write_new(folder: &Path, files: &[(&str, &[u8])]) -> Result<Vec<PathBuf>, Fault> {
    let paths: Vec<_> = files.iter().map(|(file, _)| folder.join(file)).collect();
    for (path, (_, content)) in paths.iter().zip(files) {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            let mode = if content.starts_with(b"#!") { 0o777 } else { 0o666 };
            OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
        };
        write().during(format_args!("writing {}", path.display()))?;
    }
    Ok(paths)
}
