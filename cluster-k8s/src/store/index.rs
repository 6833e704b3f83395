//! Knows which records have each two-part prefix, such as the bindings of one instance.
//!
//! To match a label the API server looks at every record of the store. With the names, a listing reads only its own.

use std::{
    collections::BTreeSet,
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::TryStreamExt;
use kube::{
    Api, ResourceExt,
    api::DynamicObject,
    core::PartialObjectMeta,
    runtime::watcher::{self, Event},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub(super) const LABEL: &str = "chandler.io/prefix-2";
/// How far the watch may be behind before the server is asked instead.
const LAG_PATIENCE: Duration = Duration::from_millis(250);
const REBUILD_DELAY: Duration = Duration::from_secs(5);

type Record = PartialObjectMeta<DynamicObject>;

#[derive(Default)]
struct Contents {
    /// The label and the name of each record. Both are hashes, which as numbers take little room.
    members: BTreeSet<(u128, u128)>,
    /// The version up to which every change is in, or `None` while it is being built.
    version: Option<u64>,
}

pub(super) struct Index {
    records: Api<Record>,
    contents: Arc<watch::Sender<Contents>>,
    /// Started by the first question, so that commands that ask none pay nothing.
    task: OnceLock<AbortOnDropHandle<()>>,
}

impl Index {
    pub(super) fn new(records: Api<Record>) -> Self {
        Self { records, contents: Arc::default(), task: OnceLock::new() }
    }

    /// How far it has come, if it is built.
    pub(super) fn version(&self) -> Option<u64> {
        self.task
            .get_or_init(|| AbortOnDropHandle::new(tokio::spawn(follow(self.records.clone(), self.contents.clone()))));
        self.contents.borrow().version
    }

    /// The records that have `label` at `version` or later. `None` if it cannot tell, or there are over `most`.
    pub(super) async fn names(&self, label: &str, version: u64, most: usize) -> Option<Vec<String>> {
        let (label, mut contents) = (number(label)?, self.contents.subscribe());
        let caught_up = contents.wait_for(|contents| contents.version >= Some(version));
        let contents = tokio::time::timeout(LAG_PATIENCE, caught_up).await.ok()?.ok()?;
        let members = contents.members.range((label, 0)..=(label, u128::MAX)).take(most + 1);
        Some(members.map(|(_, name)| format!("{name:032x}")).collect::<Vec<_>>()).filter(|names| names.len() <= most)
    }
}

fn number(hash: &str) -> Option<u128> {
    u128::from_str_radix(hash, 16).ok()
}

fn member(record: &Record) -> Option<(u128, u128)> {
    number(record.labels().get(LABEL)?).zip(number(record.metadata.name.as_deref()?))
}

/// Any failure starts it afresh: a cluster that was restored from a backup would resume a watch with a gap.
async fn follow(records: Api<Record>, contents: Arc<watch::Sender<Contents>>) {
    loop {
        let mut events = pin!(watcher::watcher(records.clone(), watcher::Config::default().labels(LABEL)));
        while let Ok(Some(event)) =
            events.try_next().await.inspect_err(|error| tracing::debug!(%error, "cannot index the cluster store"))
        {
            contents.send_modify(|contents| contents.apply(event));
        }
        contents.send_replace(Contents::default());
        tokio::time::sleep(REBUILD_DELAY).await;
    }
}

impl Contents {
    fn apply(&mut self, event: Event<Record>) {
        let version = |record: &Record| record.resource_version().and_then(|version| version.parse::<u64>().ok());
        match event {
            Event::Init => *self = Self::default(),
            Event::InitApply(record) => self.members.extend(member(&record)),
            // Each question writes the fence, whose event then brings the version.
            Event::InitDone => self.version = Some(0),
            Event::Apply(record) => {
                self.members.extend(member(&record));
                self.version = version(&record);
            }
            Event::Delete(record) => {
                member(&record).map(|member| self.members.remove(&member));
                self.version = version(&record);
            }
        }
    }
}
