//! The rules of DNS names and of versions, and guesses at misspelt names.
//!
//! ```
//! assert!(format_names::is_dns_label("team-a") && !format_names::is_dns_label("Team A"));
//! ```

mod dns;
mod spelling;
mod versions;

pub use dns::{is_dns_label, is_dns_name};
pub use spelling::with_guess;
pub use versions::{released_version, version};
