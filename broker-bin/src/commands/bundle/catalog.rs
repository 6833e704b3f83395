//! `chandler bundle catalog`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{Fault, Found, Publisher, Service, render_catalog};
use kind_bundle::Spec;
use kind_support::CONTAINER;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The registry's configured name, from which names and ids derive
    #[arg(long, value_name = "NAME", default_value = crate::commands::serve::FOLDER_SOURCE)]
    registry_name: String,
    /// Files in the format of apb.yml
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// Prints the good bundles even when others are refused, and then fails.
pub(super) fn run(Arguments { registry_name, files }: Arguments) -> anyhow::Result<()> {
    let publisher = Publisher { source: registry_name, ..Default::default() };
    let found = |file: &PathBuf| Found { origin: file.display().to_string(), service: service(&publisher, file) };
    let (catalog, skipped) = render_catalog(files.iter().map(found).collect());
    let catalog: serde_json::Value = serde_json::from_slice(&catalog.body)?;
    writeln!(std::io::stdout(), "{catalog:#}")?;
    skipped.iter().for_each(|item| eprintln!("error: {}, {}", item.origin, item.reason));
    anyhow::ensure!(skipped.is_empty(), "{} of {} files refused", skipped.len(), files.len());
    Ok(())
}

fn service(publisher: &Publisher, path: &Path) -> Result<Arc<Service>, Fault> {
    let file = File::open(path).map_err(|error| Fault::permanent(error.to_string()))?;
    let spec = Spec::read(file).map_err(|error| Fault::permanent(error.to_string()))?;
    spec.warnings.iter().for_each(|warning| eprintln!("warning: {}, {warning}", path.display()));
    Ok(Arc::new(spec.service(publisher, CONTAINER, serde_json::Value::Null, None)))
}
