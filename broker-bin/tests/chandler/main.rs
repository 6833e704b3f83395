//! Tests of the built program. `cargo xtask test` gives each module what it needs.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod broker;
mod catalog;
mod install;
mod local;
mod openshift;
mod postgres;
mod support;
