//! Plain manifests as what a service definition runs.
//!
//! ```
//! use std::sync::Arc;
//!
//! let definitions = service_definition::Definitions(vec![Arc::new(kind_manifests::Manifests)]);
//! let publisher = broker_core::Publisher::new("team").with_kind(definitions);
//! let files = kind_manifests::STARTER.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into()));
//! assert!(publisher.read(&broker_core::Artifact::Files(files.collect())).is_some_and(|service| service.is_ok()));
//! ```

#[cfg(feature = "cluster")]
mod cluster;
mod isolation;
mod patch;
mod read;
mod render;

pub use read::Manifests;
pub use render::render;

/// The kind of a service whose payload has `manifests`.
pub const MANIFESTS: &str = "manifests";

/// The files of a definition that works, to make one's own from.
pub const STARTER: &[(&str, &str)] = &[
    ("service.yaml", include_str!("../starter/service.yaml")),
    ("objects.yaml", include_str!("../starter/objects.yaml")),
];
