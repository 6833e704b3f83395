//! What a broker needs from one machine: a store in a file, secrets in a folder, and services from a folder.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let data = tempfile::tempdir()?;
//! let store = client_local::EmbeddedStore::open(&data.path().join("store.redb"))?;
//! let secrets = client_local::FolderSecrets::new(data.path().join("secrets"));
//! # Ok(())
//! # }
//! ```

pub mod files;
mod salvage;
mod secrets;
mod sources;
mod store;
mod store_file;

pub use salvage::Salvaged;
pub use secrets::FolderSecrets;
pub use sources::FolderSource;
pub use store::EmbeddedStore;
pub use store_file::StoreInUse;
