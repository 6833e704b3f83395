//! The messages of the Open Service Broker API 2.17.

mod action;
mod catalog;
mod json;
mod requests;
mod responses;
mod schema;
mod summaries;
mod values;

pub use action::Action;
pub use json::Json;
#[cfg(feature = "validation")]
pub use schema::validation::SchemaError;
pub use schema::{FieldError, FieldErrors, Schema};
pub use values::Values;

pub use catalog::{BindingSchemas, InputSchema, InstanceSchemas, MaintenanceInfo, Offering, Plan, Schemas};
pub use requests::{AbandonRequest, BindRequest, BindResource, ProvisionRequest, UpdateRequest};
pub use responses::{Answer, Binding, Expiry, FailureReason, Instance, LastOperation, State, Updated};
pub use summaries::{BindingPage, BindingSummary, InstancePage, InstanceSummary, OperationSummary};
