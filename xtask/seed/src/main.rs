//! `seed STORE FOLDER FROM TO`: adds the instances `seeded-N`, each with a binding, to the benchmark's store.
//!
//! A real broker makes the records in memory, with a runner that does nothing, and they are then copied.

use std::{path::Path, sync::Arc, time::Duration};

use broker_core::{
    Account, Broker, Caller, Fault, Job, Journal, Outcome, Publisher, Results, Runner, Store, async_trait, ids,
    osb::{BindRequest, ProvisionRequest},
    store::{Entry, Keys, MemoryStore, Selection, StoreError, Vault, Write, entries},
};
use client_local::{EmbeddedStore, FolderSecrets, FolderSource};
use futures::{StreamExt, TryStreamExt};
use kind_bundle::PROCESS;

const NAME: &str = "bench";
const AT_ONCE: usize = 64;

struct Idle;

#[async_trait]
impl Runner for Idle {
    async fn run(&self, _: &Job, _: &dyn Journal) -> Result<Outcome, Fault> {
        Ok(Ok(Results { credentials: Some([("password", ids::random())].into()), ..Results::default() }))
    }
}

async fn open(kind: &str, data: &Path) -> anyhow::Result<Box<dyn Store>> {
    let etcd = client_etcd::Settings { endpoints: vec!["http://127.0.0.1:2379".to_owned()], ..Default::default() };
    Ok(match kind {
        "etcd" => Box::new(client_etcd::EtcdStore::connect(etcd).await?),
        "crd" => Box::new(
            cluster_k8s::ClusterStore::open(&client_kubernetes::Cluster::connect().await?, NAME, "chandler").await?,
        ),
        _ => Box::new(EmbeddedStore::open(&data.join("chandler.redb"))?),
    })
}

async fn order(broker: &Broker, number: usize) -> anyhow::Result<()> {
    let (name, service_id) = Publisher { source: NAME.to_owned(), ..Publisher::default() }.name_and_id("probe");
    let (id, plan_id, caller) =
        (format!("seeded-{number}"), Publisher::plan_id(&name, "dev"), Caller::new(Arc::new(Account::default())));
    let bind =
        BindRequest { service_id: Some(service_id.clone()), plan_id: Some(plan_id.clone()), ..Default::default() };
    let (organization_guid, space_guid, context) = (NAME.to_owned(), NAME.to_owned(), [("namespace", NAME)].into());
    let provision =
        ProvisionRequest { service_id, plan_id, organization_guid, space_guid, context, ..Default::default() };
    broker.provision(&caller, &id, &provision, false).await?;
    Ok(broker.bind(&caller, &id, "app", &bind, false).await.map(drop)?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [kind, folder, from, to] = &arguments[..] else { anyhow::bail!("usage: seed STORE FOLDER FROM TO") };
    let (data, memory) = (Path::new(folder).join("data"), Arc::new(MemoryStore::default()));
    let vault = Vault::open(memory.clone(), Keys::new(Arc::new(FolderSecrets::new(data.join("keys"))), "")).await?;
    let publisher = Publisher::new(NAME).with_kind(kind_bundle::BundleFolders::new(data.join("bundles")));
    let source = FolderSource::of_folders(Path::new(folder).join("bundles"), publisher);
    let broker = Broker::builder(vault).source(source).runner(PROCESS, Idle).start().await?;
    futures::stream::iter(from.parse()?..to.parse()?)
        .map(Ok)
        .try_for_each_concurrent(AT_ONCE, |number| order(&broker, number))
        .await?;
    while broker.load().waiting > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    broker.shut_down().await;

    let store = &open(kind, &data).await?;
    let copy =
        async |Entry { key, value, .. }| match store.put(Write { key, value, unfinished: false, replaces: None }).await
        {
            Ok(_) | Err(StoreError::Conflict) => Ok(()),
            Err(StoreError::Fault(fault)) => Err(fault),
        };
    Ok(entries(&*memory, Selection::Prefix("")).try_for_each_concurrent(AT_ONCE, &copy).await?)
}
