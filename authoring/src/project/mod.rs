//! An author's folder, and what kind of service it holds.

mod kind;

use std::{
    fs,
    path::{Path, PathBuf},
};

use broker_core::{During, Fault};
pub use kind::{Package, ProjectKind, Starter, Tools};

use crate::{Finding, Findings};

/// The files of one service.
#[derive(Clone)]
pub struct Project {
    /// What it is written as.
    pub kind: &'static dyn ProjectKind,
    /// The folder.
    pub folder: PathBuf,
    /// The file that describes it.
    pub file: PathBuf,
    /// Whether only that file was named, so that nothing beside it is looked at.
    pub is_bare: bool,
}

impl Project {
    /// Takes a folder, or the file that describes a service. An earlier kind's file is looked for first.
    pub fn open(path: &Path, kinds: &[&'static dyn ProjectKind]) -> Result<Self, Fault> {
        let is_bare = fs::metadata(path).during(format_args!("reading {}", path.display()))?.is_file();
        let is_none = || {
            let mut usual: Vec<_> = kinds.iter().filter_map(|kind| kind.describing_files().first().copied()).collect();
            usual.dedup();
            let last = usual.pop().unwrap_or_default();
            let (path, others) = (path.display(), usual.join(", "));
            Fault::permanent(format!("{path} has no {others} or {last}; start one with `chandler bundle init`"))
        };
        let owned = |file: PathBuf, by_name: bool| {
            let folder = file.parent().filter(|folder| *folder != "").unwrap_or(Path::new(".")).to_owned();
            let has_its_name = |kind: &dyn ProjectKind| kind.describing_files().iter().any(|name| file.ends_with(name));
            let mut candidates = kinds.iter().copied().filter(|kind| !by_name || has_its_name(*kind));
            let kind = candidates.rfind(|kind| file.is_file() && kind.owns(&folder, &file))?;
            Some(Self { kind, folder, file, is_bare })
        };
        let usual = kinds.iter().flat_map(|kind| kind.describing_files()).map(|name| path.join(name));
        let by_name = usual.chain([path.to_owned()]).find_map(|file| owned(file, true));
        by_name.or_else(|| owned(path.to_owned(), false)).ok_or_else(is_none)
    }

    /// Every finding, by file and line.
    pub fn lint(&self) -> Vec<Finding> {
        let mut findings = Findings::default();
        if let Some((bytes, tree)) = findings.tree(&self.file) {
            self.kind.lint(self, &bytes, &tree, &mut findings);
        }
        findings.in_order()
    }

    /// The content of [`file`](Self::file).
    pub fn read(&self) -> Result<Vec<u8>, Fault> {
        fs::read(&self.file).during(format_args!("reading {}", self.file.display()))
    }
}
