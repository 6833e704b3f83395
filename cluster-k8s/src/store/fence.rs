//! Lets the API server answer a listing from its cache, without missing a write.
//!
//! Asked for the newest state, a server with an older etcd reads every record from it to match labels. Asked for a
//! state no older than some write, it needs only its cache. So a listing first writes one small object, the fence.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use broker_core::ids;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use serde_json::json;
use tokio::sync::Mutex;

pub(super) struct Fence {
    object: DynamicObject,
    /// When the latest write of the fence began, and the version that it gave.
    latest: Mutex<Option<(Instant, Option<u64>)>>,
    /// The newest version that this process has written, or zero.
    written: AtomicU64,
}

impl Fence {
    /// No listing shows it.
    pub(super) fn new(store: &str, resource: &ApiResource) -> Self {
        let object = DynamicObject::new(&format!("fence-{store}"), resource);
        Self { object, latest: Mutex::default(), written: AtomicU64::default() }
    }

    pub(super) fn note_write(&self, written: &DynamicObject) -> Option<u64> {
        let version = written.resource_version()?.parse().ok()?;
        self.written.fetch_max(version, Ordering::SeqCst);
        Some(version)
    }

    /// For after a failed listing: a cluster that was restored from a backup has gone back to lower versions.
    pub(super) fn forget_writes(&self) {
        self.written.store(0, Ordering::SeqCst);
    }

    /// A version that has all of this process's writes, unless it has made none.
    pub(super) fn after_our_writes(&self) -> Option<u64> {
        Some(self.written.load(Ordering::SeqCst)).filter(|version| *version > 0)
    }

    /// A version that has every write that finished before this call. Callers that wait together share one.
    ///
    /// `None` if the fence cannot be written, as when etcd is full. Records must still be readable then.
    pub(super) async fn after_all_writes(&self, api: &Api<DynamicObject>) -> Option<u64> {
        let arrived = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some((_, version)) = latest.filter(|(began, _)| *began > arrived) {
            return version;
        }
        let began = Instant::now();
        // A write that changes nothing gets no new version.
        let moved = self.object.clone().data(json!({"spec": {"key": "(fence)", "value": ids::random()}}));
        let written =
            api.patch(&moved.name_any(), &PatchParams::apply("chandler").force(), &Patch::Apply(&moved)).await;
        let written = written.inspect_err(|error| tracing::debug!(%error, "cannot write the fence")).ok();
        latest.insert((began, written.and_then(|written| self.note_write(&written)))).1
    }
}
