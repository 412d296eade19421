//! The certificate that the webhook serves, which can change between any two handshakes.

use std::sync::Arc;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use metrics::{describe_gauge, gauge};
use parking_lot::RwLock;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use crate::base::pki::{self, crypto_provider};

const EXPIRY: &str = "restatus_webhook_certificate_expiry_timestamp_seconds";

/// A certificate chain and its key, ready to be served.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub(super) key: Arc<CertifiedKey>,
    /// When the first of the chain's certificates expires.
    expiry: Timestamp,
}

impl Certificate {
    /// Fails unless the key belongs to the chain's first certificate.
    pub(super) fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .context("the certificate is not valid PEM")?;
        ensure!(!chain.is_empty(), "there is no PEM certificate");
        let expiry = (chain.iter().map(|it| pki::expiry(it)).min().flatten())
            .context("the certificate is damaged")?;
        let key = PrivateKeyDer::from_pem_slice(key).context("there is no PEM private key")?;
        let key = CertifiedKey::from_der(chain, key, &crypto_provider())
            .context("the key is unusable, or is not the certificate's")?;
        Ok(Self {
            key: Arc::new(key),
            expiry,
        })
    }
}

/// The certificate that new handshakes get.
#[derive(Debug, Default)]
pub struct Served(RwLock<Option<Certificate>>);

impl Served {
    /// None before the first certificate is set.
    pub(super) fn get(&self) -> Option<Certificate> {
        self.0.read().clone()
    }

    /// When the certificate being served expires.
    pub(super) fn expiry(&self) -> Option<Timestamp> {
        self.get().map(|it| it.expiry)
    }

    /// Serves this certificate from now on, and exports its expiry.
    pub(super) fn set(&self, next: Certificate) {
        if self.get().is_some_and(|old| old.key.cert == next.key.cert) {
            return;
        }
        describe_gauge!(
            EXPIRY,
            "When the certificate being served expires, in Unix time."
        );
        gauge!(EXPIRY).set(next.expiry.as_second() as f64);
        tracing::info!(expiry = %next.expiry, "serving a certificate");
        *self.0.write() = Some(next);
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.get().map(|it| it.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_is_not_the_certificates_is_refused() {
        let ca = pki::Authority::generate("test").unwrap();
        let validity = || rcgen::date_time_ymd(2020, 1, 1)..rcgen::date_time_ymd(2040, 1, 1);
        let [one, other] = [(); 2].map(|()| ca.issue(&["webhook"], validity()).unwrap());
        let chain = one.certificate.as_bytes();
        assert!(Certificate::from_pem(chain, one.key.as_bytes()).is_ok());
        assert!(Certificate::from_pem(chain, other.key.as_bytes()).is_err());
    }
}
