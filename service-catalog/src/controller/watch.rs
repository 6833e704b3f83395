//! Watches, which feed the graph. Of Secrets only metadata is ever listed, and nothing of it is kept.

use std::{collections::HashSet, fmt::Debug, pin::pin};

use futures::{StreamExt, future::join_all};
use kube::{
    Api, Resource, ResourceExt,
    api::{DynamicObject, PartialObjectMeta},
    core::ApiResource,
    runtime::{WatchStreamExt, watcher, watcher::Event},
};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::{
    api::{Binding, Broker, Family, Instance, Key, Kind, Policy, options},
    runtime::{Context, Summary},
};

const PAGE_SIZE: u32 = 100;

/// Never ends.
pub(crate) async fn run(context: &Context) {
    let kinds = Kind::DEFINED.into_iter().chain([Family::Secret.namespaced(), Family::Namespace.cluster_wide()]);
    let (followed, noticed): (Vec<_>, Vec<_>) = kinds
        .partition(|kind| matches!(kind.family, Family::Broker | Family::Instance | Family::Binding | Family::Policy));
    let listed = Semaphore::new(0);
    tokio::join!(
        join_all(followed.iter().map(|kind| follow(context, *kind, &listed))),
        join_all(noticed.iter().map(|kind| notice(context, *kind, &listed))),
        async {
            drop(listed.acquire_many((followed.len() + noticed.len()) as u32).await);
            context.graph.mark_complete();
        },
    );
}

/// Hands each event to `handle`, and adds one permit to `listed` after the first whole list.
async fn watch<K>(context: &Context, kind: Kind, listed: &Semaphore, mut handle: impl FnMut(Event<K>))
where
    K: Resource<DynamicType = ApiResource> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api = Api::<K>::all_with(context.objects.cluster.watch_client(), &kind.resource());
    let mut events = pin!(watcher(api, watcher::Config::default().page_size(PAGE_SIZE)).default_backoff());
    let mut first_list = Some(listed);
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => {
                let is_whole = matches!(event, Event::InitDone);
                handle(event);
                first_list.take_if(|_| is_whole).inspect(|listed| listed.add_permits(1));
            }
            Err(error) => tracing::warn!(kind = kind.name(), %error, "a watch failed and will be tried again"),
        }
    }
}

fn key_of(kind: Kind, object: &impl Resource) -> Key {
    Key::new(kind.family, object.meta().namespace.as_deref(), &object.name_any())
}

async fn follow(context: &Context, kind: Kind, listed: &Semaphore) {
    let graph = &context.graph;
    let mut seen = HashSet::new();
    let record = |object: DynamicObject| {
        let key = key_of(kind, &object);
        graph.update(&key, Some(summarise(kind, object).unwrap_or_default()));
        key
    };
    watch(context, kind, listed, |event| match event {
        Event::Init => seen.clear(),
        Event::InitApply(object) => drop(seen.insert(record(object))),
        Event::InitDone => graph.retain(kind, &std::mem::take(&mut seen)),
        Event::Apply(object) => drop(record(object)),
        Event::Delete(object) => graph.update(&key_of(kind, &object), None),
    })
    .await;
}

/// An object that cannot be read must not stop the watch of all others. Its reconcile reports it.
fn summarise(kind: Kind, object: DynamicObject) -> serde_json::Result<Summary> {
    let object = serde_json::to_value(object)?;
    Ok(match kind.family {
        Family::Broker => (&format_json::read::<Broker>(&object)?).into(),
        Family::Instance => (&format_json::read::<Instance>(&object)?).into(),
        Family::Policy => (&format_json::read::<Policy>(&object)?).into(),
        _ => (&format_json::read::<Binding>(&object)?).into(),
    })
}

async fn notice(context: &Context, kind: Kind, listed: &Semaphore) {
    let lister = |object: &PartialObjectMeta<DynamicObject>| {
        let name = object.annotations().get(options::LISTED_BY);
        let name = name.filter(|_| matches!(kind.family, Family::Class | Family::Plan))?;
        Some(key_of(kind, object).beside(Family::Broker, name))
    };
    let mut listers = HashSet::new();
    watch(context, kind, listed, |event: Event<PartialObjectMeta<DynamicObject>>| match event {
        Event::Init => {}
        Event::InitApply(object) => listers.extend(lister(&object)),
        Event::InitDone => {
            context.graph.touch_all(kind);
            // One of them may have gone while no controller ran.
            listers.drain().for_each(|broker| context.graph.wake(&broker));
        }
        Event::Apply(object) => context.graph.touch(&key_of(kind, &object)),
        Event::Delete(object) => {
            context.graph.touch(&key_of(kind, &object));
            let was_listed = object.annotations().get(options::DIGEST).is_some_and(|digest| digest != options::REMOVED);
            if let Some(broker) = lister(&object).filter(|_| was_listed) {
                context.ask_for_relist(&broker);
            }
        }
    })
    .await;
}
