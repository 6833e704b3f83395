//! Fails or kills the broker before and after every store write and cluster call of every action.
//!
//! The broker runs in this process, on the lab's etcd and cluster, with each call wrapped. A first
//! lifecycle finds the calls; each later one sabotages one call of each action.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use broker_core::{
    Account, Broker, Fault, Filter, Limits, MemorySecrets, Publisher, Store, async_trait, lock,
    store::{Change, Entry, Keys, Page, Selection, StoreError, Vault, Version, Write},
};
use broker_http::{Accounts, Api, Credential};
use client_etcd::EtcdStore;
use client_kubernetes::Cluster;
use client_registry::RegistrySource;
use cluster_k8s::{PodRunner, Site};
use futures::{StreamExt, stream::BoxStream};
use kind_support::CONTAINER;
use tokio_util::sync::CancellationToken;

use crate::support::{
    driver::{ACTIONS, Driver},
    lab::{self, Lab},
    osb::Osb,
    registry, serve_mock,
    server::{PASSWORD, Setup},
    unique, until,
};

const CONCURRENT_LIFECYCLES: usize = 12;

#[derive(Debug, Clone, Copy)]
struct Mode {
    kills: bool,
    after: bool,
}

#[derive(Default)]
struct Script {
    seen: Vec<String>,
    /// Taken when it happens.
    sabotage: Option<(String, Mode)>,
}

/// Stands between one replica and the outside. Once it is dead, nothing gets through.
#[derive(Clone)]
struct Saboteur {
    script: Arc<Mutex<Script>>,
    death: CancellationToken,
    store: Arc<EtcdStore>,
}

impl Saboteur {
    async fn around<T>(&self, name: Option<String>, call: impl Future<Output = T>) -> Result<T, Fault> {
        let mode = name.and_then(|name| {
            let mut script = lock(&self.script);
            let point =
                format!("{name} #{}", script.seen.iter().filter(|seen| seen.starts_with(&format!("{name} #"))).count());
            script.seen.push(point.clone());
            script.sabotage.take_if(|(target, _)| *target == point).map(|(_, mode)| mode)
        });
        let reply = match self.death.is_cancelled() || mode.is_some_and(|mode| !mode.after) {
            true => None,
            false => Some(call.await),
        };
        if mode.is_some_and(|mode| mode.kills) {
            self.death.cancel();
        }
        reply.filter(|_| mode.is_none() && !self.death.is_cancelled()).ok_or_else(|| Fault::new("sabotaged"))
    }

    fn cluster(&self, real: &Cluster, target: String) -> Cluster {
        let (saboteur, client) = (self.clone(), real.client());
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let general = |part| match part {
                _ if part == target => "TARGET",
                _ if str::starts_with(part, "bundle-") && str::contains(part, "-input") => "INPUT",
                _ if part.starts_with("bundle-") => "SANDBOX",
                _ => part,
            };
            let path = request.uri().path().split('/').map(general).collect::<Vec<_>>().join("/");
            // Sweeps and start-up are no part of an action, and the pod is read only when the watch is slow.
            let is_incidental =
                request.method() == "GET" && (!path.contains("/namespaces/") || path.contains("/pods/"));
            let name = (!is_incidental && !path.ends_with("reviews")).then(|| format!("{} {path}", request.method()));
            let (saboteur, client) = (saboteur.clone(), client.clone());
            async move { Ok::<_, tower::BoxError>(saboteur.around(name, client.send(request)).await??) }
        });
        Cluster::with_clients(kube::Client::new(service, "default"), real.watch_client())
    }
}

fn store_point(verb: &str, key: &str) -> Option<String> {
    key.split('/')
        .next()
        .filter(|kind| ["instances", "bindings", "services", "state", "swaps"].contains(kind))
        .map(|kind| format!("{verb} {kind}"))
}

#[async_trait]
impl Store for Saboteur {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.around(None, self.store.get(key)).await?
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        self.around(None, self.store.list(selection, page, limit)).await?
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        self.around(store_point("write", &write.key), self.store.put(write)).await?
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        self.around(store_point("delete", key), self.store.delete(key, version)).await?
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        self.around(None, self.store.watch()).await?
    }
}

/// One broker, one instance, and a replica that is replaced when it dies.
struct Trial<'a> {
    setup: &'a Setup,
    cluster: &'a Cluster,
    target: String,
    store: Arc<EtcdStore>,
    keys: Keys,
    script: Arc<Mutex<Script>>,
}

impl Trial<'_> {
    async fn boot(&self) -> (Broker, Osb, CancellationToken, String) {
        let saboteur =
            Saboteur { script: self.script.clone(), death: CancellationToken::new(), store: self.store.clone() };
        let cluster = saboteur.cluster(self.cluster, self.target.clone());
        let vault = Vault::open(Arc::new(saboteur.clone()), self.keys.clone()).await.unwrap();
        let (id, distribution) = (
            vault.broker_id().to_owned(),
            Arc::new(cluster_k8s_hack::Kubernetes::new(cluster.clone(), Default::default())),
        );
        let site = Site::new(cluster, distribution, cluster_k8s::Settings::new(self.setup.home()), &id).await.unwrap();
        let pattern = self.setup.config["registry"][0]["white_list"][0].as_str().unwrap().to_owned();
        let settings = client_registry::Settings {
            filter: Filter::new(&[pattern], &[]).unwrap(),
            ..client_registry::Settings::new(registry::LAB.parse().unwrap())
        };
        let builder = Broker::builder(vault)
            .source(RegistrySource::new(settings, Publisher::new("test").with_kind(kind_bundle::BundleImages)).unwrap())
            .runner(CONTAINER, PodRunner::new(site, kind_bundle::BundlePods))
            // Only the operations themselves may clean up.
            .limits(Limits { sweep_interval: Duration::from_secs(3600), ..Limits::default() });
        let broker = builder.replica_name("only").start().await.unwrap();
        let accounts = Accounts::new(Account::default(), Credential::basic("admin", PASSWORD));
        let mut osb = Osb::new(serve_mock(Api::new(broker.clone(), accounts).osb()).await).within(&self.target);
        osb.choose_first_service().await;
        (broker, osb, saboteur.death, id)
    }

    /// Returns the calls that each action made.
    async fn lifecycle(&self, lab: &Lab, plan: Vec<Option<(String, Mode)>>) -> Vec<Vec<String>> {
        let (current, mut calls) = (Mutex::new(self.boot().await), Vec::new());
        let driver = Driver { replica: || lock(&current).1.clone(), instance: "a".to_owned() };
        for (action, sabotage) in ACTIONS.into_iter().zip(plan.clone()) {
            *lock(&self.script) = Script { seen: Vec::new(), sabotage: sabotage.clone() };
            let work = async {
                driver.act(action).await.unwrap_or_else(|trouble| panic!("{sabotage:?}: {trouble:?}"));
                let is_done = || async {
                    let unfinished = self.store.list(Selection::Unfinished, None, 1).await.unwrap().entries;
                    let (broker, _, death, _) = &*lock(&current);
                    unfinished.is_empty() && broker.load().waiting == 0 && !death.is_cancelled()
                };
                until(&format!("the clean-up of {action} after {sabotage:?}"), is_done).await;
            };
            let revive = async {
                let (broker, _, death, _) = lock(&current).clone();
                death.cancelled().await;
                broker.shut_down().await;
                let successor = self.boot().await;
                *lock(&current) = successor;
                std::future::pending().await
            };
            tokio::select! { () = work => {}, () = revive => {} }
            let script = std::mem::take(&mut *lock(&self.script));
            assert!(script.sabotage.is_none(), "{action} never reached {sabotage:?}: {:?}", script.seen);
            calls.push(script.seen);
        }

        let (broker, _, _, id) = current.into_inner().unwrap();
        broker.shut_down().await;
        assert_eq!(
            lab.runs(&self.target).await,
            ["bind a", "deprovision a", "provision a", "unbind a", "update a"],
            "{plan:?}"
        );
        let selector = format!("chandler.io/broker={id}");
        until(&format!("the end of all that {plan:?} made"), || async { lab.leftovers(&selector).await.is_empty() })
            .await;
        calls
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_fails_or_dies_each_action_runs_once_and_leaves_nothing() {
    let lab = &Lab::new();
    let setup = &lab.probe_broker().await;
    let cluster = &lab::connect(setup).await;
    let lifecycle = async |plan| {
        let settings = client_etcd::Settings {
            endpoints: vec![lab::ETCD.to_owned()],
            prefix: unique("/faults"),
            ..Default::default()
        };
        let (store, keys) = (
            Arc::new(EtcdStore::connect(settings).await.unwrap()),
            Keys::new(Arc::new(MemorySecrets::default()), "keys"),
        );
        Trial { setup, cluster, target: lab.namespace("team").await, store, keys, script: Arc::default() }
            .lifecycle(lab, plan)
            .await
    };

    let mut calls = lifecycle(vec![None; ACTIONS.len()]).await;
    for (action, points) in ACTIONS.iter().zip(&mut calls) {
        // A cluster call is repeated only while a new role binding takes effect.
        points.retain(|point| point.ends_with("#0") || !point.contains('/'));
        assert!(points.len() > 12, "{action} made only {points:?}");
    }
    let modes = [false, true].into_iter().flat_map(|kills| [false, true].map(|after| Mode { kills, after }));
    let most = calls.iter().map(Vec::len).max().unwrap();
    let plan = |index: usize, mode| calls.iter().map(|points| Some((points.get(index)?.clone(), mode))).collect();
    let plans: Vec<_> = modes.flat_map(|mode| (0..most).map(move |index| plan(index, mode))).collect();
    println!("{} calls, each sabotaged in 4 ways, over {} lifecycles: {calls:#?}", calls.concat().len(), plans.len());
    futures::stream::iter(plans).map(lifecycle).buffer_unordered(CONCURRENT_LIFECYCLES).count().await;
}
