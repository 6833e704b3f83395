//! What the kinds of service share: the files through which a run talks to the broker, and checks for their readers.
//!
//! ```
//! let files = kind_support::input_files(&[("size", 3)].into(), &Default::default(), None);
//! assert_eq!(files["vars/size"], "3");
//! ```

mod exit;
mod input;
mod live_log;
mod named;
mod paths;
mod patterns;
pub mod plans;

use broker_core::osb::MaintenanceInfo;
pub use exit::{Exit, NOT_IMPLEMENTED, conclude};
pub use input::input_files;
pub use live_log::relay_log;
pub use named::Named;
pub use paths::{is_file_name, is_result};
pub use patterns::Patterns;

/// The [kind](broker_core::Service::kind) that is stored for the built-in services that run as pods.
pub const CONTAINER: &str = "container";
/// The annotation that says whether a Template or a chart can be bound.
pub const BINDABLE: &str = "template.openshift.io/bindable";
/// How the annotations that name credentials start.
pub const EXPOSE_PREFIXES: [&str; 2] = ["template.openshift.io/expose-", "template.openshift.io/base64-expose-"];

/// Whether an annotation of this name makes a credential.
pub fn is_exposing(annotation: &str) -> bool {
    EXPOSE_PREFIXES.iter().any(|prefix| annotation.starts_with(prefix))
}

/// The version of a service whose content has this digest. That has no order, so it goes in the build part.
pub fn maintenance_info(revision: &str) -> MaintenanceInfo {
    let short: String = revision.rsplit(':').next().unwrap_or_default().chars().take(16).collect();
    MaintenanceInfo { version: format!("1.0.0+{short}"), description: Some(format!("Bundle revision {revision}")) }
}
