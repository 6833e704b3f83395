//! What went wrong, and whether to try again.

use broker_core::Fault;
use kube::core::Status;

/// A failed call, with the step that it was part of.
#[derive(Debug, thiserror::Error)]
#[error("{step}: {cause}")]
pub struct Error {
    step: String,
    cause: String,
    status: Option<Box<Status>>,
    /// It is no `source`, since a report would then repeat what the message says.
    unanswered: Option<Box<kube::Error>>,
}

impl Error {
    /// The server's answer, if there was one.
    pub fn status(&self) -> Option<&Status> {
        self.status.as_deref()
    }

    /// Why there was no answer, if there was none.
    pub fn unanswered(&self) -> Option<&kube::Error> {
        self.unanswered.as_deref()
    }

    /// Whether the server answered with this HTTP status.
    pub fn has_code(&self, code: u16) -> bool {
        self.status().is_some_and(|status| status.code == code)
    }

    /// Whether a create found its name taken. Quota admission answers 409 too, when it loses a race.
    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(|status| status.reason == "AlreadyExists")
    }

    /// Whether a create lost such a race, and can be sent again.
    pub fn is_lost_race(&self) -> bool {
        self.has_code(409) && !self.is_already_exists()
    }

    /// Whether the server understood and said no, so that repeating the call is of no use.
    pub fn is_refusal(&self) -> bool {
        self.status().is_some_and(|status| matches!(status.code, 400 | 403 | 404 | 405 | 413 | 422))
    }

    /// Whether a create failed because its namespace is terminating or gone.
    pub fn is_namespace_closed(&self) -> bool {
        self.status().and_then(|status| Some((status.code, status.details.as_ref()?))).is_some_and(|(code, details)| {
            (code == 404 && details.kind == "namespaces")
                || details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
        })
    }
}

/// It is permanent if the server refused.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        if error.is_refusal() { Self::permanent(error.to_string()) } else { Self::new(error.to_string()) }
            .caused_by(error)
    }
}

/// The server quotes whole objects when a patch is invalid or a field is immutable, with their secrets.
fn without_long_values(status: &Status) -> String {
    const LONGEST_QUOTED: usize = 100;
    let mut message = status.message.clone();
    for cause in status.details.iter().flat_map(|details| &details.causes) {
        let quoted = cause.message.strip_prefix("Invalid value: ").unwrap_or_default();
        let end = ["}: ", "\": ", "]: "].iter().filter_map(|ending| quoted.rfind(ending)).max();
        if let Some(end) = end.filter(|end| *end > LONGEST_QUOTED) {
            message = message.replace(&quoted[..=end], "[long value]");
        }
    }
    message
}

/// Names the step that a call is part of.
pub trait Step<T> {
    /// Attaches `step` to a failure.
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error>;
}

impl<T> Step<T> for kube::Result<T> {
    fn step(self, step: impl std::fmt::Display) -> Result<T, Error> {
        self.map_err(|error| {
            let (cause, status, unanswered) = match error {
                kube::Error::Api(status) => (without_long_values(&status), Some(status), None),
                // Serde's message could quote part of a Secret.
                kube::Error::SerdeError(_) => ("the server's reply cannot be read".to_owned(), None, None),
                error => {
                    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                    let root = causes.last().map(ToString::to_string).filter(|root| !error.to_string().contains(root));
                    let cause = root.map_or_else(|| error.to_string(), |root| format!("{error}: {root}"));
                    (cause, None, Some(Box::new(error)))
                }
            };
            Error { step: step.to_string(), cause, status, unanswered }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn answered(status: Value) -> Error {
        Err::<(), _>(kube::Error::Api(serde_json::from_value(status).unwrap())).step("writing").unwrap_err()
    }

    #[test]
    fn a_refusal_is_permanent_and_stays_the_cause() {
        for (code, is_permanent) in [(403, true), (422, true), (409, false), (429, false), (500, false)] {
            let fault = Fault::from(answered(json!({"code": code})));
            assert_eq!(fault.is_permanent(), is_permanent, "{code}");
            assert!(fault.find_cause::<Error>().unwrap().has_code(code));
        }
    }

    #[test]
    fn a_call_without_an_answer_keeps_its_cause() {
        let error = Err::<(), _>(kube::Error::Service("reset".into())).step("writing").unwrap_err();
        assert!(matches!(error.unanswered(), Some(kube::Error::Service(_))));
        assert!(answered(json!({"code": 500})).unanswered().is_none());
    }

    #[test]
    fn a_long_value_that_the_server_quotes_is_left_out() {
        let message = format!("Invalid value: \"{}\": field is immutable", "s".repeat(200));
        let error = answered(json!({"code": 422, "message": message, "details": {"causes": [{"message": message}]}}));
        assert_eq!(error.to_string(), "writing: Invalid value: [long value]: field is immutable");
    }
}
