//! What Go's `crypto/x509` demands of each certificate in a server's chain. webpki asks nothing of a
//! root, and never looks at an issuer's key usage.

use rustls::pki_types::UnixTime;
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate, X509Version};

/// Why a server is not trusted.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a certificate is damaged")]
    Damaged,
    #[error("the certificate {0:?} has expired or is not valid yet")]
    OutOfDate(String),
    #[error("the extended key usage of the certificate {0:?} leaves out servers")]
    NotForServers(String),
    #[error("the certificate {0:?} has a critical extension that is not understood")]
    UnknownExtension(String),
    #[error("the certificate {0:?} may not sign this chain")]
    MayNotSign(String),
    #[error("the server's certificate does not have {0:?} among its subject alternative names")]
    WrongName(String),
    #[error("the server's certificate is not signed by a trusted certificate authority")]
    UnknownAuthority,
    #[error("the server's certificate chain is invalid: {0}")]
    Chain(#[from] webpki::Error),
}

/// Parses one DER certificate, with nothing after it.
pub fn parse(der: &[u8]) -> Result<X509Certificate<'_>, Refusal> {
    match X509Certificate::from_der(der) {
        Ok(([], certificate)) => Ok(certificate),
        _ => Err(Refusal::Damaged),
    }
}

/// The rules for a certificate at any place in the chain.
pub fn check(certificate: &X509Certificate, now: UnixTime) -> Result<(), Refusal> {
    let name = || certificate.subject().to_string();
    let validity = certificate.validity();
    let dates = validity.not_before.timestamp()..=validity.not_after.timestamp();
    if !dates.contains(&now.as_secs().cast_signed()) {
        return Err(Refusal::OutOfDate(name()));
    }
    let usage = certificate.extended_key_usage();
    let usage = usage.map_err(|_| Refusal::Damaged)?;
    if usage.is_some_and(|usage| !usage.value.server_auth && !usage.value.any) {
        return Err(Refusal::NotForServers(name()));
    }
    let mut extensions = certificate.extensions().iter();
    if extensions.any(|it| it.critical && !is_understood(it.parsed_extension())) {
        return Err(Refusal::UnknownExtension(name()));
    }
    Ok(())
}

/// The rules for an issuer that has this many intermediates between it and the server's certificate.
pub fn check_issuer(issuer: &X509Certificate, below: usize, now: UnixTime) -> Result<(), Refusal> {
    check(issuer, now)?;
    let constraints = issuer.basic_constraints().map_err(|_| Refusal::Damaged)?;
    let is_ca = match constraints.map(|extension| extension.value) {
        Some(it) => it.ca && (it.path_len_constraint).is_none_or(|most| below <= most as usize),
        // Before version 3, a certificate had no way to say so.
        None => issuer.version() != X509Version::V3,
    };
    let usage = issuer.key_usage().map_err(|_| Refusal::Damaged)?;
    match is_ca && usage.is_none_or(|it| it.value.flags == 0 || it.value.key_cert_sign()) {
        true => Ok(()),
        false => Err(Refusal::MayNotSign(issuer.subject().to_string())),
    }
}

/// Go takes two such certificates for a loop, so a self-signed one does not vouch for its renewal.
pub fn is_same_holder(one: &X509Certificate, other: &X509Certificate) -> bool {
    one.subject().as_raw() == other.subject().as_raw()
        && one.public_key().raw == other.public_key().raw
        && one
            .subject_alternative_name()
            .ok()
            .flatten()
            .map(|it| it.value)
            == other
                .subject_alternative_name()
                .ok()
                .flatten()
                .map(|it| it.value)
}

fn is_understood(extension: &ParsedExtension) -> bool {
    use ParsedExtension::*;
    matches!(
        extension,
        KeyUsage(_)
            | ExtendedKeyUsage(_)
            | BasicConstraints(_)
            | SubjectAlternativeName(_)
            | NameConstraints(_)
            | CRLDistributionPoints(_)
            | CertificatePolicies(_)
            | PolicyMappings(_)
            | PolicyConstraints(_)
            | InhibitAnyPolicy(_)
    )
}
