//! The broker's catalog, and the version of the protocol that it speaks.

use std::collections::HashMap;

use broker_core::osb::Json;
use client_osb::{Client, Offering, VERSIONS};

use crate::shop::{Error, Item, Kind, Plan, Service};

const MAX_CATALOG_BYTES: usize = 256 << 20;

pub(super) struct Catalog {
    pub(super) client: Client,
    pub(super) offerings: Vec<Offering>,
    by_id: HashMap<String, usize>,
}

/// A failed fetch, with what a person can do about it.
fn explained(error: client_osb::Error) -> Error {
    let (kind, message) = if error.is_unsupported_version() {
        (Kind::Failed, format!("the broker speaks none of the versions {}", VERSIONS.join(", ")))
    } else if error.has_status(401) {
        (Kind::Forbidden, format!("{error}; check --username and its password, or the token"))
    } else if error.is_untrusted_certificate() {
        (Kind::Unavailable, format!("{error}; give the broker's certificate with --ca-file"))
    } else {
        return error.into();
    };
    kind.because(message).caused_by(error)
}

impl Catalog {
    pub(super) async fn fetch(client: Client) -> Result<Self, Error> {
        let (version, catalog) = client.negotiate_catalog(None, MAX_CATALOG_BYTES).await.map_err(explained)?;
        let offerings = catalog.unwrap_or_default().offerings;
        let by_id = offerings.iter().enumerate().map(|(index, offering)| (offering.id.clone(), index)).collect();
        Ok(Self { client: client.with_version(version).with_refresh(false), offerings, by_id })
    }

    fn offering(&self, item: &Item) -> Option<&Offering> {
        self.offerings.get(*self.by_id.get(&item.service_id)?)
    }

    pub(super) fn plan(&self, item: &Item) -> Option<&client_osb::Plan> {
        self.offering(item)?.plans.iter().find(|plan| plan.id == item.plan_id)
    }

    pub(super) fn shows_instances(&self, item: &Item) -> bool {
        self.offering(item).is_none_or(|offering| offering.instances_retrievable == Some(true))
    }

    pub(super) fn shows_bindings(&self, item: &Item) -> bool {
        self.offering(item).is_none_or(|offering| offering.bindings_retrievable == Some(true))
    }

    /// Adds the names of its service and plan, and an instance's upgrade.
    pub(super) fn complete(&self, item: Item) -> Item {
        let offering = self.offering(&item);
        let plan = self.plan(&item);
        let offered = plan.and_then(|plan| Some(plan.maintenance_info.as_ref()?.version.clone()));
        Item {
            id: item.name.own().to_owned(),
            service: offering.map_or(&item.service_id, |offering| &offering.name).clone(),
            plan: plan.map_or(&item.plan_id, |plan| &plan.name).clone(),
            upgrade: offered.filter(|offered| item.name.binding.is_none() && Some(offered) != item.version.as_ref()),
            ..item
        }
    }
}

pub(super) fn plan(plan: &client_osb::Plan) -> Plan {
    let [schemas, metadata] =
        [&plan.schemas, &plan.metadata].map(|json| json.as_ref().map(Json::value).unwrap_or_default());
    let schema = |subject: &str, call: &str| schemas[subject][call]["parameters"].clone();
    Plan {
        name: plan.name.clone(),
        id: plan.id.clone(),
        description: plan.description.clone().unwrap_or_default(),
        free: plan.free.unwrap_or(true),
        bindable: plan.bindable.unwrap_or_default(),
        version: plan.maintenance_info.as_ref().map(|info| info.version.clone()),
        create_schema: schema("service_instance", "create"),
        update_schema: schema("service_instance", "update"),
        bind_schema: schema("service_binding", "create"),
        metadata,
    }
}

pub(super) fn service(offering: &Offering) -> Service {
    let plan =
        |own: &client_osb::Plan| Plan { bindable: own.bindable.or(offering.bindable).unwrap_or_default(), ..plan(own) };
    Service {
        name: offering.name.clone(),
        id: offering.id.clone(),
        description: offering.description.clone().unwrap_or_default(),
        tags: offering.tags.clone().unwrap_or_default(),
        plans: offering.plans.iter().map(plan).collect(),
        ..Service::default()
    }
}
