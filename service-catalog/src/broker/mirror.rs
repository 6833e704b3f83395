//! Writes a catalog as classes and plans. An entry that has not changed costs no request.

use std::collections::{HashMap, HashSet};

use broker_core::{ids, osb::Json};
use client_kubernetes::Error;
use client_osb::{Offering, Plan};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::{
    api::{Broker, Entry, Family, Key, names, options},
    runtime::Objects,
};

/// Few enough that one large catalog leaves the API server time for all other work.
const WRITES_AT_ONCE: usize = 8;
/// The one field of a spec that is the operator's and not the broker's.
const DEFAULTS: &str = "defaultProvisionParameters";

#[derive(Default)]
pub(super) struct Mirrored {
    /// How many stored entries are no longer in the catalog.
    pub(super) removed: usize,
    /// Why the API server would not take an entry.
    pub(super) refused: Vec<String>,
}

/// A stored class or plan that came from the broker's catalog.
pub(super) struct Stored {
    pub(super) key: Key,
    pub(super) class: String,
    external_id: String,
    digest: Option<String>,
    pub(super) is_removed: bool,
}

/// Every entry that names the broker, and whether it came from its catalog rather than from a user.
pub(super) async fn stored(objects: &Objects, broker: &Key, family: Family) -> Result<Vec<(Stored, bool)>, Error> {
    let label = [names::broker_label(broker)];
    let namespace = broker.namespace.as_deref();
    let entries: Vec<Entry> = objects.list(family.within(namespace), namespace, &label).await?;
    let summarise = |entry: Entry| {
        let is_marked = entry.annotation(options::LISTED_BY) == Some(&broker.name);
        // The original marked cluster-wide entries by their owner. In a namespace only the name tells.
        let is_owned = entry.metadata.owner_references.iter().flatten().any(|owner| owner.name == broker.name);
        let id = &entry.spec.external_id;
        let is_named_by_id = namespace.is_some() && [&names::escape(id), id].iter().any(|it| *it == entry.name());
        let stored = Stored {
            key: broker.beside(family, entry.name()),
            digest: entry.annotation(options::DIGEST).map(str::to_owned),
            is_removed: entry.status.removed_from_broker_catalog,
            class: entry.spec.class.name,
            external_id: entry.spec.external_id,
        };
        (stored, is_marked || is_owned || is_named_by_id)
    };
    Ok(entries.into_iter().filter(|entry| entry.spec.broker == broker.name).map(summarise).collect())
}

pub(super) async fn write(objects: &Objects, broker: &Broker, offerings: &[Offering]) -> Result<Mirrored, Error> {
    let mut known = HashMap::new();
    for family in [Family::Class, Family::Plan] {
        let entries = stored(objects, &broker.key(), family).await?.into_iter().filter(|(_, is_listed)| *is_listed);
        known.extend(entries.map(|(entry, _)| ((entry.class.clone(), entry.external_id.clone()), entry)));
    }
    let mirror = Mirror { objects, broker, known };
    let writes = stream::iter(offerings).map(|offering| mirror.write_offering(offering));
    let results: Vec<_> = writes.buffer_unordered(WRITES_AT_ONCE).try_collect().await?;
    let mut mirrored = Mirrored::default();
    let mut listed = HashSet::new();
    for result in results.into_iter().flatten() {
        match result {
            Ok(key) => drop(listed.insert(key)),
            Err(cause) => mirrored.refused.push(cause),
        }
    }
    mirrored.refused.sort();
    for entry in mirror.known.values().filter(|entry| !listed.contains(&entry.key)) {
        mirrored.removed += 1;
        if !entry.is_removed || entry.digest.as_deref() != Some(options::REMOVED) {
            let annotations = json!({options::DIGEST: options::REMOVED, options::LISTED_BY: broker.name()});
            objects
                .patch(&entry.key, "", &json!({"metadata": {"annotations": annotations, "ownerReferences": null}}))
                .await?;
            set_removed(objects, &entry.key, true).await?;
        }
    }
    Ok(mirrored)
}

async fn set_removed(objects: &Objects, key: &Key, is_removed: bool) -> Result<(), Error> {
    objects.patch(key, "/status", &json!({"status": {"removedFromBrokerCatalog": is_removed}})).await.map(drop)
}

struct Mirror<'a> {
    objects: &'a Objects,
    broker: &'a Broker,
    /// By the name of the class, which is empty for a class itself, and the OSB id.
    known: HashMap<(String, String), Stored>,
}

/// Where an entry is, or why it is nowhere.
type Placed = Result<Key, String>;

impl Mirror<'_> {
    async fn write_offering(&self, offering: &Offering) -> Result<Vec<Placed>, Error> {
        let class = self.write_entry("", &offering.id, class_spec(offering)).await?;
        let mut placed = vec![class.clone()];
        if let Ok(class) = class {
            for plan in &offering.plans {
                placed.push(self.write_entry(&class.name, &plan.id, plan_spec(plan, &class)).await?);
            }
        }
        Ok(placed)
    }

    async fn write_entry(&self, class: &str, id: &str, mut spec: Value) -> Result<Placed, Error> {
        let owner = self.broker.key();
        spec[owner.kind().field() + "Name"] = owner.name.clone().into();
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        // The API server rounds it too.
        let digest = ids::digest(format!("{}{}", self.broker.uid(), format_json::rounded(&spec)));
        let known = self.known.get(&(class.to_owned(), id.to_owned()));
        if let Some(known) = known.filter(|known| known.digest.as_ref() == Some(&digest) && !known.is_removed) {
            return Ok(Ok(known.key.clone()));
        }
        // Whoever comes first has the name that the original would give. Others with the same id get one of their own.
        let own_name = ids::digest(format!("{}/{class}/{id}", owner.name));
        let family = if class.is_empty() { Family::Class } else { Family::Plan };
        for name in known.map(|known| known.key.name.clone()).into_iter().chain([names::escape(id), own_name]) {
            let key = owner.beside(family, &name);
            match self.write_at(&key, class, &spec, &digest, known.is_some()).await {
                Ok(true) => return Ok(Ok(key)),
                Ok(false) => {}
                Err(error) if [400, 413, 422].into_iter().any(|code| error.has_code(code)) || is_too_large(&error) => {
                    return Ok(Err(error.to_string()));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Err(format!("{}: its name is taken", spec["externalName"])))
    }

    /// Returns false if the name belongs to another entry.
    async fn write_at(
        &self,
        key: &Key,
        class: &str,
        spec: &Value,
        digest: &str,
        may_exist: bool,
    ) -> Result<bool, Error> {
        let resource = key.kind().resource();
        let fill = |object: &mut Value| {
            let defaults = object["spec"].get(DEFAULTS).cloned();
            object["spec"] = spec.clone();
            defaults.into_iter().for_each(|defaults| object["spec"][DEFAULTS] = defaults);
            let metadata = &mut object["metadata"];
            for (name, value) in names::entry_labels(key.kind(), spec) {
                metadata["labels"][name] = value.into();
            }
            metadata["annotations"][options::DIGEST] = digest.into();
            metadata["annotations"][options::LISTED_BY] = self.broker.name().into();
            if let Some(owners) = metadata.get_mut("ownerReferences").and_then(Value::as_array_mut) {
                owners.retain(|owner| owner["kind"] != self.broker.key().kind().name());
            }
        };
        let stored: Option<Value> = if may_exist { self.objects.get(key).await? } else { None };
        let mut object = match stored {
            Some(stored) => stored,
            None => {
                let mut new =
                    json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": key.name}});
                fill(&mut new);
                if self.objects.create(key, &new).await? {
                    return Ok(true);
                }
                self.objects.get(key).await?.unwrap_or_default()
            }
        };
        let is_same = |entry: &Entry| {
            entry.spec.broker == self.broker.name()
                && entry.spec.class.name == class
                && spec["externalID"] == *entry.spec.external_id
        };
        let Some(entry) = format_json::read(&object).ok().filter(is_same) else { return Ok(false) };
        fill(&mut object);
        self.objects.replace(key, &object).await?;
        if entry.status.removed_from_broker_catalog {
            set_removed(self.objects, key, false).await?;
        }
        Ok(true)
    }
}

/// etcd's own limit is below the API server's, and shows as a server error.
fn is_too_large(error: &Error) -> bool {
    error
        .status()
        .is_some_and(|status| ["too large", "larger than max"].iter().any(|words| status.message.contains(words)))
}

fn object(json: Option<&Json>) -> Value {
    json.map(Json::value).filter(Value::is_object).unwrap_or_default()
}

fn class_spec(offering: &Offering) -> Value {
    json!({
        "externalID": offering.id,
        "externalName": offering.name,
        "description": offering.description.as_deref().unwrap_or_default(),
        "bindable": offering.bindable.unwrap_or_default(),
        "planUpdatable": offering.plan_updateable.unwrap_or_default(),
        "bindingRetrievable": offering.bindings_retrievable.unwrap_or_default(),
        "instancesRetrievable": offering.instances_retrievable,
        "tags": offering.tags,
        "requires": offering.requires,
        "externalMetadata": object(offering.metadata.as_ref()),
    })
}

fn plan_spec(plan: &Plan, class: &Key) -> Value {
    let schemas = object(plan.schemas.as_ref());
    let schema = |subject: &str, call: &str| Some(&schemas[subject][call]["parameters"]).filter(|it| it.is_object());
    json!({
        "externalID": plan.id,
        "externalName": plan.name,
        "description": plan.description.as_deref().unwrap_or_default(),
        "free": plan.free.unwrap_or(true),
        "bindable": plan.bindable,
        "planUpdatable": plan.plan_updateable,
        "bindingRotatable": plan.binding_rotatable,
        "maximumPollingDuration": plan.maximum_polling_duration,
        "maintenanceInfo": plan.maintenance_info,
        "externalMetadata": object(plan.metadata.as_ref()),
        "instanceCreateParameterSchema": schema("service_instance", "create"),
        "instanceUpdateParameterSchema": schema("service_instance", "update"),
        "serviceBindingCreateParameterSchema": schema("service_binding", "create"),
        class.kind().field() + "Ref": {"name": class.name},
    })
}
