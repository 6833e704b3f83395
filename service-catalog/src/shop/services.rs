//! Classes and plans, as services.

use std::{collections::HashMap, time::Duration};

use client_kubernetes::Method;
use format_json::{at, entries, items, text};
use ordering::shop::{Error, Kind, Plan, Service};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{CatalogShop, failure};
use crate::api::{Broker, Family, Key, names};

const RELIST_PATIENCE: Duration = Duration::from_secs(120);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

fn plan(mut object: Value, class: &Value) -> Plan {
    let (id, spec) = (text(&object["metadata"]["name"]).to_owned(), &mut object["spec"].take());
    let mut create_schema = spec["instanceCreateParameterSchema"].take();
    for (name, value) in [class, spec].into_iter().flat_map(|spec| entries(&spec["defaultProvisionParameters"])) {
        if create_schema["properties"][name].is_object() {
            *at(&mut create_schema, &["properties", name, "default"]) = value.clone();
        }
    }
    Plan {
        name: text(&spec["externalName"]).to_owned(),
        id,
        description: text(&spec["description"]).to_owned(),
        free: spec["free"] != false,
        bindable: spec["bindable"].as_bool().unwrap_or(class["bindable"] == true),
        version: spec["maintenanceInfo"]["version"].as_str().map(str::to_owned),
        create_schema,
        update_schema: spec["instanceUpdateParameterSchema"].take(),
        bind_schema: spec["serviceBindingCreateParameterSchema"].take(),
        metadata: spec["externalMetadata"].take(),
    }
}

impl CatalogShop {
    /// The entries that can be ordered. A user who may not read a namespace's own sees none.
    async fn offered(
        &self,
        family: Family,
        scope: Option<&str>,
        label: Option<(String, String)>,
    ) -> Result<Vec<Value>, Error> {
        match self.objects.list::<Value>(family.within(scope), scope, label.as_slice()).await {
            Ok(all) => Ok(all
                .into_iter()
                .filter(|it| it["status"]["removedFromBrokerCatalog"] != true && it["spec"].is_object())
                .collect()),
            Err(error) if error.has_code(403) && scope.is_some() => Ok(Vec::new()),
            Err(error) => Err(failure(error)),
        }
    }

    pub(super) async fn services_in(&self, scope: Option<&str>, name: Option<&str>) -> Result<Vec<Service>, Error> {
        let classes = self.offered(Family::Class, scope, name.map(|name| names::label("externalName", name))).await?;
        let label =
            |class: &Value| names::reference_label(&Key::new(Family::Class, scope, text(&class["metadata"]["name"])));
        let labels: Vec<_> = if name.is_some() { classes.iter().map(label).map(Some).collect() } else { vec![None] };
        let (mut plans, field) = (HashMap::<_, Vec<_>>::new(), |family: Family| family.within(scope).field());
        for label in labels {
            for plan in self.offered(Family::Plan, scope, label).await? {
                let class = text(&plan["spec"][field(Family::Class) + "Ref"]["name"]).to_owned();
                plans.entry(class).or_default().push(plan);
            }
        }
        let service = |class: &Value| {
            let (id, spec) = (text(&class["metadata"]["name"]), &class["spec"]);
            let mut plans: Vec<_> = plans.remove(id)?.into_iter().map(|object| plan(object, spec)).collect();
            plans.sort_by(|a, b| a.name.cmp(&b.name));
            Some(Service {
                name: text(&spec["externalName"]).to_owned(),
                id: id.to_owned(),
                broker: text(&spec[field(Family::Broker) + "Name"]).to_owned(),
                namespaced: scope.is_some(),
                description: text(&spec["description"]).to_owned(),
                tags: items(&spec["tags"]).iter().map(|tag| text(tag).to_owned()).collect(),
                plans,
            })
        };
        Ok(classes.iter().filter_map(service).collect())
    }

    /// Relists every broker that the user may change.
    pub(super) async fn relist(&self) -> Result<(), Error> {
        let mut asked = Vec::new();
        for scope in [Some(&*self.namespace), None] {
            let brokers: Vec<Broker> = match self.objects.list(Family::Broker.within(scope), scope, &[]).await {
                Err(error) if error.has_code(403) => Vec::new(),
                listed => listed.map_err(failure)?,
            };
            for broker in &brokers {
                let patch = json!({"spec": {"relistRequests": broker.spec.relist_requests + 1}});
                match self.write(Method::PATCH, &broker.key(), &patch).await {
                    Err(error) if error.kind == Kind::Forbidden => {}
                    written => {
                        asked.push((broker.key(), written?["metadata"]["generation"].as_i64().unwrap_or_default()))
                    }
                }
            }
        }
        if asked.is_empty() {
            return Err(Kind::Forbidden.because("there is no broker that you may ask for a relist"));
        }
        let deadline = Instant::now() + RELIST_PATIENCE;
        let mut failures = Vec::new();
        for (key, generation) in asked {
            let broker = loop {
                let broker: Broker = self.require(&key).await?;
                if broker.status.observed_generation >= generation {
                    break broker;
                }
                if Instant::now() > deadline {
                    return Err(
                        Kind::Unfinished.because(format!("{key} has not been relisted; is the controller running?"))
                    );
                }
                sleep(LOOK_INTERVAL).await;
            };
            let failure = broker.status.condition("Ready").filter(|_| !broker.status.is("Ready"));
            failures.extend(failure.map(|condition| format!("{key}: {}", condition.message)));
        }
        if failures.is_empty() { Ok(()) } else { Err(Kind::Unavailable.because(failures.join("; "))) }
    }
}
