//! Starting, checking, packing and rehearsing a service. Each kind brings a [`ProjectKind`] that says how.

mod lint;
mod pack;
mod project;
mod rehearsal;
mod starters;

pub use lint::{Finding, Findings, Places, children, text_of, unfit_default};
pub use project::{Package, Project, ProjectKind, Starter, Tools};
#[cfg(feature = "cluster")]
pub use rehearsal::TestNamespace;
pub use rehearsal::{Ground, Rehearsal, Script};
pub use starters::{check_start, start, write_new};
