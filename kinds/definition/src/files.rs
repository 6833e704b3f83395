//! A definition's folder, wherever it came from.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use broker_core::Fault;
use bytes::Bytes;
use format_names::with_guess;
use walkdir::{DirEntry, WalkDir};

const MAX_BYTES: u64 = 8 << 20;
const MAX_FILES: usize = 2000;

/// The files of one definition, by their paths with `/`.
#[derive(Default)]
pub struct Files {
    by_path: BTreeMap<String, Bytes>,
    size: u64,
}

fn too_large() -> io::Error {
    io::Error::other(format!("a definition may have {MAX_FILES} files, with {} MiB in all", MAX_BYTES >> 20))
}

impl From<BTreeMap<String, Bytes>> for Files {
    fn from(by_path: BTreeMap<String, Bytes>) -> Self {
        Self { size: by_path.values().map(|content| content.len() as u64).sum(), by_path }
    }
}

impl Files {
    fn add(&mut self, path: &Path, input: impl Read) -> io::Result<()> {
        let mut content = Vec::new();
        self.size += input.take(MAX_BYTES + 1 - self.size).read_to_end(&mut content)? as u64;
        self.by_path.insert(path.to_string_lossy().trim_start_matches("./").to_owned(), content.into());
        if self.size > MAX_BYTES || self.by_path.len() > MAX_FILES { Err(too_large()) } else { Ok(()) }
    }

    /// Hidden files are left out, as they are when the folder is pushed.
    pub(crate) fn in_folder(folder: &Path) -> io::Result<Self> {
        let (mut files, root) = (Self::default(), folder.canonicalize()?);
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(&root).follow_links(true).into_iter().filter_entry(is_shown) {
            let entry = entry?;
            let path = entry.path().strip_prefix(&root).map_err(io::Error::other)?;
            // It could lead to the broker's own token.
            if !entry.path().canonicalize()?.starts_with(&root) {
                return Err(io::Error::other(format!("{} is a link to outside the folder", path.display())));
            } else if entry.file_type().is_file() {
                files.add(path, File::open(entry.path())?)?;
            }
        }
        Ok(files)
    }

    /// Those of a gzipped tar file. No name in it is ever a path here.
    pub(crate) fn in_package(package: &[u8]) -> io::Result<Self> {
        let (mut files, unpacked) = (Self::default(), flate2::read::GzDecoder::new(package).take(2 * MAX_BYTES));
        let mut archive = tar::Archive::new(unpacked);
        for entry in archive.entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() {
                let path = entry.path()?.into_owned();
                files.add(&path, entry)?;
            }
        }
        if archive.into_inner().limit() == 0 { Err(too_large()) } else { Ok(files) }
    }

    /// The content of a file that the definition names.
    pub fn get(&self, path: &str) -> Result<&Bytes, Fault> {
        self.by_path.get(path.trim_start_matches("./")).ok_or_else(|| {
            let missing = format!("the definition's folder has no file {path}");
            Fault::permanent(with_guess(missing, path, self.by_path.keys().map(String::as_str)))
        })
    }

    /// The files below a folder that the definition names, by their paths in it.
    pub fn below(&self, folder: &str) -> Vec<(&str, &Bytes)> {
        let prefix = format!("{}/", folder.trim_start_matches("./").trim_end_matches('/'));
        self.by_path.iter().filter_map(|(path, content)| Some((path.strip_prefix(&prefix)?, content))).collect()
    }
}
