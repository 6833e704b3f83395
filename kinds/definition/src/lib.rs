//! `service.yaml`, which is the same for every kind of service.
//!
//! [`Definitions`] reads one. A kind takes part with a [`Content`], which reads what is run, and its runner fills in
//! the stored [`Recipe`] for each job.
//!
//! ```
//! let publisher = broker_core::Publisher::new("team").with_kind(service_definition::Definitions(Vec::new()));
//! assert!(publisher.reads_files_of("application/vnd.chandler.definition.v1.tar+gzip"));
//! ```

#[cfg(feature = "cluster")]
mod cluster;
mod expression;
mod files;
#[cfg(feature = "authoring")]
mod project;
mod publish;
mod read;
mod recipe;
#[cfg(test)]
mod tests;
mod uses;

pub use expression::{check_text, holds_expression};
pub use files::Files;
#[cfg(feature = "authoring")]
pub use project::{Contents, DefinitionProject};
pub use publish::{Content, Context, Definitions, Runnable, mistake};
pub use recipe::{Instance, Kept, Recipe};

/// The name of a definition's file.
pub const DEFINITION_FILE: &str = "service.yaml";
const MEDIA_TYPE: &str = "application/vnd.chandler.definition.v1.tar+gzip";
