//! Why a shop did not do as asked.

use std::sync::Arc;

/// A failure, in words for the person who ordered.
#[derive(Debug, Clone)]
pub struct Error {
    /// What a script can tell apart.
    pub kind: Kind,
    /// What went wrong, with its cause.
    pub message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Keeps the error behind it. The message stays as it is.
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(cause)), ..self }
    }

    /// The error behind it, if that has this type.
    pub fn find_cause<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.cause.as_deref()?.downcast_ref()
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// It names no `source`, since a report would then repeat what the message says.
impl std::error::Error for Error {}

/// The kinds of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An operation ran and failed, or was refused for the state that things are in.
    Failed,
    /// The request is wrong.
    Invalid,
    /// Something that it names does not exist.
    NotFound,
    /// The user is unknown, or may not do it.
    Forbidden,
    /// The order stands, and has not ended.
    Unfinished,
    /// The server did not answer, or cannot serve now.
    Unavailable,
}

impl Kind {
    /// An error of this kind.
    pub fn because(self, message: impl std::fmt::Display) -> Error {
        Error { kind: self, message: message.to_string(), cause: None }
    }

    /// What an HTTP status, or the lack of one, stands for.
    pub fn of_status(status: Option<u16>) -> Self {
        match status {
            Some(400) => Self::Invalid,
            Some(401 | 403) => Self::Forbidden,
            Some(404 | 410) => Self::NotFound,
            None | Some(429 | 502..=504) => Self::Unavailable,
            Some(_) => Self::Failed,
        }
    }
}

impl From<client_osb::Error> for Error {
    fn from(error: client_osb::Error) -> Self {
        use client_osb::Error::{Malformed, NoAnswer, NotSent, Status, TooLarge};
        let status = match error {
            Status { status, .. } | Malformed { status, .. } | TooLarge { status, .. } => Some(status),
            NotSent(_) | NoAnswer(_) => None,
        };
        Kind::of_status(status).because(&error).caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_call_gives_its_kind_and_stays_the_cause() {
        let malformed = client_osb::Error::Malformed { status: 200, cause: "it is no JSON".to_owned() };
        for (call, kind) in [(client_osb::Error::NotSent("down".into()), Kind::Unavailable), (malformed, Kind::Failed)]
        {
            let error = Error::from(call.clone());
            assert_eq!((error.kind, error.find_cause()), (kind, Some(&call)));
        }
    }
}
