//! `chandler marketplace` and `chandler get`.

use serde::Serialize;
use serde_json::json;

use super::{
    arguments::{Get, Listing, Marketplace},
    output::{Output, age, note, print_credentials, say, shortened, table},
};
use crate::{
    lookup,
    shop::{Error, Item, Plan, Service, Shop},
};

const DESCRIPTION_WIDTH: usize = 60;

fn print<T: Serialize>(
    all: &[T],
    what: &str,
    name: fn(&T) -> &str,
    output: Option<Output>,
    text: fn(&[T]) -> String,
) -> Result<(), Error> {
    match output {
        Some(output) => output.print(&json!({"items": all}), all.iter().map(name)),
        None if all.is_empty() => {
            note(format!("No {what} found."));
            Ok(())
        }
        None => say(text(all)),
    }
}

fn service_table(all: &[Service]) -> String {
    let has_several_brokers = all.iter().any(|service| service.broker != all[0].broker);
    let row = |service: &Service| {
        let plans = service.plans.iter().map(|plan| &*plan.name).collect::<Vec<_>>().join(", ");
        let broker = if has_several_brokers { service.broker.clone() } else { String::new() };
        [
            service.name.clone(),
            broker,
            shortened(&plans, DESCRIPTION_WIDTH / 2),
            shortened(&service.description, DESCRIPTION_WIDTH),
        ]
    };
    table(["SERVICE", "BROKER", "PLANS", "DESCRIPTION"], all.iter().map(row))
}

fn plan_table(all: &[Plan]) -> String {
    let row = |plan: &Plan| {
        let [free, bindable] = [plan.free, plan.bindable].map(|is| if is { "yes" } else { "no" }.to_owned());
        [
            plan.name.clone(),
            free,
            bindable,
            plan.version.clone().unwrap_or_default(),
            shortened(&plan.description, DESCRIPTION_WIDTH),
        ]
    };
    table(["PLAN", "FREE", "BINDABLE", "VERSION", "DESCRIPTION"], all.iter().map(row))
}

/// The namespace is worth a column only if the items differ in it.
fn namespace_among(all: &[Item]) -> impl Fn(&Item) -> String {
    let differ = all.iter().any(|item| item.name.namespace != all[0].name.namespace);
    move |item| item.name.namespace.clone().filter(|_| differ).unwrap_or_default()
}

fn instance_table(all: &[Item]) -> String {
    let namespace = namespace_among(all);
    let row = |it: &Item| {
        let upgrade = it.upgrade.clone().unwrap_or_default();
        [
            namespace(it),
            it.name.own().to_owned(),
            it.service.clone(),
            it.plan.clone(),
            it.status.clone(),
            upgrade,
            age(it.created_at),
        ]
    };
    table(["NAMESPACE", "NAME", "SERVICE", "PLAN", "STATUS", "UPGRADE", "AGE"], all.iter().map(row))
}

pub(crate) fn binding_table(all: &[Item]) -> String {
    let namespace = namespace_among(all);
    let row = |it: &Item| {
        let expiry = it.expires_at.map(|time| format!("{time:.0}")).unwrap_or_default();
        let name = it.name.own().to_owned();
        let secret = it.secret.clone().unwrap_or_default();
        [namespace(it), name, it.name.instance.clone(), it.status.clone(), secret, expiry, age(it.created_at)]
    };
    table(["NAMESPACE", "NAME", "INSTANCE", "STATUS", "SECRET", "EXPIRES", "AGE"], all.iter().map(row))
}

async fn services(shop: &dyn Shop, words: &[String], output: Option<Output>) -> Result<(), Error> {
    let mut all = shop.services(None).await?;
    all.retain(|service| {
        let text = format!("{} {} {}", service.name, service.description, service.tags.join(" ")).to_lowercase();
        words.iter().all(|word| text.contains(&word.to_lowercase()))
    });
    all.sort_by(|a, b| a.name.cmp(&b.name));
    print(&all, "services", |service| &service.name, output, service_table)
}

pub(crate) async fn marketplace(
    shop: &dyn Shop,
    Marketplace { words, refresh, printing, .. }: Marketplace,
) -> Result<(), Error> {
    if refresh {
        shop.refresh().await?;
    }
    services(shop, &words, printing.output).await
}

pub(crate) async fn get(shop: &dyn Shop, Get { what, all_namespaces, printing, .. }: Get) -> Result<(), Error> {
    let output = printing.output;
    let items = |mut all: Vec<Item>, what, text| {
        all.sort_by(|a, b| a.name.cmp(&b.name));
        print(&all, what, |item| item.name.own(), output, text)
    };
    match what {
        Listing::Instances { instance: Some(name) } => match (lookup::instance(shop, &name).await?, output) {
            (instance, Some(output)) => output.print(&instance, [&*name]),
            (instance, None) => say(instance_table(&[instance])),
        },
        Listing::Instances { instance: None } => {
            items(shop.instances(all_namespaces).await?, "instances", instance_table)
        }
        Listing::Bindings { instance } => {
            items(shop.bindings(instance.as_deref(), all_namespaces).await?, "bindings", binding_table)
        }
        Listing::Services => services(shop, &[], output).await,
        Listing::Plans { service } => {
            print(&lookup::service(shop, &service).await?.plans, "plans", |plan| &plan.name, output, plan_table)
        }
        Listing::Credentials(name) => print_credentials(
            &shop.credentials(&lookup::binding(shop, &name.instance, name.binding.as_deref()).await?).await?,
            output,
        ),
    }
}
