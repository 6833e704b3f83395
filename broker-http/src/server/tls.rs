//! The server's certificate.

use std::{path::PathBuf, sync::Arc};

use broker_core::{During, Fault};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::{accounts::verifier, reloading::Reloading};

/// A certificate chain and its key, in PEM.
pub enum Identity {
    /// In files, which are reloaded when they change.
    Files {
        /// The chain.
        certificate: PathBuf,
        /// The key.
        key: PathBuf,
    },
    /// In memory.
    Pem {
        /// The chain.
        certificate: String,
        /// The key.
        key: String,
    },
}

impl Identity {
    /// Makes a certificate for these host names and addresses, and reticks it with its key.
    pub fn self_signed(names: Vec<String>) -> Result<(String, String), Fault> {
        let made = rcgen::generate_simple_self_signed(names).during("making a certificate")?;
        Ok((made.cert.pem(), made.signing_key.serialize_pem()))
    }
}

/// What a listener needs for TLS.
pub struct Tls(Reloading<ServerConfig>);

impl Tls {
    /// Client certificates are asked for if there are `client_authorities`.
    pub fn new(identity: Identity, client_authorities: Vec<PathBuf>) -> Result<Self, Fault> {
        let (files, in_memory) = match identity {
            Identity::Files { certificate, key } => (vec![certificate, key], vec![]),
            Identity::Pem { certificate, key } => (vec![], vec![certificate.into_bytes(), key.into_bytes()]),
        };
        Reloading::new([files, client_authorities].concat(), move |files| configure(&[&in_memory, files].concat()))
            .map(Self)
    }

    pub(super) fn config(&self) -> Arc<ServerConfig> {
        self.0.last_good()
    }
}

fn configure(pems: &[Vec<u8>]) -> Result<ServerConfig, Fault> {
    const STEP: &str = "reading the server's certificate and key";
    let [certificate, key, authorities @ ..] = pems else { return Err(Fault::new(STEP.to_owned())) };
    let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>().during(STEP)?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().during(STEP)?;
    let builder = match authorities {
        [] => builder.with_no_client_auth(),
        _ => builder.with_client_cert_verifier(verifier(authorities)?),
    };
    let mut config = builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key).during(STEP)?).during(STEP)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
