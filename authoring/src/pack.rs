//! A project's files as one archive, which is the same whenever they are.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use broker_core::{During, Fault};
use flate2::{Compression, write::GzEncoder};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tar::{Builder, EntryType, Header};
use walkdir::{DirEntry, WalkDir};

use crate::Project;

const MAX_BYTES: u64 = 256 << 20;
const IGNORE_FILES: [&str; 3] = [".containerignore", ".dockerignore", ".helmignore"];

impl Project {
    fn ignored(&self) -> io::Result<Gitignore> {
        let mut rules = GitignoreBuilder::new(&self.folder);
        for file in IGNORE_FILES.map(|name| self.folder.join(name)).iter().filter(|file| file.exists()) {
            for line in fs::read_to_string(file)?.trim_start_matches('\u{feff}').lines().map(str::trim) {
                // Docker's way to name the top of the folder.
                let line = line.strip_prefix("./").map_or(line.replacen("!./", "!/", 1), |rest| format!("/{rest}"));
                rules.add_line(Some(file.clone()), &line).map_err(io::Error::other)?;
            }
        }
        rules.build().map_err(io::Error::other)
    }

    /// What is packed, and where. Hidden files never are, since `.git` and `.env` must not be published.
    pub fn files(&self) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let (ignored, root, mut files) = (self.ignored()?, self.folder.canonicalize()?, Vec::new());
        let is_wanted = |entry: &DirEntry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !(is_hidden || ignored.matched(entry.path(), entry.file_type().is_dir()).is_ignore())
        };
        for entry in
            WalkDir::new(&self.folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let path = entry?.into_path();
            if !path.canonicalize()?.starts_with(&root) {
                return Err(io::Error::other(format!("{} is a link to outside the folder", path.display())));
            }
            files.extend(self.kind.place(self, &path).map(|place| (path, place)));
        }
        Ok(files)
    }

    fn tar(&self) -> io::Result<Vec<u8>> {
        let (mut archive, mut total) = (Builder::new(Vec::new()), 0);
        for (path, place) in self.files()? {
            let (metadata, mut header) = (fs::metadata(&path)?, Header::new_gnu());
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            header.set_size(if metadata.is_file() { metadata.len() } else { 0 });
            // A pod runs as a user of the cluster's choice.
            header.set_mode(if metadata.is_dir() || metadata.permissions().mode() & 0o111 != 0 {
                0o755
            } else {
                0o644
            });
            total += header.size()?;
            if total > MAX_BYTES {
                return Err(io::Error::other(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
            } else if metadata.is_file() {
                archive.append_data(&mut header, place, File::open(&path)?)?;
            } else if metadata.is_dir() {
                header.set_entry_type(EntryType::Directory);
                archive.append_data(&mut header, place, io::empty())?;
            }
        }
        archive.into_inner()
    }

    /// Writes it below `root` as its image would have it, and returns its folder there.
    pub fn unpack_in(&self, root: &Path) -> Result<PathBuf, Fault> {
        let step = "copying the service";
        let folder = root.join(self.kind.place(self, &self.folder).unwrap_or_default());
        tar::Archive::new(&self.tar().during(step)?[..]).unpack(root).during(step)?;
        // The describing file may be among the ignored ones.
        fs::copy(&self.file, folder.join(self.file.file_name().unwrap_or_default())).during(step).map(|_| folder)
    }

    /// Its files, as a tar file, and as that gzipped.
    pub fn pack(&self) -> Result<(Vec<u8>, Vec<u8>), Fault> {
        let pack = || {
            let (tar, mut zipped) = (self.tar()?, GzEncoder::new(Vec::new(), Compression::default()));
            zipped.write_all(&tar)?;
            io::Result::Ok((tar, zipped.finish()?))
        };
        pack().during(format_args!("packing {}", self.folder.display()))
    }
}
