//! Finding things by name.

use format_names::with_guess;

use crate::shop::{Error, Item, Kind, Name, Plan, Service, Shop};

/// The service called `NAME`, or `BROKER/NAME` where several brokers offer it.
pub async fn service(shop: &dyn Shop, given: &str) -> Result<Service, Error> {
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
pub async fn service_of(shop: &dyn Shop, instance: &Item) -> Result<Option<Service>, Error> {
    Ok(shop.services(Some(&instance.service)).await?.into_iter().find(|service| instance.is_of(service)))
}

/// The instance's plan. One that has left the catalog has no schemas, and its broker decides alone.
pub fn own_plan(service: Option<&Service>, instance: &Item) -> Plan {
    let listed = service.and_then(|service| service.plans.iter().find(|plan| plan.id == instance.plan_id));
    listed.cloned().unwrap_or(Plan { bindable: true, ..Plan::default() })
}

/// A service's plan of this name.
pub fn plan<'a>(service: &'a Service, given: &str) -> Result<&'a Plan, Error> {
    service.plans.iter().find(|plan| plan.name == given).ok_or_else(|| {
        let names = service.plans.iter().map(|plan| &*plan.name);
        Kind::NotFound.because(with_guess(format!("{} has no plan {given}", service.name), given, names))
    })
}

/// The instance of this name.
pub async fn instance(shop: &dyn Shop, given: &str) -> Result<Item, Error> {
    if let Some(found) = shop.find(&Name::new(given, None)).await? {
        return Ok(found);
    }
    let (all, what) = (shop.instances(false).await.unwrap_or_default(), format!("there is no instance {given}"));
    Err(Kind::NotFound.because(with_guess(what, given, all.iter().map(|item| item.name.own()))))
}

/// An instance's binding, by default the one of the same name. A single name that is no instance's may be a binding's.
pub async fn binding(shop: &dyn Shop, instance_name: &str, binding: Option<&str>) -> Result<Item, Error> {
    let name = Name::new(instance_name, Some(binding.unwrap_or(instance_name)));
    if let Some(found) = shop.find(&name).await? {
        let names_no_instance = async || shop.find(&Name::new(instance_name, None)).await.map(|it| it.is_none());
        if found.name.instance == instance_name || (binding.is_none() && names_no_instance().await?) {
            return Ok(found);
        }
    }
    let all = shop.bindings(Some(instance_name), false).await?;
    if all.is_empty() {
        instance(shop, instance_name).await?;
    }
    let what = format!("instance {instance_name} has no {name}");
    Err(Kind::NotFound.because(with_guess(what, name.own(), all.iter().map(|item| item.name.own()))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shop::mock::{MockShop, item};

    #[tokio::test]
    async fn a_shop_that_is_down_is_not_taken_for_a_missing_instance() {
        let mut shop = MockShop::new();
        shop.expect_on_find().returning(|_| Err(Kind::Unavailable.because("down")));

        assert_eq!(instance(&shop, "db").await.unwrap_err().kind, Kind::Unavailable);
        assert_eq!(binding(&shop, "db", None).await.unwrap_err().kind, Kind::Unavailable);
    }

    #[tokio::test]
    async fn a_listing_that_is_forbidden_costs_only_the_guess() {
        for (listing, has_guess) in
            [(Ok(vec![item("orders", None)]), true), (Err(Kind::Forbidden.because("no")), false)]
        {
            let mut shop = MockShop::new();
            shop.expect_on_find().returning(|_| Ok(None));
            shop.expect_on_instances().return_const(listing);

            let error = instance(&shop, "ordres").await.unwrap_err();

            assert_eq!((error.kind, error.message.contains("orders")), (Kind::NotFound, has_guess));
        }
    }

    #[tokio::test]
    async fn a_name_that_two_brokers_use_needs_its_broker() {
        let offered = |broker: &str| Service { name: "db".to_owned(), broker: broker.to_owned(), ..Service::default() };
        let mut shop = MockShop::new();
        shop.expect_on_services().returning(move |name| match name.as_deref() {
            Some("db") => Ok(vec![offered("a"), offered("b")]),
            _ => Ok(Vec::new()),
        });

        assert_eq!(service(&shop, "db").await.unwrap_err().message, "several brokers offer db; say a/db or b/db");
        assert_eq!(service(&shop, "b/db").await.unwrap().broker, "b");
    }
}
