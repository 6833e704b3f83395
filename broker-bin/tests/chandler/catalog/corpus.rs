//! Other people's catalogs.

use serde_json::{Value, json};

use super::harness::*;
use crate::support::{corpus, read_yaml};

/// The files are brokers' configurations, with the catalog somewhere inside.
fn services(document: &Value) -> Option<&Vec<Value>> {
    match document {
        Value::Array(entries) => entries.first().is_some_and(|entry| entry["plans"].is_array()).then_some(entries),
        Value::Object(fields) => fields.values().find_map(services),
        _ => None,
    }
}

#[tokio::test]
async fn every_published_catalog_is_listed_whole_and_relisted_without_a_write() {
    let catalog = Catalog::shared().await;
    let files = std::fs::read_dir(corpus("catalogs")).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|file| !file.ends_with("SOURCES.tsv")).collect();
    assert!(!files.is_empty());
    for file in files {
        let (team, scripted, document) = (catalog.team().await, ScriptedBroker::start().await, read_yaml(&file));
        let services = services(&document).unwrap();
        scripted.script().catalog = json!({"services": services});

        let broker = scripted.register(&team, "ServiceBroker").await;

        let message = broker.shows("FetchedCatalog").await;
        let stored = (team.list("ServiceClass").await, team.list("ServicePlan").await);
        let plans: usize = services.iter().map(|service| service["plans"].as_array().unwrap().len()).sum();
        assert_eq!((stored.0.len(), stored.1.len()), (services.len(), plans), "{file:?}: {message}");
        broker.patch(json!({"spec": {"relistRequests": 1}})).await;
        broker.ready().await;
        assert_eq!((team.list("ServiceClass").await, team.list("ServicePlan").await), stored, "{file:?}");
        broker.remove().await;
    }
}
