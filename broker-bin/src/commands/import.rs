//! `chandler import`.

use std::path::PathBuf;

use broker_core::import;

use crate::{
    backends::Backends,
    config::{Config, ConfigArgument},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
    /// The Automation Broker's configuration, if Chandler's has another store or namespace
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Say what would be taken, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Finish even though records are skipped; the broker will say that those do not exist
    #[arg(long)]
    leave_skipped: bool,
}

pub(crate) async fn run(Arguments { config, from, dry_run, leave_skipped }: Arguments) -> anyhow::Result<()> {
    let (config, old_config) = (config.load()?, from.as_deref().map(Config::read_old).transpose()?);
    let old = Backends::new(old_config.as_ref().unwrap_or(&config)).old_records().await?;
    let backends = Backends::new(&config);
    let publisher = backends.publisher("", true).await?.with_kind(kind_bundle::BundleImages);
    let converted = old.convert(&publisher.current().await?, config.first_account());

    converted.doubts.iter().chain(&converted.notes).for_each(|note| eprintln!("note: {note}"));
    converted.skipped.iter().for_each(|skipped| eprintln!("skipped {}: {}", skipped.origin, skipped.reason));
    let (instances, bindings) = converted.import.counts();
    anyhow::ensure!(
        converted.is_whole() || leave_skipped,
        "nothing was imported; mend the records above, check openshift.namespace, or add --leave-skipped"
    );
    backends.secrets().await?;
    if instances == 0 && converted.skipped.is_empty() && backends.finds_old_instances().await? {
        anyhow::bail!(
            "the Automation Broker's instances are in another store than this one; give its configuration with --from"
        );
    }
    if dry_run {
        println!("Would import {instances} instances and {bindings} bindings.");
    } else {
        let vault = backends.vault().await?;
        let stored = converted.import.store(&vault).await?;
        import::record(&vault).await?;
        println!("Found {instances} instances and {bindings} bindings, and imported the {stored} that were new.");
    }
    Ok(())
}
