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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Schema;

    /// Moves `stored` to a plan in which only `size` is updatable.
    fn moved(schema: Value, stored: Value, given: Value) -> Result<Value, String> {
        let from = Plan::new("a", "a", "a").with_parameters(json!({"properties": {"size": {}, "zone": {}, "old": {}}}));
        let mut to = Plan::new("b", "b", "b").with_parameters(schema);
        to.schemas.service_instance.update.parameters = Schema::new(json!({"properties": {"size": {}}}));
        let [stored, given] = [stored, given].map(|values| serde_json::from_value::<Values>(values).unwrap());
        let service = RuledService { service: &crate::Service::default(), rules: &crate::rules::NoRules };
        let update = Update { from: &from, service, to: &to, stored: &stored };
        update.moved(&given).map(Value::from).map_err(|refusal| refusal.to_string())
    }

    #[test]
    fn a_move_judges_every_value_and_the_same_request_can_mend_it() {
        let schema = json!({"properties": {"size": {"maximum": 10, "default": 1}, "zone": {"type": "string"}}});
        for (stored, given, expected) in [
            (json!({"size": 50}), json!({}), Err("\"size\" is greater than the maximum of 10 in the new plan")),
            (json!({"size": 50}), json!({"size": 50}), Err("maximum of 10")),
            (json!({"size": 50}), json!({"size": 11}), Err("maximum of 10")),
            (json!({"size": 50}), json!({"size": 5}), Ok(json!({"size": 5}))),
            (json!({"size": 50}), json!({"size": null}), Ok(json!({"size": 1}))),
            (json!({"zone": 7}), json!({}), Err("\"zone\" is not of type \"string\"")),
            (json!({"zone": 7}), json!({"zone": "7"}), Ok(json!({"size": 1, "zone": "7"}))),
            (json!({"zone": "a"}), json!({"zone": "b"}), Err("\"zone\" cannot be changed")),
            (json!({"old": 1}), json!({}), Ok(json!({"size": 1}))),
            (json!({"old": 1}), json!({"old": 1}), Ok(json!({"size": 1}))),
            (json!({"old": 1}), json!({"old": null}), Ok(json!({"size": 1}))),
            (json!({"old": 1}), json!({"old": 2}), Err("unknown parameter \"old\"")),
        ] {
            match (moved(schema.clone(), stored.clone(), given.clone()), expected) {
                (Err(refusal), Err(cause)) if refusal.contains(cause) => {}
                (result, expected) => assert_eq!(result, expected.map_err(str::to_owned), "{stored} with {given}"),
            }
        }
    }

    #[test]
    fn a_fixed_parameter_that_was_left_empty_can_be_given_when_a_move_requires_it() {
        let schema = json!({"properties": {"zone": {}}, "required": ["zone"]});
        assert_eq!(moved(schema, json!({}), json!({"zone": "a"})), Ok(json!({"zone": "a"})));
    }

    #[test]
    fn null_is_taken_for_what_is_absent_or_fixed_at_its_default() {
        let schema = json!({"properties": {"zone": {"default": "a"}}});
        assert_eq!(moved(schema, json!({"zone": "a"}), json!({"zone": null, "gone": null})), Ok(json!({"zone": "a"})));
    }

    #[test]
    fn a_fixed_number_that_was_stored_rounded_can_be_sent_again() {
        let (schema, given) = (json!({"properties": {"zone": {}, "size": {}}}), r#"{"size":1.10,"zone":1.10}"#);
        let all = moved(schema, json!({"zone": 1.1, "size": 1.1}), given.parse().unwrap()).unwrap();
        assert_eq!(all.to_string(), r#"{"size":1.10,"zone":1.1}"#);
    }

    #[test]
    fn a_default_that_breaks_its_own_schema_blocks_no_move() {
        let schema = json!({"properties": {"zone": {"type": "string", "default": 7}}});
        assert_eq!(moved(schema, json!({"zone": 7}), json!({})), Ok(json!({"zone": 7})));
    }
}
