//! A password goes through every path, at the most verbose log level, and must show nowhere.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::json;

use crate::support::{
    Etcd,
    lab::{Lab, kubectl},
    server::{PASSWORD, Setup},
};

const CANARY: &str = "canary-4c1d9e7b";

/// Looks for the secret as it is, and inside base64 at each of the three alignments.
#[track_caller]
fn assert_clean(place: &str, content: impl AsRef<[u8]>) {
    let content = String::from_utf8_lossy(content.as_ref());
    assert!(!content.is_empty(), "{place} is empty, so this would prove nothing");
    for secret in [CANARY, PASSWORD] {
        let encoded = (0..3).map(|skipped| BASE64_STANDARD_NO_PAD.encode(&secret[skipped..skipped + 12]));
        assert!(!encoded.chain([secret.to_owned()]).any(|form| content.contains(&form)), "{secret} is in {place}");
    }
}

async fn exercise(lab: &Lab, setup: &Setup) {
    let setup = setup.clone().with(json!({"openshift": {"keep_namespace": true}}));
    let (server, team) = (setup.start().await, lab.namespace("team").await);
    let broker = server.within(&team);
    let script = r#"secret=$(var password)$(var _apb_bind_creds.password)
        [ "$(var size)" != 2 ] || { echo "$vars"; printf %s "$secret" | base64; exit 1; }
        credentials "$(pair password "$secret")""#;
    let parameters = json!({"script": script, "password": CANARY});
    let mut replies = vec![
        broker.put("a", json!({"size": CANARY})).await.is(400),
        broker.change("PUT", "a", json!({"parameters": CANARY}), true).await.is(400),
        broker.signed_in("admin", CANARY).get("/v2/catalog").await.is(401),
        broker.with_token(CANARY).get("/v2/catalog").await.is(401),
        broker.put("a", parameters.clone()).await.is(201),
        broker.put("a", json!({"note": CANARY})).await.is(409),
        broker.fetch("a").await.is(200),
        broker.fails("a", &broker.begin("PATCH", "a", json!({"size": 2})).await, "exit code 1").await,
    ];
    assert_eq!(broker.put("a/b", parameters).await.is(201)["credentials"]["password"], CANARY);
    replies.extend([broker.delete("a/b").await.is(200), broker.get("/metrics").await.is(200)]);
    assert_clean("a reply or a metric", json!(replies).to_string());
    assert_clean("the log", server.process.log());
    drop(server);
    setup.run(&["backup", "backup"]).ok();
    assert_clean("the backup", std::fs::read(setup.path("backup")).unwrap());
}

#[tokio::test]
async fn a_password_shows_in_no_log_metric_event_pod_error_store_or_backup() {
    let (lab, etcd) = (Lab::new(), Etcd::start().await);
    let embedded = lab.probe_broker().await;
    let on_etcd = lab.probe_broker().await.with(etcd.dao());
    let in_cluster = lab.with_cluster_store(lab.probe_broker().await);
    tokio::join!(exercise(&lab, &embedded), exercise(&lab, &on_etcd), exercise(&lab, &in_cluster));

    assert_clean("the embedded store", std::fs::read(embedded.path("data/chandler.redb")).unwrap());
    assert_clean("etcd", etcd.control(&["get", "--prefix", "/"]).ok());
    assert_clean(
        "the cluster",
        kubectl(&["get", "-A", "-o", "json", "pods,events,configmaps,namespaces,brokerrecords"], "").ok(),
    );
}
