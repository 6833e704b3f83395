//! The embedded store, keys in a folder, and folders as sources.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{Builder, Publisher, Store, store::Keys};
use client_local::{EmbeddedStore, FolderSecrets, FolderSource};

use crate::config::{Config, Registry, RegistryType};

pub(super) fn store(config: &Config) -> anyhow::Result<Arc<dyn Store>> {
    Ok(Arc::new(EmbeddedStore::open(&store_file(config)?)?))
}

fn store_file(config: &Config) -> anyhow::Result<PathBuf> {
    Ok(config.data_folder()?.join(format!("{}.redb", config.dao.name())))
}

pub(super) fn salvage(config: &Config) -> anyhow::Result<Option<(PathBuf, u64)>> {
    Ok(EmbeddedStore::salvage(&store_file(config)?)?.map(|salvaged| (salvaged.damaged_file, salvaged.lost)))
}

pub(super) fn keys(folder: &Path) -> anyhow::Result<Keys> {
    Ok(Keys::new(Arc::new(FolderSecrets::new(folder)), ""))
}

pub(super) fn add_source(
    builder: Builder,
    config: &Config,
    entry: &Registry,
    publisher: Publisher,
) -> anyhow::Result<Builder> {
    let folder = entry.path.clone().unwrap_or_default();
    match entry.kind {
        RegistryType::Folder => {
            crate::kinds::run_locally(builder.source(FolderSource::of_folders(folder, publisher)), config)
        }
        RegistryType::DefinitionFolder => Ok(builder.source(FolderSource::of_folders(folder, publisher))),
        _ => Ok(builder.source(FolderSource::of_files(folder, publisher))),
    }
}
