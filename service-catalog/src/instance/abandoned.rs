//! Bindings that were abandoned while the broker kept them, which would make it refuse their instance's deprovision.
//!
//! Another cluster may be about to adopt them, so the broker is told only when the instance is deprovisioned here.

use std::time::Duration;

use client_kubernetes::Error;
use client_osb::Target;
use serde_json::{Map, Value, json};

use super::InstanceWork;
use crate::{
    api::{Binding, Instance},
    order::Call,
    runtime::{ABANDONED_BINDINGS, Action, Objects, Outcome},
};

/// Keeps those who may bind to a shared instance from filling its status.
const MOST_NOTED: usize = 1000;

async fn write(objects: &Objects, instance: &Instance, entries: Map<String, Value>) -> Result<(), Error> {
    let patch = json!({"metadata": {"uid": instance.uid()}, "status": {ABANDONED_BINDINGS: entries}});
    objects.patch(&instance.key(), "/status", &patch).await.map(drop)
}

/// Notes on a binding's instance that the broker still has these of its ids.
pub(crate) async fn note(objects: &Objects, binding: &Binding, ids: &[String], reason: &str) -> Result<(), Error> {
    let has_room = |instance: &Instance| {
        binding.status.instance.iter().any(|bound| bound.external_id == instance.status.external_id)
            && instance.status.abandoned_bindings.len() < MOST_NOTED
    };
    match objects.get(&binding.instance()).await?.filter(has_room) {
        Some(instance) if !ids.is_empty() => {
            write(objects, &instance, ids.iter().map(|id| (id.clone(), reason.into())).collect()).await
        }
        _ => Ok(()),
    }
}

/// Has the broker forget them. If it does not answer, the deprovision that follows will say so.
pub(super) async fn forget(work: &InstanceWork<'_>, call: &Call) -> Outcome<Action> {
    let mut settled = Map::new();
    for (id, reason) in &work.status.abandoned_bindings {
        let target = Target { binding_id: Some(id.clone()), ..call.target.clone() };
        if call.client.abandon(&target, reason).await.is_err() {
            break;
        }
        settled.insert(id.clone(), Value::Null);
    }
    if settled.is_empty() {
        return Ok(Action::Done);
    }
    write(work.objects(), work, settled).await?;
    Ok(Action::requeue(Duration::ZERO))
}
