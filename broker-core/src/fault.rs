//! The error that every backend reports.

use std::{error::Error, fmt::Display, sync::Arc};

/// Something outside the broker did not work. It may pass, unless it is [permanent](Self::permanent).
///
/// Its text reaches logs and operation descriptions, so it must hold no secret.
#[derive(Debug, Clone)]
pub struct Fault {
    /// Includes those of its causes.
    message: String,
    is_permanent: bool,
    cause: Option<Arc<dyn Error + Send + Sync>>,
}

impl Fault {
    /// One that may pass, so that the work is tried again.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_permanent: false, cause: None }
    }

    /// One that trying again cannot mend, because something is wrong, missing or forbidden.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { is_permanent: true, ..Self::new(message) }
    }

    /// Names the step that failed, followed by the error and all its causes.
    pub fn during(step: impl Display, error: impl Error + Send + Sync + 'static) -> Self {
        let is_permanent = (&error as &dyn Error).downcast_ref::<Self>().is_some_and(Self::is_permanent);
        Self { is_permanent, ..Self::describing(step, &error) }.caused_by(error)
    }

    /// The message of [`during`](Self::during), for an error that is only borrowed.
    pub fn describing(step: impl Display, error: &dyn Error) -> Self {
        let mut message = step.to_string();
        for cause in std::iter::successors(Some(error), |error| (*error).source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(message)
    }

    /// Keeps the error behind it, for [`find_cause`](Self::find_cause). The message stays as it is.
    pub fn caused_by(self, error: impl Error + Send + Sync + 'static) -> Self {
        Self { cause: Some(Arc::new(error)), ..self }
    }

    /// The same fault in other words, such as without a secret.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Whether trying again is of no use.
    pub fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    /// The nearest of its causes that has this type.
    pub fn find_cause<E: Error + 'static>(&self) -> Option<&E> {
        let first = self.cause.as_deref().map(|cause| cause as &(dyn Error + 'static));
        std::iter::successors(first, |error| (*error).source())
            .find_map(|error| error.downcast_ref().or_else(|| error.downcast_ref::<Self>()?.find_cause()))
    }

    /// For something that may be done without: a permanent fault becomes `None`.
    pub fn unless_permanent<T>(result: Result<T, Self>) -> Result<Option<T>, Self> {
        if result.as_ref().is_err_and(Self::is_permanent) { Ok(None) } else { result.map(Some) }
    }

    /// One permanent fault for all the mistakes, if there are any.
    pub fn unless_empty(mistakes: Vec<String>) -> Result<(), Self> {
        if mistakes.is_empty() { Ok(()) } else { Err(Self::permanent(mistakes.join("\n"))) }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

/// It names no `source`, since a report would then repeat what the message says, or show what it leaves out.
impl Error for Fault {}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        (&self.message, self.is_permanent) == (&other.message, other.is_permanent)
    }
}

impl Eq for Fault {}

/// Turns any error into a [`Fault`].
pub trait During<T> {
    /// Names the step that failed.
    fn during(self, step: impl Display) -> Result<T, Fault>;
}

impl<T, E: Error + Send + Sync + 'static> During<T> for Result<T, E> {
    fn during(self, step: impl Display) -> Result<T, Fault> {
        self.map_err(|error| Fault::during(step, error))
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_step_keeps_the_cause_and_whether_it_is_permanent() {
        let inner = Fault::permanent("it is locked").caused_by(io::Error::from(io::ErrorKind::WouldBlock));
        let fault = Fault::during("opening the store", inner);
        assert_eq!(fault, Fault::permanent("opening the store: it is locked"));
        assert_eq!(fault.find_cause::<io::Error>().map(io::Error::kind), Some(io::ErrorKind::WouldBlock));
        assert!(!Fault::during("reading", io::Error::other("gone")).is_permanent());
    }
}
