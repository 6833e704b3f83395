//! Removing entries that left a catalog, and whole brokers, once nothing uses them.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::{BrokerWork, mirror};
use crate::{
    api::{Binding, Family, Instance, Key, Reason},
    order::{DeletionMode, deletion_mode},
    runtime::{Action, Context, Objects, Outcome, blocked, copies, listed},
};

const DELETES_AT_ONCE: usize = 8;

/// The instances that could use the broker.
async fn instances(work: &BrokerWork<'_>) -> Outcome<Vec<Instance>> {
    let mut instances = work.objects().list(Family::Instance.namespaced(), work.namespace(), &[]).await?;
    if work.namespace().is_none() {
        instances.extend(work.objects().list(Family::Instance.cluster_wide(), None, &[]).await?);
    }
    Ok(instances)
}

/// The plans and then the classes.
async fn entries(objects: &Objects, broker: &Key, with_users_own: bool) -> Outcome<Vec<mirror::Stored>> {
    let mut entries = mirror::stored(objects, broker, Family::Plan).await?;
    entries.extend(mirror::stored(objects, broker, Family::Class).await?);
    Ok(entries.into_iter().filter(|(_, is_listed)| *is_listed || with_users_own).map(|(entry, _)| entry).collect())
}

async fn delete_all(objects: &Objects, entries: &[mirror::Stored]) -> Outcome {
    let deletes = stream::iter(entries).map(|entry| objects.delete(&entry.key, None));
    Ok(deletes.buffer_unordered(DELETES_AT_ONCE).try_collect().await?)
}

pub(super) async fn prune(work: &mut BrokerWork<'_>) -> Outcome {
    let mut used: HashSet<Key> = instances(work).await?.iter().flat_map(Instance::plans_at_broker).collect();
    let mut entries = entries(work.objects(), &work.key(), true).await?;
    let classes = entries.iter().filter(|entry| used.contains(&entry.key));
    used.extend(classes.map(|plan| plan.key.beside(Family::Class, &plan.class)).collect::<Vec<_>>());
    entries.retain(|entry| entry.is_removed);
    let (kept, unused): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| used.contains(&entry.key));
    delete_all(work.objects(), &unused).await?;
    work.status.removed_entries = kept.len();
    Ok(())
}

pub(super) async fn delete_broker(work: &mut BrokerWork<'_>) -> Outcome<Action> {
    let mode = deletion_mode(work, None).await?;
    let entries = entries(work.objects(), &work.key(), true).await?;
    if mode == DeletionMode::Orderly {
        let users = users(work, &entries).await?;
        if !users.is_empty() {
            return Err(blocked(
                Reason::BrokerInUse,
                format!("the broker will be deleted when these are: {}", listed(&users)),
            ));
        }
    }
    if mode == DeletionMode::Abandoned {
        work.tell_abandoned("Its instances were not waited for.");
    }
    work.give_up_turn();
    delete_all(work.objects(), &entries).await?;
    copies::discard_logins(work.context, &work.key()).await?;
    let reason = if work.namespace().is_some() {
        Reason::DeletedSuccessfully
    } else {
        Reason::DeletedClusterServiceBrokerSuccessfully
    };
    work.tell(false, reason, "The broker was deleted successfully.");
    work.release().await
}

/// Removes what a broker left whose finalizer was taken away.
pub(crate) async fn clear_up(context: &Context, broker: &Key) -> Outcome<Action> {
    context.connections.forget(broker);
    context.take_relist_request(broker);
    delete_all(&context.objects, &entries(&context.objects, broker, false).await?).await?;
    copies::discard_logins(context, broker).await?;
    Ok(Action::Done)
}

/// The instances that the broker has, or else the bindings that outlived theirs.
async fn users(work: &BrokerWork<'_>, entries: &[mirror::Stored]) -> Outcome<Vec<Key>> {
    let broker = work.key();
    let entries = entries.iter().map(|entry| &entry.key).collect::<HashSet<_>>();
    let uses_it = |instance: &&Instance| match &instance.status.service {
        Some(service) => !instance.plans_at_broker().is_empty() && service.broker_key(instance.namespace()) == broker,
        None => instance.plans_at_broker().iter().any(|plan| entries.contains(plan)),
    };
    let users: Vec<_> = instances(work).await?.iter().filter(uses_it).map(Instance::key).collect();
    if !users.is_empty() {
        return Ok(users);
    }
    let bindings: Vec<Binding> = work.objects().list(Family::Binding.namespaced(), work.namespace(), &[]).await?;
    let uses_it = |binding: &&Binding| {
        binding.exists_at_broker()
            && binding.status.service.iter().any(|it| it.broker_key(binding.namespace()) == broker)
    };
    Ok(bindings.iter().filter(uses_it).map(Binding::key).collect())
}
