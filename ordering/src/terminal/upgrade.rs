//! `chandler upgrade`: a preview, then batches, until the first failure.

use std::time::Duration;

use futures::future::join_all;
use indicatif::MultiProgress;

use super::{
    arguments::{Changes, Upgrade},
    output::{note, say, table},
    prompts,
    spinner::wait,
};
use crate::{
    form::Form,
    lookup,
    shop::{Effect, Error, Health, Item, Kind, Order, Parameters, Shop},
};

async fn candidates(shop: &dyn Shop, arguments: &Upgrade) -> Result<Vec<Item>, Error> {
    let mut all = if arguments.all { shop.instances(arguments.all_namespaces).await? } else { Vec::new() };
    for name in &arguments.instances {
        all.push(lookup::instance(shop, name).await?);
    }
    if let Some(name) = &arguments.service {
        let service = lookup::service(shop, name).await?;
        all.retain(|instance| instance.is_of(&service));
    }
    all.retain(|instance| instance.upgrade.is_some());
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all.dedup_by(|a, b| a.name == b.name);
    // One that is named is upgraded whatever its state, since the new version may be its cure.
    let is_unfit =
        |it: &mut Item| arguments.all && (!it.is_provisioned || it.is_deleted || it.health == Health::Working);
    for skipped in all.extract_if(.., is_unfit) {
        note(format!("Leaving out {}, which is {}.", skipped.name, skipped.status.to_lowercase()));
    }
    Ok(all)
}

/// They are read once, since they may come from standard input, and so must suit every instance alike.
async fn parameters(shop: &dyn Shop, all: &[Item], changes: &Changes) -> Result<Parameters, Error> {
    let Some(first) = all.first().filter(|_| !changes.is_empty()) else { return Ok(Parameters::default()) };
    if all.iter().any(|other| (&other.service_id, &other.plan_id) != (&first.service_id, &first.plan_id)) {
        return Err(Kind::Invalid.because("parameters can be given only for instances of one plan; name those"));
    }
    let plan = lookup::own_plan(lookup::service_of(shop, first).await?.as_ref(), first);
    // A new version may need a first value for a parameter that is fixed afterwards.
    let schema = if plan.create_schema.is_null() { &plan.update_schema } else { &plan.create_schema };
    Form { schema, metadata: &plan.metadata }.changes(changes)
}

async fn upgrade(
    shop: &dyn Shop,
    instance: &Item,
    parameters: Parameters,
    timeout: Duration,
    board: &MultiProgress,
) -> Result<(), Error> {
    let name = &instance.name;
    let version = instance.upgrade.as_deref().unwrap_or_default();
    let ticket = shop.place(instance, Order::Upgrade { version, parameters }).await?;
    let ending = wait(shop, &ticket, timeout, board).await?;
    let outcome = match shop.find(name).await?.map(|now| (now.version, now.is_provisioned)) {
        Some((Some(running), _)) if running == version => match ending.effect {
            Effect::NothingRan => format!("{name} moved to {version}, and nothing was run"),
            _ if instance.is_deleted || !instance.is_provisioned => format!("{name} moved to {version}"),
            _ => format!("{name} upgraded to {version}"),
        },
        // A catalog goes on at once with the deletion that was waiting for this version.
        None => format!("{name} deleted"),
        Some((None, false)) => format!("what the failed provision of {name} left is deleted"),
        _ => return Err(Kind::Failed.because(format!("{name} was not upgraded; its plan no longer offers {version}"))),
    };
    board.suspend(|| {
        if !ending.message.is_empty() {
            note(&ending.message);
        }
        say(outcome)
    })
}

pub(crate) async fn run(shop: &dyn Shop, arguments: Upgrade) -> Result<(), Error> {
    let all = candidates(shop, &arguments).await?;
    let Some((first, others)) = all.split_at_checked(1) else {
        let unused = Kind::Failed.because("there is nothing to upgrade; give the parameters to `chandler update`");
        return if arguments.changes.is_empty() { say("nothing to upgrade") } else { Err(unused) };
    };
    let parameters = parameters(shop, &all, &arguments.changes).await?;
    let row = |it: &Item| {
        let [namespace, from, to] =
            [&it.name.namespace, &it.version, &it.upgrade].map(|text| text.clone().unwrap_or_default());
        [namespace, it.name.instance.clone(), it.service.clone(), it.plan.clone(), from, to]
    };
    say(table(["NAMESPACE", "NAME", "SERVICE", "PLAN", "FROM", "TO"], all.iter().map(row)))?;
    if arguments.dry_run {
        return Ok(());
    }
    prompts::confirm(&format!("Upgrade these {}?", all.len()), arguments.yes || !arguments.all)?;
    let board = MultiProgress::new();
    let mut begun = 0;
    for batch in [first].into_iter().chain(others.chunks(arguments.batch_size.get())) {
        let one = |instance| upgrade(shop, instance, parameters.clone(), *arguments.timeout, &board);
        let results = join_all(batch.iter().map(one)).await;
        begun += batch.len();
        let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        if let Some(kind) = failures.first().map(|failure| failure.kind) {
            let causes: String = failures.iter().map(|failure| format!("{failure}\n")).collect();
            let counts = format!(
                "{} upgraded, {} failed, {} not begun",
                begun - failures.len(),
                failures.len(),
                all.len() - begun
            );
            return Err(kind.because(format!("{causes}Stopped: {counts}.")));
        }
    }
    Ok(())
}
