//! OCI registries and Helm chart repositories as a [`Source`](broker_core::Source) of services.
//!
//! It speaks the distribution protocol itself, and not through `oci-client`. A broker must bound every reply, list
//! through the vendors' own APIs, trust authorities as `client-tls` does, send credentials to no other host, and use
//! one session for chart repositories too. Around that crate, those would leave only a few lines of it in use.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use client_registry::{RegistrySource, Settings};
//!
//! let filter = broker_core::Filter::new(&["-apb$".into()], &[])?;
//! let settings = Settings { filter, ..Settings::new("https://registry.example".parse()?) };
//! let publisher = broker_core::Publisher::new("team");
//! let source = RegistrySource::new(settings, publisher)?;
//! # Ok(())
//! # }
//! ```

mod charts;
mod images;
mod index;
mod listing;
mod login;
#[cfg(test)]
mod properties;
mod published;
mod pull_secret;
mod push;
mod reference;
mod session;
mod settings;
mod source;

pub use charts::{ChartRepository, Downloader};
pub use login::{LoginFields, LoginInFile, LoginInSecret, LoginReader, saved_login};
pub use published::PublishedCharts;
pub use push::{Layer, Repository};
pub use reference::Reference;
pub use settings::{Credentials, Listing, Login, Settings};
pub use source::RegistrySource;

const CONCURRENT_IMAGES: usize = 16;
