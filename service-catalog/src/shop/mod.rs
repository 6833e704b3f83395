//! The cluster's catalog as a place to order services by name, with the user's own rights.

mod health;
mod items;
mod order_states;
mod orders;
mod parameters;
mod services;

use broker_core::{Values, async_trait};
use client_kubernetes::{Cluster, Method, Step};
use format_json::{items, read, text};
use k8s_openapi::api::core::v1::Secret;
use ordering::shop::{Abandon, Entry, Error, Health, Item, Kind, Name, Order, OrderState, Service, Shop, Ticket};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    api::{Binding, Family, Instance, Key, Object, Reason},
    order::log,
    runtime::Objects,
};

/// Orders by writing instances and bindings, which a running controller carries out.
pub struct CatalogShop {
    objects: Objects,
    namespace: String,
}

fn failure(error: client_kubernetes::Error) -> Error {
    let Some(status) = error.status() else { return Kind::Unavailable.because(&error).caused_by(error) };
    let kind = if status.code == 422 { Kind::Invalid } else { Kind::of_status(Some(status.code)) };
    let own_words = status.message.split_once("denied the request: ").or(status.message.split_once("denied request: "));
    let message = own_words.map_or(error.to_string(), |(_, cause)| cause.to_owned());
    kind.because(message).caused_by(error)
}

fn typed<T: DeserializeOwned>(object: &Value) -> Result<T, Error> {
    read(object).map_err(|error| Kind::Failed.because(format!("an object cannot be read: {error}")).caused_by(error))
}

impl CatalogShop {
    /// Fails if the cluster has no catalog. Without a namespace it takes the connection's.
    pub async fn open(cluster: Cluster, namespace: Option<String>) -> Result<Self, Error> {
        let version = Family::Instance.namespaced().resource().api_version;
        if cluster.kinds(&version).await.map_err(failure)?.is_empty() {
            let advice = "have `chandler controller` installed, or give --broker URL";
            return Err(Kind::Unavailable.because(format!("this cluster has no service catalog; {advice}")));
        }
        let namespace = namespace.unwrap_or_else(|| cluster.client().default_namespace().to_owned());
        if !Key::new(Family::Namespace, None, &namespace).is_possible() {
            return Err(Kind::Invalid.because(format!("{namespace:?} is not the name of a namespace")));
        }
        Ok(Self { objects: Objects::new(cluster), namespace })
    }

    fn key(&self, name: &Name) -> Key {
        let family = if name.binding.is_some() { Family::Binding } else { Family::Instance };
        Key::new(family, Some(name.namespace.as_deref().unwrap_or(&self.namespace)), name.own())
    }

    async fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, Error> {
        self.objects.get(key).await.map_err(failure)
    }

    async fn require<T: DeserializeOwned>(&self, key: &Key) -> Result<T, Error> {
        self.get(key).await?.ok_or_else(|| Kind::NotFound.because(format!("{key} does not exist")))
    }

    async fn list<T: DeserializeOwned>(&self, family: Family, everywhere: bool) -> Result<Vec<T>, Error> {
        let scope = Some(&*self.namespace).filter(|_| !everywhere);
        self.objects.list(family.namespaced(), scope, &[]).await.map_err(failure)
    }

    /// Creates or patches as the user, and not under the controller's field manager.
    async fn write(&self, method: Method, key: &Key, body: &Value) -> Result<Value, Error> {
        let path = if method == Method::POST { key.kind().path(key.namespace.as_deref()) } else { key.path() };
        let written = self.objects.cluster.call(method, &format!("{path}?fieldManager=chandler"), Some(body)).await;
        written.step(format_args!("writing {key}")).map_err(failure)
    }

    async fn entries_of(&self, secret: &Key) -> Result<Option<Values>, Error> {
        let entries = self.get::<Secret>(secret).await?.map(|secret| secret.data.unwrap_or_default().into_iter());
        Ok(entries.map(|all| all.map(|(name, value)| (name, String::from_utf8_lossy(&value.0).into_owned())).collect()))
    }

    /// The instance that a binding is waiting for, if it is.
    async fn awaited_instance(&self, binding: &Binding) -> Result<Option<Instance>, Error> {
        let key = binding.instance();
        let ready = binding.status.condition("Ready");
        let waits = key.namespace.is_some() && ready.is_some_and(|ready| ready.reason == Reason::ErrorInstanceNotReady);
        if waits { self.get(&key).await } else { Ok(None) }
    }

    /// The events of the object with this uid, oldest first.
    async fn events(&self, namespace: &str, uid: &str) -> Result<Vec<Entry>, Error> {
        let path = format!("/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.uid%3D{uid}");
        let list: Value = self.objects.get_path(&path).await.map_err(failure)?.unwrap_or_default();
        let mut events: Vec<_> = items(&list["items"]).iter().collect();
        // Timestamps have whole seconds, and versions order what happened within one.
        events.sort_by_key(|it| {
            (text(&it["lastTimestamp"]), text(&it["metadata"]["resourceVersion"]).parse::<u64>().ok())
        });
        let entry = |event: &Value| Entry {
            time: text(&event["lastTimestamp"]).parse().ok(),
            reason: text(&event["reason"]).to_owned(),
            message: text(&event["message"]).to_owned(),
        };
        Ok(events.into_iter().map(entry).collect())
    }

    async fn header(&self, item: &Item) -> Result<Object<Values, Values>, Error> {
        self.require(&self.key(&item.name)).await
    }
}

#[async_trait]
impl Shop for CatalogShop {
    async fn services(&self, name: Option<&str>) -> Result<Vec<Service>, Error> {
        let (own, shared) =
            tokio::try_join!(self.services_in(Some(&self.namespace), name), self.services_in(None, name))?;
        Ok([own, shared].concat())
    }

    async fn refresh(&self) -> Result<(), Error> {
        self.relist().await
    }

    async fn instances(&self, everywhere: bool) -> Result<Vec<Item>, Error> {
        Ok(self.list(Family::Instance, everywhere).await?.iter().map(items::of_instance).collect())
    }

    async fn bindings(&self, instance: Option<&str>, everywhere: bool) -> Result<Vec<Item>, Error> {
        let all: Vec<Binding> = self.list(Family::Binding, everywhere).await?;
        let is_meant =
            |binding: &&Binding| instance.is_none_or(|name| binding.instance() == self.key(&Name::new(name, None)));
        Ok(all.iter().filter(is_meant).map(|binding| items::of_binding(binding, None)).collect())
    }

    async fn find(&self, name: &Name) -> Result<Option<Item>, Error> {
        Ok(match name.binding {
            Some(_) => match self.get::<Binding>(&self.key(name)).await? {
                Some(binding) => Some(items::of_binding(&binding, self.awaited_instance(&binding).await?.as_ref())),
                None => None,
            },
            None => self.get::<Instance>(&self.key(name)).await?.as_ref().map(items::of_instance),
        })
    }

    async fn place(&self, item: &Item, order: Order<'_>) -> Result<Ticket, Error> {
        let action = order.action(&item.name);
        let mark = self.write_order(&self.key(&item.name), order).await?;
        Ok(Ticket { name: item.name.clone(), action, mark, has_ended: false, credentials: None })
    }

    async fn state(&self, ticket: &Ticket) -> Result<OrderState, Error> {
        self.state_of(ticket).await
    }

    async fn check_deletion(&self, item: &Item, abandon: Option<Abandon<'_>>) -> Result<(), Error> {
        let key = self.key(&item.name);
        let cluster = &self.objects.cluster;
        let annotation = abandon.map(|abandon| (Method::PATCH, orders::abandoned(abandon)));
        for (method, body) in annotation.into_iter().chain([(Method::DELETE, json!({"dryRun": ["All"]}))]) {
            let tried = cluster.call(method, &format!("{}?dryRun=All", key.path()), Some(&body)).await;
            tried.step(format_args!("deleting {key}")).map_err(failure)?;
        }
        Ok(())
    }

    async fn credentials(&self, binding: &Item) -> Result<Values, Error> {
        let secret = self.key(&binding.name).beside(Family::Secret, binding.secret.as_deref().unwrap_or_default());
        let missing = || Kind::NotFound.because(format!("{} has no credentials yet", binding.name));
        self.entries_of(&secret).await?.ok_or_else(missing)
    }

    async fn history(&self, item: &Item) -> Result<Vec<Entry>, Error> {
        let object = self.header(item).await?;
        self.events(object.namespace().unwrap_or_default(), object.uid()).await
    }

    async fn log(&self, item: &Item) -> Result<String, Error> {
        if item.health == Health::Ready {
            return Ok(String::new());
        }
        let entries = self.entries_of(&log::secret(&self.header(item).await?)).await?.unwrap_or_default();
        Ok(entries.text(log::ENTRY).unwrap_or_default().to_owned())
    }
}
