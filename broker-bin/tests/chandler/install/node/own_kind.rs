//! `examples/own-kind`.

use std::sync::Arc;

use broker_core::{
    Account, Broker, MemorySecrets, Publisher,
    store::{Keys, MemoryStore, Vault},
};
use broker_http::{Accounts, Api, Credential};
use client_local::FolderSource;
use cluster_k8s::{Settings, Site};
use serde_json::json;

use crate::support::{
    lab::{self, Lab},
    osb::Osb,
    serve_mock,
    server::Setup,
    write,
};

#[tokio::test]
async fn a_kind_from_another_crate_runs_in_the_sandbox_with_its_rights() {
    let lab = Lab::new();
    let (setup, target) = (lab.admit(Setup::new()).await, lab.namespace("team").await);
    let maps = r#". /usr/lib/probe-helpers.sh; maps=/api/v1/namespaces/$NAMESPACE/configmaps"#;
    let definition = json!({
        "name": "note", "description": "A note", "image": "registry.lab:5000/lab/probe-base", "parameters": ["text"],
        "provision": format!(r#"{maps}; api POST $maps "{{\"metadata\": {{\"name\": \"note\"}}, \"data\": $(pair text "$text")}}""#),
        "deprovision": format!("{maps}; api DELETE $maps/note"),
    });
    write(setup.path("services/note.json"), definition.to_string());

    let (cluster, keys) = (lab::connect(&setup).await, Keys::new(Arc::new(MemorySecrets::default()), "keys"));
    let vault = Vault::open(Arc::new(MemoryStore::default()), keys).await.unwrap();
    let distribution = Arc::new(cluster_k8s_hack::Kubernetes::new(cluster.clone(), Default::default()));
    let site = Site::new(cluster, distribution, Settings::new(setup.home()), vault.broker_id()).await.unwrap();
    let source =
        FolderSource::of_files(setup.path("services"), Publisher::new("own").with_kind(own_kind::CommandFiles));
    let broker = own_kind::add_runner(Broker::builder(vault).source(source), site).start().await.unwrap();
    let url = serve_mock(Api::new(broker, Accounts::new(Account::default(), Credential::basic("a", "b"))).osb()).await;
    let osb = Osb::new(url).signed_in("a", "b").within(&target).of_service("own-note").await;

    let (note, text) = (format!("/api/v1/namespaces/{target}/configmaps/note"), "$(id) `id` \"é\"");
    let operation = osb.begin("PUT", "a", json!({"text": text})).await;
    osb.succeeds("a", &operation).await;
    assert_eq!(lab.get(&note).await.unwrap()["data"]["text"], text);
    lab.wait_for_clean_up(&operation).await;
    osb.delete("a").await.is(200);
    assert_eq!(lab.get(&note).await, None);
}
