//! The output of a failed run, kept in a Secret because orphan mitigation makes the broker forget it.

use k8s_openapi::ByteString;
use serde_json::json;

use crate::{
    api::{Family, Key, Object, Spec},
    runtime::Objects,
};

pub(crate) const ENTRY: &str = "log";
const MAX_BYTES: usize = 16 << 10;

pub(crate) fn secret<S: Default, D: Default>(owner: &Object<S, D>) -> Key {
    Key::new(Family::Secret, owner.namespace(), &format!("chandler-log-{}", owner.uid()))
}

/// A log that cannot be kept, as in a namespace that is being deleted, holds nothing up.
pub(super) async fn keep<S: Spec + Default, D: Default>(objects: &Objects, owner: &Object<S, D>, log: &str) {
    if log.is_empty() || owner.namespace().is_none() {
        return;
    }
    let key = secret(owner);
    let end = &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_BYTES))..];
    let secret = json!({
        "metadata": {"name": key.name, "ownerReferences": [owner.as_owner()]},
        "type": "chandler.io/log",
        "data": {ENTRY: ByteString(end.into())},
    });
    if let Err(error) = objects.put(&key, &secret).await {
        tracing::debug!(%error, "a log was not kept");
    }
}
