//! What a finished bind gave. Credentials come into use only if there are some, and count as new only if they are.

use std::time::Duration;

use client_osb::Reply;
use jiff::Timestamp;

use super::{
    BindingWork, ROTATED, bind,
    credentials::{self, StoredCredentials},
};
use crate::{
    api::{Properties, Reason, RefusedRotation, Retired, digest},
    runtime::{Action, Outcome, ReconcileError, UnmetCondition, copies},
};

const REFUSED: Reason = Reason::RotationRefused;

pub(super) async fn receive(work: &mut BindingWork<'_>, reply: Reply) -> Outcome<Action> {
    if reply.credentials.is_empty() {
        let problem =
            UnmetCondition::new(Reason::NoCredentials, "the broker finished the binding and gave no credentials");
        let request = work.status.in_progress_properties.as_ref().map(digest::bind_request);
        let has_failed_before = request.is_some_and(|request| work.status.failed_request == request);
        // A plain bind has now had its chance too. Credentials with a deadline are worth asking for again and again.
        if has_failed_before && !super::rotation::has_deadline(work) {
            refuse_rotation(work, &problem.message);
        }
        bind::refuse(work, &problem);
        return bind::abandon_attempt(work, problem).await;
    }
    let is_same = is_in_use(work, &reply).await?;
    let lasts_longer = work.status.expires_at.is_some_and(|end| reply.expiry.expires_at.is_none_or(|new| new > end));
    if is_same && !lasts_longer {
        return Err(ReconcileError::Blocked(keep_duplicate(work)));
    }
    let kept = StoredCredentials { is_renewal: is_same, ..StoredCredentials::new(&work.status.pending_id, reply) }
        .store(work)
        .await?;
    take_into_use(work, &kept)
}

async fn is_in_use(work: &BindingWork<'_>, reply: &Reply) -> Outcome<bool> {
    let kept: Option<StoredCredentials> = if work.is_bound() { copies::load(work.context, work).await? } else { None };
    let Some(kept) = kept.filter(|kept| kept.id == work.status.external_id && !kept.is_empty()) else {
        return Ok(false);
    };
    let Some(old) = kept.entries else { return Ok(kept.credentials == reply.credentials) };
    // Only the finished Secret is known. A transform that fails must not lose the reply.
    let new = credentials::entries(work, StoredCredentials::new("", reply.clone())).await.unwrap_or_default();
    Ok(old.iter().all(|(key, value)| new.get(key) == Some(value)))
}

/// Chandler's broker has failed a rotation for giving the same credentials. Its bind ran, so its unbind would too.
pub(super) fn keep_refused_successor(work: &mut BindingWork<'_>, message: String) -> UnmetCondition {
    if work.status.expires_at.is_none() {
        return keep_duplicate(work);
    }
    // A plain bind may yet give them a later expiry.
    let problem = UnmetCondition::new(Reason::BindCallFailed, message);
    bind::refuse(work, &problem);
    retire_duplicate(work);
    problem
}

fn keep_duplicate(work: &mut BindingWork<'_>) -> UnmetCondition {
    let message = "the broker gave the same credentials again, so this service cannot replace them";
    refuse_rotation(work, message);
    retire_duplicate(work);
    UnmetCondition::new(REFUSED, message)
}

fn retire_duplicate(work: &mut BindingWork<'_>) {
    let external_id = std::mem::take(&mut work.status.pending_id);
    let expires_at = work.status.expires_at;
    // Expired credentials are asked for again and again, and there is nothing left to revoke.
    let unbind_at = expires_at.filter(|end| *end <= Timestamp::now());
    work.status.retired.push(Retired { external_id, unbind_at, expires_at, is_duplicate: true });
    work.status.end_operation();
    work.status.in_progress_properties = None;
}

fn refuse_rotation(work: &mut BindingWork<'_>, message: &str) {
    let Properties { parameter_checksum, rotation_request, .. } =
        work.status.in_progress_properties.clone().unwrap_or_default();
    work.status.refused_rotation =
        Some(RefusedRotation { parameter_checksum, rotation_request, message: message.to_owned() });
}

/// Why this request is not made again.
pub(super) fn lasting_refusal(work: &BindingWork<'_>, asked: &Properties) -> Option<UnmetCondition> {
    let refused = work.status.refused_rotation.as_ref()?;
    let stands = (&refused.parameter_checksum, &refused.rotation_request)
        == (&asked.parameter_checksum, &asked.rotation_request)
        && work.status.expires_at.is_none_or(|end| end > Timestamp::now());
    stands.then(|| UnmetCondition { condition: ROTATED, ..UnmetCondition::new(REFUSED, &refused.message) })
}

/// The broker has the binding and will not show it. Its restored Secret serves, or else it gets a successor.
pub(super) fn take_over_unseen(work: &mut BindingWork<'_>) -> Outcome<Action> {
    take_into_use(work, &StoredCredentials::default())
}

/// The next reconcile writes the Secret.
pub(super) fn take_into_use(work: &mut BindingWork<'_>, kept: &StoredCredentials) -> Outcome<Action> {
    let id = std::mem::take(&mut work.status.pending_id);
    let external_id = std::mem::replace(&mut work.status.external_id, id);
    let expires_at = work.status.expires_at;
    if kept.is_renewal {
        work.status.retired.iter_mut().filter(|old| old.is_duplicate).for_each(|old| old.unbind_at = None);
        work.status.retired.push(Retired { external_id, unbind_at: None, expires_at, is_duplicate: true });
        work.achieve(
            ROTATED,
            Reason::CredentialsRenewed,
            "the broker gave the same credentials again, with a later expiry",
        );
    } else if !external_id.is_empty() {
        // They share the overlap of the credentials that they have, whatever their own expiry was.
        for old in work.status.retired.iter_mut().filter(|old| old.is_duplicate) {
            old.is_duplicate = false;
            old.expires_at = expires_at;
        }
        work.status.retired.push(Retired { external_id, expires_at, ..Default::default() });
        work.achieve(ROTATED, Reason::CredentialsRotated, "The broker issued new credentials");
    }
    work.status.end_operation();
    work.status.external_properties = work.status.in_progress_properties.take();
    work.status.renew_before = kept.renew_before;
    work.status.expires_at = kept.expires_at;
    work.status.bound_at = Some(Timestamp::now());
    work.status.first_id_spent = true;
    work.status.may_predate = false;
    work.status.failed_request = String::new();
    work.status.refused_rotation = None;
    Ok(Action::requeue(Duration::ZERO))
}
