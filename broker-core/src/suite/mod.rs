//! Behaviour that every implementation of a trait must show. Call these from your own tests:
//! they panic on the first difference.
#![allow(clippy::unwrap_used, clippy::panic, reason = "these are tests")]

mod store;

use secrecy::ExposeSecret;
pub use store::{listing_outlives, store};

use crate::{Secrets, Source};

/// Checks a place for secrets that has none called `suite`.
pub async fn secrets(secrets: &dyn Secrets) {
    assert!(secrets.read("suite").await.unwrap().is_none());
    let candidates: Vec<[u8; 2]> = (0..8).map(|n| [n, 0xff]).collect();
    let add_then_read = |value| async move {
        secrets.add("suite", "1", value).await.unwrap();
        secrets.read("suite").await.unwrap().unwrap()["1"].expose_secret().to_vec()
    };
    let seen = futures::future::join_all(candidates.iter().map(|value| add_then_read(value))).await;
    assert!(seen.iter().all(|value| *value == seen[0]), "racing writers must agree on one value");
    assert!(candidates.iter().any(|value| seen[0] == value));

    secrets.add("suite", "2", b"second").await.unwrap();
    let entries = secrets.read("suite").await.unwrap().unwrap();
    assert_eq!(entries.keys().collect::<Vec<_>>(), ["1", "2"]);
    assert_eq!(entries["1"].expose_secret(), seen[0]);
}

/// Checks a source that holds at least one good service, and does not change meanwhile.
pub async fn source(source: &dyn Source) {
    let (first, second) = (source.load().await.unwrap(), source.load().await.unwrap());
    let origins: std::collections::HashSet<_> = first.iter().map(|found| &found.origin).collect();
    assert_eq!(origins.len(), first.len(), "origins must be distinct");
    let digests = |items: &[crate::Found]| -> std::collections::BTreeSet<String> {
        items.iter().filter_map(|found| found.service.as_ref().ok()).map(|service| service.digest()).collect()
    };
    assert!(!digests(&first).is_empty());
    assert_eq!(digests(&first), digests(&second), "an unchanged item must give the same service");
}

#[cfg(test)]
mod tests {
    use crate::{MemorySecrets, store::MemoryStore, suite};

    #[tokio::test]
    async fn the_store_and_the_secrets_in_memory_pass_their_suites() {
        suite::store(&MemoryStore::default()).await;
        suite::secrets(&MemorySecrets::default()).await;
    }
}
