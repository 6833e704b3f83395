//! Services and plans.

use broker_core::{
    Service,
    osb::{Json, Plan},
};
use format_json::{items, text};
use serde_json::Value;

use super::{counted, web_link};
use crate::{page::Link, paths};

/// How many `hue-N` classes the style sheet has.
const HUES: usize = 8;

fn tree(metadata: &Option<Json>) -> Value {
    metadata.as_ref().map(Json::value).unwrap_or_default()
}

fn title(metadata: &Value, name: &str) -> String {
    Some(text(&metadata["displayName"]).trim()).filter(|title| !title.is_empty()).unwrap_or(name).to_owned()
}

pub(crate) fn plan_title(plan: &Plan) -> String {
    title(&tree(&plan.metadata), &plan.name)
}

pub(crate) fn is_bindable(service: &Service, plan: &Plan) -> bool {
    plan.bindable.unwrap_or(service.offering.bindable)
}

pub(crate) struct Card {
    pub(crate) url: String,
    pub(crate) name: String,
    pub(crate) title: String,
    /// Letters stand in for the icon, which would have to come from another site.
    pub(crate) initials: String,
    pub(crate) hue: usize,
    pub(crate) description: String,
    pub(crate) long_description: String,
    pub(crate) provider: String,
    pub(crate) plans: String,
    pub(crate) tags: Vec<Link>,
    pub(crate) links: Vec<Link>,
}

impl Card {
    pub(crate) fn new(service: &Service) -> Self {
        let (offering, metadata) = (&service.offering, tree(&service.offering.metadata));
        let title = title(&metadata, &offering.name);
        let tag = |tag: &String| Link::new(tag, paths::with(paths::HOME, &[("q", tag)]));
        let link = |(label, key): (&str, &str)| Some(Link::new(label, web_link(text(&metadata[key]))?));
        Self {
            url: paths::service(&offering.id),
            name: offering.name.clone(),
            initials: title.chars().filter(|letter| letter.is_alphanumeric()).take(2).collect(),
            hue: offering.name.bytes().map(usize::from).sum::<usize>() % HUES,
            title,
            description: offering.description.clone(),
            long_description: text(&metadata["longDescription"]).trim().to_owned(),
            provider: text(&metadata["providerDisplayName"]).to_owned(),
            plans: counted(offering.plans.len(), "plan"),
            tags: offering.tags.iter().map(tag).collect(),
            links: [("Documentation", "documentationUrl"), ("Support", "supportUrl")]
                .into_iter()
                .filter_map(link)
                .collect(),
        }
    }
}

/// A plan among those that a form can be for.
pub(crate) struct PlanChoice {
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) price: String,
    pub(crate) bullets: Vec<String>,
    pub(crate) is_chosen: bool,
}

impl PlanChoice {
    pub(crate) fn new(page: &str, plan: &Plan, chosen: &Plan) -> Self {
        let metadata = tree(&plan.metadata);
        Self {
            url: paths::with(page, &[("plan", &plan.id)]),
            title: title(&metadata, &plan.name),
            description: plan.description.clone(),
            price: match text(&metadata["cost"]) {
                _ if plan.free == Some(true) => "Free",
                cost => cost,
            }
            .to_owned(),
            bullets: items(&metadata["bullets"]).iter().map(|bullet| text(bullet).to_owned()).collect(),
            is_chosen: plan.id == chosen.id,
        }
    }
}
