//! etcd and the cluster store.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use broker_core::{
    Store,
    store::{Selection, Write},
    suite,
};
use cluster_k8s::{ClusterSecrets, ClusterStore};
use futures::StreamExt;
use serde_json::json;

use crate::support::{
    Authority, Etcd, Postgres, Relay, compact_etcd,
    lab::{self, Lab, kubectl},
    read_yaml, sample,
    server::Setup,
    unique, until, write,
};

fn new_key(key: String) -> Write {
    Write { key, value: "x".into(), unfinished: false, replaces: None }
}

/// The lab's cluster, behind connections that can be cut.
async fn relayed_cluster() -> (Relay, client_kubernetes::Cluster) {
    let mut config = kube::Config::infer().await.unwrap();
    let relay = Relay::to(config.cluster_url.authority().unwrap().to_string()).await;
    config.cluster_url = format!("https://{}", relay.address).parse().unwrap();
    (relay, client_kubernetes::Cluster::with_config(config).unwrap())
}

#[tokio::test]
async fn the_cluster_store_and_secrets_pass_their_suites() {
    let lab = Lab::new();
    let namespace = lab.namespace("store").await;
    let cluster = client_kubernetes::Cluster::connect().await.unwrap();
    let store = Arc::new(ClusterStore::open(&cluster, &namespace, "one").await.unwrap());
    suite::store(&*store).await;
    suite::listing_outlives(&*store, || compact_etcd(lab::ETCD)).await;
    suite::secrets(&ClusterSecrets::new(&cluster, &namespace)).await;

    let other = ClusterStore::open(&cluster, &namespace, "two").await.unwrap();
    assert_eq!(other.get("top").await.unwrap(), None);
    assert!(other.list(Selection::Prefix(""), None, 10).await.unwrap().entries.is_empty());
}

#[tokio::test]
async fn a_listing_of_the_cluster_store_has_what_another_replica_just_wrote() {
    let namespace = Lab::new().namespace("store").await;
    let cluster = client_kubernetes::Cluster::connect().await.unwrap();
    let open = || ClusterStore::open(&cluster, &namespace, "one");
    let (writer, reader) = (&open().await.unwrap(), &open().await.unwrap());
    let rounds = (0..8).map(|client| async move {
        let prefix = format!("fresh/{client}/");
        for count in 1..=10 {
            writer.put(new_key(format!("{prefix}{count}"))).await.unwrap();
            assert_eq!(reader.list(Selection::Prefix(&prefix), None, 20).await.unwrap().entries.len(), count);
        }
    });
    futures::future::join_all(rounds).await;

    let versions = || {
        let each = "jsonpath={.items[*].metadata.resourceVersion}";
        kubectl(&["get", "brokerrecords", "-n", &namespace, "-o", each], "").ok()
    };
    let before = versions();
    reader.list(Selection::LatelyUnfinished, None, 20).await.unwrap();
    assert_eq!(versions(), before, "a scan must write nothing");
}

#[tokio::test]
async fn a_broken_watch_of_the_cluster_store_ends_and_can_be_opened_again() {
    let lab = Lab::new();
    let (relay, cluster) = relayed_cluster().await;
    let store = ClusterStore::open(&cluster, &lab.namespace("store").await, "one").await.unwrap();

    let mut changes = store.watch().await.unwrap();
    relay.cut();
    assert_eq!(changes.next().await, None);
    let mut changes = crate::support::eventually("a new watch", || async { store.watch().await.ok() }).await;
    store.put(new_key("a/1".to_owned())).await.unwrap();
    assert!(changes.next().await.is_some());
}

#[tokio::test]
async fn etcd_takes_client_certificates() {
    let (setup, authority) = (Setup::local(), Authority::new());
    let [ca, server, client] =
        [("ca", authority.pem.clone()), ("server", authority.issue("etcd")), ("client", authority.issue("broker"))]
            .map(|(name, pem)| {
                write(setup.path(name), pem);
                setup.path(name).display().to_string()
            });
    let flags = [
        "--client-cert-auth".to_owned(),
        format!("--trusted-ca-file={ca}"),
        format!("--cert-file={server}"),
        format!("--key-file={server}"),
    ];
    let etcd = Etcd::start_with(1, "https", &flags).await;
    let setup = setup.with(etcd.dao()).with(json!({"dao": {"etcd_ca_file": ca}}));
    setup.run(&["serve"]).fails_with("etcd at https://");
    let setup = setup.with(json!({"dao": {"etcd_client_cert": client, "etcd_client_key": client}}));
    setup.start().await.put("a", json!({})).await.is(201);
}

#[tokio::test]
async fn etcd_takes_a_password_and_a_restart_that_forgets_its_tokens() {
    let (setup, mut etcd) = (Setup::local(), Etcd::start().await);
    etcd.control(&["user", "add", "root:secret"]).ok();
    etcd.control(&["auth", "enable"]).ok();
    let file = setup.path("etcd-password");
    let setup = setup.with(etcd.dao()).with(json!({"dao": {"etcd_user": "root", "etcd_password_file": file}}));
    write(&file, "wrong");
    setup.run(&["serve"]).fails_with("authentication failed");
    write(&file, "secret\n");
    let broker = setup.start().await;
    broker.put("a", json!({})).await.is(201);

    etcd.kill(0);
    broker.fetch("a").await.is(503);
    until("readiness to fail", || async { broker.get("/readyz").await.status == 503 }).await;
    etcd.revive().await;
    until("the store", || async { broker.fetch("a").await.status == 200 }).await;
}

pub(crate) async fn a_backup_moves_through(stores: &[Setup]) {
    let broker = stores[0].start().await;
    let script = r#"if [ $action = provision ]; then seq 400000 >"$BUNDLE_OUTPUT/state/rows"
        else seq 400000 | cmp - "$BUNDLE_INPUT/state/rows"; fi"#;
    broker.put("a", json!({"script": script})).await.is(201);
    let bound = broker.put("a/b", json!({})).await.is(201);
    drop(broker);

    for pair in stores.windows(2) {
        let [backup, keys] = ["backup", "keys"].map(unique);
        pair[0].run(&["backup", &backup]).ok();
        pair[0].run(&["keys", "export", &keys]).ok();
        pair[1].run(&["restore", "--keys", &keys, &backup]).ok();
        assert_eq!(pair[1].start().await.fetch("a/b").await.is(200)["credentials"], bound["credentials"]);
    }
    let broker = stores.last().unwrap().start().await;
    broker.delete("a/b").await.is(200);
    broker.delete("a").await.is(200);
}

#[tokio::test]
async fn a_backup_moves_through_all_three_stores() {
    let (lab, etcd, first) = (Lab::new(), Etcd::start().await, Setup::local());
    let in_cluster = lab.with_cluster_store(lab.admit(first.clone()).await);
    let stores = [
        first.clone(),
        first.clone().with(etcd.dao()),
        in_cluster,
        first.clone().with(json!({"dao": {"name": "last"}})),
    ];
    a_backup_moves_through(&stores).await;
}

#[tokio::test]
async fn etcd_and_cluster_records_of_each_format_open() {
    for format in sample::FORMATS {
        open_samples(format).await;
    }
}

async fn open_samples(format: u8) {
    let (lab, etcd) = (Lab::new(), Etcd::start().await);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    for (key, value) in read_yaml(sample::path(format, "etcd.json")).as_object().unwrap() {
        let put = client
            .post(format!("{}/v3/kv/put", etcd.urls[0]))
            .json(&json!({"key": BASE64_STANDARD.encode(key), "value": value}));
        put.send().await.unwrap().error_for_status().unwrap();
    }
    sample::check(&sample::with_keys(format, Setup::new().with(etcd.dao()))).await;

    let setup = sample::with_keys(format, lab.with_cluster_store(lab.admit(Setup::new()).await));
    let namespace = setup.home();
    kubectl(&["create", "-n", namespace, "-f", sample::path(format, "cluster.json").to_str().unwrap()], "").ok();
    sample::check(&setup).await;
}

#[tokio::test]
async fn a_full_state_goes_through_etcd_and_leaves_no_chunk() {
    let etcd = Etcd::start().await;
    let broker = Setup::local().with(etcd.dao()).start().await;
    crate::support::state::lifecycle(&broker).await;
    let keys = || etcd.control(&["get", "--prefix", "--keys-only", "/"]).ok();
    until("the chunks to go", || async { !keys().contains("/state/") && !keys().contains("/swaps/") }).await;
}

#[tokio::test]
async fn replicas_on_postgresql_keep_their_keys_in_a_secret() {
    let (lab, postgres) = (Lab::new(), Postgres::start().await);
    let setup = lab.admit(Setup::local()).await.with(postgres.dao());
    let apart = setup.replica().with(json!({"dao": {"directory": setup.path("other")}}));

    setup.start().await.put("a", json!({})).await.is(201);

    apart.start().await.fetch("a").await.is(200);
    assert!(lab.get(&format!("/api/v1/namespaces/{}/secrets/chandler-keys", setup.home())).await.is_some());
    assert!(!setup.path("data/keys").exists());
}
