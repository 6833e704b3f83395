//! Who may call, and what a confined account sees.

use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use broker_core::lock;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rcgen::{KeyPair, PublicKeyData};
use serde_json::{Value, json};

use crate::support::{
    Authority, merge,
    osb::{Osb, insecure_client},
    probe, serve_mock,
    server::{PASSWORD, Setup},
    until, write,
};

async fn status(client: &Osb) -> u16 {
    client.try_send("GET", "/v2/catalog", None).await.map_or(0, |reply| reply.status)
}

#[tokio::test]
async fn a_password_and_the_server_certificate_reload() {
    let (setup, authority) = (Setup::local(), Authority::new());
    let file = setup.path("server.pem");
    write(&file, Authority::new().issue("old"));
    let broker = setup.clone().with(json!({"broker": {"ssl_cert": file, "ssl_cert_key": file}})).start().await;
    let trusted = reqwest::Certificate::from_pem(authority.pem.as_bytes()).unwrap();
    let mut client = broker.signed_in("admin", "new password");
    client.http = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
    assert_eq!(status(&client).await, 0);

    write(&file, authority.issue("new"));
    write(setup.path("admin/password"), "new password\r\n");
    until("the reload", || async { status(&client).await == 200 }).await;
    assert_eq!(status(&broker).await, 401);
}

#[tokio::test]
async fn a_client_certificate_needs_its_own_accounts_authority_and_name() {
    let (mut setup, ours, theirs) = (Setup::local(), Authority::new(), Authority::new());
    for (name, authority) in [("ours", &ours), ("theirs", &theirs)] {
        let file = setup.path(&format!("{name}.pem"));
        write(&file, &authority.pem);
        setup = setup.and_account(json!({"type": "certificate", "name": name, "ca_file": file, "subjects": [name]}));
    }
    let broker = setup.start().await;
    let cases =
        [(&ours, "ours", 200), (&theirs, "theirs", 200), (&theirs, "ours", 401), (&Authority::new(), "ours", 0)];
    for (authority, name, expected) in cases {
        let mut client = broker.with_header("authorization", "");
        let identity = reqwest::Identity::from_pem(authority.issue(name).as_bytes()).unwrap();
        client.http = insecure_client().identity(identity).build().unwrap();
        assert_eq!(status(&client).await, expected);
    }
}

struct Signer(KeyPair, &'static str);

impl Signer {
    fn new(id: &'static str) -> Self {
        Self(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(), id)
    }

    fn key_set(&self) -> Value {
        let (x, y) = self.0.der_bytes()[1..].split_at(32);
        let [x, y] = [x, y].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": self.1, "x": x, "y": y}]})
    }

    fn token(&self, changes: Value) -> String {
        let mut claims = json!({"iss": "https://issuer.example", "aud": "broker", "sub": "platform", "exp": 32503680000.5, "nbf": 1});
        merge(&mut claims, changes);
        let header = Header { kid: Some(self.1.to_owned()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ec_der(self.0.serialized_der())).unwrap()
    }
}

#[tokio::test]
async fn a_jwt_needs_a_published_key_and_the_right_claims() {
    let (signer, next) = (Signer::new("one"), Signer::new("two"));
    let published = Arc::new(Mutex::new(signer.key_set()));
    let served = published.clone();
    let url = serve_mock(axum::Router::new().fallback(async move || axum::Json(lock(&served).clone()))).await;
    let account = json!({"type": "jwt", "name": "cloud", "issuer": "https://issuer.example", "audience": "broker", "subjects": ["platform"], "jwks_url": url});
    let broker = Setup::local().and_account(account).start().await;

    assert_eq!(status(&broker.with_token(&signer.token(json!({})))).await, 200);
    let wrong = [
        json!({"iss": "other"}),
        json!({"aud": "other"}),
        json!({"sub": "other"}),
        json!({"exp": 1}),
        json!({"exp": 1.5}),
        json!({"nbf": 32503670000.5}),
        json!({"exp": null}),
    ];
    for token in wrong.map(|changes| signer.token(changes)).into_iter().chain([Signer::new("one").token(json!({}))]) {
        assert_eq!(status(&broker.with_token(&token)).await, 401);
    }
    *lock(&published) = next.key_set();
    until("the new key", || async { status(&broker.with_token(&next.token(json!({})))).await == 200 }).await;
    assert_eq!(status(&broker.with_token(&signer.token(json!({})))).await, 401);
}

#[tokio::test]
async fn a_confined_account_sees_only_its_own_catalog_and_instances() {
    let setup = Setup::local();
    let mut private = probe::spec();
    private["name"] = "private".into();
    probe::write_folder(&setup.path("bundles/private"), &private, &setup.path("runs.txt"));
    let account = setup.account("team", json!({"namespaces": ["team"], "services": ["test-probe"]}));
    let broker = setup.and_account(account).start().await;
    let admin = broker.of_service("test-probe").await.within("team");
    let team = admin.signed_in("team", PASSWORD);

    assert_eq!(team.service_names().await, ["test-probe"]);
    broker
        .of_service("test-private")
        .await
        .within("team")
        .signed_in("team", PASSWORD)
        .put("x", json!({}))
        .await
        .is(400);
    team.within("other").put("x", json!({})).await.is(403);

    let operation = admin.begin("PUT", "theirs", json!({})).await;
    admin.succeeds("theirs", &operation).await;
    admin.put("theirs/b", json!({})).await.is(201);
    for reply in [team.fetch("theirs").await, team.fetch("theirs/b").await, team.poll("theirs", &operation).await] {
        reply.is(404);
    }
    team.put("theirs", json!({})).await.is(409);
    team.put("theirs/c", json!({})).await.is(400);
    team.patch("theirs", json!({"size": 2})).await.is(400);
    team.delete("theirs/b").await.is(410);
    team.delete("theirs").await.is(410);
    admin.fetch("theirs/b").await.is(200);
    for (method, path) in [("GET", "/metrics"), ("GET", "/v2/sources"), ("POST", "/v2/bootstrap")] {
        team.send(method, path, None).await.is(403);
    }

    team.put("own", json!({})).await.is(201);
    let script = "out credentials/user \"$(var _apb_last_requesting_user)\"";
    let bound = team.on_behalf_of("cluster-admin").put("own/b", json!({"script": script})).await.is(201);
    assert_eq!(bound["credentials"]["user"], "chandler:account:team");
}
