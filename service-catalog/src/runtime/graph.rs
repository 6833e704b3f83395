//! Which object to look at again when another changes.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::Hash,
    marker::PhantomData,
    sync::{Arc, Mutex},
};

use broker_core::lock;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use tokio_util::sync::CancellationToken;

use super::summary::{Summary, hash};
use crate::api::{Family, Key, Kind};

#[derive(Default)]
pub(crate) struct Graph {
    inner: Mutex<Inner>,
    complete: CancellationToken,
}

#[derive(Default)]
struct Inner {
    nodes: HashMap<Arc<Key>, Summary>,
    needed_by: Index<Key>,
    claimed_by: Index<String>,
    queue: Option<UnboundedSender<Key>>,
    /// Brokers that were woken or went while this replica did not lead.
    waiting: HashSet<Key>,
}

/// From a hash of something to the objects whose summaries may name it. Sharing the keys keeps it small.
struct Index<T>(BTreeSet<(u64, Arc<Key>)>, PhantomData<T>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(BTreeSet::new(), PhantomData)
    }
}

impl<T: Hash> Index<T> {
    fn replace(&mut self, key: &Arc<Key>, old: &[T], new: &[T]) {
        old.iter().for_each(|named| _ = self.0.remove(&(hash(named), key.clone())));
        self.0.extend(new.iter().map(|named| (hash(named), key.clone())));
    }

    fn get(&self, named: &T) -> impl Iterator<Item = &Key> + use<'_, T> {
        let wanted = hash(named);
        let first = Arc::new(Key::any(Family::Broker, None));
        self.0.range((wanted, first)..).take_while(move |(found, _)| *found == wanted).map(|(_, key)| &**key)
    }
}

impl Inner {
    fn wake<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        let Some(queue) = &self.queue else { return };
        keys.into_iter().for_each(|key| drop(queue.unbounded_send(key.clone())));
    }
}

impl Graph {
    /// The objects to look at: all that are known, and from then on each that is woken.
    pub(crate) fn subscribe(&self) -> UnboundedReceiver<Key> {
        let ((sender, receiver), mut inner) = (unbounded(), lock(&self.inner));
        inner.queue = Some(sender);
        let waiting = std::mem::take(&mut inner.waiting);
        inner.wake(inner.nodes.keys().map(|key| &**key).chain(&waiting));
        receiver
    }

    pub(crate) fn wake(&self, key: &Key) {
        let mut inner = lock(&self.inner);
        if inner.queue.as_ref().is_none_or(UnboundedSender::is_closed) {
            inner.waiting.insert(key.clone());
        }
        inner.wake([key]);
    }

    /// Records a broker, an instance, a binding or a policy, or with `None` its end.
    pub(crate) fn update(&self, key: &Key, new: Option<Summary>) {
        let inner = &mut *lock(&self.inner);
        let nothing = Summary::default();
        let (shared, old) = inner.nodes.remove_entry(key).unzip();
        let shared = shared.unwrap_or_else(|| key.clone().into());
        let [before, after] = [&old, &new].map(|summary| summary.as_ref().unwrap_or(&nothing));
        inner.needed_by.replace(&shared, &before.needs, &after.needs);
        inner.claimed_by.replace(&shared, &before.ids, &after.ids);
        if new.is_none() && key.family == Family::Broker && inner.queue.as_ref().is_none_or(UnboundedSender::is_closed)
        {
            inner.waiting.insert(key.clone());
        }
        inner.nodes.extend(new.map(|new| (shared, new)));
        let old = old.as_ref();
        let new = inner.nodes.get(key);
        if old.map(|old| old.request) != new.map(|new| new.request) {
            inner.wake([key]);
            inner.wake(inner.needed_by.get(&key.beside(key.family, "")));
        }
        if old.map(|old| old.state) != new.map(|new| new.state) {
            inner.wake(inner.needed_by.get(key));
        }
        if let Some(old) =
            old.filter(|old| new.is_none_or(|new| old.holds.iter().any(|held| !new.holds.contains(held))))
        {
            inner.wake(old.holds.iter().filter(|held| inner.nodes.contains_key(*held)));
        }
    }

    /// Forgets the objects of a kind that a new list did not hold.
    pub(crate) fn retain(&self, kind: Kind, listed: &HashSet<Key>) {
        let is_gone = |key: &&Arc<Key>| key.kind() == kind && !listed.contains(&***key);
        let gone: Vec<_> = lock(&self.inner).nodes.keys().filter(is_gone).cloned().collect();
        gone.iter().for_each(|key| self.update(key, None));
    }

    /// Reports a change to an object of any other kind.
    pub(crate) fn touch(&self, key: &Key) {
        let inner = lock(&self.inner);
        inner.wake(inner.needed_by.get(key).chain(inner.needed_by.get(&key.beside(key.family, ""))));
    }

    /// Reports that changes to a kind may have been missed.
    pub(crate) fn touch_all(&self, kind: Kind) {
        let inner = lock(&self.inner);
        let needing = inner.nodes.iter().filter(|(_, node)| node.needs.iter().any(|need| need.kind() == kind));
        inner.wake(needing.map(|(key, _)| &**key));
    }

    pub(crate) fn mark_complete(&self) {
        self.complete.cancel();
    }

    /// Waits until every kind has been listed once.
    pub(crate) async fn complete(&self) {
        self.complete.cancelled().await;
    }

    /// The other objects of the same family that were last seen to have or ask for this OSB id.
    pub(crate) fn claimants(&self, id: &str, asker: &Key) -> Vec<Key> {
        let id = id.to_lowercase();
        let inner = lock(&self.inner);
        let others = inner.claimed_by.get(&id).filter(|key| key.family == asker.family && *key != asker);
        others.filter(|key| inner.nodes.get(*key).is_some_and(|node| node.ids.contains(&id))).cloned().collect()
    }
}
