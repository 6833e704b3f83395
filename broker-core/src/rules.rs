//! What a kind of service adds to the decisions about requests.

use std::ops::Deref;

use crate::{
    Service, Values,
    osb::{FieldErrors, Plan},
};

/// Pure answers that the decisions ask a service's [`Runner`](crate::Runner) for.
pub trait Rules: Send + Sync {
    /// Why a user's text must not reach a service that [evaluates templates](Service::evaluates_templates), if it
    /// must not. The answer completes a sentence that starts with the text's name.
    fn check_text(&self, _text: &str) -> Result<(), &'static str> {
        Ok(())
    }

    /// What is wrong with an instance's parameters that the schema of `plan` cannot say. It gets all that a provision or
    /// an update would run with, after that schema has passed them. An update that runs nothing does not ask.
    fn check_parameters(&self, _service: &Service, _plan: &Plan, _parameters: &Values) -> Result<(), FieldErrors> {
        Ok(())
    }

    /// Whether a stored parameter stays in effect after a move to `plan`, which does not declare it.
    fn keeps_undeclared(&self, _plan: &Plan, _name: &str) -> bool {
        false
    }

    /// Whether this version can delete an instance that it has never updated.
    /// `has_state` says whether a small text of that name is in the instance's state.
    fn deletes_without_update(&self, _has_state: &dyn Fn(&str) -> bool) -> bool {
        true
    }
}

/// Those of a kind that adds nothing.
pub(crate) struct NoRules;

impl Rules for NoRules {}

/// A service, together with the rules of its kind.
#[derive(Clone, Copy)]
pub(crate) struct RuledService<'a> {
    pub(crate) service: &'a Service,
    pub(crate) rules: &'a dyn Rules,
}

impl Deref for RuledService<'_> {
    type Target = Service;

    fn deref(&self) -> &Service {
        self.service
    }
}
