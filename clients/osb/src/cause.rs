//! Why an exchange with a broker did not come about.

use std::{error::Error, fmt, io, sync::Arc};

/// A message, and the error behind it if there is one.
#[derive(Debug, Clone)]
pub struct Cause {
    /// Includes those of the errors behind it.
    message: String,
    error: Option<Arc<dyn Error + Send + Sync>>,
}

/// An error and those behind it. `io::Error::source` skips the error that it wraps.
fn chain<'a>(first: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(first), |error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped as &(dyn Error + 'static)),
        None => (*error).source(),
    })
}

impl Cause {
    /// Names the step that failed, followed by the error and all its causes.
    pub(crate) fn during(step: &str, error: impl Error + Send + Sync + 'static) -> Self {
        let mut message = step.to_owned();
        for text in chain(&error).map(ToString::to_string) {
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
        }
        Self { message, error: Some(Arc::new(error)) }
    }

    /// The nearest error behind it that has this type.
    pub fn find<E: Error + 'static>(&self) -> Option<&E> {
        chain(self.error.as_deref()?).find_map(|error| error.downcast_ref())
    }
}

impl From<String> for Cause {
    fn from(message: String) -> Self {
        Self { message, error: None }
    }
}

impl From<&str> for Cause {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for Cause {}
