//! The heart of an Open Service Broker: the catalog, the decisions and the operation engine.
//!
//! It knows nothing of HTTP, Kubernetes or any database. A program supplies a [`Store`], one or
//! more [`Source`]s of services and a [`Runner`] for each kind of service, and gets a [`Broker`]
//! whose operations survive crashes and can be shared by any number of replicas.
//!
//! ```
//! use std::sync::Arc;
//! use broker_core::{osb::Plan, store::*, *};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let keys = Keys::new(Arc::new(MemorySecrets::default()), "keys");
//! let vault = Vault::open(Arc::new(MemoryStore::default()), keys).await?;
//! let plan = Plan::new("queue-small", "small", "One small queue");
//! let service = Service::new("queue", "queue", "queue", "A message queue", vec![plan]);
//! let broker = Broker::builder(vault).source(FixedSource::new("built-in", [service])).start().await?;
//! assert_eq!(broker.sources()[0].services, 1);
//! broker.shut_down().await;
//! # Ok(())
//! # }
//! ```

mod access;
mod broker;
mod catalog;
mod decide;
mod engine;
mod fault;
pub mod ids;
pub mod import;
mod lock;
pub mod maintenance;
mod record;
mod redact;
mod refusal;
mod rules;
mod runner;
mod secrets;
mod service;
mod shared_reads;
mod state;
pub mod store;
#[cfg(feature = "suite")]
pub mod suite;

pub use access::{Account, Authorizer, Caller, NamespaceState, User, matches_any};
pub use async_trait::async_trait;
pub use broker::{BindingView, Broker, Builder, InstanceView, OperationView};
pub use catalog::{
    Artifact, BackgroundPublisher, Downloads, Filter, FixedSource, Found, Image, Kind, Matches, Publisher, Rendered,
    Skipped, Source, SourceStatus, render_catalog,
};
pub use engine::{AUDIT_TARGET, Limits, Load, Observer};
pub use fault::{During, Fault};
pub use format_osb::{self as osb, Action, Schema, Values};
pub use lock::lock;
pub use record::{Listed, Paging};
pub use redact::{Redactor, holds_secret, is_secret_name};
pub use refusal::Refusal;
pub use rules::Rules;
pub use runner::{Failure, Finished, Job, JobBinding, Journal, Ledger, Outcome, Results, Runner, Target};
pub use secrets::{MemorySecrets, SecretEntries, Secrets};
pub use service::{MAX_SCHEMA_BYTES, MAX_SERVICE_BYTES, Service, SourceBudget};
pub use shared_reads::SharedReads;
pub use state::{MAX_STATE_BYTES, StateChanges, StateFiles, some_of};
pub use store::Store;
