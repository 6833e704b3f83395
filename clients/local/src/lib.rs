//! What a broker needs from one machine: a store in a file, secrets in a folder, bundles from a
//! folder, and a runner that starts them as processes.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let data = tempfile::tempdir()?;
//! let store = client_local::EmbeddedStore::open(&data.path().join("store.redb"))?;
//! let secrets = client_local::FolderSecrets::new(data.path().join("secrets"));
//! # Ok(())
//! # }
//! ```

mod files;
mod folder;
mod process;
mod salvage;
mod secrets;
mod store;
mod store_file;
mod templates;

pub use folder::FolderSource;
pub use process::ProcessRunner;
pub use salvage::Salvaged;
pub use secrets::FolderSecrets;
pub use store::EmbeddedStore;
pub use store_file::StoreInUse;
pub use templates::TemplateFolder;
