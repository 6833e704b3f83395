//! `chandler repair-store`.

use std::{collections::HashSet, io::Seek, path::PathBuf};

use broker_core::maintenance::{backup, repair};

use crate::{backends::Backends, config::ConfigArgument};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    config: ConfigArgument,
    /// Take the damaged records, and no others, from this backup
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The file from `chandler keys export`, if the backup's keys are not this store's
    #[arg(long, value_name = "FILE", requires = "from")]
    keys: Option<PathBuf>,
    /// Delete this damaged record for good; what it stood for is not deprovisioned
    #[arg(long, value_name = "RECORD")]
    remove: Vec<String>,
}

pub(crate) async fn run(Arguments { config, from, keys, remove }: Arguments) -> anyhow::Result<()> {
    let config = config.load_or_trial()?;
    let backends = Backends::new(&config);
    let backup = from.map(|file| super::backup::open(&file, keys.as_deref())).transpose()?;
    let salvaged = backends.salvage()?;
    if let Some((damaged, _)) = &salvaged {
        eprintln!("Rebuilt the store's file. The damaged one is now {}.", damaged.display());
    }
    let lost = salvaged.map_or(0, |(_, lost)| lost);
    if lost > 0 {
        eprintln!("{lost} of its records could not be found in it.");
    }
    let vault = backends.vault().await?;
    if !remove.is_empty() {
        repair::remove(&vault, &remove).await?;
        remove.iter().for_each(|key| eprintln!("Removed {key}."));
    }
    repair::mend(&vault).await?.iter().for_each(|key| eprintln!("Cleared the damage of {key}."));
    let mut unreadable = repair::survey(&vault).await?.unreadable;
    let advice = match backup {
        Some(_) => "cannot be used or taken from this backup; try another, or --remove RECORD for each",
        None => "cannot be used; add --from BACKUP, or --remove RECORD for each",
    };
    if let Some((mut input, ring)) = backup {
        let (ring, mut tried) = (ring.unwrap_or_else(|| vault.ring()), HashSet::new());
        // A record that comes back may point at state that the store no longer has.
        loop {
            let damaged = unreadable.iter().filter(|record| record.is_lost()).map(|record| record.key.clone());
            let wanted: HashSet<_> = damaged.filter(|key| tried.insert(key.clone())).collect();
            if wanted.is_empty() {
                break;
            }
            input.rewind()?;
            super::backup::report(&backup::restore_some(&vault, &ring, &mut input, |key| wanted.contains(key)).await?);
            unreadable = repair::survey(&vault).await?.unreadable;
        }
        input.rewind()?;
        let rolled_back = repair::roll_back(&vault, &ring, &mut input).await?;
        for key in &rolled_back.older {
            eprintln!("{key}: its state is not in the backup, so the backup's older record and state replace it.");
        }
        if !rolled_back.older.is_empty() {
            super::backup::report(&rolled_back);
            unreadable = repair::survey(&vault).await?.unreadable;
        }
    }
    super::backup::fail_on(&unreadable, advice)?;
    anyhow::ensure!(lost == 0, "records are lost; go on without them, or restore a backup into an empty store");
    eprintln!("Every record can be read.");
    Ok(())
}
