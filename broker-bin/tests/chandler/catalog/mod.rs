//! `chandler controller` against a real API server, with the rights in `deploy/controller-rbac.yaml` alone.

mod abandoning;
mod adoption;
mod bindings;
mod brokers;
mod corpus;
mod credentials;
mod deletion;
mod digests;
mod digits;
mod harness;
mod instances;
mod isolation;
mod node;
mod ordering;
mod policy;
mod real_brokers;
mod replies;
mod running;
mod updates;
mod upgrades;
