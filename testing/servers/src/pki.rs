//! Certificate authorities of a test's own.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::names::unique;

/// A certificate authority.
pub struct Authority {
    /// Its own certificate.
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
}

fn parameters(common_name: &str) -> CertificateParams {
    let mut parameters = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters
}

impl Authority {
    /// One with a new key and a name of its own.
    #[expect(clippy::new_without_default, reason = "no two are alike")]
    pub fn new() -> Self {
        let (mut parameters, key) = (parameters(&unique("authority")), KeyPair::generate().unwrap());
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self { pem: parameters.self_signed(&key).unwrap().pem(), issuer: Issuer::new(parameters, key) }
    }

    /// A certificate for 127.0.0.1 followed by its key, in PEM.
    pub fn issue(&self, common_name: &str) -> String {
        let key = KeyPair::generate().unwrap();
        parameters(common_name).signed_by(&key, &self.issuer).unwrap().pem() + &key.serialize_pem()
    }
}
