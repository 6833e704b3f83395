//! What a kind of service tells the tools for authors.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{Downloads, Fault, Kind};
use format_yaml::Node;

use crate::{Findings, Project};

/// One way to write a service.
pub trait ProjectKind: Sync {
    /// Its name on the command line.
    fn name(&self) -> &'static str;

    /// The names that the file which describes a service can have. The first is the usual one.
    fn describing_files(&self) -> &'static [&'static str];

    /// Whether it is the kind of the project that `file` describes. Of several that say so, the last one counts.
    fn owns(&self, folder: &Path, file: &Path) -> bool;

    /// Whether that file is the whole service.
    fn is_one_file(&self) -> bool {
        false
    }

    /// A service that works, to make one's own from.
    fn starter(&self) -> Starter;

    /// Notes what is wrong. `bytes` and `tree` are those of the describing file.
    fn lint(&self, project: &Project, bytes: &[u8], tree: &Node, findings: &mut Findings);

    /// Where a path of the folder goes in the [packed](Project::pack) archive, if it belongs there.
    fn place(&self, _project: &Project, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// What to upload to a registry.
    fn package(&self, project: &Project) -> Result<Package, Fault>;

    /// What reads that package in a test.
    fn reader(&self, tools: &Tools) -> Result<Arc<dyn Kind>, Fault>;

    /// Whether it can be tested without a cluster.
    fn runs_locally(&self) -> bool {
        false
    }
}

/// What a test has besides the project.
pub struct Tools {
    /// The image that the author named, if any.
    pub base: Option<String>,
    /// What fetches published files, if this program can.
    pub downloads: Option<Arc<dyn Downloads>>,
}

/// The files that a new service starts from. In all of it, `new-service` stands for the service's name.
pub struct Starter {
    /// Their paths and texts. One that starts with `#!` is made executable.
    pub files: &'static [(&'static str, &'static str)],
    /// What `chandler bundle test` needs for it, after a space.
    pub test_arguments: &'static str,
    /// What `chandler bundle push` needs.
    pub push_arguments: &'static str,
}

/// The [files](Starter::files) in a folder of the calling crate.
#[macro_export]
macro_rules! starter_files {
    ($folder:literal: $($file:literal),+) => {
        &[$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $file)))),+]
    };
}

/// A service as a registry holds it.
pub enum Package {
    /// One more layer on a base image.
    Layer {
        /// Its files.
        tar: Vec<u8>,
        /// The same, gzipped.
        zipped: Vec<u8>,
        /// Labels for the image.
        labels: BTreeMap<String, String>,
        /// Labels that the base must have.
        base_labels: Vec<(&'static str, &'static str)>,
    },
    /// One file.
    File {
        /// Its type.
        media_type: &'static str,
        /// Its bytes.
        content: Vec<u8>,
        /// The type and the bytes of its manifest's configuration, if it has one.
        config: Option<(&'static str, Vec<u8>)>,
        /// The last part of its repository's name and its tag, if the service itself decides those.
        name_and_tag: Option<(String, String)>,
    },
}
