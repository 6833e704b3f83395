//! A client for any Open Service Broker.
//!
//! It follows no redirect, bounds every reply in time and size, and says of each failure whether
//! the broker may have acted.
//!
//! ```no_run
//! use client_osb::{Client, Endpoint, Login};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let login = Login::Basic { username: "admin".into(), password: "secret".into() };
//! let client = Client::new(Endpoint { login, ..Endpoint::new("https://broker.example".parse()?) })?;
//! for offering in client.catalog(None, 1 << 20).await?.unwrap_or_default().offerings {
//!     println!("{}: {} plans", offering.name, offering.plans.len());
//! }
//! # Ok(())
//! # }
//! ```

mod calls;
mod catalog;
mod cause;
mod error;
mod extensions;
mod transport;
mod update;

pub use calls::{Poll, Progress, Reply, Request, Target};
pub use catalog::{Catalog, Offering, Plan};
pub use cause::Cause;
pub use error::Error;
pub use extensions::Abandoned;
pub use transport::{Client, Endpoint, Login, VERSIONS};
pub use update::{ParameterChanges, Update, Updated};
