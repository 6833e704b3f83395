//! Replicas in one process and on paused time, for the faults that a real server cannot be made to show.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use broker_core::{
    Account, Broker, Caller, Fault, Found, Job, Journal, MemorySecrets, Outcome, Refusal, Results, Runner,
    SecretEntries, Secrets, Service, Source, Store, async_trait, lock,
    maintenance::repair,
    osb::{Answer, Plan, State},
    store::{Change, Entry, Keys, MemoryStore, Page, Selection, StoreError, Vault, Version, Write},
};
use futures::stream::BoxStream;
use serde_json::{Value, from_value, json};
use tokio::time::sleep;

const MINUTE: Duration = Duration::from_secs(60);

/// One replica's way to the store, the keys and a source. Its watch reports nothing.
#[derive(Clone, Default)]
struct Link {
    store: Arc<MemoryStore>,
    secrets: Arc<MemorySecrets>,
    /// The description of the source's one service.
    offered: Arc<Mutex<String>>,
    is_local: bool,
    faults: Arc<Mutex<Faults>>,
}

#[derive(Default)]
struct Faults {
    lacks_keys: bool,
    next_load_takes: Duration,
    next_instance_write_takes: Duration,
}

#[async_trait]
impl Store for Link {
    async fn get(&self, key: &str) -> Result<Option<Entry>, Fault> {
        self.store.get(key).await
    }

    async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault> {
        self.store.list(selection, page, limit).await
    }

    async fn put(&self, write: Write) -> Result<Version, StoreError> {
        if write.key.starts_with("instances/") {
            let delay = std::mem::take(&mut lock(&self.faults).next_instance_write_takes);
            sleep(delay).await;
        }
        self.store.put(write).await
    }

    async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError> {
        self.store.delete(key, version).await
    }

    async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault> {
        Ok(Box::pin(futures::stream::pending()))
    }
}

#[async_trait]
impl Secrets for Link {
    async fn read(&self, name: &str) -> Result<Option<SecretEntries>, Fault> {
        if lock(&self.faults).lacks_keys {
            return Err(Fault::new("the secret cannot be read"));
        }
        self.secrets.read(name).await
    }

    async fn add(&self, name: &str, entry: &str, value: &[u8]) -> Result<(), Fault> {
        self.secrets.add(name, entry, value).await
    }

    fn locate(&self, name: &str) -> String {
        self.secrets.locate(name)
    }
}

#[async_trait]
impl Source for Link {
    fn name(&self) -> &str {
        "test"
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        let service = Service::new("kind", "s", "s", &lock(&self.offered), vec![Plan::new("p", "p", "p")]);
        let delay = std::mem::take(&mut lock(&self.faults).next_load_takes);
        sleep(delay).await;
        Ok(vec![Found { origin: "s".to_owned(), service: Ok(service.into()) }])
    }

    fn is_local(&self) -> bool {
        self.is_local
    }
}

#[async_trait]
impl Runner for Link {
    async fn run(&self, _: &Job, _: &dyn Journal) -> Result<Outcome, Fault> {
        Ok(Ok(Results::default()))
    }
}

impl Link {
    fn offering(version: &str) -> Self {
        Self { offered: Arc::new(version.to_owned().into()), ..Self::default() }
    }

    fn another(&self) -> Self {
        Self { faults: Arc::default(), ..self.clone() }
    }

    fn offer(&self, version: &str) {
        version.clone_into(&mut lock(&self.offered));
    }

    fn keys(&self) -> Keys {
        Keys::new(Arc::new(self.clone()), "keys")
    }

    async fn vault(&self) -> Vault {
        Vault::open(Arc::new(self.clone()), self.keys()).await.unwrap()
    }

    async fn start(&self) -> Broker {
        Broker::builder(self.vault().await).source(self.clone()).runner("kind", self.clone()).start().await.unwrap()
    }

    async fn rotate(&self) {
        self.keys().add_after(&self.keys().load().await.unwrap()).await.unwrap();
    }

    /// The keys that some record needs. The last to lose an old one does so with the all-clear.
    async fn needed_keys(&self) -> Vec<u32> {
        repair::survey(&self.vault().await).await.unwrap().by_key.into_keys().collect()
    }
}

fn caller() -> Caller {
    Caller::new(Arc::new(Account::default()))
}

async fn served(broker: &Broker) -> String {
    broker.catch_up().await.unwrap();
    let catalog: Value = serde_json::from_slice(&broker.catalog(&caller()).unwrap().body).unwrap();
    catalog["services"][0]["description"].as_str().unwrap().to_owned()
}

async fn order(broker: &Broker, id: &str, is_async: bool) -> Result<Answer<Option<String>>, Refusal> {
    let body = json!({"service_id": "s", "plan_id": "p", "organization_guid": "o", "space_guid": "s"});
    broker.provision(&caller(), id, &from_value(body).unwrap(), is_async).await
}

async fn ordered_version(broker: &Broker, id: &str) -> Result<String, Refusal> {
    order(broker, id, false).await?;
    Ok(broker.instance_view(&caller(), id).await?.service.offering.description.clone())
}

#[tokio::test(start_paused = true)]
async fn an_order_gets_what_another_replica_loaded_and_a_slow_load_undoes_nothing() {
    let (link, caller) = (Link::offering("1"), caller());
    let slow_link = link.another();
    let (quick, slow) = (link.start().await, slow_link.start().await);
    link.offer("2");
    lock(&slow_link.faults).next_load_takes = MINUTE;
    slow.refresh_catalog(&caller).await;
    link.offer("3");

    quick.refresh_catalog(&caller).await;

    assert_eq!(ordered_version(&slow, "a").await.unwrap(), "3");
    for _ in 0..600 {
        assert_eq!([served(&quick).await, served(&slow).await], ["3", "3"]);
        sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_folder_that_is_behind_takes_no_order_and_counts_only_when_it_is_the_last() {
    let (link, caller) = (Link { is_local: true, ..Link::offering("1") }, caller());
    let lagging_link = Link { offered: Link::offering("1").offered, ..link.another() };
    let (ahead, behind) = (link.start().await, lagging_link.start().await);
    link.offer("2");
    ahead.refresh_catalog(&caller).await;

    behind.shut_down().await;
    let behind = lagging_link.start().await;
    behind.refresh_catalog(&caller).await;
    sleep(MINUTE).await;
    assert_eq!([served(&ahead).await, served(&behind).await], ["2", "2"]);
    assert!(matches!(order(&behind, "a", false).await, Err(Refusal::Unavailable(_))));

    lagging_link.offer("2");
    assert_eq!(ordered_version(&behind, "a").await.unwrap(), "2");
    link.offer("1");
    ahead.refresh_catalog(&caller).await;
    assert_eq!(served(&behind).await, "1", "a folder that is changed back is not behind");

    ahead.shut_down().await;
    sleep(MINUTE).await;
    assert_eq!(ordered_version(&behind, "b").await.unwrap(), "2");
}

/// A source with another name, which takes a while to yield the link's service or to fail.
struct Other(Option<Link>);

#[async_trait]
impl Source for Other {
    fn name(&self) -> &str {
        "other"
    }

    async fn load(&self) -> Result<Vec<Found>, Fault> {
        sleep(Duration::from_secs(5)).await;
        self.0.as_ref().ok_or_else(|| Fault::new("it is not there"))?.load().await
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_configuration_counts_only_once_its_replica_has_started() {
    let link = Link::offering("1");
    let healthy = link.start().await;
    let start = async |source| Broker::builder(link.vault().await).source(source).require_source("other").start().await;
    let stays_for = async |tenths| {
        for _ in 0..tenths {
            assert_eq!(served(&healthy).await, "1");
            sleep(Duration::from_millis(100)).await;
        }
    };

    let (mistaken, ()) = tokio::join!(start(Other(None)), stays_for(300));
    assert_eq!(mistaken.err().unwrap().to_string(), "cannot load other: it is not there");

    let (newer, ()) = tokio::join!(start(Other(Some(Link::offering("2")))), stays_for(40));
    assert_eq!([served(&healthy).await, served(&newer.unwrap()).await], ["2", "2"]);
}

#[tokio::test(start_paused = true)]
async fn with_no_watch_replicas_agree_on_a_poll_at_every_moment() {
    let (link, caller) = (Link::offering("1"), caller());
    let (one, two) = (link.start().await, link.another().start().await);
    let Ok(Answer::Accepted(token)) = order(&one, "a", true).await else { panic!("it was not accepted") };
    let poll = async |broker: &Broker| broker.poll(&caller, "a", None, Some(&token)).await.map(|report| report.state);
    sleep(MINUTE).await;
    assert_eq!(poll(&two).await, Ok(State::Succeeded));

    one.deprovision(&caller, "a", true).await.unwrap();

    for _ in 0..200 {
        assert_eq!(poll(&one).await, poll(&two).await);
        sleep(Duration::from_millis(1)).await;
    }
    assert!(matches!(poll(&two).await, Err(Refusal::NotFound(_))));
    assert_eq!(two.poll(&caller, "a", None, None).await.err(), Some(Refusal::Gone));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_cannot_load_a_new_key_writes_nothing_after_the_all_clear() {
    let link = Link::offering("1");
    let blind_link = link.another();
    let (_seeing, blind) = (link.start().await, blind_link.start().await);
    lock(&blind_link.faults).lacks_keys = true;
    link.rotate().await;

    let mut cleared = false;
    for second in 0..60 {
        order(&blind, &second.to_string(), true).await.ok();
        let is_clear = link.needed_keys().await == [2];
        assert!(is_clear || !cleared, "key 1 was used again after {second} s");
        cleared = is_clear;
        sleep(Duration::from_secs(1)).await;
    }
    assert!(cleared && blind.readiness().is_err());

    lock(&blind_link.faults).lacks_keys = false;
    order(&blind, "last", false).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_all_clear_waits_for_a_write_in_flight_or_that_write_is_sealed_again() {
    for is_cut_off in [false, true] {
        let link = Link::offering("1");
        let stalled_link = link.another();
        let (_other, stalled) = (link.start().await, stalled_link.start().await);
        lock(&stalled_link.faults).next_instance_write_takes = MINUTE * 2;
        let meanwhile = async {
            sleep(Duration::from_secs(1)).await;
            if is_cut_off {
                stalled.shut_down().await;
            }
            link.rotate().await;
            sleep(MINUTE).await;
            link.needed_keys().await
        };

        let (ordered, needed) = tokio::join!(order(&stalled, "a", true), meanwhile);

        assert!(ordered.is_ok());
        assert_eq!(needed == [2], is_cut_off);
        assert_eq!(link.store.get("instances/a").await.unwrap().unwrap().value[6..10], [0, 0, 0, 2]);
    }
}
