//! The commands that order services, with their questions, tables and spinners.

mod account;
mod arguments;
mod changes;
mod deletion;
mod describe;
mod listings;
mod logs;
mod output;
mod parameters;
mod prompts;
mod spinner;
mod upgrade;
mod yaml;

pub use arguments::{Command, Place, pair};
pub use output::Format;
pub use parameters::ParameterFlags;

use crate::shop::{Error, Kind, Shop};

impl Command {
    /// Carries it out. Results go to standard output, and progress and questions to standard error.
    pub async fn run(self, shop: &dyn Shop) -> Result<(), Error> {
        match self {
            Self::Marketplace(arguments) => listings::marketplace(shop, arguments).await,
            Self::Provision(arguments) => changes::provision(shop, arguments).await,
            Self::Update(arguments) => changes::update(shop, arguments).await,
            Self::Upgrade(arguments) => upgrade::run(shop, arguments).await,
            Self::Bind(arguments) => changes::bind(shop, arguments).await,
            Self::Rotate(arguments) => changes::rotate(shop, arguments).await,
            Self::Unbind(arguments) => deletion::unbind(shop, arguments).await,
            Self::Deprovision(arguments) => deletion::deprovision(shop, arguments).await,
            Self::Get(arguments) => listings::get(shop, arguments).await,
            Self::Describe(arguments) => describe::run(shop, arguments).await,
            Self::Logs(arguments) => logs::run(shop, arguments).await,
        }
    }
}

/// The exit code for a failure, and its message with no character that a terminal would obey.
pub fn explain(error: &Error) -> (u8, String) {
    let code = match error.kind {
        Kind::Failed => 1,
        Kind::Invalid => 2,
        Kind::NotFound => 3,
        Kind::Forbidden => 4,
        Kind::Unfinished => 5,
        Kind::Unavailable => 6,
    };
    (code, output::inert(&error.message))
}
