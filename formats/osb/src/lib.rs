//! The messages of the Open Service Broker API 2.17.

mod catalog;
mod requests;
mod responses;
mod summaries;

pub use catalog::{BindingSchemas, InputSchema, InstanceSchemas, Json, MaintenanceInfo, Offering, Plan, Schemas};
pub use requests::{AbandonRequest, BindRequest, BindResource, ProvisionRequest, UpdateRequest};
pub use responses::{Answer, Binding, Expiry, Instance, LastOperation, State, Updated};
pub use summaries::{BindingPage, BindingSummary, InstancePage, InstanceSummary, OperationSummary};
