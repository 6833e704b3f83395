//! `chandler keys`. These commands touch only the keys, so they work beside a running broker.

use std::{io::Write, path::PathBuf};

use secrecy::ExposeSecret;

use crate::{backends::Backends, config::ConfigArgument};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a key; running brokers then encrypt every record with it
    Rotate(ConfigArgument),
    /// Write all keys to a private file, for `chandler restore --keys`
    Export {
        #[command(flatten)]
        config: ConfigArgument,
        /// The file to make
        file: PathBuf,
    },
}

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let (Command::Rotate(config) | Command::Export { config, .. }) = &command;
    let keys = Backends::new(&config.load_or_trial()?).keys().await?;
    // This fails if there is no key, so that a new one never takes a lost key's number.
    let exported = keys.export().await?;
    match command {
        Command::Rotate(_) => {
            let number = keys.add_after(&keys.load().await?).await?.newest().unwrap_or_default();
            eprintln!("Added key {number}. Run `chandler keys export` again: earlier exports cannot open new backups.");
            eprintln!("Keep the old keys until a running broker logs that every record is encrypted with the newest.");
        }
        Command::Export { file, .. } => {
            super::write_whole(&file, async |output| Ok(writeln!(output, "{}", exported.expose_secret())?)).await?;
            eprintln!("Wrote the keys to {}. Keep it apart from the backups.", file.display());
        }
    }
    Ok(())
}
