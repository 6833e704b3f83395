//! What the broker does when one of its traits fails.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use std::{sync::Arc, time::Duration};

use broker_core::{
    Account, Action, Authorizer, Broker, Builder, Caller, Fault, FixedSource, Found, Job, Journal, MemorySecrets,
    NamespaceState, Outcome, Refusal, Results, Runner, SecretEntries, Secrets, Service, Source, StateChanges, Store,
    User, async_trait,
    osb::{Answer, BindRequest, Plan, ProvisionRequest},
    store::{Change, Entry, Keys, MemoryStore, Page, Selection, StoreError, Vault, Version, Write},
};
use futures::{FutureExt, stream::BoxStream};
use mockall::mock;
use secrecy::SecretString;
use serde_json::{from_value, json};
use tokio::time::{sleep, timeout};

const HOUR: Duration = Duration::from_secs(3600);

mock! {
    Store {}
    #[async_trait]
    impl Store for Store {
        async fn get(&self, key: &str) -> Result<Option<Entry>, Fault>;
        async fn list<'a>(&self, selection: Selection<'a>, page: Option<String>, limit: usize) -> Result<Page, Fault>;
        async fn put(&self, write: Write) -> Result<Version, StoreError>;
        async fn delete(&self, key: &str, version: &Version) -> Result<(), StoreError>;
        async fn watch(&self) -> Result<BoxStream<'static, Change>, Fault>;
    }
}

mock! {
    Source {}
    #[async_trait]
    impl Source for Source {
        fn name(&self) -> &str;
        async fn load(&self) -> Result<Vec<Found>, Fault>;
    }
}

mock! {
    Authorizer {}
    #[async_trait]
    impl Authorizer for Authorizer {
        async fn identify(&self, token: &SecretString, verb: &str, path: &str) -> Result<Arc<User>, Refusal>;
        async fn namespace(&self, namespace: &str) -> Result<NamespaceState, Fault>;
        async fn may_act(&self, user: &User, namespace: &str, service: &Service) -> Result<bool, Fault>;
    }
}

mock! {
    Secrets {}
    #[async_trait]
    impl Secrets for Secrets {
        async fn read(&self, name: &str) -> Result<Option<SecretEntries>, Fault>;
        async fn add(&self, name: &str, entry: &str, value: &[u8]) -> Result<(), Fault>;
        fn locate(&self, name: &str) -> String;
    }
}

/// Succeeds at once. One action saves a file in the instance's state that is too large to stay in the record.
struct SavesOn(Action);

#[async_trait]
impl Runner for SavesOn {
    async fn run(&self, job: &Job, _: &dyn Journal) -> Result<Outcome, Fault> {
        let state = if job.action == self.0 { [("dump", vec![0; 8192])].into() } else { StateChanges::default() };
        Ok(Ok(Results { state, credentials: Some([("key", "k")].into()), ..Results::default() }))
    }
}

fn outage() -> Fault {
    Fault::new("it does not answer")
}

fn service() -> Service {
    Service::new("kind", "db", "db", "A database", vec![Plan::new("p", "p", "p")])
}

fn caller() -> Caller {
    Caller::new(Arc::new(Account::default()))
}

fn memory_keys() -> Keys {
    Keys::new(Arc::new(MemorySecrets::default()), "keys")
}

async fn builder(store: impl Store + 'static, saves_on: Action) -> Builder {
    Broker::builder(Vault::open(Arc::new(store), memory_keys()).await.unwrap()).runner("kind", SavesOn(saves_on))
}

async fn start(builder: Builder) -> Broker {
    builder.source(FixedSource::new("fixed", [service()])).start().await.unwrap()
}

async fn provision(broker: &Broker) -> Result<Answer<Option<String>>, Refusal> {
    let body = json!({
        "service_id": "db", "plan_id": "p", "organization_guid": "o", "space_guid": "s", "context": {"namespace": "team"}
    });
    let body: ProvisionRequest = from_value(body).unwrap();
    timeout(HOUR, broker.provision(&caller(), "i", &body, false)).await.unwrap()
}

async fn has_no_instance(broker: &Broker) -> bool {
    matches!(broker.poll(&caller(), "i", None, None).await, Err(Refusal::NotFound(_)))
}

async fn keys_under(store: &MemoryStore, prefix: &str) -> Vec<String> {
    let page = store.list(Selection::Prefix(prefix), None, 100).await.unwrap();
    page.entries.into_iter().map(|entry| entry.key).collect()
}

/// Refuses the first `count` writes under `prefix`, and passes all else on to `memory`, which never waits.
fn refusing(memory: &Arc<MemoryStore>, prefix: &'static str, count: usize) -> MockStore {
    let (mut store, [a, b, c, d, e]) = (MockStore::new(), std::array::from_fn(|_| memory.clone()));
    let mut refusals = 0..count;
    store.expect_put().returning(move |write| match write.key.starts_with(prefix) && refusals.next().is_some() {
        true => Err(outage().into()),
        false => a.put(write).now_or_never().unwrap(),
    });
    store.expect_get().returning(move |key| b.get(key).now_or_never().unwrap());
    store.expect_list().returning(move |selection, page, limit| c.list(selection, page, limit).now_or_never().unwrap());
    store.expect_delete().returning(move |key, version| d.delete(key, version).now_or_never().unwrap());
    store.expect_watch().returning(move || e.watch().now_or_never().unwrap());
    store
}

fn no_room() -> Refusal {
    Refusal::Failed(r#""dump" cannot be kept: the broker's store has no room"#.to_owned())
}

#[tokio::test(start_paused = true)]
async fn a_store_that_refuses_state_fails_the_run_and_still_takes_its_delete() {
    let memory = Arc::default();
    let broker = start(builder(refusing(&memory, "state/", usize::MAX), Action::Provision).await).await;

    assert_eq!(provision(&broker).await.unwrap_err(), no_room());

    timeout(HOUR, broker.deprovision(&caller(), "i", false)).await.unwrap().unwrap();
    sleep(HOUR).await;
    for prefix in ["instances/", "swaps/"] {
        assert_eq!(keys_under(&memory, prefix).await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_refuses_state_for_a_while_loses_none() {
    let memory = Arc::default();
    let broker = start(builder(refusing(&memory, "state/", 5), Action::Provision).await).await;

    provision(&broker).await.unwrap();

    assert_eq!(keys_under(&memory, "state/").await.len(), 1);
}

async fn bind(broker: &Broker) -> Result<(), Refusal> {
    let body: BindRequest = from_value(json!({"service_id": "db", "plan_id": "p"})).unwrap();
    timeout(HOUR, broker.bind(&caller(), "i", "b", &body, false)).await.unwrap().map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_store_that_refuses_the_state_of_its_instance_fails_a_bind() {
    let broker = start(builder(refusing(&Arc::default(), "state/", usize::MAX), Action::Bind).await).await;
    provision(&broker).await.unwrap();

    assert_eq!(bind(&broker).await, Err(no_room()));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_refuses_state_once_loses_none_of_a_bind() {
    let memory = Arc::default();
    let broker = start(builder(refusing(&memory, "state/", 1), Action::Bind).await).await;
    provision(&broker).await.unwrap();

    bind(&broker).await.unwrap();

    assert_eq!(keys_under(&memory, "state/").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_cannot_be_stored_is_not_acknowledged() {
    let broker = start(builder(refusing(&Arc::default(), "instances/", usize::MAX), Action::Provision).await).await;

    assert_eq!(provision(&broker).await.unwrap_err(), Refusal::Unavailable(outage()));
    assert!(has_no_instance(&broker).await);
}

/// Each load gives the next of `loads`, and the last one repeats.
fn source(mut loads: Vec<Result<Result<Service, Fault>, Fault>>) -> MockSource {
    let mut source = MockSource::new();
    source.expect_name().return_const("registry".to_owned());
    source.expect_load().returning(move || {
        let item = if loads.len() > 1 { loads.remove(0) } else { loads[0].clone() }?;
        Ok(vec![Found { origin: "db".to_owned(), service: item.map(Arc::new) }])
    });
    source
}

async fn builder_with(source: MockSource) -> Builder {
    builder(MemoryStore::default(), Action::Provision).await.source(source)
}

#[tokio::test(start_paused = true)]
async fn a_source_that_fails_after_it_has_loaded_keeps_its_services() {
    let broker = builder_with(source(vec![Ok(Ok(service())), Err(outage())])).await.start().await.unwrap();

    broker.refresh_catalog(&caller()).await;

    let status = broker.sources().remove(0);
    assert_eq!((status.services, status.fault), (1, Some(outage().to_string())));
    provision(&broker).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_item_that_fails_leaves_the_catalog_only_if_its_fault_is_permanent() {
    for (fault, stays) in [(outage(), true), (Fault::permanent("it is no bundle"), false)] {
        let broker = builder_with(source(vec![Ok(Ok(service())), Ok(Err(fault))])).await.start().await.unwrap();

        broker.refresh_catalog(&caller()).await;

        assert_eq!(broker.service(&caller(), "db").unwrap().is_some(), stays);
        assert_eq!(broker.sources()[0].skipped.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_that_has_never_loaded_gives_no_empty_catalog_and_is_tried_again() {
    let broker = builder_with(source(vec![Err(outage()), Ok(Ok(service()))])).await.start().await.unwrap();
    assert!(matches!(broker.catalog(&caller()), Err(Refusal::Unavailable(_))));

    sleep(Duration::from_secs(10)).await;

    assert!(broker.service(&caller(), "db").unwrap().is_some());
    assert_eq!(broker.sources()[0].fault, None);
}

#[tokio::test(start_paused = true)]
async fn a_required_source_that_fails_stops_the_start() {
    let started = builder_with(source(vec![Err(outage())])).await.require_source("registry").start().await;

    assert_eq!(started.err(), Some(Fault::new("cannot load registry: it does not answer")));
}

#[tokio::test(start_paused = true)]
async fn an_authorizer_that_fails_permits_no_provision() {
    for (may_act, namespace) in [(Err(outage()), Ok(NamespaceState::Open)), (Ok(true), Err(outage()))] {
        let mut authorizer = MockAuthorizer::new();
        authorizer.expect_may_act().return_const(may_act);
        authorizer.expect_namespace().return_const(namespace);
        let builder = builder(MemoryStore::default(), Action::Provision).await;
        let broker = start(builder.authorizer(Arc::new(authorizer))).await;

        assert_eq!(provision(&broker).await.unwrap_err(), Refusal::Unavailable(outage()));
        assert!(has_no_instance(&broker).await);
    }
}

/// A user without rights may delete in a namespace that is closed, and not in one whose state is unknown.
#[tokio::test(start_paused = true)]
async fn an_authorizer_that_fails_excuses_no_delete() {
    let mut authorizer = MockAuthorizer::new();
    authorizer.expect_may_act().once().return_const(Ok(true));
    authorizer.expect_namespace().once().return_const(Ok(NamespaceState::Open));
    authorizer.expect_may_act().return_const(Ok(false));
    authorizer.expect_namespace().return_const(Err(outage()));
    let broker = start(builder(MemoryStore::default(), Action::Provision).await.authorizer(Arc::new(authorizer))).await;
    provision(&broker).await.unwrap();

    let refusal = broker.deprovision(&caller().in_person(), "i", false).await.unwrap_err();

    assert_eq!(refusal, Refusal::Unavailable(outage()));
    broker.instance(&caller(), "i").await.unwrap();
}

#[tokio::test]
async fn secrets_that_fail_give_no_vault_and_no_write() {
    // A key that cannot be read must not pass for a missing one, which would be made anew.
    let mut unreadable = MockSecrets::new();
    unreadable.expect_read().returning(|_| Err(outage()));
    unreadable.expect_add().never();
    let mut unwritable = MockSecrets::new();
    unwritable.expect_read().returning(|_| Ok(None));
    unwritable.expect_locate().return_const("the secret");
    unwritable.expect_add().once().return_const(Err(outage()));

    for secrets in [unreadable, unwritable] {
        let store = Arc::new(MemoryStore::default());
        let opened = Vault::open(store.clone(), Keys::new(Arc::new(secrets), "keys")).await;
        assert_eq!(opened.err(), Some(outage()));
        assert_eq!(keys_under(&store, "").await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn secrets_that_fail_after_the_keys_have_loaded_stop_no_work() {
    let (mut secrets, key) = (MockSecrets::new(), format!("{}=", "A".repeat(43)).into_bytes());
    secrets.expect_read().once().return_once(|_| Ok(Some([("1".to_owned(), key.into())].into())));
    secrets.expect_read().times(1..).returning(|_| Err(outage()));
    secrets.expect_locate().return_const("the secret");
    let keys = Keys::new(Arc::new(secrets), "keys");
    let vault = Vault::open(Arc::new(MemoryStore::default()), keys).await.unwrap();
    let broker = start(Broker::builder(vault).runner("kind", SavesOn(Action::Provision))).await;

    sleep(Duration::from_secs(600)).await;

    provision(&broker).await.unwrap();
}
