//! Our CA, and the loopback certificate under it.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
};
use time::{Duration, OffsetDateTime};

/// Stored CAs have this name, and each later certificate must name it as its issuer.
const CA_NAME: &str = "restatus CA";
/// Nothing could tell a running controller of a new CA, so it does not run out in any pod's life.
const CA_LIFE: Duration = Duration::days(100 * 365);
const SERVER_LIFE: Duration = Duration::days(10 * 365);

/// A certificate and its key, as PEM.
pub fn new_ca() -> anyhow::Result<(String, String)> {
    let key = KeyPair::generate()?;
    Ok((ca_params().self_signed(&key)?.pem(), key.serialize_pem()))
}

/// A fresh certificate for loopback. It fails unless it verifies under the CA.
pub fn server_config(ca_pem: &str, ca_key_pem: &str) -> anyhow::Result<Arc<ServerConfig>> {
    let issuer = Issuer::new(ca_params(), KeyPair::from_pem(ca_key_pem)?);
    let mut params = params("restatus", SERVER_LIFE);
    params.subject_alt_names =
        CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?
            .subject_alt_names;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python 3.13 verifies strictly, and then demands this.
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let certificate = CertificateDer::from(params.signed_by(&key, &issuer)?);

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes())?)?;
    let provider = crate::serve::crypto_provider();
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    verifier.verify_server_cert(
        &certificate,
        &[],
        &"localhost".try_into()?,
        &[],
        UnixTime::now(),
    )?;

    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key.into())?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

fn ca_params() -> CertificateParams {
    let mut params = params(CA_NAME, CA_LIFE);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

fn params(name: &str, life: Duration) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let now = OffsetDateTime::now_utc();
    // The clock may yet be set back.
    (params.not_before, params.not_after) = (now - Duration::days(1), now + life);
    params
}
