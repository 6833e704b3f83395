//! Property tests.

mod charts;
mod names;
mod specs;
mod templates;
