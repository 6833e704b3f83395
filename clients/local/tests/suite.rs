//! The store and the secrets, against the checks that all must pass.

use broker_core::suite;
use client_local::{EmbeddedStore, FolderSecrets};

#[tokio::test]
async fn the_embedded_store_passes_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    suite::store(&EmbeddedStore::open(&folder.path().join("store.redb")).unwrap()).await;
}

#[tokio::test]
async fn secrets_in_a_folder_pass_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    suite::secrets(&FolderSecrets::new(folder.path().join("secrets"))).await;
}
