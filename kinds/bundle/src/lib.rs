//! Bundles: a spec, `apb.yml`, and a program or playbooks that carry out the five actions.
//!
//! | Feature | Adds |
//! |---|---|
//! | None | [`BundleImages`], which reads them from images |
//! | `cluster` | `BundlePods`, which runs those |
//! | `process` | `BundleFolders` and `ProcessRunner`, for folders on this machine |
//! | `authoring` | `Shell` and `Ansible`, the two ways to write one |
//!
//! ```
//! let publisher = broker_core::Publisher::new("team").with_kind(kind_bundle::BundleImages);
//! assert!(publisher.read(&broker_core::Artifact::Image(Default::default())).is_none());
//! ```

#[cfg(feature = "process")]
mod folder;
#[cfg(feature = "cluster")]
mod pods;
#[cfg(feature = "process")]
mod process;
#[cfg(feature = "authoring")]
mod project;
#[cfg(test)]
mod properties;
mod publish;
mod spec;
mod variables;

#[cfg(feature = "process")]
pub use folder::BundleFolders;
#[cfg(feature = "cluster")]
pub use pods::BundlePods;
#[cfg(feature = "process")]
pub use process::{ProcessRunner, processes_below};
#[cfg(feature = "authoring")]
pub use project::{Ansible, Shell};
pub use publish::{BundleImages, Container, INTERFACE_LABEL, Interface, PROCESS, Process, SPEC_LABEL};
pub use spec::Spec;
pub use variables::{contract_argument, vars};

/// The name of a bundle's spec.
pub const SPEC_FILE: &str = "apb.yml";
/// The name of its program, which stands beside that.
pub const PROGRAM: &str = "run";
