//! Records who deletes and who abandons. It refuses nothing, and the API server goes on without it.

use broker_core::AUDIT_TARGET;
use jiff::Timestamp;
use serde_json::json;

use super::{Admission, Draft, draft::has_finalizer};
use crate::{
    api::{Binding, Deletion, Family, Key, Reason, options},
    instance::abandoned,
    runtime::{Context, event},
};

const CLUSTER_ACCOUNTS: &str = "system:serviceaccount:kube-system:";
/// It deletes for whoever deleted an owner, and has no rights of its own that a broker could check.
const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";

pub(super) async fn record(admission: &Admission, draft: &Draft) {
    let [namespace, name] = ["namespace", "name"].map(|field| draft.old["metadata"][field].as_str());
    let key = Key::new(draft.kind.family, namespace, name.unwrap_or_default());
    if draft.is_dry_run || !key.is_possible() {
        return;
    }
    if !draft.new.is_null() {
        audit(&admission.context, draft, &key).await;
    } else if key.family != Family::Broker {
        note_deleting_user(&admission.context, draft, &key).await;
        admission.reservations.cancel(&draft.old["spec"]["externalID"]).await;
    }
}

async fn audit(context: &Context, draft: &Draft, key: &Key) {
    let status = &draft.old["status"];
    let user = &draft.user.username;
    let [asked, was_asked] =
        [&draft.new, &draft.old].map(|object| object["metadata"]["annotations"][options::ABANDON].as_str());
    let exists_at_broker = ["deprovisionStatus", "unbindStatus"].iter().any(|field| status[field] == "Required");
    let message = match asked.filter(|_| asked != was_asked) {
        Some(reason) => format!("{user} asked that a deletion not reach the broker: {reason:.200}"),
        None if exists_at_broker && has_finalizer(&draft.old) && !has_finalizer(&draft.new) => {
            let message = format!("{user} removed the finalizer, so a deletion will not reach the broker");
            if let Some(binding) = draft.read_old::<Binding>().filter(|_| key.family == Family::Binding)
                && let Err(error) =
                    abandoned::note(&context.objects, &binding, &binding.ids_at_broker(), &message).await
            {
                tracing::warn!(%error, "an abandoned binding was not noted on its instance");
            }
            message
        }
        None => return,
    };
    let id = status["externalID"].as_str();
    tracing::info!(target: AUDIT_TARGET, object = %key, user, id, "{message}");
    let uid = draft.old["metadata"]["uid"].as_str().unwrap_or_default();
    event(&context.objects, key, uid, true, Reason::AbandonRequested, &message).await;
}

/// The write makes the API server try the deletion again, and that second pass finds nothing to write.
async fn note_deleting_user(context: &Context, draft: &Draft, key: &Key) {
    let user = &draft.user;
    let now = Timestamp::now();
    let recorded: Option<Deletion> = serde_json::from_value(draft.old["status"]["deletedBy"].clone()).ok();
    let is_repeat = !draft.old["metadata"]["deletionTimestamp"].is_null();
    let is_recorded = recorded.is_some_and(|recorded| match is_repeat {
        // A user with more rights may delete again to take over. The cluster's own retries change nothing.
        true => recorded.user == *user || user.username.starts_with(CLUSTER_ACCOUNTS),
        false => recorded.user == *user && now.duration_since(recorded.time).as_secs() < 3,
    });
    let Some(status) = draft.old.get("status").filter(|_| !is_recorded && user.username != GARBAGE_COLLECTOR) else {
        return;
    };
    if !status.is_object() || !has_finalizer(&draft.old) {
        return;
    }
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": draft.old["metadata"]["uid"]},
        {"op": "add", "path": "/status/deletedBy", "value": {"user": user, "time": now}},
    ]);
    if let Err(error) = context.objects.patch(key, "/status", &patch).await {
        tracing::warn!(%error, "the deleting user was not recorded");
    }
}
