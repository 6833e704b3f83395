//! A folder as a source of services.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use broker_core::{Artifact, During, Fault, Found, Publisher, Service, Source, SourceBudget};

use crate::files::{blocking, open_regular};

/// Well past what any kind takes, so that the kind names its own limit.
const MOST_READ_BYTES: u64 = 33 << 20;

type Item = Option<Result<Arc<Service>, Fault>>;

/// Yields the services in a folder.
#[derive(Clone)]
pub struct FolderSource {
    folder: PathBuf,
    publisher: Publisher,
    reads_files: bool,
}

impl FolderSource {
    /// The folder itself if it is a service, or else those of its subfolders that are.
    pub fn of_folders(folder: PathBuf, publisher: Publisher) -> Self {
        Self { folder, publisher, reads_files: false }
    }

    /// Each of its `.yaml`, `.yml` and `.json` files.
    pub fn of_files(folder: PathBuf, publisher: Publisher) -> Self {
        Self { folder, publisher, reads_files: true }
    }

    fn read(&self, path: &Path) -> Item {
        if !self.reads_files {
            return self.publisher.read(&Artifact::Folder(path.to_owned()));
        }
        // Editors and macOS leave hidden files beside the real ones.
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        if name.starts_with('.') || ![".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension)) {
            return None;
        }
        let _in_warnings = tracing::warn_span!("source", file = path.display().to_string()).entered();
        let mut content = Vec::new();
        match open_regular(path)
            .and_then(|file| file.take(MOST_READ_BYTES).read_to_end(&mut content))
            .during("reading it")
        {
            Ok(_) => self.publisher.read(&Artifact::file(content)),
            Err(fault) => Some(Err(fault)),
        }
    }

    fn scan(&self) -> io::Result<Vec<Found>> {
        let mut budget = SourceBudget::default();
        let mut look_at = |path: &Path| {
            let Some(mut service) = self.read(path) else { return Ok(None) };
            budget.admit(&mut service).map_err(io::Error::other)?;
            io::Result::Ok(Some(Found { origin: path.display().to_string(), service }))
        };
        if !self.reads_files
            && let Some(itself) = look_at(&self.folder)?
        {
            return Ok(vec![itself]);
        }
        fs::read_dir(&self.folder)?
            .filter_map(|entry| entry.and_then(|entry| look_at(&entry.path())).transpose())
            .collect()
    }
}

#[async_trait]
impl Source for FolderSource {
    fn name(&self) -> &str {
        &self.publisher.source
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let source = self.clone();
        blocking(format!("reading {}", self.folder.display()), move || source.scan()).await
    }

    fn is_local(&self) -> bool {
        true
    }
}
