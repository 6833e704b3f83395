//! Why one record cannot be read.

use crate::Fault;

/// A record that cannot be read, though the store answers.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Unreadable {
    /// Its key.
    pub key: String,
    pub(crate) cause: Cause,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It is no envelope, or it is missing.
    Damaged,
    /// The key of this number does not open it. Once that key has opened another record, this too is damage.
    Mismatch(u32),
    KeyMissing,
    Newer,
    /// It is intact, and of no use without a record that is not.
    Dependent,
}

impl Unreadable {
    pub(crate) fn new(key: &str, cause: Cause, message: String) -> Self {
        Self { key: key.to_owned(), cause, message }
    }

    pub(crate) fn damaged(key: &str) -> Self {
        Self::new(key, Cause::Damaged, format!("record {key} is damaged, or is not Chandler's"))
    }

    /// Whether neither another key nor another release would read it.
    pub fn is_damage(&self) -> bool {
        matches!(self.cause, Cause::Damaged | Cause::Mismatch(_))
    }

    /// Whether a repair may put a backup's copy in its place: it is damaged, or its key is missing.
    pub fn is_lost(&self) -> bool {
        self.is_damage() || self.cause == Cause::KeyMissing
    }

    pub(crate) fn is_newer(&self) -> bool {
        self.cause == Cause::Newer
    }

    /// Goes on without a damaged record. Any other may be in use by a replica that can read it.
    pub(crate) fn pass_over(self) -> Result<(), Fault> {
        if !self.is_damage() {
            return Err(self.into());
        }
        tracing::warn!(fault = %Fault::from(self), "passed over a damaged record");
        Ok(())
    }
}

impl From<Unreadable> for Fault {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable.is_damage() {
            true => Self::new(format!("{unreadable}; see `chandler repair-store`")),
            false => Self::new(unreadable.message),
        }
    }
}
