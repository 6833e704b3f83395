//! The broker, against a real API server, etcd and registry.

mod access;
mod chart_values;
mod console;
mod conversion;
mod corpus;
#[cfg(feature = "etcd")]
mod damage;
mod definitions;
mod drafting;
mod node;
mod registry;
pub(crate) mod replicas;
pub(crate) mod stores;
mod template_services;
mod templates;
