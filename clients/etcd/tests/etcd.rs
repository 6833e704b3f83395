//! The store, against real etcd servers.

use broker_core::{Store, store::Write, suite};
use client_etcd::{EtcdStore, Settings};
use futures::StreamExt;
use test_servers::{Etcd, compact_etcd, unique, until};

fn new_key(key: String) -> Write {
    Write { key, value: "x".into(), unfinished: false, replaces: None }
}

#[tokio::test]
async fn etcd_passes_the_suite_and_outlives_its_members() {
    let mut etcd = Etcd::start_with(3, "http", &[]).await;
    let store = EtcdStore::connect(Settings { endpoints: etcd.urls.clone(), ..Settings::default() }).await.unwrap();
    suite::store(&store).await;
    suite::listing_outlives(&store, || compact_etcd(&etcd.urls[0])).await;

    for member in 0..3 {
        etcd.kill(member);
        until("another member", || async { store.put(new_key(unique("after/key"))).await.is_ok() }).await;
        etcd.revive().await;
    }
    let mut changes = store.watch().await.unwrap();
    (0..3).for_each(|member| etcd.kill(member));
    while changes.next().await.is_some() {}
    assert!(store.get("top").await.is_err());
    etcd.revive().await;
    until("the cluster", || async { store.get("top").await.is_ok_and(|entry| entry.is_some()) }).await;
}
