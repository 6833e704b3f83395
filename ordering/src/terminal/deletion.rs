//! `chandler unbind` and `chandler deprovision`.

use super::{
    arguments::{Deleting, Deprovision, Unbind, Waiting},
    changes::carry_out,
    output::say,
    prompts,
};
use crate::{
    lookup,
    shop::{Error, Item, Kind, Name, Order, Shop},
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
    let found = lookup::binding(shop, &name.instance, name.binding.as_deref())
        .await
        .or_else(|error| out_of_reach(shop, &name.name(), error, &deleting));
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

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{
        Command,
        shop::mock::{MockShop, item},
    };

    #[derive(Parser)]
    struct Line {
        #[command(subcommand)]
        command: Command,
    }

    async fn deprovision_with_a_binding(mut shop: MockShop) -> Error {
        shop.expect_on_find().returning(|_| Ok(Some(item("db", None))));
        shop.expect_on_bindings().returning(|| Ok(vec![item("db", Some("app"))]));
        let line = Line::parse_from(["chandler", "deprovision", "db", "--unbind", "--yes"]);
        line.command.run(&shop).await.unwrap_err()
    }

    #[tokio::test]
    async fn no_binding_is_revoked_for_an_instance_that_may_not_be_deleted() {
        let mut shop = MockShop::new();
        shop.expect_on_check_deletion().returning(|name| match name.binding {
            Some(_) => Ok(()),
            None => Err(Kind::Forbidden.because("it is protected")),
        });
        shop.expect_on_place().never();

        assert_eq!(deprovision_with_a_binding(shop).await.kind, Kind::Forbidden);
    }

    #[tokio::test]
    async fn an_instance_stays_if_its_binding_cannot_be_revoked() {
        let mut shop = MockShop::new();
        shop.expect_on_check_deletion().returning(|_| Ok(()));
        let unbind = shop.expect_on_place().withf(|name| name.binding.is_some());
        unbind.once().returning(|_| Err(Kind::Unavailable.because("down")));

        assert_eq!(deprovision_with_a_binding(shop).await.kind, Kind::Unavailable);
    }
}
