//! Rebuilds a store's file that redb refuses, which it does for one wrong bit.
//!
//! The records are read with no check of the pages. Each is authenticated, so those that are damaged show later.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
};

use broker_core::{During, Fault, ids};
use redb::{ConcurrencyMode, Database, ReadableDatabase, ReadableTable, ReadableTableMetadata};
use tempfile::NamedTempFile;

use crate::{
    EmbeddedStore,
    store::{COUNTER, RECORDS, UNFINISHED},
    store_file::is_damaged,
};

/// Where redb's header says that the file was not closed, which makes it check every page.
const FLAGS_AT: u64 = 9;
const NOT_CLOSED: u8 = 2;
/// Where a record says whether it is unfinished. The table of those may be what is damaged.
const UNFINISHED_AT: usize = 5;

/// What became of a damaged file.
#[derive(Debug)]
pub struct Salvaged {
    /// Where it was moved.
    pub damaged_file: PathBuf,
    /// How many of its records could not be found.
    pub lost: u64,
}

impl EmbeddedStore {
    /// If the file is damaged, puts one with all that can be read of it in its place, and keeps it beside that.
    pub fn salvage(path: &Path) -> Result<Option<Salvaged>, Fault> {
        if !is_damaged(path) {
            return Ok(None);
        }
        let step = &format!("rebuilding {}", path.display());
        let path = std::path::absolute(path).during(step)?;
        let folder = path.parent().unwrap_or(&path);
        let (copy, rebuilt) =
            (NamedTempFile::new_in(folder).during(step)?, NamedTempFile::new_in(folder).during(step)?);
        fs::copy(&path, copy.path()).during(step)?;
        let hopeless =
            || Fault::new(format!("{step}: too little of it can be read; move it away and restore a backup"));
        mark_closed(copy.as_file()).map_err(|_| hopeless())?;
        let target = Database::create(rebuilt.path()).during(step)?;
        let lost = copy_records(copy.path(), &target).during(step)?.ok_or_else(hopeless)?;
        drop(target);

        let damaged_file = path.with_added_extension(format!("damaged-{}", &ids::random()[..8]));
        // At no moment is the store missing, which a broker would take for a first start.
        fs::hard_link(&path, &damaged_file).or_else(|_| fs::copy(&path, &damaged_file).map(drop)).during(step)?;
        rebuilt.persist(&path).during(step)?;
        File::open(folder).and_then(|folder| folder.sync_all()).during(step)?;
        Ok(Some(Salvaged { damaged_file, lost }))
    }
}

fn mark_closed(file: &File) -> std::io::Result<()> {
    let mut flags = [0];
    file.read_exact_at(&mut flags, FLAGS_AT)?;
    file.write_all_at(&[flags[0] & !NOT_CLOSED], FLAGS_AT)
}

/// redb trusts what it reads, and may panic on a damaged page.
fn attempt<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(read)).ok().flatten()
}

/// Returns how many records are lost, or `None` if none can be read.
fn copy_records(damaged: &Path, target: &Database) -> Result<Option<u64>, redb::Error> {
    // A reader in this mode loads no record of free pages, which a killed broker does not leave.
    let open = || Database::builder().set_concurrency_mode(ConcurrencyMode::SingleWriter).open_read_only(damaged).ok();
    let Some(source) = attempt(open) else { return Ok(None) };
    let Some((expected, records)) = attempt(|| {
        let records = source.begin_read().ok()?.open_table(RECORDS).ok()?;
        Some((records.len().ok()?, records))
    }) else {
        return Ok(None);
    };
    let transaction = target.begin_write()?;
    let mut found = 0;
    {
        let (mut copies, mut unfinished) = (transaction.open_table(RECORDS)?, transaction.open_table(UNFINISHED)?);
        // From both ends, so that a page that ends the reading costs only what is on it.
        for is_backwards in [false, true] {
            let Some(mut rest) = attempt(|| records.iter().ok()) else { break };
            let missing = expected.saturating_sub(found);
            for _ in 0..missing {
                let next = attempt(|| (if is_backwards { rest.next_back() } else { rest.next() })?.ok());
                let Some((key, record)) = next else { break };
                let Some((key, value)) = attempt(|| Some((key.value(), record.value().1))) else { continue };
                found += u64::from(copies.insert(key, (found + 1, value))?.is_none());
                if value.get(UNFINISHED_AT).is_some_and(|mark| *mark != 0) {
                    unfinished.insert(key, ())?;
                }
            }
        }
        transaction.open_table(COUNTER)?.insert((), found + 1)?;
    }
    transaction.commit()?;
    Ok((found > 0).then(|| expected.saturating_sub(found)))
}
