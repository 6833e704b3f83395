//! The broker, against a real API server, etcd and registry.

mod access;
mod console;
mod corpus;
mod damage;
mod node;
mod registry;
mod replicas;
mod stores;
mod template_services;
mod templates;
