//! The binding's Secret. One that is not the binding's own is never changed or deleted.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::{
    BindingWork,
    credentials::{self, StoredCredentials},
    rotation,
};
use crate::{
    api::{Reason, options},
    runtime::{Outcome, UnmetCondition, blocked, copies},
};

/// An owner is known by its name, because a restore gives it a new uid.
fn is_own(work: &BindingWork, secret: &Secret) -> bool {
    let kind = work.key().kind().resource();
    match secret.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true)) {
        Some(owner) => (&owner.api_version, &owner.kind, &*owner.name) == (&kind.api_version, &kind.kind, work.name()),
        None => {
            secret.metadata.annotations.iter().any(|all| all.get(options::BINDING).is_some_and(|it| it == work.name()))
        }
    }
}

/// The Secret, if it exists. Fails if the name is another's.
pub(super) async fn existing(work: &BindingWork<'_>) -> Outcome<Option<Secret>> {
    match work.objects().get(&work.secret()).await? {
        Some(secret) if !is_own(work, &secret) => Err(blocked(
            Reason::ErrorInjectingBindResult,
            format!("{} exists and does not belong to this binding", work.secret()),
        )),
        secret => Ok(secret),
    }
}

/// Makes the Secret hold the credentials in use. Returns false if nobody has them any more.
pub(super) async fn deliver(work: &mut BindingWork<'_>, kept: Option<StoredCredentials>) -> Outcome<bool> {
    let existing = existing(work).await?;
    let id = work.status.external_id.clone();
    let kept = match (kept.filter(|kept| kept.id == id), &existing) {
        (Some(kept), _) => Some(kept),
        (None, Some(secret)) => {
            let kept =
                StoredCredentials { id, entries: Some(secret.data.clone().unwrap_or_default()), ..Default::default() };
            copies::keep(work.context, work, &kept).await.map(|()| Some(kept))?
        }
        (None, None) => credentials::fetch(work).await?,
    };
    let Some(kept) = kept else {
        work.note(
            "Ready",
            false,
            Reason::ErrorInjectingBindResult,
            "the Secret is gone and the broker cannot show its credentials again",
        );
        return Ok(false);
    };
    if kept.is_empty() {
        work.show(&UnmetCondition::new(Reason::NoCredentials, "the broker gave no credentials"));
        return Ok(false);
    }
    let entries = credentials::entries(work, kept).await?;
    if write(work, existing, entries).await? && work.status.is("Ready") {
        work.tell(false, Reason::SecretWritten, &format!("{} was brought up to date", work.secret()));
    }
    let order = work.spec.order.clone();
    let schedule = rotation::schedule(work)?;
    for old in work.status.retired.iter_mut().filter(|old| old.unbind_at.is_none() && !old.is_duplicate) {
        old.unbind_at = Some(schedule.end_of_overlap(Timestamp::now(), old.expires_at));
    }
    work.status.binding = json!({"name": work.secret().name});
    work.status.reconciled_generation = work.generation();
    if work.status.expires_at.is_none_or(|end| end > Timestamp::now()) {
        work.achieve("Ready", Reason::InjectedBindResult, "Injected bind result");
    }
    work.publish_id(&order).await?;
    work.save().await.map(|()| true)
}

/// Returns whether anything was written.
async fn write(work: &BindingWork<'_>, existing: Option<Secret>, entries: credentials::Entries) -> Outcome<bool> {
    let key = work.secret();
    let kind = work.key().kind().resource();
    let objects = work.objects();
    let is_current = |secret: &Secret| {
        secret.data.as_ref().map_or(entries.is_empty(), |data| *data == entries)
            && secret.metadata.owner_references.iter().flatten().any(|owner| owner.uid == work.uid())
    };
    if existing.as_ref().is_some_and(is_current) {
        return Ok(false);
    }
    let mut secret =
        existing.as_ref().map_or(json!({"metadata": {"name": key.name}, "type": "Opaque"}), |it| json!(it));
    let owners = existing.iter().flat_map(|it| it.metadata.owner_references.iter().flatten());
    let own = json!({
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "name": work.name(),
        "uid": work.uid(),
        "controller": true,
    });
    secret["metadata"]["ownerReferences"] =
        owners.filter(|owner| owner.controller != Some(true)).map(|owner| json!(owner)).chain([own]).collect();
    secret["metadata"]["annotations"][options::BINDING] = work.name().into();
    secret["data"] = json!(entries);
    let written = match existing {
        Some(_) => objects.replace(&key, &secret).await.map(|()| true),
        None => objects.create(&key, &secret).await,
    };
    match written {
        Ok(true) => Ok(true),
        Ok(false) => Err(blocked(Reason::ErrorInjectingBindResult, format!("{key} was just made by someone else"))),
        Err(error) if error.is_refusal() => {
            Err(blocked(Reason::ErrorInjectingBindResult, work.redactor.redact(&error.to_string())))
        }
        Err(error) => Err(error.into()),
    }
}

/// Deletes the Secret, or with `keep` cuts it loose so that it outlives the binding.
pub(super) async fn eject(work: &BindingWork<'_>, keep: bool) -> Outcome {
    let Some::<Secret>(secret) = work.objects().get(&work.secret()).await? else { return Ok(()) };
    if !is_own(work, &secret) {
        return Ok(());
    }
    if !keep {
        return Ok(work.objects().delete(&work.secret(), secret.metadata.uid.as_deref()).await?);
    }
    let mut secret = json!(secret);
    secret["metadata"]["ownerReferences"] = Value::Null;
    secret["metadata"]["annotations"][options::BINDING] = work.name().into();
    Ok(work.objects().replace(&work.secret(), &secret).await?)
}
