//! The backends of one machine, and what they keep.

use std::sync::Arc;

use broker_core::{
    Account, Broker, Caller, Failure, Fault, Job, Journal, Outcome, Publisher, Runner, Store,
    store::{Keys, Vault, Write},
    suite,
};
use client_local::{EmbeddedStore, FolderSecrets, FolderSource};
use serde_json::json;

use crate::support::{repository, sample, server::Setup};

#[tokio::test]
async fn the_example_bundles_pass_the_suite_as_a_source() {
    let folder = tempfile::tempdir().unwrap();
    suite::source(&FolderSource::of_folders(
        repository("examples/bundles"),
        Publisher::default().with_kind(kind_bundle::BundleFolders::new(folder.path().join("copies"))),
    ))
    .await;
}

/// Fails each run with the paths of the state that it was given.
struct StateLister;

#[broker_core::async_trait]
impl Runner for StateLister {
    async fn run(&self, job: &Job, _: &dyn Journal) -> Result<Outcome, Fault> {
        let files = job.state.iter().chain(job.binding.iter().flat_map(|binding| binding.state.iter()));
        let paths: Vec<_> = files.filter(|(_, content)| !content.is_empty()).map(|(path, _)| path.as_str()).collect();
        Ok(Err(Failure::new(paths.join(" "))))
    }
}

async fn state_of_the_unbind(format: u8, setup: &Setup) -> String {
    let store = Arc::new(EmbeddedStore::open(&setup.path("data/chandler.redb")).unwrap());
    let vault = Vault::open(store, Keys::new(Arc::new(FolderSecrets::new(sample::path(format, "keys"))), "")).await;
    let broker = Broker::builder(vault.unwrap()).runner("process", StateLister).start().await.unwrap();
    let caller = Caller::new(Arc::new(Account::default()));
    broker.unbind(&caller, "sample", "client", false).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_store_file_and_a_backup_of_each_format_open_with_their_state() {
    for (format, files) in
        sample::FORMATS.into_iter().zip(["ca.crt ca.key issued.", "archive/dump.bin ca.crt ca.key issued."])
    {
        let [unpacked, restored] = [(); 2].map(|()| sample::with_keys(format, Setup::new()));
        let file = std::process::Command::new("gzip").arg("-dc").arg(sample::path(format, "embedded.redb.gz")).output();
        crate::support::write(unpacked.path("data/chandler.redb"), file.unwrap().stdout);
        restored.run(&["restore", sample::path(format, "backup.jsonl").to_str().unwrap()]).ok();
        for setup in [unpacked, restored] {
            sample::check(&setup).await;
            crate::support::assert_holds(state_of_the_unbind(format, &setup).await, files);
        }
    }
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
    crate::support::assert_holds(setup.run(&["doctor"]).ok(), "a running broker has it");
    broker.put("a", json!({})).await.is(201);
}
