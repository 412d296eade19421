//! The proxy's CA, and the loopback certificate under it.

use std::{sync::Arc, time::Duration};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
};
use time::OffsetDateTime;

use crate::base::pki::{self, Authority, Pair, validity};

/// Stored CAs have this name, and each later certificate must name it as its issuer.
const CA_NAME: &str = "restatus CA";
const YEAR: Duration = Duration::from_hours(365 * 24);
/// A running controller cannot be told of a new CA, so this one outlasts any pod.
const CA_LIFE: Duration = YEAR.saturating_mul(100);
const SERVER_LIFE: Duration = YEAR.saturating_mul(10);

/// The CA for a new state folder.
pub fn new_ca() -> Result<Pair, rcgen::Error> {
    Authority::generate(CA_NAME)?.self_signed(validity(OffsetDateTime::now_utc(), CA_LIFE))
}

/// TLS with a fresh certificate for loopback. It fails unless that certificate verifies under the CA.
pub fn server_config(ca_pem: &str, ca_key_pem: &str) -> anyhow::Result<Arc<ServerConfig>> {
    let Pair { certificate, key } = Authority::with_key(CA_NAME, ca_key_pem)?.issue(
        &["localhost", "127.0.0.1", "::1"],
        validity(OffsetDateTime::now_utc(), SERVER_LIFE),
    )?;
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes())?];
    pki::verify(&chain, ca_pem, "localhost", UnixTime::now())?;

    let mut config = ServerConfig::builder_with_provider(pki::crypto_provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
