//! What platforms demand of a catalog entry. Cloud Foundry is the strictest, and refuses a whole catalog for one entry.

use std::path::Path;

use broker_core::Service;
use format_yaml::Node;

use super::Findings;

/// Where a file has each part of its entry, as dotted paths.
pub struct Places {
    /// The service's name.
    pub name: &'static str,
    /// Its description.
    pub description: &'static str,
    /// Its tags.
    pub tags: &'static str,
    /// The plan with this index.
    pub plan: fn(usize) -> String,
}

/// The source's name and a hyphen come before it, and the whole is cut to 51 characters.
const LONGEST_SAFE_NAME: usize = 40;

fn is_fit_for_commands(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub(super) fn check(file: &Path, tree: &Node, service: &Service, places: &Places, findings: &mut Findings) {
    let offering = &service.offering;
    if let Err(cause) = service.check() {
        let plan = offering.plans.iter().position(|plan| cause.contains(&format!("plan {:?}", plan.name)));
        let parts = [("tags", places.tags), ("description", places.description)];
        let part = parts.into_iter().find(|(word, _)| cause.contains(word)).map_or(places.name, |(_, place)| place);
        let cause = format!("{cause}; Cloud Foundry would refuse the catalog, so the broker leaves the service out");
        findings.error(file, tree.mistake(&plan.map_or(part.to_owned(), places.plan), cause));
    }
    if offering.name.len() > LONGEST_SAFE_NAME {
        let cause = "the catalog cuts this name, with its source's in front, to 51 characters";
        findings.warning(file, tree.mistake(places.name, cause));
    }
    let plans = offering.plans.iter().enumerate().map(|(index, plan)| (&plan.name, (places.plan)(index)));
    for (name, place) in [(&offering.name, places.name.to_owned())].into_iter().chain(plans) {
        if !is_fit_for_commands(name) {
            findings.warning(
                file,
                tree.mistake(
                    &place,
                    format!("{name:?} is hard to give to `cf` and `svcat`; use letters, digits and hyphens"),
                ),
            );
        }
    }
}
