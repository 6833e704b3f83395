//! The behaviour of a [`Store`].

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, future::join_all};

use crate::store::{Change, MAX_VALUE_BYTES, Selection, Store, StoreError, Version, Write, entries};

/// Checks an empty store. It leaves keys behind.
pub async fn store(store: &dyn Store) {
    writes_are_conditional(store).await;
    one_racing_writer_wins(store).await;
    odd_keys_and_large_values_come_back_whole(store).await;
    listings_page_through_one_prefix(store).await;
    a_listing_follows_keys_that_come_and_go(store).await;
    unfinished_entries_are_listed_until_rewritten(store).await;
    a_watch_reports_writes_and_deletes(store).await;
}

async fn put(store: &dyn Store, key: &str, value: &[u8], replaces: Option<&Version>) -> Result<Version, StoreError> {
    store
        .put(Write {
            key: key.to_owned(),
            value: value.to_vec().into(),
            unfinished: false,
            replaces: replaces.cloned(),
        })
        .await
}

async fn keys(store: &dyn Store, selection: Selection<'_>) -> Vec<String> {
    let mut keys: Vec<_> = entries(store, selection).map_ok(|entry| entry.key).try_collect().await.unwrap();
    keys.sort();
    keys
}

/// Each value must be its key.
async fn keys_by_threes(store: &dyn Store, prefix: &str) -> Vec<String> {
    let (mut seen, mut token) = (Vec::new(), None);
    loop {
        let page = store.list(Selection::Prefix(prefix), token, 3).await.unwrap();
        assert!(page.entries.len() <= 3 && page.entries.iter().all(|entry| entry.value == entry.key));
        seen.extend(page.entries.into_iter().map(|entry| entry.key));
        let Some(next) = page.next else { break };
        token = Some(next);
    }
    seen.sort();
    seen
}

async fn writes_are_conditional(store: &dyn Store) {
    assert_eq!(store.get("a/1").await.unwrap(), None);
    let first = put(store, "a/1", b"one", None).await.unwrap();
    assert_eq!(put(store, "a/1", b"again", None).await, Err(StoreError::Conflict));
    let second = put(store, "a/1", b"two", Some(&first)).await.unwrap();
    assert_eq!(put(store, "a/1", b"stale", Some(&first)).await, Err(StoreError::Conflict));
    assert_eq!(store.delete("a/1", &first).await, Err(StoreError::Conflict));
    let entry = store.get("a/1").await.unwrap().unwrap();
    assert_eq!((entry.key.as_str(), &entry.value[..], &entry.version), ("a/1", &b"two"[..], &second));

    store.delete("a/1", &second).await.unwrap();
    assert_eq!(store.get("a/1").await.unwrap(), None);
    assert_eq!(store.delete("a/1", &second).await, Err(StoreError::Conflict));
    assert_eq!(put(store, "a/1", b"revived", Some(&second)).await, Err(StoreError::Conflict));
    let third = put(store, "a/1", b"one", None).await.unwrap();
    assert!(third != first && third != second, "a version must not come back after a delete");
}

async fn one_racing_writer_wins(store: &dyn Store) {
    let values: Vec<_> = (0..16u8).map(|n| [n]).collect();
    let mut version = None;
    for round in 0..2u8 {
        let values: Vec<_> = values.iter().map(|[n]| [round, *n]).collect();
        let results = join_all(values.iter().map(|value| put(store, "race/1", value, version.as_ref()))).await;
        assert_eq!(results.iter().filter(|result| **result == Err(StoreError::Conflict)).count(), values.len() - 1);
        let winner = results.iter().position(Result::is_ok).unwrap();
        assert_eq!(store.get("race/1").await.unwrap().unwrap().value, values[winner][..]);
        version = results[winner].clone().ok();
    }
}

async fn odd_keys_and_large_values_come_back_whole(store: &dyn Store) {
    let long = format!("odd/{}/{}", "%3A".repeat(512), "%2F".repeat(512));
    let large: Vec<u8> = (0..MAX_VALUE_BYTES).map(|_| rand::random()).collect();
    for (key, value) in
        [("odd/Case", &b"\0\xff"[..]), ("odd/case", b"lower"), ("odd/..", b""), ("top", b"t"), (&long, &large)]
    {
        put(store, key, value, None).await.unwrap();
        assert!(store.get(key).await.unwrap().unwrap().value == value, "the value of {key} changed");
    }
    assert_eq!(keys(store, Selection::Prefix("odd/")).await, [&long, "odd/..", "odd/Case", "odd/case"]);
}

async fn listings_page_through_one_prefix(store: &dyn Store) {
    let inside: BTreeSet<_> = (0..7).map(|n| format!("list/a/{n}")).collect();
    for key in inside.iter().map(String::as_str).chain(["list/a", "list/ab/1", "list/b/1", "listing/a/1"]) {
        put(store, key, key.as_bytes(), None).await.unwrap();
    }
    assert_eq!(keys_by_threes(store, "list/a/").await, Vec::from_iter(inside));
    assert_eq!(keys(store, Selection::Prefix("list/")).await.len(), 10);
    assert_eq!(keys(store, Selection::Prefix("none/")).await, [""; 0]);
    assert_eq!(keys(store, Selection::Prefix("")).await.len(), 18);
}

async fn a_listing_follows_keys_that_come_and_go(store: &dyn Store) {
    let mut present = BTreeMap::new();
    let crowded = ["team-db-1", "team-db-2", "team-db-3", "team-db-4", "team-db-40", "team-e", "u", "zz-top-1"];
    for toggled in [&crowded[..], &["team-db", "a"], &["a", "team-db"], &[], &crowded[..4], &crowded[4..]] {
        for key in toggled.iter().map(|name| format!("moving/{name}")) {
            match present.remove(&key) {
                Some(version) => store.delete(&key, &version).await.unwrap(),
                None => drop(present.insert(key.clone(), put(store, &key, key.as_bytes(), None).await.unwrap())),
            }
        }
        assert_eq!(keys_by_threes(store, "moving/").await, Vec::from_iter(present.keys().cloned()));
    }
}

async fn unfinished_entries_are_listed_until_rewritten(store: &dyn Store) {
    let unfinished = |key: &str, replaces| {
        store.put(Write { key: key.to_owned(), value: "work".into(), unfinished: true, replaces })
    };
    let first = unfinished("work/1", None).await.unwrap();
    let second = unfinished("work/2", put(store, "work/2", b"idle", None).await.ok()).await.unwrap();
    assert_eq!(keys(store, Selection::LatelyUnfinished).await, ["work/1", "work/2"]);
    assert_eq!(keys(store, Selection::Unfinished).await, ["work/1", "work/2"]);
    put(store, "work/1", b"done", Some(&first)).await.unwrap();
    assert_eq!(keys(store, Selection::LatelyUnfinished).await, ["work/2"]);
    let page = store.list(Selection::Unfinished, None, 10).await.unwrap();
    assert_eq!(page.entries, [store.get("work/2").await.unwrap().unwrap()]);
    store.delete("work/2", &second).await.unwrap();
    assert_eq!(keys(store, Selection::Unfinished).await, [""; 0]);
}

async fn a_watch_reports_writes_and_deletes(store: &dyn Store) {
    let changes = store.watch().await.unwrap();
    let version = put(store, "watch/1", b"one", None).await.unwrap();
    let version = put(store, "watch/1", b"two", Some(&version)).await.unwrap();
    store.delete("watch/1", &version).await.unwrap();
    let seen: Vec<_> = tokio::time::timeout(Duration::from_secs(20), changes.take(3).collect()).await.unwrap();
    let key = || "watch/1".to_owned();
    assert_eq!(seen, [Change::Written(key()), Change::Written(key()), Change::Deleted(key())]);
}

/// Checks that a listing goes on after `upheaval`, such as a compaction, comes between two of its pages.
pub async fn listing_outlives(store: &dyn Store, upheaval: impl FnOnce()) {
    for number in 0..5 {
        put(store, &format!("compacted/{number}"), b"x", None).await.unwrap();
    }
    let mut page = store.list(Selection::Prefix("compacted/"), None, 2).await.unwrap();
    put(store, "later/1", b"x", None).await.unwrap();
    upheaval();

    let mut count = page.entries.len();
    while page.next.is_some() {
        page = store.list(Selection::Prefix("compacted/"), page.next, 2).await.unwrap();
        count += page.entries.len();
    }
    assert_eq!(count, 5);
}
