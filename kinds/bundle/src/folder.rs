//! Bundles in a folder.
//!
//! Each bundle is copied under the hash of its content. As with an image digest, an instance keeps
//! the code that made it until it is upgraded, and can be deleted when the folder is gone.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use broker_core::{Artifact, During, Fault, Kind, Publisher, Service};
use client_local::files::{make_private_folder, open_regular};
use sha2::{Digest, Sha256};
use walkdir::DirEntry;

use crate::{PROCESS, PROGRAM, Process, SPEC_FILE, Spec};

const MISNAMED_SPEC_FILE: &str = "apb.yaml";
const MAX_BUNDLE_BYTES: u64 = 256 << 20;
const MAX_BUNDLE_FILES: usize = 50_000;

/// Reads the folders that have a spec. Their services are of the kind [`PROCESS`].
pub struct BundleFolders {
    copies: PathBuf,
}

impl Kind for BundleFolders {
    fn read(&self, artifact: &Artifact, publisher: &Publisher) -> Option<Result<Service, Fault>> {
        let Artifact::Folder(folder) = artifact else { return None };
        let has_spec = [SPEC_FILE, MISNAMED_SPEC_FILE].iter().any(|name| folder.join(name).exists());
        has_spec.then(|| self.service(folder, publisher))
    }
}

impl BundleFolders {
    /// `copies` must be the folder that the [`ProcessRunner`](crate::ProcessRunner) is given.
    pub fn new(copies: PathBuf) -> Self {
        Self { copies }
    }

    fn service(&self, folder: &Path, publisher: &Publisher) -> Result<Service, Fault> {
        if !folder.join(SPEC_FILE).exists() && folder.join(MISNAMED_SPEC_FILE).exists() {
            return Err(Fault::permanent(format!("rename {MISNAMED_SPEC_FILE} to {SPEC_FILE}")));
        }
        let spec = read_spec(&folder.join(SPEC_FILE))?;
        check_program(&folder.join(PROGRAM))?;
        let revision = self.copy(folder, &contents(folder)?).during("copying the bundle")?;
        let payload = serde_json::json!(Process { copy: revision.clone() });
        Ok(spec.service(publisher, PROCESS, payload, Some(&revision)))
    }

    /// Hashes the copy and not the original, which could change in between.
    fn copy(&self, folder: &Path, contents: &[DirEntry]) -> io::Result<String> {
        make_private_folder(&self.copies)?;
        let (copy, mut hash) = (tempfile::tempdir_in(&self.copies)?, Sha256::new());
        for entry in contents {
            let (path, metadata) = (entry.path().strip_prefix(folder).map_err(io::Error::other)?, entry.metadata()?);
            if metadata.is_dir() {
                fs::create_dir(copy.path().join(path))?;
            } else if metadata.is_file() {
                fs::copy(entry.path(), copy.path().join(path))?;
                hash.update(path.as_os_str().as_encoded_bytes());
                hash.update([0, is_executable(&metadata).into()]);
                hash.update(hash_of(&copy.path().join(path))?);
            }
        }
        let revision = hex::encode(hash.finalize());
        let place = self.copies.join(&revision);
        if !place.exists() {
            // A copy that a power cut left empty would keep its name for ever.
            for file in walkdir::WalkDir::new(copy.path()) {
                File::open(file?.path())?.sync_all()?;
            }
            fs::rename(copy.path(), &place).or_else(|error| if place.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(revision)
    }
}

/// The files and folders of a bundle, each after its parent.
fn contents(folder: &Path) -> Result<Vec<DirEntry>, Fault> {
    let (mut contents, mut size) = (Vec::new(), 0);
    let entries = walkdir::WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.during("listing the bundle")?;
        size += entry.metadata().during("listing the bundle")?.len();
        contents.push(entry);
        if size > MAX_BUNDLE_BYTES || contents.len() > MAX_BUNDLE_FILES {
            let mebibytes = MAX_BUNDLE_BYTES >> 20;
            return Err(Fault::permanent(format!("it has more than {mebibytes} MiB or {MAX_BUNDLE_FILES} files")));
        }
    }
    Ok(contents)
}

fn hash_of(path: &Path) -> io::Result<[u8; 32]> {
    let (mut file, mut hash) = (BufReader::new(File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        file.consume(length);
    }
    Ok(hash.finalize().into())
}

fn check_program(path: &Path) -> Result<(), Fault> {
    if !fs::metadata(path).is_ok_and(|file| file.is_file() && is_executable(&file)) {
        return Err(Fault::permanent(format!("it has no executable file called `{PROGRAM}`")));
    }
    let mut line = Vec::new();
    let read = File::open(path).and_then(|file| BufReader::new(file.take(4096)).read_until(b'\n', &mut line));
    read.during(format_args!("reading {PROGRAM}"))?;
    // The system would only say that it found no interpreter.
    if line.starts_with("\u{feff}#!".as_bytes()) || (line.starts_with(b"#!") && line.ends_with(b"\r\n")) {
        return Err(Fault::permanent(format!("{PROGRAM}, line 1: save it with LF line ends and no byte-order mark")));
    }
    Ok(())
}

fn is_executable(file: &fs::Metadata) -> bool {
    file.permissions().mode() & 0o111 != 0
}

fn read_spec(path: &Path) -> Result<Spec, Fault> {
    let file = open_regular(path).during(format_args!("reading {SPEC_FILE}"))?;
    let spec = Spec::read(file).map_err(|error| Fault::permanent(format!("{SPEC_FILE}, {error}")))?;
    spec.warnings.iter().for_each(|warning| tracing::warn!("{}, {warning}", path.display()));
    Ok(spec)
}
