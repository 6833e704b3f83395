//! A store of custom resources, for brokers that have no etcd of their own.
//!
//! Each entry is one `BrokerRecord`, named by a hash of its key. Labels hold hashes of the key's
//! prefixes and the "unfinished" mark, so that the server does the selecting.

mod fence;

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{
    During, Fault, ids,
    store::{Change, Entry, Page, Selection, Store, StoreError, Version, Write},
};
use client_kubernetes::{Cluster, Error, Step, create};
use fence::Fence;
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams, Preconditions,
        VersionMatch, WatchEvent, WatchParams,
    },
};
use serde_json::json;

use crate::{fault, object};

const DEFINITION: &str = include_str!("../../crds/brokerrecords.yaml");
const UNFINISHED_LABEL: &str = "chandler.io/unfinished";
/// With its object's name, the key of a record whose own key is damaged, so that it can still be deleted.
const MISNAMED: &str = "misnamed/";
const INSTALL_POLL: Duration = Duration::from_millis(100);
const INSTALL_POLLS: usize = 300;

/// A store that any number of replicas can share.
pub struct ClusterStore {
    api: Api<DynamicObject>,
    watches: Api<DynamicObject>,
    resource: ApiResource,
    name: String,
    fence: Fence,
}

impl ClusterStore {
    /// Opens the store called `name` in a namespace, installing its resource type if that is missing.
    pub async fn open(cluster: &Cluster, namespace: &str, name: &str) -> Result<Self, Fault> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("chandler.io", "v1", "BrokerRecord"));
        let [api, watches] =
            [cluster.client(), cluster.watch_client()].map(|client| Api::namespaced_with(client, namespace, &resource));
        let fence = Fence::new(&ids::digest(name), &resource);
        let store = Self { api, watches, resource, name: name.to_owned(), fence };
        if !store.is_served().await? {
            let definition = object(format_yaml::parse(DEFINITION).during("reading the resource type")?.to_json())?;
            create::<CustomResourceDefinition>(&cluster.all(), &definition).await.map_err(|error| {
                Fault::new(format!("{error}; ask an administrator to apply cluster-k8s/crds/brokerrecords.yaml"))
            })?;
        }
        for _ in 0..INSTALL_POLLS {
            if store.is_served().await? {
                return Ok(store);
            }
            tokio::time::sleep(INSTALL_POLL).await;
        }
        Err(Fault::new("the cluster does not serve brokerrecords.chandler.io"))
    }

    async fn is_served(&self) -> Result<bool, Fault> {
        match self.api.list_metadata(&ListParams::default().limit(1)).await.step("opening the cluster store") {
            Err(error) if error.has_code(404) => Ok(false),
            listed => listed.map(|_| true).map_err(fault),
        }
    }

    fn hash(&self, text: &str) -> String {
        ids::digest(format!("{}\n{text}", self.name))
    }

    fn name_of(&self, key: &str) -> String {
        key.strip_prefix(MISNAMED).map_or_else(|| self.hash(key), str::to_owned)
    }

    fn entry(&self, record: DynamicObject) -> Entry {
        // An edited value comes out empty, and is reported as damaged without hiding the others.
        let value =
            BASE64_STANDARD.decode(record.data["spec"]["value"].as_str().unwrap_or_default()).unwrap_or_default();
        let (key, name) = (key_of(&record), record.metadata.name.as_deref().unwrap_or_default());
        let key = if self.hash(&key) == name { key } else { format!("{MISNAMED}{name}") };
        Entry { key, value: value.into(), version: version_of(record) }
    }

    fn label(&self, prefix: &str) -> (String, String) {
        (format!("chandler.io/prefix-{}", prefix.matches('/').count()), self.hash(prefix))
    }

    fn label_of(&self, selection: Selection) -> (String, String) {
        match selection {
            Selection::Prefix(prefix) => self.label(prefix),
            Selection::Unfinished | Selection::LatelyUnfinished => (UNFINISHED_LABEL.to_owned(), self.hash("")),
        }
    }

    async fn read(&self, name: &str) -> Result<Option<Entry>, Fault> {
        match self.api.get(name).await.step("reading the cluster store") {
            Err(error) if is_absent(&error, name) => Ok(None),
            record => record.map(|record| Some(self.entry(record))).map_err(fault),
        }
    }

    /// The oldest version at which a listing may start. `None` asks for the newest.
    async fn oldest_for(&self, selection: Selection<'_>) -> Option<u64> {
        match (selection, self.fence.after_our_writes()) {
            // Every record matches, so none is read in vain.
            (Selection::Prefix(""), _) => None,
            (Selection::LatelyUnfinished, Some(version)) => Some(version),
            _ => self.fence.after_all_writes(&self.api).await,
        }
    }
}

fn key_of(record: &DynamicObject) -> String {
    record.data["spec"]["key"].as_str().unwrap_or_default().to_owned()
}

fn version_of(record: DynamicObject) -> Version {
    Version(record.metadata.resource_version.unwrap_or_default())
}

/// A 404 for the whole resource type must never pass for a missing record.
fn is_absent(error: &Error, name: &str) -> bool {
    error.has_code(404)
        && error.status().and_then(|status| status.details.as_ref()).is_some_and(|details| details.name == name)
}

fn write_error(error: Error, name: &str) -> StoreError {
    if error.has_code(409) || is_absent(&error, name) { StoreError::Conflict } else { fault(error).into() }
}

#[async_trait]
impl Store for ClusterStore {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.read(&self.name_of(key)).await
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        let (label, value) = self.label_of(selection);
        let mut options =
            ListParams::default().labels(&format!("{label}={value}")).limit(limit.try_into().unwrap_or(u32::MAX));
        if page.is_none()
            && let Some(version) = self.oldest_for(selection).await
        {
            options = options.at(&version.to_string()).matching(VersionMatch::NotOlderThan);
        }
        options.continue_token = page;
        match self.api.list(&options).await.step("listing the cluster store") {
            Ok(list) => {
                let next = list.metadata.continue_.filter(|token| !token.is_empty());
                Ok(Page { entries: list.items.into_iter().map(|record| self.entry(record)).collect(), next })
            }
            // After a compaction the server offers a token that goes on from the same key.
            Err(error) => match error
                .status()
                .filter(|status| status.code == 410)
                .and_then(|status| status.metadata.clone()?.continue_)
            {
                Some(token) => Ok(Page { entries: Vec::new(), next: Some(token) }),
                None => {
                    self.fence.forget_writes();
                    Err(fault(error))
                }
            },
        }
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        let name = self.hash(&write.key);
        let prefixes = write.key.match_indices('/').map(|(end, _)| &write.key[..=end]).chain([""]);
        let mut labels: BTreeMap<_, _> = prefixes.map(|prefix| self.label(prefix)).collect();
        labels.extend(write.unfinished.then(|| (UNFINISHED_LABEL.to_owned(), self.hash(""))));
        let spec = json!({"spec": {"key": write.key, "value": BASE64_STANDARD.encode(&write.value)}});
        let mut record = DynamicObject::new(&name, &self.resource).data(spec);
        record.metadata.labels = Some(labels);
        record.metadata.resource_version = write.replaces.map(|version| version.0);
        let written = match record.metadata.resource_version {
            Some(_) => self.api.replace(&name, &PostParams::default(), &record).await,
            None => self.api.create(&PostParams::default(), &record).await,
        };
        let written = written.step("writing to the cluster store").map_err(|error| write_error(error, &name))?;
        self.fence.note_write(&written);
        Ok(version_of(written))
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        let name = self.name_of(key);
        let options = DeleteParams::default()
            .preconditions(Preconditions { resource_version: Some(version.0.clone()), uid: None });
        self.api
            .delete(&name, &options)
            .await
            .step("deleting from the cluster store")
            .map(drop)
            .map_err(|error| write_error(error, &name))
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        const STEP: &str = "watching the cluster store";
        let now = self
            .api
            .list_metadata(&ListParams::default().limit(1))
            .await
            .step(STEP)
            .map_err(fault)?
            .metadata
            .resource_version;
        let (label, value) = self.label("");
        let options = WatchParams::default().labels(&format!("{label}={value}")).disable_bookmarks();
        let events = self.watches.watch(&options, &now.unwrap_or_default()).await.step(STEP).map_err(fault)?;
        let changes = events.scan((), |(), event| {
            std::future::ready(match event {
                Ok(WatchEvent::Added(record) | WatchEvent::Modified(record)) => Some(Change::Written(key_of(&record))),
                Ok(WatchEvent::Deleted(record)) => Some(Change::Deleted(key_of(&record))),
                _ => None,
            })
        });
        Ok(changes.boxed())
    }
}
