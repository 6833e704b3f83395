//! `chandler unbind` and `chandler deprovision`.

use client_osb::shop::{Error, Item, Kind, Name, Order, Shop};

use crate::{
    arguments::{Deleting, Deprovision, Unbind, Waiting},
    changes::carry_out,
    lookup,
    output::say,
    prompts,
};

/// What can still be abandoned after a look-up failed because the broker does not answer.
fn out_of_reach(shop: &dyn Shop, name: &Name, error: Error, deleting: &Deleting) -> Result<Item, Error> {
    let is_hopeless = error.kind == Kind::Unavailable && deleting.abandon().is_some();
    let remembered = shop.remembered(&name.instance).into_iter().find(|item| item.name.binding == name.binding);
    remembered.filter(|_| is_hopeless).ok_or(error)
}

fn unless_missing(found: Result<Item, Error>, deleting: &Deleting) -> Result<Option<Item>, Error> {
    match found {
        Err(error) if error.kind == Kind::NotFound && deleting.ignore_not_found => Ok(None),
        found => found.map(Some),
    }
}

async fn delete(shop: &dyn Shop, item: &Item, deleting: &Deleting, waiting: &Waiting) -> Result<(), Error> {
    let abandon = deleting.abandon();
    let placed = carry_out(shop, item, Order::Delete { abandon }, waiting).await?;
    say(placed.outcome(if abandon.is_some() { "abandoned" } else { "deleted" }))
}

pub(crate) async fn unbind(shop: &dyn Shop, Unbind { name, deleting, .. }: Unbind) -> Result<(), Error> {
    let found = lookup::binding(shop, &name).await.or_else(|error| out_of_reach(shop, &name.name(), error, &deleting));
    let Some(binding) = unless_missing(found, &deleting)? else { return Ok(()) };
    shop.check_deletion(&binding, deleting.abandon()).await?;
    let verb = if deleting.abandon().is_some() { "Abandon" } else { "Revoke" };
    prompts::confirm(&format!("{verb} {} of instance {}?", binding.name, binding.name.instance), deleting.yes)?;
    delete(shop, &binding, &deleting, &deleting.waiting).await
}

async fn instance_with_bindings(
    shop: &dyn Shop,
    name: &str,
    deleting: &Deleting,
) -> Result<Option<(Item, Vec<Item>)>, Error> {
    match unless_missing(lookup::instance(shop, name).await, deleting) {
        Ok(None) => Ok(None),
        Ok(Some(instance)) => Ok(Some((instance, shop.bindings(Some(name), false).await?))),
        Err(error) => {
            let instance = out_of_reach(shop, &Name::new(name, None), error, deleting)?;
            Ok(Some((instance, shop.remembered(name).into_iter().filter(|it| it.name.binding.is_some()).collect())))
        }
    }
}

pub(crate) async fn deprovision(
    shop: &dyn Shop,
    Deprovision { instance, unbind, deleting, .. }: Deprovision,
) -> Result<(), Error> {
    let Some((instance, bindings)) = instance_with_bindings(shop, &instance, &deleting).await? else { return Ok(()) };
    let names = bindings.iter().map(|binding| binding.name.own()).collect::<Vec<_>>().join(", ");
    if !unbind && !bindings.is_empty() {
        let advice = "unbind them, or give --unbind";
        return Err(Kind::Failed.because(format!("{} still has bindings: {names}; {advice}", instance.name)));
    }
    for item in bindings.iter().chain([&instance]) {
        shop.check_deletion(item, deleting.abandon()).await?;
    }
    let place = instance.name.namespace.iter().map(|name| format!(" in namespace {name}")).collect::<String>();
    let subject = format!("{} of {}{place}", instance.name, instance.service);
    let also = |verb| if bindings.is_empty() { String::new() } else { format!(", and {verb} {names}") };
    let question = match deleting.abandon() {
        Some(_) => format!("Abandon {subject}{}?", also("abandon")),
        None => format!("Delete {subject} with its data{}?", also("revoke")),
    };
    prompts::confirm(&question, deleting.yes)?;
    for binding in &bindings {
        delete(shop, binding, &deleting, &Waiting { no_wait: false, ..deleting.waiting }).await?;
    }
    delete(shop, &instance, &deleting, &deleting.waiting).await
}
