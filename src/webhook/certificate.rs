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
use yasna::tags::TAG_UTCTIME;

use crate::serve::crypto_provider;

const EXPIRY: &str = "restatus_webhook_certificate_expiry_timestamp_seconds";

#[derive(Clone, Debug)]
pub struct Certificate {
    pub(super) key: Arc<CertifiedKey>,
    /// Of the chain's first certificate to expire.
    expiry: Timestamp,
}

impl Certificate {
    pub(super) fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain)
            .collect::<Result<_, _>>()
            .context("the certificate is not valid PEM")?;
        ensure!(!chain.is_empty(), "there is no PEM certificate");
        let expiry = (chain.iter().map(|it| not_after(it)).min().flatten())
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

#[derive(Debug, Default)]
pub struct Served(RwLock<Option<Certificate>>);

impl Served {
    pub(super) fn get(&self) -> Option<Certificate> {
        self.0.read().clone()
    }

    pub(super) fn expiry(&self) -> Option<Timestamp> {
        self.get().map(|it| it.expiry)
    }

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

/// When each readable certificate of a PEM bundle expires.
pub fn pem_expiries(bundle: &[u8]) -> impl Iterator<Item = Timestamp> {
    CertificateDer::pem_slice_iter(bundle).filter_map(|it| not_after(&it.ok()?))
}

/// rustls checks a certificate's dates but does not show them (RFC 5280, section 4.1).
fn not_after(der: &[u8]) -> Option<Timestamp> {
    let sequence = |der: &[u8]| {
        yasna::parse_der(der, |reader| {
            reader.collect_sequence_of(|field| field.read_der())
        })
        .ok()
    };
    let fields = sequence(sequence(der)?.first()?)?;
    // The serial number, algorithm and issuer come first, after a version that may be left out.
    let has_version = fields.first()?.first() == Some(&0xa0);
    let validity = sequence(fields.get(3 + usize::from(has_version))?)?;
    let time = yasna::parse_der(validity.get(1)?, |reader| match reader.lookahead_tag()? {
        TAG_UTCTIME => Ok(*reader.read_utctime()?.datetime()),
        _ => Ok(*reader.read_generalized_time()?.datetime()),
    });
    // The date that stands for "never", the end of 9999, lies just beyond a Timestamp's range.
    Timestamp::from_second(time.ok()?.unix_timestamp().min(Timestamp::MAX.as_second())).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expiring(year: i32, month: u8, day: u8) -> (String, String) {
        let mut params = rcgen::CertificateParams::default();
        params.not_after = rcgen::date_time_ymd(year, month, day);
        let key = rcgen::KeyPair::generate().unwrap();
        (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
    }

    #[test]
    fn the_expiry_is_read_in_both_of_its_encodings() {
        let bundle = expiring(2031, 2, 3).0 + &expiring(2060, 4, 5).0 + &expiring(9999, 12, 31).0;
        let read: Vec<_> = pem_expiries(bundle.as_bytes())
            .map(|it| it.to_string())
            .collect();
        assert_eq!(read[..2], ["2031-02-03T00:00:00Z", "2060-04-05T00:00:00Z"]);
        assert!(read[2].starts_with("9999-12"));
    }

    #[test]
    fn a_key_that_is_not_the_certificates_is_refused() {
        let ((chain, key), (_, other)) = (expiring(2040, 1, 1), expiring(2040, 1, 1));
        assert!(Certificate::from_pem(chain.as_bytes(), key.as_bytes()).is_ok());
        assert!(Certificate::from_pem(chain.as_bytes(), other.as_bytes()).is_err());
    }
}
