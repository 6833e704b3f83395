//! One watch of all this broker's pods, shared by its runs.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex},
};

use broker_core::lock;
use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    condition::{self, Condition},
    seen::SeenPod,
};
use crate::Site;

/// By namespace and name. `None` tells a run to read its pod itself.
type Subscribers = Arc<Mutex<HashMap<(String, String), watch::Sender<Option<Arc<SeenPod>>>>>>;

pub(super) struct PodWatch {
    subscribers: Subscribers,
    _task: AbortOnDropHandle<()>,
}

/// The changes of one pod.
pub(super) struct Updates {
    subscribers: Subscribers,
    key: (String, String),
    latest: watch::Receiver<Option<Arc<SeenPod>>>,
}

impl PodWatch {
    pub(super) fn start(site: &Site) -> Self {
        let subscribers = Subscribers::default();
        let config = watcher::Config::default().labels(&site.selector());
        let task = tokio::spawn(distribute(Api::all(site.cluster.watch_client()), config, subscribers.clone()));
        Self { subscribers, _task: AbortOnDropHandle::new(task) }
    }

    pub(super) fn subscribe(&self, namespace: &str, name: &str) -> Updates {
        let key = (namespace.to_owned(), name.to_owned());
        let latest = lock(&self.subscribers).entry(key.clone()).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Updates { subscribers: self.subscribers.clone(), key, latest }
    }
}

impl Updates {
    /// The pod's next state, or `None` if the watch does not know it.
    pub(super) async fn next(&mut self) -> Option<Arc<SeenPod>> {
        self.latest.changed().await.ok()?;
        self.latest.borrow_and_update().clone()
    }
}

impl Drop for Updates {
    fn drop(&mut self) {
        let mut subscribers = lock(&self.subscribers);
        if subscribers.get(&self.key).is_some_and(|sender| sender.receiver_count() == 1) {
            subscribers.remove(&self.key);
        }
    }
}

/// A watch that closes or fails says nothing about any pod. It is opened again.
async fn distribute(pods: Api<SeenPod>, config: watcher::Config, subscribers: Subscribers) {
    let mut events = pin!(watcher(pods, config).default_backoff());
    while let Some(event) = events.next().await {
        let (pod, is_known) = match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => (pod, true),
            Ok(watcher::Event::Delete(pod)) => {
                let has_ended = matches!(condition::of(&pod), Condition::Ended { .. });
                (pod, has_ended)
            }
            Ok(_) => continue,
            Err(error) => {
                tracing::debug!(%error, "the watch of bundle pods failed");
                continue;
            }
        };
        if let Some(subscriber) = lock(&subscribers).get(&(pod.namespace().unwrap_or_default(), pod.name_any())) {
            subscriber.send_replace(is_known.then(|| Arc::new(pod)));
        }
    }
}
