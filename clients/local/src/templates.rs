//! Templates in a folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use broker_core::{During, Fault, Found, Source, SourceBudget, bundle::Publisher};

use crate::files::{blocking, open_regular};

/// Yields a service for each `.yaml`, `.yml` and `.json` file of a folder.
#[derive(Clone)]
pub struct TemplateFolder {
    folder: PathBuf,
    publisher: Publisher,
}

impl TemplateFolder {
    /// Nothing is read until it is loaded.
    pub fn new(folder: PathBuf, publisher: Publisher) -> Self {
        Self { folder, publisher }
    }

    fn scan(&self) -> std::io::Result<Vec<Found>> {
        let (mut found, mut budget) = (Vec::new(), SourceBudget::default());
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if is_template(&path) {
                let origin = path.display().to_string();
                let _in_warnings = tracing::warn_span!("template", file = origin).entered();
                let file = open_regular(&path).during("reading it").map_err(Into::into);
                let mut service = file.and_then(|file| self.publisher.template(file));
                budget.admit(&mut service).map_err(std::io::Error::other)?;
                found.push(Found { origin, service });
            }
        }
        Ok(found)
    }
}

/// Editors and macOS leave hidden files beside the real ones.
fn is_template(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension))
}

#[async_trait]
impl Source for TemplateFolder {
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
