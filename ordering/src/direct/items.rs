//! Instances and bindings: as Chandler's broker lists them, or else as the notes and a fetch tell of them.

use broker_core::Action;
use format_json::{items, text};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::{BrokerShop, notes::OrderNote, target};
use crate::{
    advice,
    shop::{Error, Health, Item, Name, OrderState},
};

const CALLS_AT_ONCE: usize = 16;
const PAGE_SIZE: &str = "500";

fn with_state(item: Item, action: Action, OrderState { health, message, advice: given, .. }: OrderState) -> Item {
    let status = match (health, action) {
        (Health::Working, Action::Provision) => "Provisioning".to_owned(),
        (Health::Working, Action::Update) => "Updating".to_owned(),
        (Health::Working, Action::Bind) => "Binding".to_owned(),
        (Health::Working | Health::Stuck, _) => "Deleting".to_owned(),
        _ => health.name().to_owned(),
    };
    Item {
        health,
        status,
        message: if health == Health::Ready { String::new() } else { message },
        advice: if health == Health::Failed && given.is_empty() {
            advice::after_failure(action).to_owned()
        } else {
            given
        },
        is_deleted: action.deletes(),
        is_provisioned: health == Health::Ready || action != Action::Provision,
        ..item
    }
}

fn ready(item: Item) -> Item {
    with_state(item, Action::Update, OrderState::new(Health::Ready, ""))
}

/// `base` has what the listing leaves out.
fn listed(entry: &Value, base: Item) -> Item {
    let operation = &entry["last_operation"];
    let time = |name| text(&entry[name]).parse().ok();
    let health = match text(&operation["state"]) {
        "in progress" => Health::Working,
        "failed" => Health::Failed,
        _ => Health::Ready,
    };
    let action = serde_json::from_value(operation["action"].clone()).unwrap_or(Action::Update);
    let item = Item { created_at: time("created_at"), expires_at: time("expires_at"), ..base };
    with_state(item, action, OrderState::new(health, text(&operation["description"])))
}

fn listed_instance(entry: &Value) -> Item {
    let base = Item {
        name: Name { namespace: entry["namespace"].as_str().map(str::to_owned), ..Name::new(text(&entry["id"]), None) },
        service_id: text(&entry["service_id"]).to_owned(),
        plan_id: text(&entry["plan_id"]).to_owned(),
        version: entry["maintenance_info"]["version"].as_str().map(str::to_owned),
        ..Item::default()
    };
    listed(entry, base)
}

fn binding_of(instance: &Item, id: &str) -> Item {
    let service_id = instance.service_id.clone();
    let plan_id = instance.plan_id.clone();
    Item {
        name: Name { binding: Some(id.to_owned()), ..instance.name.clone() },
        service_id,
        plan_id,
        ..Item::default()
    }
}

impl BrokerShop {
    /// Every page of a listing, or `None` if the broker has no such route.
    async fn listing(
        &self,
        path: &[&str],
        field: &str,
        namespace: Option<&str>,
        read: impl Fn(&Value) -> Item,
    ) -> Result<Option<Vec<Item>>, Error> {
        let catalog = self.catalog().await?;
        let mut all = Vec::new();
        let mut cursor = None::<String>;
        loop {
            let query = [("limit", Some(PAGE_SIZE)), ("namespace", namespace), ("after", cursor.as_deref())];
            let query: Vec<_> = query.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
            let page = catalog.client.extension(path, &query).await?.filter(|page| page[field].is_array());
            let Some(page) = page else { return Ok(None) };
            all.extend(items(&page[field]).iter().map(|entry| catalog.complete(read(entry))));
            match page["next"].as_str().filter(|next| Some(*next) != cursor.as_deref()) {
                Some(next) => cursor = Some(next.to_owned()),
                None => return Ok(Some(all)),
            }
        }
    }

    /// `None` if it turns out to be deleted.
    async fn noted(&self, mut note: OrderNote) -> Result<Option<Item>, Error> {
        let action = note.pending.as_ref().map_or(Action::Update, |pending| pending.action);
        let state = self.follow(&mut note).await?;
        if state.health == Health::Ready && action.deletes() {
            return Ok(None);
        }
        Ok(Some(self.catalog().await?.complete(with_state(note.item(), action, state))))
    }

    async fn all_noted(&self, is_meant: impl Fn(&OrderNote) -> bool) -> Result<Vec<Item>, Error> {
        let mut all = Vec::new();
        for note in self.notes.all() {
            if is_meant(&note) {
                all.extend(self.noted(note).await?);
            }
        }
        Ok(all)
    }

    pub(super) async fn list_instances(&self, namespace: Option<&str>) -> Result<Vec<Item>, Error> {
        match self.listing(&["service_instances"], "instances", namespace, listed_instance).await? {
            Some(all) => Ok(all),
            None => {
                self.all_noted(|it| {
                    it.binding.is_none() && namespace.is_none_or(|name| it.namespace.as_deref() == Some(name))
                })
                .await
            }
        }
    }

    async fn listed_bindings(&self, instance: &Item) -> Result<Option<Vec<Item>>, Error> {
        let path = ["service_instances", &instance.name.instance, "service_bindings"];
        let read = |entry: &Value| listed(entry, binding_of(instance, text(&entry["id"])));
        let Some(mut all) = self.listing(&path, "bindings", None, read).await? else { return Ok(None) };
        for item in all.iter_mut().filter(|item| item.health != Health::Working && !item.is_deleted) {
            let Some(mut note) = self.notes.read(&item.name) else { continue };
            // Only a poll tells why a rotation failed.
            if item.health == Health::Failed && note.pending.as_ref().is_some_and(|it| it.predecessor.is_some()) {
                self.follow(&mut note).await?;
            }
            let flawed = note.pending.filter(|pending| item.health == Health::Ready || pending.is_duplicate);
            if let Some(failure) = flawed.and_then(|pending| pending.failure()) {
                *item = with_state(item.clone(), Action::Bind, failure);
            }
        }
        Ok(Some(all))
    }

    async fn own_bindings(&self, instance: &Item) -> Result<Vec<Item>, Error> {
        match self.listed_bindings(instance).await? {
            Some(all) => Ok(all),
            None => self.all_noted(|note| note.binding.is_some() && note.instance == instance.name.instance).await,
        }
    }

    pub(super) async fn bindings_of(&self, instances: &[Item]) -> Result<Vec<Item>, Error> {
        let calls: Vec<_> = instances.iter().map(|instance| self.own_bindings(instance)).collect();
        stream::iter(calls).buffered(CALLS_AT_ONCE).try_concat().await
    }

    pub(super) async fn find_instance(&self, id: &str) -> Result<Option<Item>, Error> {
        let catalog = self.catalog().await?;
        let name = Name::new(id, None);
        let summary = catalog.client.extension(&["service_instances", id, "summary"], &[]).await?;
        let found = if let Some(summary) = summary.filter(|summary| summary["id"] == id) {
            Some(listed_instance(&summary))
        } else if catalog
            .client
            .extension(&["service_instances"], &[("limit", "1")])
            .await?
            .is_some_and(|page| page["instances"].is_array())
        {
            None
        } else if let Some(note) = self.notes.read(&name) {
            self.noted(note).await?
        } else {
            let blank = Item { name, ..Item::default() };
            let shown = match catalog.client.fetch(&target(&blank)).await {
                Err(error) if [400, 405, 501].into_iter().any(|status| error.has_status(status)) => None,
                shown => shown?,
            };
            shown.and_then(|it| {
                Some(ready(Item {
                    service_id: it.service_id?,
                    plan_id: it.plan_id?,
                    version: it.maintenance_version,
                    ..blank
                }))
            })
        };
        // Ids are the broker's as a whole, and a namespace that is given must still mean something.
        let is_within = |item: &Item| self.namespace.iter().zip(&item.name.namespace).all(|(given, own)| given == own);
        Ok(found.filter(is_within).map(|item| catalog.complete(item)))
    }

    pub(super) async fn find_binding(&self, instance: &Item, name: &Name) -> Result<Option<Item>, Error> {
        if let Some(all) = self.listed_bindings(instance).await? {
            return Ok(all.into_iter().find(|binding| binding.name.binding == name.binding));
        }
        let catalog = self.catalog().await?;
        let blank = binding_of(instance, name.own());
        if let Some(note) = self.notes.read(name) {
            // The instance may have changed its plan since.
            return self.noted(OrderNote { plan_id: blank.plan_id, ..note }).await;
        }
        let shown = if catalog.shows_bindings(instance) { catalog.client.fetch(&target(&blank)).await? } else { None };
        Ok(shown.map(|reply| catalog.complete(ready(Item { expires_at: reply.expiry.expires_at, ..blank }))))
    }
}
