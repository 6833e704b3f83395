//! Work on all the records of a store, which needs no running broker.

pub mod backup;
pub mod repair;
