//! Every way in which a request can end without success.

use crate::{
    Fault,
    osb::{FieldErrors, SchemaError},
    store::StoreError,
};

/// Why a request was not carried out. The text is for the caller.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The request is malformed, or names something that does not exist.
    #[error("{0}")]
    Invalid(String),
    /// Some parameters, or a value of the context, are wrong.
    #[error(transparent)]
    InvalidFields(#[from] FieldErrors),
    /// The caller is not known.
    #[error("valid credentials are required")]
    Unauthenticated,
    /// The account or the user may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// There is nothing to fetch or poll.
    #[error("{0}")]
    NotFound(String),
    /// The id is taken by something with other attributes.
    #[error("{0}")]
    Conflict(String),
    /// What was to be deleted does not exist.
    #[error("it does not exist")]
    Gone,
    /// The service works only asynchronously.
    #[error("this service needs accepts_incomplete=true")]
    AsyncRequired,
    /// Another operation is in the way.
    #[error("{0}")]
    Concurrency(String),
    /// `maintenance_info` differs from the catalog's.
    #[error("maintenance_info.version differs from the plan's in the catalog")]
    MaintenanceInfoConflict,
    /// The request is well formed, but cannot be done to this instance or binding.
    #[error("{0}")]
    Unprocessable(String),
    /// The operation ran and failed.
    #[error("{0}")]
    Failed(String),
    /// This replica has too many operations waiting.
    #[error("too many operations are waiting; try again shortly")]
    Busy,
    /// A backend did not answer. The cause is for the log alone.
    #[error("the broker cannot serve this request now; try again shortly")]
    Unavailable(#[from] Fault),
}

impl Refusal {
    pub(crate) fn of_parameter(name: &str, description: String) -> Self {
        Self::InvalidFields(crate::osb::FieldError::of_parameter(name, description).into())
    }
}

impl From<SchemaError> for Refusal {
    fn from(error: SchemaError) -> Self {
        match error {
            SchemaError::Values(errors) => errors.into(),
            broken => Self::Unprocessable(broken.to_string()),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.into())
    }
}
