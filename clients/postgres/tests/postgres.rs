//! The store, against real PostgreSQL servers.
#![allow(clippy::unwrap_used, reason = "these are tests")]

use std::{fs, time::Duration};

use broker_core::{
    Store, ids,
    store::{Change, Selection, Write, entries},
    suite,
};
use client_postgres::{PostgresStore, Settings};
use futures::{StreamExt, TryStreamExt, future::join_all};
use test_servers::{Authority, Postgres, Relay, eventually, until};

const END_SESSIONS: &str = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'chandler'";

fn settings(server: &Postgres) -> Settings {
    Settings { password_file: Some(server.password_file()), ..Settings::new(server.url()) }
}

async fn open(settings: Settings) -> PostgresStore {
    PostgresStore::connect(settings).await.unwrap()
}

async fn refusal(settings: Settings) -> String {
    PostgresStore::connect(settings).await.err().unwrap().to_string()
}

async fn relayed(server: &Postgres) -> (Relay, PostgresStore) {
    let relay = Relay::to(format!("127.0.0.1:{}", server.port)).await;
    let store = open(Settings { url: format!("postgres://chandler@{}/chandler", relay.address), ..settings(server) });
    (relay, store.await)
}

fn new_key(key: &str) -> Write {
    Write { key: key.to_owned(), value: "x".into(), unfinished: false, replaces: None }
}

fn written(key: &str) -> Option<Change> {
    Some(Change::Written(key.to_owned()))
}

#[tokio::test]
async fn it_passes_the_suite_and_shares_nothing_with_another_broker() {
    let server = Postgres::start().await;
    server.query("ALTER DATABASE chandler SET default_transaction_isolation = serializable");
    // They start together, and so race to create the table.
    let names = ["one", "two", "three", "four"];
    let stores = join_all(names.map(|name| open(Settings { broker: name.to_owned(), ..settings(&server) }))).await;
    let mut changes = stores[1].watch().await.unwrap();

    suite::store(&stores[0]).await;

    assert_eq!(stores[1].get("top").await.unwrap(), None);
    assert!(stores[1].list(Selection::Prefix(""), None, 10).await.unwrap().entries.is_empty());
    stores[1].put(new_key("own")).await.unwrap();
    assert_eq!(changes.next().await, written("own"));
}

#[tokio::test]
async fn keys_of_4_kib_that_differ_only_at_their_end_stay_apart() {
    let server = Postgres::start().await;
    let store = open(Settings { broker: "b".repeat(253), ..settings(&server) }).await;
    // An index would compress text that repeats.
    let stem: String = std::iter::repeat_with(ids::random).take(128).collect();
    let [inside, outside] = ["a", "b"].map(|last| format!("long/{}{last}/", &stem[..4088]));
    let keys = [format!("{inside}1"), format!("{inside}2"), format!("{inside}3"), format!("{outside}1")];
    assert_eq!(keys[0].len(), 4096);
    let mut changes = store.watch().await.unwrap();

    for key in &keys {
        store.put(Write { unfinished: true, ..new_key(key) }).await.unwrap();
        assert_eq!(changes.next().await, written(key));
    }

    let first = store.list(Selection::Prefix(&inside), None, 2).await.unwrap();
    let rest = store.list(Selection::Prefix(&inside), first.next, 2).await.unwrap();
    let mut listed: Vec<_> = first.entries.into_iter().chain(rest.entries).map(|entry| entry.key).collect();
    listed.sort();
    assert_eq!(listed, keys[..3]);
    store.delete(&keys[0], &store.get(&keys[0]).await.unwrap().unwrap().version).await.unwrap();
    assert_eq!(entries(&store, Selection::Unfinished).try_collect::<Vec<_>>().await.unwrap().len(), 3);
}

#[tokio::test]
async fn tls_needs_the_right_authority_and_name_and_is_never_given_up() {
    let (authority, folder) = (Authority::new(), tempfile::tempdir().unwrap());
    let (server, file) = (Postgres::start_with_tls(&authority).await, folder.path().join("ca.pem"));
    let trusting = |server| Settings { ca_file: Some(file.clone()), ..settings(server) };

    fs::write(&file, Authority::new().pem).unwrap();
    assert!(refusal(trusting(&server)).await.contains("UnknownIssuer"));
    let by_the_system = Settings { url: server.url() + "?sslmode=require", ..settings(&server) };
    assert!(refusal(by_the_system).await.contains("UnknownIssuer"));

    fs::write(&file, &authority.pem).unwrap();
    let store = open(trusting(&server)).await;
    store.put(new_key("a")).await.unwrap();
    let encrypted =
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'chandler'";
    assert_eq!(server.query(encrypted), "t");
    let misnamed = Settings { url: server.url().replace("127.0.0.1", "localhost"), ..trusting(&server) };
    assert!(refusal(misnamed).await.contains("not valid for name"));

    let plain = Postgres::start().await;
    assert!(refusal(trusting(&plain)).await.contains("does not support TLS"));
}

#[tokio::test]
async fn a_new_connection_reads_the_password_again() {
    let server = Postgres::start().await;
    let store = open(settings(&server)).await;
    store.put(new_key("a")).await.unwrap();

    fs::write(server.password_file(), "hunter2").unwrap();
    server.query(END_SESSIONS);
    let is_refused = |fault: broker_core::Fault| fault.to_string().contains("password authentication failed");
    until("the wrong password", || async { store.get("a").await.is_err_and(is_refused) }).await;
    assert!(!refusal(settings(&server)).await.contains("hunter2"));

    server.change_password();
    assert!(store.get("a").await.unwrap().is_some());
}

#[tokio::test]
async fn a_crash_of_the_server_ends_the_watch_and_loses_no_write() {
    let mut server = Postgres::start().await;
    server.query("ALTER DATABASE chandler SET synchronous_commit = off");
    let store = open(settings(&server)).await;
    let version = store.put(new_key("a")).await.unwrap();
    let mut changes = store.watch().await.unwrap();

    server.kill();
    assert_eq!(changes.next().await, None);
    assert!(store.get("a").await.is_err_and(|fault| !fault.is_permanent()));
    server.revive().await;

    assert_eq!(store.get("a").await.unwrap().unwrap().version, version);
    let mut changes = store.watch().await.unwrap();
    store.put(new_key("b")).await.unwrap();
    assert_eq!(changes.next().await, written("b"));
}

#[tokio::test]
async fn a_watch_that_loses_a_notification_ends_and_one_that_is_only_quiet_does_not() {
    let server = Postgres::start().await;
    let ((relay, store), other) = (relayed(&server).await, open(settings(&server)).await);
    let quiet = open(Settings { broker: "quiet".to_owned(), ..settings(&server) }).await;
    let (mut deaf, mut idle) = (store.watch().await.unwrap(), quiet.watch().await.unwrap());

    relay.silence();
    other.put(new_key("lost")).await.unwrap();
    tokio::select! {
        change = deaf.next() => assert_eq!(change, None),
        change = idle.next() => panic!("the quiet watch gave {change:?}"),
    }

    quiet.put(new_key("late")).await.unwrap();
    assert_eq!(idle.next().await, written("late"));
    let mut changes = store.watch().await.unwrap();
    other.put(new_key("heard")).await.unwrap();
    assert_eq!(changes.next().await, written("heard"));
}

#[tokio::test]
async fn a_silent_connection_is_replaced_whether_or_not_its_caller_waits() {
    let server = Postgres::start().await;
    let (relay, store) = relayed(&server).await;
    store.put(new_key("a")).await.unwrap();

    relay.silence();
    assert!(store.get("a").await.unwrap_err().to_string().contains("did not answer"));
    assert!(store.get("a").await.unwrap().is_some());

    relay.silence();
    let impatient = || async { tokio::time::timeout(Duration::from_secs(2), store.get("a")).await.ok() };
    assert!(eventually("a new connection", impatient).await.unwrap().is_some());
}

#[tokio::test]
async fn a_role_that_may_not_create_tables_uses_the_one_that_is_there() {
    let server = Postgres::start().await;
    drop(open(settings(&server)).await);
    server.query(
        "REASSIGN OWNED BY chandler TO admin; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         GRANT SELECT, INSERT, UPDATE, DELETE ON chandler_records TO chandler",
    );
    suite::store(&open(settings(&server)).await).await;
}
