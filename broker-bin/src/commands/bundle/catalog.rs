//! `chandler bundle catalog`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use broker_core::{Artifact, Fault, Found, Kind, Publisher, Service, render_catalog};
use kind_bundle::Spec;
use kind_support::CONTAINER;
use service_definition::{DEFINITION_FILE, Definitions};

use crate::kinds::contents;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The registry's configured name, from which names and ids derive
    #[arg(long, value_name = "NAME", default_value = crate::commands::serve::FOLDER_SOURCE)]
    registry_name: String,
    /// Files in the format of apb.yml, or service definitions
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
    let folder = if path.ends_with(DEFINITION_FILE) { path.with_file_name(".") } else { path.to_owned() };
    if let Some(service) = Definitions(contents(None)).read(&Artifact::Folder(folder), publisher) {
        let mut service = service?;
        // The version depends on the chart as the broker fetches it, and on its runner.
        service.offering.plans.iter_mut().for_each(|plan| plan.maintenance_info = None);
        return Ok(Arc::new(service));
    }
    let file = File::open(path).map_err(|error| Fault::permanent(error.to_string()))?;
    let spec = Spec::read(file).map_err(|error| Fault::permanent(error.to_string()))?;
    spec.warnings.iter().for_each(|warning| eprintln!("warning: {}, {warning}", path.display()));
    Ok(Arc::new(spec.service(publisher, CONTAINER, serde_json::Value::Null, None)))
}
