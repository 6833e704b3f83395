//! What to tell a person of a broker's answer.

use broker_core::Action;
use client_osb::{Abandoned, Error};

/// What to do with a successor that has its predecessor's credentials.
pub(crate) const AFTER_DUPLICATE: &str = "Keep both bindings for as long as those credentials are in use.";

/// What to do after a broker has reported that an operation failed.
pub(crate) fn after_failure(action: Action) -> &'static str {
    match action {
        Action::Provision => "`chandler logs` may say more. Deprovision it, and provision it again.",
        Action::Bind => "`chandler logs` may say more. Unbind it, and bind again.",
        Action::Update => "`chandler logs` may say more. The same command tries again.",
        Action::Unbind => {
            "`chandler logs` may say more. The same command tries again. If the service is at fault, \
             `chandler upgrade` moves its instance to a fixed version. If it can never work, give --abandon."
        }
        Action::Deprovision => {
            "`chandler logs` may say more. The same command tries again. If the service is at fault, \
             first move it to a fixed version with `chandler upgrade`. If it can never work, give --abandon."
        }
    }
}

/// What to say of [`Updated::may_remain`](client_osb::Updated::may_remain).
pub fn may_remain(names: &[String]) -> String {
    format!("the broker may have kept the earlier value of {}; give the value that you want", names.join(", "))
}

/// What became of the broker's record of something that was abandoned.
pub fn after_abandon(answer: &Result<Abandoned, Error>) -> String {
    match answer {
        Ok(Abandoned::Forgotten) => "Its broker has forgotten it.".to_owned(),
        Ok(Abandoned::Unsupported) => "Its broker cannot be asked to forget it, and keeps its record.".to_owned(),
        Err(error) => format!("Its broker may still have its record: {error}."),
    }
}
