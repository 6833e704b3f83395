//! One module for each command.

pub(crate) mod backup;
pub(crate) mod bundle;
pub(crate) mod controller;
pub(crate) mod doctor;
pub(crate) mod import;
pub(crate) mod keys;
pub(crate) mod order;
pub(crate) mod repair;
pub(crate) mod serve;
pub(crate) mod template;

use std::path::Path;

use anyhow::Context;

/// Writes a private file that appears only once it is whole.
async fn write_whole<T>(
    path: &Path,
    write: impl AsyncFnOnce(&mut std::fs::File) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let step = || format!("writing {}", path.display());
    anyhow::ensure!(!path.exists(), "{} exists; choose another name", path.display());
    let mut file =
        tempfile::NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path)).with_context(step)?;
    let result = write(file.as_file_mut()).await?;
    file.as_file().sync_all().with_context(step)?;
    file.persist_noclobber(path).with_context(step)?;
    Ok(result)
}
