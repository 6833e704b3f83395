//! Bundles as pods.

mod authoring;
mod canary;
mod charts;
mod contract;
mod definitions;
mod examples;
#[cfg(feature = "etcd")]
mod faults;
mod import;
mod live_log;
mod sandbox;
mod state;
mod templates;
mod upheaval;
