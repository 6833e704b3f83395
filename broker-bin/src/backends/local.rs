//! The embedded store, keys in a folder, and bundles as processes.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{
    Builder, Store,
    bundle::{PROCESS, Publisher},
    store::Keys,
};
use client_local::{EmbeddedStore, FolderSecrets, FolderSource, ProcessRunner, TemplateFolder};

use crate::config::{Config, Registry};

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

pub(super) fn add_folder(
    builder: Builder,
    config: &Config,
    entry: &Registry,
    publisher: Publisher,
) -> anyhow::Result<Builder> {
    let data = config.data_folder()?;
    let (copies, runs) = (data.join("bundles"), data.join("runs").join(config.dao.name()));
    let source = FolderSource::new(entry.path.clone().unwrap_or_default(), copies.clone(), publisher);
    let runner = ProcessRunner::new(copies, runs, config.sandbox.deadline()).of_broker(builder.broker_id());
    Ok(builder.source(source).runner(PROCESS, runner))
}

pub(super) fn add_templates(builder: Builder, entry: &Registry, publisher: Publisher) -> anyhow::Result<Builder> {
    Ok(builder.source(TemplateFolder::new(entry.path.clone().unwrap_or_default(), publisher)))
}
