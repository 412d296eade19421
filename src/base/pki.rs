//! Makes and checks the certificates that restatus serves, both in the proxy and in the webhook.

use std::{ops::Range, sync::Arc};

use anyhow::Context;
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
};
use time::{Duration, OffsetDateTime};
use x509_parser::prelude::{FromDer, X509Certificate};

/// A certificate and its key, as PEM.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

/// A certificate authority that signs servers' certificates, and no further CA.
pub struct Authority {
    name: &'static str,
    key: KeyPair,
}

impl Authority {
    /// A CA with a new key.
    pub fn generate(name: &'static str) -> Result<Self, rcgen::Error> {
        KeyPair::generate().map(|key| Self { name, key })
    }

    /// A CA that was stored. `name` must be the one that it was generated with.
    pub fn with_key(name: &'static str, key_pem: &str) -> Result<Self, rcgen::Error> {
        KeyPair::from_pem(key_pem).map(|key| Self { name, key })
    }

    /// The CA's own certificate and key.
    pub fn self_signed(&self, validity: Range<OffsetDateTime>) -> Result<Pair, rcgen::Error> {
        let mut params = self.params();
        (params.not_before, params.not_after) = (validity.start, validity.end);
        Ok(Pair {
            certificate: params.self_signed(&self.key)?.pem(),
            key: self.key.serialize_pem(),
        })
    }

    /// A certificate, with a new key, for a server that has these DNS names or IP addresses.
    pub fn issue(
        &self,
        hosts: &[&str],
        validity: Range<OffsetDateTime>,
    ) -> Result<Pair, rcgen::Error> {
        let hosts: Vec<_> = hosts.iter().map(|host| host.to_string()).collect();
        let mut params = CertificateParams::new(hosts)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "restatus");
        (params.not_before, params.not_after) = (validity.start, validity.end);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 verifies strictly, and then demands this.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Pair {
            certificate: params
                .signed_by(&key, &Issuer::new(self.params(), &self.key))?
                .pem(),
            key: key.serialize_pem(),
        })
    }

    fn params(&self) -> CertificateParams {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, self.name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        params
    }
}

/// The validity of a certificate that is made now. It starts a day early, since a client's clock
/// may be behind.
pub fn validity(now: OffsetDateTime, life: std::time::Duration) -> Range<OffsetDateTime> {
    now - Duration::DAY..now + life
}

/// Fails unless a client that trusts the PEM `roots` accepts the chain for this host at this time.
pub fn verify(
    chain: &[CertificateDer],
    roots: &str,
    host: &str,
    at: UnixTime,
) -> anyhow::Result<()> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(CertificateDer::pem_slice_iter(roots.as_bytes()).flatten());
    let verifier =
        WebPkiServerVerifier::builder_with_provider(store.into(), crypto_provider()).build()?;
    let (leaf, rest) = chain.split_first().context("there is no certificate")?;
    verifier.verify_server_cert(leaf, rest, &host.try_into()?, &[], at)?;
    Ok(())
}

/// When a certificate expires. None if it is damaged.
pub fn expiry(der: &[u8]) -> Option<Timestamp> {
    let (_, certificate) = X509Certificate::from_der(der).ok()?;
    // The date that stands for "never", the end of 9999, lies just beyond a Timestamp's range.
    let second = certificate.validity().not_after.timestamp();
    Timestamp::from_second(second.min(Timestamp::MAX.as_second())).ok()
}

/// When each readable certificate of a PEM bundle expires.
pub fn pem_expiries(bundle: &[u8]) -> impl Iterator<Item = Timestamp> {
    CertificateDer::pem_slice_iter(bundle).filter_map(|it| expiry(&it.ok()?))
}

/// The only crypto provider in the build. kube-client and rcgen use the same library.
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

#[cfg(test)]
mod tests {
    use rcgen::date_time_ymd;

    use super::*;

    #[test]
    fn the_expiry_is_read_in_both_of_its_encodings() {
        let ca = Authority::generate("test").unwrap();
        let bundle = [(2031, 2, 3), (2060, 4, 5), (9999, 12, 31)].map(|(year, month, day)| {
            let validity = date_time_ymd(2020, 1, 1)..date_time_ymd(year, month, day);
            ca.self_signed(validity).unwrap().certificate
        });
        let read: Vec<_> = pem_expiries(bundle.concat().as_bytes())
            .map(|it| it.to_string())
            .collect();
        assert_eq!(read[..2], ["2031-02-03T00:00:00Z", "2060-04-05T00:00:00Z"]);
        assert!(read[2].starts_with("9999-12"));
    }
}
