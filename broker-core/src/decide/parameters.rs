//! An instance's parameters after an update, in which null is a removal.

use std::collections::BTreeSet;

use serde_json::Value;

use super::text;
use crate::{
    Refusal, Values,
    osb::{FieldError, Plan, SchemaError},
    rules::RuledService,
};

/// Where an update leads from and to.
pub(super) struct Update<'a> {
    pub(super) from: &'a Plan,
    /// The service that `to` belongs to.
    pub(super) service: RuledService<'a>,
    pub(super) to: &'a Plan,
    pub(super) stored: &'a Values,
}

impl Update<'_> {
    /// The given values that differ from the stored ones.
    pub(super) fn changes(&self, given: &Values) -> Result<Values, Refusal> {
        let (mut changed, defaults) = (Values::default(), self.to.create_schema().defaults()?);
        for (name, value) in given.iter() {
            // A manifest may drop a parameter that an upgrade has dropped, or a fixed one that has its default.
            let is_reset = value.is_null() && self.stored.get(name).is_none_or(|it| defaults.get(name) == Some(it));
            let is_fixed = !self.to.update_schema().declares(name)?;
            let is_same = |stored: &Value| stored == value || (is_fixed && text::was_stored_as(value, stored));
            if !is_reset && !self.stored.get(name).is_some_and(is_same) {
                changed.insert(name.clone(), value.clone());
            }
        }
        Ok(changed)
    }

    /// The plan and version stay, so only the changed values are checked.
    pub(super) fn in_place(&self, given: &Values) -> Result<Values, Refusal> {
        self.apply(self.stored.clone(), &self.changes(given)?, &BTreeSet::new())
    }

    /// A new plan or version judges every value, and drops those that it does not declare.
    pub(super) fn moved(&self, given: &Values) -> Result<Values, Refusal> {
        let (schema, mut kept) = (self.to.create_schema(), Values::default());
        for (name, value) in self.stored.iter() {
            if schema.declares(name)? || self.service.rules.keeps_undeclared(self.to, name) {
                kept.insert(name.clone(), value.clone());
            }
        }
        // Some published defaults break their own schema.
        let (defaults, mut misfits) = (schema.defaults()?, schema.misfits(&kept)?);
        misfits.retain(|name| defaults.get(name) != kept.get(name));
        self.apply(kept, &self.changes(given)?, &misfits)
    }

    /// `misfits` names the kept values that must be mended. They may be, even if they are otherwise fixed.
    fn apply(&self, kept: Values, changed: &Values, misfits: &BTreeSet<String>) -> Result<Values, Refusal> {
        let (schema, old_schema) = (self.to.create_schema(), self.from.create_schema());
        for name in changed.keys().filter(|name| !misfits.contains(*name)) {
            // A parameter that arrives with the new plan or version gets its first value here.
            let is_fixed = schema.declares(name)? && !self.to.update_schema().declares(name)?;
            let is_demanded = !kept.contains_key(name) && schema.requires(name)? && !old_schema.requires(name)?;
            if is_fixed && !is_demanded && (kept.contains_key(name) || old_schema.declares(name)?) {
                return Err(Refusal::of_parameter(name, format!("parameter {name:?} cannot be changed")));
            }
        }
        let defaults = schema.defaults()?;
        text::check_inert_values(self.service, changed, &defaults)?;
        let is_removed =
            |name: &String| self.stored.contains_key(name) && changed.get(name).is_some_and(|value| value.is_null());
        let mut chosen = text::over(kept, changed);
        chosen.retain(|name, _| !is_removed(name));
        let mut all = text::over(defaults, &chosen);
        text::check_size("parameters", &all)?;

        let mut judged = chosen.clone();
        judged.retain(|name, _| changed.contains_key(name) || misfits.contains(name));
        if let Err(mut error) = schema.check(&all, &judged) {
            if let SchemaError::Values(errors) = &mut error {
                let is_kept = |error: &&mut FieldError| {
                    error.parameter().is_some_and(|name| !changed.contains_key(name) && misfits.contains(name))
                };
                for error in errors.0.iter_mut().filter(is_kept) {
                    error.description += " in the new plan or version, so give another value in the same request";
                }
            }
            return Err(error.into());
        }
        // An imported instance was made without the defaults of its time, and does not get them now.
        let earlier = old_schema.defaults()?;
        all.retain(|name, _| {
            chosen.contains_key(name) || self.stored.contains_key(name) || !earlier.contains_key(name)
        });
        Ok(all)
    }
}
