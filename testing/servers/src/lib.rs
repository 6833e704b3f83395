//! Real servers that a test starts for itself, on free ports of loopback. Each ends when it is dropped.
//!
//! etcd and PostgreSQL must be installed, which `cargo xtask test` sees to. Everything here panics on failure.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "this is for tests")]

mod etcd;
mod names;
mod pki;
mod postgres;
mod process;
mod ran;
mod relay;
mod waiting;

pub use etcd::{Etcd, compact_etcd};
pub use names::{free_port, unique};
pub use pki::Authority;
pub use postgres::Postgres;
pub use process::Process;
pub use ran::{Ran, run, run_with_input};
pub use relay::Relay;
pub use waiting::{eventually, until};
