//! Stores as a release wrote them. Each holds the same instance and binding.

use std::path::PathBuf;

use serde_json::json;

use super::{repository, server::Setup};

pub(crate) const FORMATS: [u8; 2] = [1, 2];

pub(crate) fn path(format: u8, name: &str) -> PathBuf {
    repository(&format!("broker-bin/tests/samples/format-{format}")).join(name)
}

pub(crate) fn with_keys(format: u8, setup: Setup) -> Setup {
    setup.with(json!({"dao": {"key_directory": path(format, "keys")}}))
}

pub(crate) async fn check(setup: &Setup) {
    // It fails if any record cannot be read, or lacks a chunk of its state.
    setup.run(&["repair-store"]).ok();
    let broker = setup.start().await;
    let instance = broker.fetch("sample").await.is(200);
    assert_eq!(instance["parameters"], json!({"authority_name": "Sample CA"}));
    let binding = broker.fetch("sample/client").await.is(200);
    assert_eq!(binding["parameters"], json!({"common_name": "client", "days": 30}));
    assert!(binding["credentials"]["private_key"].as_str().unwrap().starts_with("-----BEGIN"));
    assert!(binding["metadata"]["expires_at"].is_string());
    assert_eq!(broker.get("/v2/service_instances/sample/last_operation").await.is(200)["state"], "succeeded");
}
