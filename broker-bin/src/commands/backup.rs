//! `chandler backup` and `chandler restore`.

use std::{
    fs::{self, File},
    io::{BufReader, BufWriter},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use broker_core::{
    maintenance::backup,
    store::{Keyring, Unreadable},
};

use crate::{backends::Backends, config::ConfigArgument};

#[derive(clap::Args)]
pub(crate) struct Backup {
    #[command(flatten)]
    config: ConfigArgument,
    /// The file to make
    file: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    config: ConfigArgument,
    /// The file from `chandler keys export`, if the backup's keys are not this store's
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// The backup
    file: PathBuf,
}

pub(crate) async fn backup(Backup { config, file }: Backup) -> anyhow::Result<()> {
    let config = config.load_or_trial()?;
    let vault = Backends::new(&config).vault().await?;
    let saved =
        super::write_whole(&file, async |output| Ok(backup::save(&vault, BufWriter::new(output)).await?)).await?;
    let (count, file) = (saved.records, file.display());
    eprintln!("Saved {count} records to {file}. Restoring it takes the keys: see `chandler keys export`.");
    fail_on(&saved.unreadable, "cannot be read, in the store or in this backup; see `chandler repair-store`")
}

pub(crate) async fn restore(Restore { config, keys, file }: Restore) -> anyhow::Result<()> {
    let config = config.load_or_trial()?;
    let (input, exported) = open(&file, keys.as_deref())?;
    let vault = Backends::new(&config).vault().await?;
    let step = if exported.is_some() { "restoring" } else { "restoring with this store's keys (--keys gives others)" };
    let restored = backup::restore(&vault, &exported.unwrap_or_else(|| vault.ring()), input).await.context(step)?;
    report(&restored);
    fail_on(&restored.unreadable, "of the backup could not be read or restored")
}

/// A backup, and the keys that were exported for it.
pub(super) fn open(file: &Path, keys: Option<&Path>) -> anyhow::Result<(BufReader<File>, Option<Arc<Keyring>>)> {
    let input = BufReader::new(File::open(file).with_context(|| format!("reading {}", file.display()))?);
    let exported = keys.map(|path| {
        let text = fs::read_to_string(path).with_context(|| format!("reading {}", path.display()))?;
        anyhow::Ok(Arc::new(Keyring::import(&text, path.display().to_string())?))
    });
    Ok((input, exported.transpose()?))
}

pub(super) fn report(restored: &backup::Copied) {
    for key in &restored.interrupted {
        eprintln!(
            "{key}: an operation was waiting when the backup was taken. It may have run since, so it is now failed."
        );
    }
    eprintln!("Restored {} records.", restored.records);
}

/// Names each record, and then fails with their number and `rest`.
pub(super) fn fail_on(unreadable: &[Unreadable], rest: &str) -> anyhow::Result<()> {
    unreadable.iter().for_each(|record| eprintln!("{record}"));
    let count = unreadable.len();
    anyhow::ensure!(count == 0, "{count} record{} {rest}", if count == 1 { "" } else { "s" });
    Ok(())
}
