//! One reconcile of one object: its status writes, conditions and events.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use broker_core::{Redactor, ids};
use client_kubernetes::Step;
use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::sync::SemaphorePermit;

use super::{Action, Context, MANAGER, Objects, Outcome, ReconcileError, UnmetCondition};
use crate::api::{FINALIZER, Key, Object, Reason, Spec, options};

const MAX_MESSAGE_BYTES: usize = 1000;
pub(crate) const ABANDONED_BINDINGS: &str = "abandonedBindings";
/// Admission and bindings write these fields while a reconcile may be running.
const WRITTEN_BY_OTHERS: [&str; 2] = ["deletedBy", ABANDONED_BINDINGS];

pub(crate) struct Work<'a, S: Default, D: Default> {
    pub(crate) context: &'a Context,
    /// Knows the secrets that this reconcile has read.
    pub(crate) redactor: Redactor,
    object: Object<S, D>,
    stored_status: Option<Map<String, Value>>,
    turn: Option<SemaphorePermit<'a>>,
    events: Vec<(bool, Reason, String)>,
    started: Timestamp,
    alarm: Option<Timestamp>,
    is_released: bool,
}

pub(crate) struct Finished {
    pub(crate) outcome: Outcome<Action>,
    /// The longest that the next reconcile may wait.
    pub(crate) alarm: Option<Duration>,
    pub(crate) is_gone: bool,
    /// Whether it got as far as a broker.
    pub(crate) has_called: bool,
}

impl<'a, S: Spec + Default + DeserializeOwned, D: Default + Serialize + DeserializeOwned> Work<'a, S, D> {
    pub(crate) async fn run(
        context: &'a Context,
        key: &Key,
        turn: Option<SemaphorePermit<'a>>,
        reconcile: impl AsyncFnOnce(&mut Self) -> Outcome<Action>,
    ) -> Finished {
        let mut work = match Self::load(context, key, turn).await {
            Ok(Some(work)) => work,
            Ok(None) => return Finished { outcome: Ok(Action::Done), alarm: None, is_gone: true, has_called: false },
            Err(error) => return Finished { outcome: Err(error), alarm: None, is_gone: false, has_called: false },
        };
        let mut outcome = reconcile(&mut work).await;
        if let Err(ReconcileError::Blocked(problem)) = &outcome {
            work.show(problem);
        }
        if !work.is_released && !matches!(outcome, Err(ReconcileError::Cluster(_))) {
            outcome = work.save().await.and(outcome);
        }
        let alarm = work.alarm.map(|alarm| alarm.duration_since(Timestamp::now()).try_into().unwrap_or_default());
        Finished { outcome, alarm, is_gone: false, has_called: work.turn.is_none() }
    }

    async fn load(context: &'a Context, key: &Key, turn: Option<SemaphorePermit<'a>>) -> Outcome<Option<Self>> {
        let Some::<Value>(stored) = context.objects.get(key).await? else { return Ok(None) };
        let stored_status = stored["status"].as_object().cloned();
        let mut object: Object<S, D> =
            format_json::read(&stored).map_err(kube::Error::SerdeError).step(format_args!("reading {key}"))?;
        object.metadata.managed_fields = None;
        // Someone took the finalizer away, and only another one keeps the object.
        if object.is_deleted() && !object.has_finalizer() {
            return Ok(None);
        }
        let ((redactor, events, alarm), started) = (Default::default(), Timestamp::now());
        let mut work =
            Self { context, redactor, object, stored_status, turn, events, started, alarm, is_released: false };
        if work.is_flagged(options::RELEASED) {
            work.restore_finalizer().await?;
        }
        Ok(Some(work))
    }
}

impl<'a, S: Spec + Default, D: Default + Serialize> Work<'a, S, D> {
    pub(crate) fn objects(&self) -> &'a Objects {
        &self.context.objects
    }

    /// Lets another reconcile start, since this one is about to wait for a broker.
    pub(crate) fn give_up_turn(&mut self) {
        self.turn = None;
    }

    /// Asks for a reconcile no later than `time`, unless this one started after it.
    pub(crate) fn wake_at(&mut self, time: Timestamp) {
        if time > self.started {
            self.alarm = Some(self.alarm.map_or(time, |alarm| alarm.min(time)));
        }
    }

    /// Sets a condition that is worth no event.
    pub(crate) fn note(&mut self, condition: &str, holds: bool, reason: Reason, message: &str) {
        self.status.set(condition, Some(holds), reason, &shorten(message));
    }

    /// Sets a condition to true, with an event if that is news.
    pub(crate) fn achieve(&mut self, condition: &str, reason: Reason, message: &str) {
        if self.status.set(condition, Some(true), reason, &shorten(message)) {
            self.tell(false, reason, message);
        }
    }

    /// Sets a condition to false or unknown, with a warning if that is news.
    pub(crate) fn show(&mut self, problem: &UnmetCondition) {
        let holds = (!problem.is_unknown).then_some(false);
        if self.status.set(problem.condition, holds, problem.reason, &shorten(&problem.message)) {
            self.tell(true, problem.reason, &problem.message);
        }
    }

    /// Queues an event, which is sent after the next write of the status.
    pub(crate) fn tell(&mut self, is_warning: bool, reason: Reason, message: &str) {
        self.events.push((is_warning, reason, shorten(message)));
    }

    /// Writes the status, provided that nobody has changed the object. This comes before each call that has an effect.
    pub(crate) async fn claim(&mut self) -> Outcome {
        let version = self.metadata.resource_version.clone();
        self.write(vec![json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})]).await
    }

    /// Writes what changed in the status. What a broker has answered must not be lost to a conflict.
    pub(crate) async fn save(&mut self) -> Outcome {
        self.write(Vec::new()).await
    }

    async fn write(&mut self, mut patch: Vec<Value>) -> Outcome {
        let Ok(Value::Object(status)) = serde_json::to_value(&self.status) else { return Ok(()) };
        let path = |name: &str| format!("/status/{}", name.replace('~', "~0").replace('/', "~1"));
        match &self.stored_status {
            None => patch.push(json!({"op": "add", "path": "/status", "value": status})),
            Some(stored) => {
                let changed = status.iter().filter(|(name, value)| stored.get(*name) != Some(value));
                patch.extend(changed.map(|(name, value)| json!({"op": "add", "path": path(name), "value": value})));
                let dropped = stored
                    .keys()
                    .filter(|name| !status.contains_key(*name) && !WRITTEN_BY_OTHERS.contains(&name.as_str()));
                patch.extend(dropped.map(|name| json!({"op": "remove", "path": path(name)})));
            }
        }
        if !patch.is_empty() {
            self.patch("/status", patch).await?;
            self.stored_status = Some(status);
        }
        for (is_warning, reason, message) in std::mem::take(&mut self.events) {
            event(self.objects(), &self.key(), self.uid(), is_warning, reason, &message).await;
        }
        Ok(())
    }

    async fn patch(&mut self, part: &str, mut patch: Vec<Value>) -> Outcome {
        patch.insert(0, json!({"op": "test", "path": "/metadata/uid", "value": self.uid()}));
        let stored = self.objects().patch(&self.key(), part, &patch.into()).await?;
        self.metadata.resource_version = stored.resource_version;
        Ok(())
    }

    /// Sets `labels` or `annotations`, where they differ.
    pub(crate) async fn mark(&mut self, field: &str, entries: Vec<(String, String)>) -> Outcome {
        let metadata = &mut self.object.metadata;
        let known = if field == "labels" { &mut metadata.labels } else { &mut metadata.annotations };
        let is_new = |(name, value): &(String, String)| {
            known.get_or_insert_default().insert(name.clone(), value.clone()).as_ref() != Some(value)
        };
        let changed: Map<_, _> = entries.into_iter().filter(is_new).map(|(name, value)| (name, value.into())).collect();
        if !changed.is_empty() {
            let patch = json!({"metadata": {"uid": self.uid(), field: changed}});
            self.metadata.resource_version = self.objects().patch(&self.key(), "", &patch).await?.resource_version;
        }
        Ok(())
    }

    /// Adds the finalizer again, which `kubectl replace` or an uninstall drops.
    pub(crate) async fn restore_finalizer(&mut self) -> Outcome {
        if self.has_finalizer() {
            return Ok(());
        }
        self.metadata.finalizers.get_or_insert_default().push(FINALIZER.to_owned());
        let version = &self.metadata.resource_version;
        let finalizers = &self.metadata.finalizers;
        let annotations = json!({options::RELEASED: null});
        let patch =
            json!({"metadata": {"resourceVersion": version, "finalizers": finalizers, "annotations": annotations}});
        self.metadata.resource_version = self.objects().patch(&self.key(), "", &patch).await?.resource_version;
        Ok(())
    }

    /// Removes the finalizer, and no other.
    pub(crate) async fn release(&mut self) -> Outcome<Action> {
        self.save().await?;
        if let Some(index) = self.metadata.finalizers.iter().flatten().position(|name| name == FINALIZER) {
            let path = format!("/metadata/finalizers/{index}");
            let patch =
                vec![json!({"op": "test", "path": path, "value": FINALIZER}), json!({"op": "remove", "path": path})];
            self.patch("", patch).await?;
        }
        self.is_released = true;
        Ok(Action::Done)
    }
}

fn shorten(message: &str) -> String {
    match message.len() {
        ..=MAX_MESSAGE_BYTES => message.to_owned(),
        _ => format!("{}...", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES - 3)]),
    }
}

/// Logs an event and tries to store it. A namespace that is being deleted takes none.
pub(crate) async fn event(objects: &Objects, key: &Key, uid: &str, is_warning: bool, reason: Reason, message: &str) {
    let reason = reason.name();
    match is_warning {
        true => tracing::warn!(object = %key, reason, "{message}"),
        false => tracing::info!(object = %key, reason, "{message}"),
    }
    let (resource, now) = (key.kind().resource(), format!("{:.0}", Timestamp::now()));
    let prefix = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
    let event = json!({
        "metadata": {"name": format!("{prefix}.{}", &ids::random()[..16])},
        "involvedObject": {
            "apiVersion": resource.api_version, "kind": resource.kind,
            "namespace": key.namespace, "name": key.name, "uid": uid,
        },
        "type": if is_warning { "Warning" } else { "Normal" },
        "reason": reason, "message": message, "source": {"component": MANAGER},
        "count": 1, "firstTimestamp": now, "lastTimestamp": now,
    });
    let path = format!("/api/v1/namespaces/{}/events", key.namespace.as_deref().unwrap_or("default"));
    if let Err(error) = objects.post("storing an event".to_owned(), path, &event).await {
        tracing::debug!(%error, "an event was not stored");
    }
}

impl<S: Default, D: Default> Deref for Work<'_, S, D> {
    type Target = Object<S, D>;

    fn deref(&self) -> &Self::Target {
        &self.object
    }
}

impl<S: Default, D: Default> DerefMut for Work<'_, S, D> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.object
    }
}
