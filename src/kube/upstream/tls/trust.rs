//! Which servers a cluster's settings trust.

use std::sync::Arc;

use anyhow::ensure;
use rustls::{
    DigitallySignedStruct, Error, OtherError, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use super::{chain::Chain, pem, rules};
use crate::base::pki::crypto_provider;
use crate::kube::kubeconfig::ClusterEntry;

/// The rule by which a server's certificate is accepted.
pub struct Trust(Arc<dyn ServerCertVerifier>);

impl Trust {
    /// For the API server: the cluster's CAs, or else the system's. Go refuses a CA together with
    /// `insecure-skip-tls-verify`. restatus 0.1 accepts that pair, so the safer of the two counts.
    pub fn server(cluster: &ClusterEntry) -> anyhow::Result<Self> {
        match roots(cluster)? {
            Some(roots) => Ok(Self::new(Some(roots))),
            None if cluster.insecure_skip_tls_verify => Ok(Self::new(None)),
            None => Self::system_and(Vec::new()),
        }
    }

    /// For an HTTPS proxy: the system's CAs, and the cluster's, which client-go uses for a proxy too.
    pub fn proxy(cluster: &ClusterEntry) -> anyhow::Result<Self> {
        match roots(cluster)? {
            Some(roots) => Self::system_and(roots),
            None => Self::server(cluster),
        }
    }

    /// The rule in the form that rustls takes.
    pub(super) fn verifier(&self) -> Arc<dyn ServerCertVerifier> {
        self.0.clone()
    }

    fn new(roots: Option<Vec<CertificateDer<'static>>>) -> Self {
        let algorithms = crypto_provider().signature_verification_algorithms;
        Self(Arc::new(Verifier { roots, algorithms }))
    }

    fn system_and(mut roots: Vec<CertificateDer<'static>>) -> anyhow::Result<Self> {
        // Go leaves the verdict to macOS, whose trust settings are more than a list of roots.
        if cfg!(target_os = "macos") {
            let system =
                rustls_platform_verifier::Verifier::new_with_extra_roots(roots, crypto_provider());
            return Ok(Self(Arc::new(system?)));
        }
        roots.extend(rustls_native_certs::load_native_certs().certs);
        ensure!(
            !roots.is_empty(),
            "its cluster has no certificate-authority, and this machine has no root certificates"
        );
        Ok(Self::new(Some(roots)))
    }
}

fn roots(cluster: &ClusterEntry) -> anyhow::Result<Option<Vec<CertificateDer<'static>>>> {
    let Some(ca) = &cluster.certificate_authority else {
        return Ok(None);
    };
    let mut roots = pem::certificates(&ca.content);
    roots.retain(|root| rules::parse(root).is_ok());
    let name = (ca.file.as_ref()).map_or("certificate-authority-data".into(), |it| {
        it.to_string_lossy()
    });
    ensure!(!roots.is_empty(), "{name} holds no valid PEM certificate");
    Ok(Some(roots))
}

/// Applies Go's rules, with these roots.
#[derive(Debug)]
struct Verifier {
    /// None for `insecure-skip-tls-verify`. The certificate is then not even parsed, and a
    /// handshake's signature would prove nothing.
    roots: Option<Vec<CertificateDer<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let chain = Chain {
                leaf,
                intermediates,
                algorithms: self.algorithms.all,
                now,
            };
            // `CertificateError::Other` would print the refusal's debug form.
            (chain.verify(roots, name)).map_err(|refusal| OtherError(Arc::new(refusal)))?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.roots {
            Some(_) => crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.roots {
            Some(_) => crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
