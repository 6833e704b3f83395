//! Opens the store's file, and opens it again after the disk has failed it.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{PoisonError, RwLock},
};

use broker_core::{During, Fault};
use redb::{Database, DatabaseError, StorageError};

use crate::files::{make_private_folder, unless_missing};

const CACHE_BYTES: usize = 8 << 20;

/// The [cause](Fault::find_cause) of a fault when another process has the embedded store open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("another process is using it")]
pub struct StoreInUse;

pub(crate) struct StoreFile {
    path: PathBuf,
    /// An error while it is closed.
    database: RwLock<Result<Database, Fault>>,
}

impl StoreFile {
    pub(crate) fn open(path: &Path) -> Result<Self, Fault> {
        let step = format!("making the store {}", path.display());
        if unless_missing(fs::metadata(path)).during(&step)?.is_none() {
            create(path, &step)?;
        }
        Ok(Self { database: RwLock::new(Ok(open_checked(path)?)), path: path.to_owned() })
    }

    /// `verb` names the work in an error.
    pub(crate) fn with<T>(
        &self,
        verb: &str,
        work: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, Fault> {
        let database = self.database.read().unwrap_or_else(PoisonError::into_inner);
        work(database.as_ref().map_err(Fault::clone)?).during(format_args!("{verb} the store {}", self.path.display()))
    }

    /// After one failed write, redb refuses reads too until it is opened again. Returns whether it is open.
    pub(crate) fn reopen(&self, cause: &Fault) -> bool {
        let set = |state| *self.database.write().unwrap_or_else(PoisonError::into_inner) = state;
        set(Err(cause.clone()));
        let opened = open_checked(&self.path);
        let is_open = opened.is_ok();
        set(opened);
        is_open
    }
}

/// The file appears only once it is a store, so an empty one is known to be damaged.
fn create(path: &Path, step: &str) -> Result<(), Fault> {
    let path = std::path::absolute(path).during(step)?;
    let folder = path.parent().unwrap_or(&path);
    make_private_folder(folder).during(step)?;
    let file = tempfile::NamedTempFile::new_in(folder).during(step)?;
    drop(Database::create(file.path()).during(step)?);
    match file.persist_noclobber(&path) {
        Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
        _ => File::open(folder).and_then(|folder| folder.sync_all()),
    }
    .during(step)
}

/// Without the check, a damaged page is a panic or a missing record.
fn check_and_open(path: &Path) -> Result<Database, DatabaseError> {
    Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).open(path)
}

fn is_damage(error: &StorageError) -> bool {
    match error {
        StorageError::Io(error) => matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
        other => matches!(other, StorageError::Corrupted(_)),
    }
}

pub(crate) fn is_damaged(path: &Path) -> bool {
    matches!(check_and_open(path), Err(DatabaseError::Storage(error)) if is_damage(&error))
}

fn open_checked(path: &Path) -> Result<Database, Fault> {
    let step = format!("opening the store {}", path.display());
    match check_and_open(path) {
        Err(DatabaseError::DatabaseAlreadyOpen) => Err(Fault::during(step, StoreInUse)),
        Err(DatabaseError::Storage(error)) if is_damage(&error) => Err(Fault::new(format!(
            "{step}: the file is damaged ({error}); `chandler repair-store` saves what can be read"
        ))),
        opened => opened.during(step),
    }
}
