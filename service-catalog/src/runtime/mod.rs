//! What every reconciler stands on: API calls, connections to brokers, the graph of objects and the Lease.

mod action;
pub(crate) mod connection;
pub(crate) mod copies;
mod error;
mod graph;
mod lease;
mod objects;
mod summary;
mod work;

use std::{collections::HashSet, sync::Mutex};

use broker_core::lock;

use crate::{
    Settings,
    api::{Key, Reason},
    runtime::connection::Connections,
};

pub(crate) use action::{Action, return_if_requeued};
pub(crate) use error::{Outcome, ReconcileError, UnmetCondition, blocked, listed};
pub(crate) use lease::Lease;
pub(crate) use objects::{Header, MANAGER, Objects};
pub(crate) use summary::Summary;
pub(crate) use work::{ABANDONED_BINDINGS, Finished, Work, event};

/// The state of one replica. Nothing in it needs to survive a restart.
pub(crate) struct Context {
    pub(crate) objects: Objects,
    pub(crate) settings: Settings,
    pub(crate) cluster_id: String,
    /// Keys the digests of secret parameters, so that no guess can be tested against one.
    pub(crate) digest_key: String,
    pub(crate) graph: graph::Graph,
    pub(crate) connections: Connections,
    /// Held from counting a namespace's instances until the new one is stored.
    pub(crate) counting: tokio::sync::Mutex<()>,
    stale_catalogs: Mutex<HashSet<Key>>,
}

impl Context {
    pub(crate) fn new(objects: Objects, settings: Settings, cluster_id: String, digest_key: String) -> Self {
        let (graph, connections, counting, stale_catalogs) = Default::default();
        Self { objects, settings, cluster_id, digest_key, graph, connections, counting, stale_catalogs }
    }

    /// Refuses an OSB id that is another object's. The watch may not yet have shown that object's deletion.
    pub(crate) async fn check_unique(&self, id: &str, asker: &Key) -> Outcome {
        self.graph.complete().await;
        for claimant in self.graph.claimants(id, asker) {
            if self.objects.get::<Header>(&claimant).await?.is_some() {
                let message = format!("another object in the cluster has the externalID {id}");
                return Err(blocked(Reason::DuplicateExternalID, message));
            }
        }
        Ok(())
    }

    pub(crate) fn ask_for_relist(&self, broker: &Key) {
        lock(&self.stale_catalogs).insert(broker.clone());
        self.graph.wake(broker);
    }

    pub(crate) fn take_relist_request(&self, broker: &Key) -> bool {
        lock(&self.stale_catalogs).remove(broker)
    }
}
