//! Other brokers' catalogs, read entry by entry so that a bad one spoils no other.

use std::collections::HashSet;

use format_osb::{Json, MaintenanceInfo};
use reqwest::{Method, header};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{Cause, Client, Error, VERSIONS};

pub(crate) const MAX_NAME_BYTES: usize = 1024;
/// Of what an upgrade brings, which is copied into the status of every instance.
const MAX_RELEASE_NOTES_BYTES: usize = 16 << 10;
/// Of an offering's or a plan's metadata and schemas. The specification allows a schema 64 kB.
const MAX_DOCUMENT_BYTES: usize = 512 << 10;
/// Bounds the memory that a catalog of tiny entries takes once it is read.
const MAX_ENTRIES: usize = 50_000;
const MAX_SKIPPED: usize = 1000;

/// What a broker offers.
#[derive(Debug, Default)]
pub struct Catalog {
    /// The usable offerings, each with at least one plan.
    pub offerings: Vec<Offering>,
    /// Why each other entry was left out.
    pub skipped: Vec<String>,
    /// What to pass to the next fetch.
    pub etag: Option<String>,
}

/// A service. Whatever a broker may leave out, or send as null, is optional.
#[derive(Debug, Deserialize)]
#[allow(missing_docs, reason = "these are the specification's own fields")]
pub struct Offering {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub bindable: Option<bool>,
    pub tags: Option<Vec<String>>,
    pub requires: Option<Vec<String>>,
    pub metadata: Option<Json>,
    pub instances_retrievable: Option<bool>,
    pub bindings_retrievable: Option<bool>,
    pub plan_updateable: Option<bool>,
    #[serde(skip)]
    pub plans: Vec<Plan>,
}

/// A variant of an offering.
#[derive(Debug, Deserialize)]
#[allow(missing_docs, reason = "these are the specification's own fields")]
pub struct Plan {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub free: Option<bool>,
    pub bindable: Option<bool>,
    pub plan_updateable: Option<bool>,
    pub binding_rotatable: Option<bool>,
    pub maximum_polling_duration: Option<u32>,
    pub maintenance_info: Option<MaintenanceInfo>,
    pub metadata: Option<Json>,
    pub schemas: Option<Json>,
}

#[derive(Deserialize)]
struct Services<'a> {
    #[serde(borrow)]
    services: Entries<'a>,
}

#[derive(Deserialize)]
struct Plans<'a> {
    #[serde(borrow)]
    plans: Option<Entries<'a>>,
}

/// A list that keeps just enough entries to show that it is past the limit.
#[derive(Default)]
struct Entries<'a>(Vec<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Entries<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while self.0.len() <= MAX_ENTRIES {
            let Some(item) = items.next_element()? else { return Ok(self) };
            self.0.push(item);
        }
        IgnoredAny.visit_seq(items).map(|_| self)
    }
}

impl Client {
    /// Fetches a catalog of at most `max_bytes`. Returns `None` if it still has this `etag`.
    pub async fn catalog(&self, etag: Option<&str>, max_bytes: usize) -> Result<Option<Catalog>, Error> {
        let mut request = self.request(Method::GET, &["catalog"])?;
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let response = self.send(request, max_bytes).await?;
        match response.status {
            304 if etag.is_some() => return Ok(None),
            200 => {}
            _ => return Err(response.refusal()),
        }
        let read = tokio::task::spawn_blocking(move || {
            let etag = response.header(header::ETAG).filter(|etag| etag.len() <= MAX_NAME_BYTES).map(str::to_owned);
            let catalog = Catalog::parse(&response.body).map_err(|cause| response.malformed(cause))?;
            Ok(Some(Catalog { etag, ..catalog }))
        });
        read.await.map_err(|error| Error::NoAnswer(Cause::during("reading the catalog", error)))?
    }

    /// The same in the newest of [`VERSIONS`] that the broker speaks, which is returned too.
    pub async fn negotiate_catalog(
        &self,
        etag: Option<&str>,
        max_bytes: usize,
    ) -> Result<(&'static str, Option<Catalog>), Error> {
        let fetch = |version: &'static str| async move {
            let catalog = self.clone().with_version(version).catalog(etag, max_bytes).await?;
            Ok((version, catalog))
        };
        let [newer @ .., oldest] = VERSIONS;
        for version in newer {
            let fetched = fetch(version).await;
            if !fetched.as_ref().is_err_and(Error::is_unsupported_version) {
                return fetched;
            }
        }
        fetch(oldest).await
    }
}

impl Catalog {
    fn parse(body: &[u8]) -> Result<Self, String> {
        let services = serde_json::from_slice::<Services>(body);
        let services = services.map_err(|_| "its reply is not a JSON object with a list of services")?.services.0;
        let mut catalog = Self::default();
        let mut ids = HashSet::new();
        let mut count = services.len();
        for (index, entry) in services.into_iter().enumerate() {
            let plans = serde_json::from_str::<Plans>(entry.get()).ok().and_then(|it| it.plans).unwrap_or_default().0;
            count += plans.len();
            if count > MAX_ENTRIES {
                return Err(format!("its catalog has more than the limit of {MAX_ENTRIES} services and plans"));
            }
            match catalog.read_offering(entry, &plans, &mut ids) {
                Ok(offering) => catalog.offerings.push(offering),
                Err(cause) => catalog.skip(format!("service {}: {cause}", index + 1)),
            }
        }
        Ok(catalog)
    }

    fn read_offering(
        &mut self,
        entry: &RawValue,
        plans: &[&RawValue],
        ids: &mut HashSet<String>,
    ) -> Result<Offering, String> {
        let mut offering: Offering = serde_json::from_str(entry.get()).map_err(|error| error.to_string())?;
        check(&offering.id, &offering.name, &[&offering.metadata], ids)?;
        // Plan ids should be unique in a catalog, but some brokers use the same ones in every offering.
        let mut plan_ids = HashSet::new();
        for (index, entry) in plans.iter().enumerate() {
            let plan = serde_json::from_str::<Plan>(entry.get()).map_err(|error| error.to_string());
            match plan.and_then(|plan| check_plan(plan, &mut plan_ids)) {
                Ok(plan) => offering.plans.push(plan),
                Err(cause) => self.skip(format!("plan {} of {}: {cause}", index + 1, offering.name)),
            }
        }
        if offering.plans.is_empty() { Err(format!("{} has no plans", offering.name)) } else { Ok(offering) }
    }

    fn skip(&mut self, reason: String) {
        if self.skipped.len() < MAX_SKIPPED {
            self.skipped.push(reason);
        }
    }
}

fn check_plan(mut plan: Plan, seen: &mut HashSet<String>) -> Result<Plan, String> {
    check(&plan.id, &plan.name, &[&plan.metadata, &plan.schemas], seen)?;
    if let Some(MaintenanceInfo { version, description }) = &mut plan.maintenance_info {
        if version.len() > MAX_NAME_BYTES {
            return Err(format!("its version is longer than {MAX_NAME_BYTES} bytes"));
        }
        description.iter_mut().for_each(|notes| notes.truncate(notes.floor_char_boundary(MAX_RELEASE_NOTES_BYTES)));
    }
    Ok(plan)
}

fn check(id: &str, name: &str, documents: &[&Option<Json>], seen: &mut HashSet<String>) -> Result<(), String> {
    if documents.iter().copied().flatten().map(|json| json.text().len()).sum::<usize>() > MAX_DOCUMENT_BYTES {
        return Err(format!("its metadata and schemas are larger than {} KiB", MAX_DOCUMENT_BYTES >> 10));
    }
    if ![id, name].iter().all(|text| (1..=MAX_NAME_BYTES).contains(&text.len())) {
        return Err(format!("its id and name must have 1 to {MAX_NAME_BYTES} bytes"));
    }
    if seen.insert(id.to_owned()) { Ok(()) } else { Err(format!("the id of {name} is used twice")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_entry_is_reported_and_spoils_no_other() {
        let plan = json!({"id": "p", "name": "small", "free": null});
        let body = json!({"services": [
            {"id": "a", "name": "good", "tags": null, "plans": [plan, {"name": "nameless"}, plan]},
            {"id": "a", "name": "twin", "plans": [plan]},
            {"id": "b", "name": "bare", "plans": null},
            7,
        ]});

        let catalog = Catalog::parse(body.to_string().as_bytes()).unwrap();

        assert_eq!(catalog.offerings.iter().map(|it| (&*it.name, it.plans.len())).collect::<Vec<_>>(), [("good", 1)]);
        let expected =
            ["plan 2 of good: missing field `id`", "plan 3", "service 2: the id", "service 3: bare", "service 4"];
        assert_eq!(catalog.skipped.len(), expected.len());
        catalog.skipped.iter().zip(expected).for_each(|(reason, start)| assert!(reason.starts_with(start), "{reason}"));
    }

    #[test]
    fn a_reply_without_services_is_not_an_empty_catalog() {
        assert!(Catalog::parse(b"{}").is_err());
    }

    #[test]
    fn the_number_and_the_size_of_entries_are_limited() {
        let parse = |plans| {
            Catalog::parse(json!({"services": [{"id": "a", "name": "a", "plans": plans}]}).to_string().as_bytes())
        };
        assert!(parse(vec![json!(0); MAX_ENTRIES]).unwrap_err().contains("limit of 50000"));
        let heavy = json!({"id": "b", "name": "b", "metadata": {"text": "x".repeat(MAX_DOCUMENT_BYTES)}});
        assert!(parse(vec![heavy]).unwrap().skipped[0].contains("larger than 512 KiB"));
        let long = "x".repeat(1 << 20);
        let plan = |id, version, notes| json!({"id": id, "name": id, "maintenance_info": {"version": version, "description": notes}});
        let catalog = parse(vec![plan("a", &*long, ""), plan("b", "1.0.0", &long)]).unwrap();
        assert!(catalog.skipped[0].contains("its version is longer"));
        let notes = catalog.offerings[0].plans[0].maintenance_info.clone().unwrap().description.unwrap();
        assert_eq!(notes.len(), MAX_RELEASE_NOTES_BYTES);
    }
}
