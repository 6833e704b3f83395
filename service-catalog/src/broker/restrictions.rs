//! `catalogRestrictions`: label-selector requirements on the properties of classes and plans.

use std::collections::{BTreeMap, BTreeSet};

use client_osb::Offering;
use kube::core::{Expression, Selector, SelectorExt};

use crate::api::{Broker, Family, names::escape};

const COMMON: [&str; 3] = ["name", "spec.externalName", "spec.externalID"];
const FREE: &str = "spec.free";

pub(crate) struct Restrictions {
    classes: Selector,
    plans: Selector,
    class_property: String,
}

impl Restrictions {
    pub(crate) fn parse(broker: &Broker) -> Result<Self, String> {
        let given = &broker.spec.catalog_restrictions;
        let class_property = format!("spec.{}.name", Family::Class.within(broker.namespace()).field());
        let of_plans = [&COMMON[..], &[FREE, &class_property]].concat();
        let classes = selector(&given.service_class, &COMMON)?;
        let plans = selector(&given.service_plan, &of_plans)?;
        Ok(Self { classes, plans, class_property })
    }

    /// Drops what is filtered out, and each class that is left with no plan.
    pub(super) fn apply(&self, offerings: &mut Vec<Offering>) {
        let common = |id: &str, name: &str| -> BTreeMap<_, _> {
            COMMON.map(String::from).into_iter().zip([escape(id), name.to_owned(), id.to_owned()]).collect()
        };
        offerings.retain_mut(|offering| {
            offering.plans.retain(|plan| {
                let mut properties = common(&plan.id, &plan.name);
                properties.insert(FREE.to_owned(), plan.free.unwrap_or(true).to_string());
                properties.insert(self.class_property.clone(), escape(&offering.id));
                self.plans.matches(&properties)
            });
            !offering.plans.is_empty() && self.classes.matches(&common(&offering.id, &offering.name))
        });
    }
}

fn selector(texts: &[String], properties: &[&str]) -> Result<Selector, String> {
    let mut depth = 0;
    let mut is_between_requirements = |next| {
        depth += i32::from(next == '(') - i32::from(next == ')');
        next == ',' && depth == 0
    };
    let parts: Vec<_> =
        texts.iter().flat_map(|text| text.split(&mut is_between_requirements).collect::<Vec<_>>()).collect();
    let read = |text: &str| {
        requirement(text.trim(), properties).ok_or_else(|| {
            let forms = "P=V, P!=V, P in (A,B) or P notin (A,B)";
            format!("the catalog restriction {text:?} must be {forms}, where P is one of {}", properties.join(", "))
        })
    };
    parts.into_iter().map(read).collect()
}

fn requirement(text: &str, properties: &[&str]) -> Option<Expression> {
    let (property, rest) = text.split_at(text.find([' ', '=', '!'])?);
    let property = properties.contains(&property).then(|| property.to_owned())?;
    let rest = rest.trim_start();
    let value = |text: &str| (!text.trim().contains(['(', ')', '=', '!', ' '])).then(|| text.trim().to_owned());
    let set = |text: &str| -> Option<BTreeSet<_>> {
        text.trim_start().strip_prefix('(')?.strip_suffix(')')?.split(',').map(value).collect()
    };
    let operator = ["==", "!=", "=", "notin", "in"].into_iter().find(|operator| rest.starts_with(operator))?;
    let rest = &rest[operator.len()..];
    Some(match operator {
        "in" => Expression::In(property, set(rest)?),
        "notin" => Expression::NotIn(property, set(rest)?),
        "!=" => Expression::NotEqual(property, value(rest)?),
        _ => Expression::Equal(property, value(rest)?),
    })
}

#[cfg(test)]
mod properties;

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(text: &str) -> Result<bool, String> {
        Ok(selector(&[text.to_owned()], &COMMON)?.matches(&[("name".to_owned(), "a".to_owned())].into()))
    }

    #[test]
    fn each_operator_is_read() {
        for text in ["name=a", "name==a", "name != b", "name in (b, a)", "name notin (b,c),name=a"] {
            assert_eq!(admits(text), Ok(true), "{text}");
        }
        for text in ["name=b", "name!=a", "name in (b)", "name notin (a)", "name=a,name=b"] {
            assert_eq!(admits(text), Ok(false), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        assert!(
            ["", "name", "spec.free=true", "name in a", "name in (a", "name=a=b"]
                .iter()
                .all(|text| admits(text).is_err())
        );
    }
}
