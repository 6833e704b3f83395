//! Finding things by name.

use client_osb::shop::{Error, Item, Kind, Name, Plan, Service, Shop};
use format_names::with_guess;

use crate::{arguments::BindingName, prompts};

pub(crate) async fn service(shop: &dyn Shop, given: &str) -> Result<Service, Error> {
    let mut found = shop.services(Some(given)).await?;
    if let Some((broker, name)) = given.split_once('/').filter(|_| found.is_empty()) {
        found = shop.services(Some(name)).await?;
        found.retain(|service| service.broker == broker);
        // A namespace's own broker may have the name of a cluster-wide one.
        found.sort_by_key(|service| !service.namespaced);
        found.truncate(1);
    }
    if found.len() > 1 {
        let names: Vec<_> = found.iter().map(|service| format!("{}/{given}", service.broker)).collect();
        return Err(Kind::Invalid.because(format!("several brokers offer {given}; say {}", names.join(" or "))));
    }
    let Some(service) = found.pop() else {
        let (all, what) = (shop.services(None).await?, format!("there is no service {given}"));
        return Err(Kind::NotFound.because(with_guess(what, given, all.iter().map(|service| &*service.name))));
    };
    Ok(service)
}

/// An instance's service, unless that has left the catalog.
pub(crate) async fn service_of(shop: &dyn Shop, instance: &Item) -> Result<Option<Service>, Error> {
    Ok(shop.services(Some(&instance.service)).await?.into_iter().find(|service| instance.is_of(service)))
}

/// The instance's plan. One that has left the catalog has no schemas, and its broker decides alone.
pub(crate) fn own_plan(service: Option<&Service>, instance: &Item) -> Plan {
    let listed = service.and_then(|service| service.plans.iter().find(|plan| plan.id == instance.plan_id));
    listed.cloned().unwrap_or(Plan { bindable: true, ..Plan::default() })
}

pub(crate) fn plan<'a>(service: &'a Service, given: Option<&str>) -> Result<&'a Plan, Error> {
    let names = || service.plans.iter().map(|plan| &*plan.name);
    match (given, &service.plans[..]) {
        (Some(given), plans) => plans.iter().find(|plan| plan.name == given).ok_or_else(|| {
            Kind::NotFound.because(with_guess(format!("{} has no plan {given}", service.name), given, names()))
        }),
        (None, [only]) => Ok(only),
        (None, plans) if prompts::is_possible() => prompts::plan(plans),
        (None, _) => {
            Err(Kind::Invalid.because(format!("choose with --plan: {}", names().collect::<Vec<_>>().join(", "))))
        }
    }
}

pub(crate) async fn instance(shop: &dyn Shop, given: &str) -> Result<Item, Error> {
    if let Some(found) = shop.find(&Name::new(given, None)).await? {
        return Ok(found);
    }
    let (all, what) = (shop.instances(false).await.unwrap_or_default(), format!("there is no instance {given}"));
    Err(Kind::NotFound.because(with_guess(what, given, all.iter().map(|item| item.name.own()))))
}

/// A single name that is no instance's may be a binding's.
pub(crate) async fn binding(shop: &dyn Shop, given: &BindingName) -> Result<Item, Error> {
    let name = given.name();
    if let Some(found) = shop.find(&name).await? {
        let names_no_instance = async || shop.find(&Name::new(&given.instance, None)).await.map(|it| it.is_none());
        if found.name.instance == given.instance || (given.binding.is_none() && names_no_instance().await?) {
            return Ok(found);
        }
    }
    let all = shop.bindings(Some(&given.instance), false).await?;
    if all.is_empty() {
        instance(shop, &given.instance).await?;
    }
    let what = format!("instance {} has no {name}", given.instance);
    Err(Kind::NotFound.because(with_guess(what, name.own(), all.iter().map(|item| item.name.own()))))
}
