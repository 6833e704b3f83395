//! Finding services by words.

use std::sync::Arc;

use format_json::text;

use crate::{Account, Service};

/// Words past this many are ignored, so that a long query costs no more than a short one.
const MAX_WORDS: usize = 8;

/// One page of a search.
#[derive(Debug, Clone)]
pub struct Matches {
    /// The services on this page.
    pub services: Vec<Arc<Service>>,
    /// How many there are on all pages.
    pub total: usize,
}

/// A service with its texts in lower case.
struct Entry {
    names: String,
    about: String,
    service: Arc<Service>,
}

pub(super) struct Index(Vec<Entry>);

impl Index {
    pub(super) fn new<'a>(services: impl Iterator<Item = &'a Arc<Service>>) -> Self {
        let entry = |service: &Arc<Service>| {
            let offering = &service.offering;
            let metadata = offering.metadata.as_ref().map(|json| json.value()).unwrap_or_default();
            Entry {
                names: format!("{} {}", text(&metadata["displayName"]), offering.name).trim().to_lowercase(),
                about: format!("{} {}", offering.description, offering.tags.join(" ")).to_lowercase(),
                service: service.clone(),
            }
        };
        let mut entries: Vec<_> = services.map(entry).collect();
        entries.sort_unstable_by(|a, b| (&a.names, &a.service.offering.id).cmp(&(&b.names, &b.service.offering.id)));
        Self(entries)
    }

    pub(super) fn search(&self, account: &Account, query: &str, start: usize, limit: usize) -> Matches {
        let query = query.to_lowercase();
        let words: Vec<_> = query.split_whitespace().take(MAX_WORDS).collect();
        let (by_name, by_text): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .filter(|entry| account.may_use_service(&entry.service))
            .filter(|entry| words.iter().all(|word| entry.names.contains(word) || entry.about.contains(word)))
            .partition(|entry| words.iter().all(|word| entry.names.contains(word)));
        let page = by_name.iter().chain(&by_text).skip(start).take(limit);
        Matches { services: page.map(|entry| entry.service.clone()).collect(), total: by_name.len() + by_text.len() }
    }
}
