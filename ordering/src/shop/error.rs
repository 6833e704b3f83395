//! Why a shop did not do as asked.

/// A failure, in words for the person who ordered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What a script can tell apart.
    pub kind: Kind,
    /// The cause.
    pub message: String,
}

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
        Error { kind: self, message: message.to_string() }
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

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        match &error {
            crate::Error::Status { status, .. }
            | crate::Error::Malformed { status, .. }
            | crate::Error::TooLarge { status, .. } => Kind::of_status(Some(*status)).because(error),
            _ => Kind::Unavailable.because(error),
        }
    }
}
