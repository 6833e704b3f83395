//! How a call failed, and what that says of the broker's state.

use std::time::Duration;

use crate::Cause;

/// A failed call. A broker's own words may quote parameters, so redact them before showing them.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request never left.
    #[error("{0}")]
    NotSent(Cause),
    /// The request may have arrived, and no whole answer came back.
    #[error("{0}")]
    NoAnswer(Cause),
    /// The status is one of success, and the body is not what the specification asks for.
    #[error("the broker answered {status}, but {cause}")]
    Malformed {
        /// The HTTP status.
        status: u16,
        /// What is wrong with the body.
        cause: String,
    },
    /// The status is one of success, and the reply is past a limit. The same request would get the same reply.
    #[error("the broker answered {status}, but {cause}")]
    TooLarge {
        /// The HTTP status.
        status: u16,
        /// Which limit.
        cause: String,
    },
    /// The status is not one of success for this call.
    #[error("the broker answered {status}{}{}", after(" ", .code), after(": ", .description))]
    Status {
        /// The HTTP status.
        status: u16,
        /// The broker's one word for it, such as `ConcurrencyError`.
        code: String,
        /// The broker's explanation.
        description: String,
        /// How long the broker asks to be left alone.
        retry_after: Option<Duration>,
        /// False if the instance no longer works.
        instance_usable: bool,
        /// False if the same update must not be sent again.
        update_repeatable: bool,
    },
}

fn after(separator: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{separator}{text}") }
}

impl Error {
    /// Whether the broker answered with this HTTP status.
    pub fn has_status(&self, wanted: u16) -> bool {
        matches!(self, Self::Status { status, .. } if *status == wanted)
    }

    /// Whether the broker answered with this error code.
    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Status { code, .. } if code == wanted)
    }

    /// Whether the broker's certificate was not accepted.
    pub fn is_untrusted_certificate(&self) -> bool {
        let Self::NotSent(cause) = self else { return false };
        matches!(cause.find(), Some(rustls::Error::InvalidCertificate(_)))
    }

    /// Whether the broker does not speak the version of the protocol that was announced.
    pub fn is_unsupported_version(&self) -> bool {
        self.has_status(412)
    }

    /// Whether another operation on the same instance or binding is in the way.
    pub fn is_busy(&self) -> bool {
        self.has_code("ConcurrencyError")
    }

    /// Whether a poll that ended so shows that the broker does not know the operation.
    pub fn is_unknown_operation(&self) -> bool {
        [400, 404, 410].into_iter().any(|status| self.has_status(status))
    }

    /// Whether a provision or bind that ended so may have left something that must be deleted.
    pub fn may_leave_orphan(&self) -> bool {
        match self {
            Self::NotSent(_) => false,
            Self::NoAnswer(_) | Self::TooLarge { .. } => true,
            Self::Malformed { status, .. } => *status != 200,
            Self::Status { status, .. } => !(300..500).contains(status),
        }
    }

    /// Whether repeating the request is of no use: the broker objects to it, or its reply cannot be taken.
    pub fn is_final(&self) -> bool {
        let passes = self.is_busy() || self.has_code("MaintenanceInfoConflict");
        matches!(self, Self::TooLarge { .. })
            || (!passes && [400, 409, 422].into_iter().any(|status| self.has_status(status)))
    }

    /// How long the broker asks to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Status { retry_after, .. } = self { *retry_after } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, code: &str) -> Error {
        let (code, description) = (code.to_owned(), String::new());
        Error::Status { status, code, description, retry_after: None, instance_usable: true, update_repeatable: true }
    }

    #[test]
    fn orphans_follow_the_table_in_the_specification() {
        let malformed = |status| Error::Malformed { status, cause: String::new() };
        for error in [malformed(201), malformed(202), answer(204, ""), answer(500, ""), Error::NoAnswer("".into())] {
            assert!(error.may_leave_orphan(), "{error}");
        }
        for error in [malformed(200), answer(408, ""), answer(409, ""), answer(302, ""), Error::NotSent("".into())] {
            assert!(!error.may_leave_orphan(), "{error}");
        }
    }

    #[test]
    fn an_untrusted_certificate_is_known_by_its_cause_and_not_by_its_words() {
        let refusal = rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer);
        let wrapped = std::io::Error::other(std::io::Error::other(refusal));
        let error = Error::NotSent(Cause::during("connecting", wrapped));

        assert!(error.is_untrusted_certificate());
        assert_eq!(error.to_string(), "connecting: invalid peer certificate: UnknownIssuer");
        assert!(!Error::NotSent("certificate".into()).is_untrusted_certificate());
        assert!(!answer(500, "certificate").is_untrusted_certificate());
    }

    #[test]
    fn only_an_objection_to_the_request_is_final() {
        assert!([answer(400, ""), answer(409, ""), answer(422, "RequiresApp")].iter().all(Error::is_final));
        assert!(![answer(401, ""), answer(422, "ConcurrencyError"), answer(503, "")].iter().any(Error::is_final));
    }
}
