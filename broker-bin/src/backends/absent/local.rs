//! Stands in for the local backends in a build without them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{Builder, Store, bundle::Publisher, store::Keys};

use super::left_out;
use crate::config::{Config, Registry};

pub(super) fn store(_: &Config) -> anyhow::Result<Arc<dyn Store>> {
    left_out("the embedded store", "local")
}

pub(super) fn salvage(_: &Config) -> anyhow::Result<Option<(PathBuf, u64)>> {
    left_out("the embedded store", "local")
}

pub(super) fn keys(_: &Path) -> anyhow::Result<Keys> {
    left_out("keeping keys in a folder", "local")
}

pub(super) fn add_folder(_: Builder, _: &Config, _: &Registry, _: Publisher) -> anyhow::Result<Builder> {
    left_out("running a folder's bundles", "local")
}

pub(super) fn add_templates(_: Builder, _: &Registry, _: Publisher) -> anyhow::Result<Builder> {
    left_out("reading a folder of templates", "local")
}
