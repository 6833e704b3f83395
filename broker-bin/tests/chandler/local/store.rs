//! The backends of one machine, and what they keep.

use std::sync::Arc;

use broker_core::{
    MemorySecrets, Store,
    bundle::Publisher,
    store::{MemoryStore, Write},
    suite,
};
use client_local::{EmbeddedStore, FolderSecrets, FolderSource};
use serde_json::json;

use crate::support::{repository, sample, server::Setup};

#[tokio::test]
async fn the_local_backends_pass_their_suites() {
    let folder = tempfile::tempdir().unwrap();
    suite::store(&MemoryStore::default()).await;
    suite::store(&EmbeddedStore::open(&folder.path().join("store.redb")).unwrap()).await;
    suite::secrets(&MemorySecrets::default()).await;
    suite::secrets(&FolderSecrets::new(folder.path().join("secrets"))).await;
    suite::source(&FolderSource::new(
        repository("examples/bundles"),
        folder.path().join("copies"),
        Publisher::default(),
    ))
    .await;
}

#[tokio::test]
async fn a_store_file_and_a_backup_of_format_1_open() {
    let setup = sample::with_keys(Setup::new());
    let unpacked =
        std::process::Command::new("gzip").arg("-dc").arg(sample::path("embedded.redb.gz")).output().unwrap();
    crate::support::write(setup.path("data/chandler.redb"), unpacked.stdout);
    sample::check(&setup).await;

    let setup = sample::with_keys(Setup::new());
    setup.run(&["restore", sample::path("backup.jsonl").to_str().unwrap()]).ok();
    sample::check(&setup).await;
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let setup = Setup::local();
    drop(setup.start().await);
    let open = || Arc::new(EmbeddedStore::open(&setup.path("data/chandler.redb")).unwrap());
    let entry = open().get("broker").await.unwrap().unwrap();
    // With only its format changed, it would still open as what it was.
    let newer = [b"chdl\x63", &entry.value[5..10], &[7; 80]].concat();
    let write = Write { key: entry.key, value: newer.clone().into(), unfinished: false, replaces: Some(entry.version) };
    let version = open().put(write).await.unwrap();

    setup.run(&["serve"]).fails_with("has format 99");
    let entry = open().get("broker").await.unwrap().unwrap();
    assert_eq!((entry.value.to_vec(), entry.version), (newer, version));
}

#[tokio::test]
async fn a_second_process_on_one_store_is_refused() {
    let setup = Setup::local();
    let broker = setup.start().await;
    setup.run(&["serve"]).fails_with("another process is using it");
    broker.put("a", json!({})).await.is(201);
}
