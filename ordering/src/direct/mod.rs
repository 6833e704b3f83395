//! One broker as a shop, with no catalog in between. A name is an id.

mod bindings;
mod catalog;
mod items;
mod notes;
mod orders;
mod polls;
mod updates;

use std::path::Path;

use broker_core::{Values, async_trait};
use client_osb::{Client, Reply, Target};
use format_json::text;
use tokio::sync::OnceCell;
use url::Url;

use self::notes::NoteFolder;
use crate::{
    form::Form,
    hiding,
    shop::{Entry, Error, Item, Kind, Name, Order, OrderState, Service, Shop, Ticket},
};

/// Calls any Open Service Broker.
pub struct BrokerShop {
    client: Client,
    namespace: Option<String>,
    notes: NoteFolder,
    catalog: OnceCell<catalog::Catalog>,
}

fn target(item: &Item) -> Target {
    let service_id = item.service_id.clone();
    let plan_id = item.plan_id.clone();
    Target { instance_id: item.name.instance.clone(), binding_id: item.name.binding.clone(), service_id, plan_id }
}

/// Someone else may have changed an instance's plan or version since it was noted.
fn as_shown(item: Item, shown: &Reply) -> Item {
    let plan_id = shown.plan_id.clone().unwrap_or(item.plan_id);
    Item { plan_id, version: shown.maintenance_version.clone().or(item.version), ..item }
}

impl BrokerShop {
    /// Orders through `client` from the broker at `url`. Nothing is called yet.
    ///
    /// What was ordered is recorded in a folder of that broker's own below `folder`.
    pub fn new(client: Client, url: &Url, namespace: Option<String>, folder: &Path) -> Self {
        Self { client, namespace, notes: NoteFolder::new(folder, url), catalog: OnceCell::new() }
    }

    async fn catalog(&self) -> Result<&catalog::Catalog, Error> {
        self.catalog.get_or_try_init(|| catalog::Catalog::fetch(self.client.clone())).await
    }

    /// The client that speaks the broker's version.
    async fn client(&self) -> Result<&Client, Error> {
        Ok(&self.catalog().await?.client)
    }
}

#[async_trait]
impl Shop for BrokerShop {
    async fn services(&self, name: Option<&str>) -> Result<Vec<Service>, Error> {
        let all = self.catalog().await?.offerings.iter();
        Ok(all.filter(|offering| name.is_none_or(|name| offering.name == name)).map(catalog::service).collect())
    }

    async fn refresh(&self) -> Result<(), Error> {
        self.catalog.get_or_try_init(|| catalog::Catalog::fetch(self.client.clone().with_refresh(true))).await.map(drop)
    }

    async fn instances(&self, everywhere: bool) -> Result<Vec<Item>, Error> {
        self.list_instances(self.namespace.as_deref().filter(|_| !everywhere)).await
    }

    async fn bindings(&self, instance: Option<&str>, everywhere: bool) -> Result<Vec<Item>, Error> {
        let instances = match instance {
            Some(name) => Vec::from_iter(self.find_instance(name).await?),
            None => self.instances(everywhere).await?,
        };
        self.bindings_of(&instances).await
    }

    async fn find(&self, name: &Name) -> Result<Option<Item>, Error> {
        let Some(mut item) = self.find_instance(&name.instance).await? else { return Ok(None) };
        if name.binding.is_some() {
            return self.find_binding(&item, name).await;
        }
        if item.is_provisioned && self.catalog().await?.shows_instances(&item) {
            // It is refused during an update, and these are only details.
            let shown = self.client().await?.fetch(&target(&item)).await.ok().flatten();
            if let Some(shown) = shown {
                item = self.catalog().await?.complete(as_shown(item, &shown));
                item.parameters = shown.parameters;
                item.dashboard_url = shown.dashboard_url.as_deref().map(hiding::url);
            }
            let plan = self.catalog().await?.plan(&item).map(catalog::plan).unwrap_or_default();
            let form = Form { schema: &plan.create_schema, metadata: &plan.metadata };
            item.parameters = item.parameters.map(|all| hiding::parameters(all, |name| form.is_secret(name)));
        }
        Ok(Some(item))
    }

    async fn place(&self, item: &Item, order: Order<'_>) -> Result<Ticket, Error> {
        self.send(item, order).await
    }

    async fn state(&self, ticket: &Ticket) -> Result<OrderState, Error> {
        self.state_of(ticket).await
    }

    fn remembered(&self, instance: &str) -> Vec<Item> {
        self.notes.all().iter().filter(|note| note.instance == instance).map(notes::OrderNote::item).collect()
    }

    async fn credentials(&self, binding: &Item) -> Result<Values, Error> {
        if !self.catalog().await?.shows_bindings(binding) {
            let advice = "run the same `chandler bind` again with -o env or --show-credentials";
            return Err(
                Kind::Failed.because(format!("this broker shows credentials only in answer to a bind; {advice}"))
            );
        }
        let reply = self.client().await?.fetch(&target(binding)).await?;
        reply
            .map(|reply| reply.credentials)
            .filter(|credentials| !credentials.is_empty())
            .ok_or_else(|| Kind::NotFound.because(format!("the broker shows no credentials of {}", binding.name)))
    }

    async fn history(&self, _: &Item) -> Result<Vec<Entry>, Error> {
        Ok(Vec::new())
    }

    async fn log(&self, item: &Item) -> Result<String, Error> {
        let mut path = vec!["service_instances", &item.name.instance];
        path.extend(item.name.binding.iter().flat_map(|id| ["service_bindings", id]).chain(["last_operation"]));
        let poll = self.client().await?.extension(&path, &[("log", "true")]).await?.unwrap_or_default();
        Ok(text(&poll["log"]).to_owned())
    }
}
