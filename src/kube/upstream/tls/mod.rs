//! TLS to the API server, with the trust and the client certificates of Go's `crypto/tls`.

mod chain;
mod pem;
mod rules;
mod trust;

use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::{
    ClientConfig,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_rustls::TlsConnector;

pub use trust::Trust;

use crate::base::pki::crypto_provider;

/// A TLS client. Each has its own session cache, so that no login resumes a session under another's
/// certificate.
pub fn connector(trust: &Trust, certificate: Option<CertifiedKey>) -> anyhow::Result<TlsConnector> {
    let config = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(trust.verifier());
    let config = match certificate {
        Some(pair) => config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair))),
        None => config.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

/// Reads and matches a PEM certificate and key. rustls's own check refuses the version 1 that
/// `openssl x509 -req` makes.
pub fn client_certificate(chain: &[u8], key: &[u8]) -> anyhow::Result<CertifiedKey> {
    let chain = pem::certificates(chain);
    let leaf = chain.first().context("there is no PEM certificate")?;
    let leaf = rules::parse(leaf).context("the certificate is damaged")?;
    let key = pem::private_key(key).context("there is no PEM private key without a password")?;
    let key = (crypto_provider().key_provider.load_private_key(key).ok()).context(
        "the key must be RSA of at least 2048 bits, ECDSA on P-256, P-384 or P-521, or Ed25519",
    )?;
    ensure!(
        key.public_key().as_deref() == Some(leaf.public_key().raw),
        "the key is not the certificate's"
    );
    Ok(CertifiedKey::new(chain, key))
}
