//! Tests in which pods run.

mod chart;
mod own_kind;
mod own_store;
