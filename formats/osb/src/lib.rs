//! The messages of the Open Service Broker API 2.17.

mod action;
mod catalog;
mod requests;
mod responses;
mod schema;
mod summaries;
#[cfg(feature = "validation")]
mod validation;
mod values;

pub use action::Action;
pub use schema::{FieldError, FieldErrors, Schema};
#[cfg(feature = "validation")]
pub use validation::SchemaError;
pub use values::Values;

pub use catalog::{BindingSchemas, InputSchema, InstanceSchemas, Json, MaintenanceInfo, Offering, Plan, Schemas};
pub use requests::{AbandonRequest, BindRequest, BindResource, ProvisionRequest, UpdateRequest};
pub use responses::{Answer, Binding, Expiry, FailureReason, Instance, LastOperation, State, Updated};
pub use summaries::{BindingPage, BindingSummary, InstancePage, InstanceSummary, OperationSummary};
