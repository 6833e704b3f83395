//! The services of all sources as one catalog.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use bytes::Bytes;
use serde::Serialize;

use super::{Found, Skipped, search::Index, stored::Services};
use crate::{Account, Service, ids, lock, osb::Offering};

/// A catalog, ready to send.
#[derive(Debug, Clone)]
pub struct Rendered {
    /// The JSON body.
    pub body: Bytes,
    /// A quoted tag that changes when the body does.
    pub etag: String,
}

/// The services of a load that found `items`, and the items that gave none. One that cannot be read keeps its `last`.
pub(super) fn restock(last: Option<&Services>, items: Vec<Found>) -> (Services, Vec<Skipped>) {
    let (mut services, mut skipped) = (Services::new(), Vec::new());
    for Found { origin, service } in items {
        let last = last.and_then(|services| services.get(&origin));
        let reason = match service {
            Ok(service) if last.is_some_and(|last| Arc::ptr_eq(last, &service)) => Ok(service),
            Ok(service) => service.check().map(|()| service),
            Err(problem) => {
                if let Some(last) = last.filter(|_| !problem.is_permanent()) {
                    services.insert(origin.clone(), last.clone());
                }
                Err(problem.to_string())
            }
        };
        match reason {
            Ok(service) => drop(services.insert(origin, service)),
            Err(reason) => skipped.push(Skipped { origin, reason }),
        }
    }
    (services, skipped)
}

/// What one source adds to a listing.
struct Part {
    source: String,
    services: usize,
    clashes: Vec<Skipped>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// Each with the index of its part.
    by_id: HashMap<String, (usize, Arc<Service>)>,
    parts: Vec<Part>,
    /// By the service patterns of the accounts that have asked.
    rendered: Mutex<HashMap<Option<Vec<String>>, Rendered>>,
    index: OnceLock<Index>,
}

impl Listing {
    /// A service whose name or any id is taken by an earlier one is skipped and reported.
    pub(super) fn new<'a>(sources: impl Iterator<Item = (&'a str, &'a Services)>) -> Self {
        let mut listing = Self::default();
        let mut taken: HashMap<(&str, &str), &str> = HashMap::new();
        for (source, services) in sources {
            let mut part = Part { source: source.to_owned(), services: 0, clashes: Vec::new() };
            for (origin, service) in services {
                let Offering { id, name, plans, .. } = &service.offering;
                let plan_ids = plans.iter().map(|plan| ("plan id", plan.id.as_str()));
                let claims: Vec<_> =
                    [("name", name.as_str()), ("id", id.as_str())].into_iter().chain(plan_ids).collect();
                match claims.iter().find_map(|claim| Some((claim, taken.get(claim)?))) {
                    Some(((what, value), holder)) => {
                        let reason = format!("its {what} {value} is taken by {holder}");
                        part.clashes.push(Skipped { origin: origin.clone(), reason });
                    }
                    None => {
                        taken.extend(claims.into_iter().map(|claim| (claim, origin.as_str())));
                        listing.by_id.insert(id.clone(), (listing.parts.len(), service.clone()));
                        part.services += 1;
                    }
                }
            }
            listing.parts.push(part);
        }
        listing
    }

    /// The service with this id and the name of its source, if `account` may use it.
    pub(super) fn service(&self, account: &Account, id: &str) -> Option<(&str, &Arc<Service>)> {
        let (part, service) = self.by_id.get(id).filter(|(_, service)| account.may_use_service(service))?;
        Some((&self.parts[*part].source, service))
    }

    /// How many of a source's services are listed, and those that clash with earlier ones.
    pub(super) fn of_source(&self, name: &str) -> (usize, &[Skipped]) {
        self.parts.iter().find(|part| part.source == name).map_or((0, &[]), |part| (part.services, &part.clashes))
    }

    fn services(&self) -> impl Iterator<Item = &Arc<Service>> {
        self.by_id.values().map(|(_, service)| service)
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(self.services()))
    }

    pub(super) fn render(&self, account: &Account) -> Rendered {
        #[derive(Serialize)]
        struct Body<'a> {
            services: Vec<&'a Offering>,
        }
        let mut rendered = lock(&self.rendered);
        let render = || {
            let visible = self.services().filter(|service| account.may_use_service(service));
            let mut services: Vec<_> = visible.map(|service| &service.offering).collect();
            services.sort_unstable_by_key(|offering| &offering.name);
            let body = serde_json::to_vec(&Body { services }).unwrap_or_default().into_boxed_slice();
            Rendered { etag: format!("\"{}\"", ids::digest(&body)), body: body.into() }
        };
        rendered.entry(account.services.clone()).or_insert_with(render).clone()
    }
}

/// The catalog that a broker would serve for `items`, and those of them that it would skip.
pub fn render_catalog(items: Vec<Found>) -> (Rendered, Vec<Skipped>) {
    let (services, skipped) = restock(None, items);
    let listing = Listing::new([("", &services)].into_iter());
    (listing.render(&Account::default()), [&skipped, listing.of_source("").1].concat())
}
