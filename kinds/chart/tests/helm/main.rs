//! The broker's verdict on values, beside that of `helm template`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod cases;
mod chart;
mod properties;
