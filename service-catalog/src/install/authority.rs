//! The certificate authority of admission. It is kept in a Secret, and each replica issues its own certificate.

use broker_core::{During, Fault, ids};
use k8s_openapi::api::core::v1::Secret;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use serde_json::json;

use crate::{
    Settings, Webhook,
    api::{Family, Key},
    runtime::Objects,
};

const SECRET: &str = "chandler-admission";
const STEP: &str = "preparing the certificate for admission";
const CHECK_INTERVAL: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Authority {
    pub(super) certificate: String,
    key: String,
}

fn parameters() -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "Chandler admission authority");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    parameters
}

impl Authority {
    pub(crate) async fn open(objects: &Objects, namespace: &str) -> Result<Self, Fault> {
        let place = Key::new(Family::Secret, Some(namespace), SECRET);
        let key = KeyPair::generate().during(STEP)?;
        let entries =
            json!({"tls.crt": parameters().self_signed(&key).during(STEP)?.pem(), "tls.key": key.serialize_pem()});
        let secret = json!({"metadata": {"name": SECRET}, "type": "kubernetes.io/tls", "stringData": entries});
        objects.create(&place, &secret).await.during(STEP)?;
        let stored =
            objects.get::<Secret>(&place).await.during(STEP)?.and_then(|secret| secret.data).unwrap_or_default();
        let entry = |name| String::from_utf8(stored.get(name)?.0.clone()).ok();
        let (certificate, key) = entry("tls.crt")
            .zip(entry("tls.key"))
            .ok_or_else(|| Fault::new(format!("{place} is damaged; delete it")))?;
        Ok(Self { certificate, key })
    }

    /// Ends when the Secret holds another authority, which a replica that started later has made.
    pub(crate) async fn replaced(&self, objects: &Objects, namespace: &str) -> Fault {
        let place = Key::new(Family::Secret, Some(namespace), SECRET);
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let stored =
                objects.get::<Secret>(&place).await.ok().flatten().and_then(|secret| secret.data?.remove("tls.key"));
            if stored.is_some_and(|stored| stored.0 != self.key.as_bytes()) {
                return Fault::new(format!("{place} was replaced; start again to use it"));
            }
        }
    }

    /// A certificate and key for the name by which the API server calls this replica.
    pub(crate) fn issue(&self, settings: &Settings) -> Result<(String, String), Fault> {
        let name = match &settings.webhook {
            Webhook::Url(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            Webhook::Service(name) => format!("{name}.{}.svc", settings.namespace),
        };
        let mut own = CertificateParams::new([name]).during(STEP)?;
        let key = KeyPair::generate().during(STEP)?;
        own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let issuer = Issuer::new(parameters(), KeyPair::from_pem(&self.key).during(STEP)?);
        Ok((own.signed_by(&key, &issuer).during(STEP)?.pem(), key.serialize_pem()))
    }

    /// The secret part of a webhook's path, without which anyone who reached the port could invent a request.
    ///
    /// Each has its own: the API server shows users the URL of a webhook that they need when it fails.
    /// They never need the one that records who deletes.
    pub(crate) fn token(&self, hook: &str) -> String {
        ids::digest(format!("webhook {hook} {}", self.key))
    }
}
