//! The five operations.

use serde::{Deserialize, Serialize};

/// What an operation does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Makes an instance.
    Provision,
    /// Changes an instance's plan, parameters or version.
    Update,
    /// Removes an instance.
    Deprovision,
    /// Makes a binding.
    Bind,
    /// Removes a binding.
    Unbind,
}

impl Action {
    /// The action's name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Provision => "provision",
            Self::Update => "update",
            Self::Deprovision => "deprovision",
            Self::Bind => "bind",
            Self::Unbind => "unbind",
        }
    }

    /// Whether it makes an instance or a binding.
    pub fn creates(self) -> bool {
        matches!(self, Self::Provision | Self::Bind)
    }

    /// Whether it removes an instance or a binding.
    pub fn deletes(self) -> bool {
        matches!(self, Self::Deprovision | Self::Unbind)
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
