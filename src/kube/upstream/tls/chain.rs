//! Decides whether a server's certificate leads to one of our roots, as Go's `Certificate.Verify` does.

use std::cell::Cell;

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use webpki::{
    EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter, RawPublicKeyEntity, VerifiedPath,
};
use x509_parser::prelude::X509Certificate;

use super::rules::{self, Refusal};

/// What a server has shown in one handshake.
pub struct Chain<'a> {
    pub leaf: &'a CertificateDer<'a>,
    pub intermediates: &'a [CertificateDer<'a>],
    pub algorithms: &'a [&'a dyn SignatureVerificationAlgorithm],
    pub now: UnixTime,
}

impl Chain<'_> {
    /// Accepts the chain if it is valid for this name under one of the roots.
    pub fn verify(&self, roots: &[CertificateDer], name: &ServerName) -> Result<(), Refusal> {
        let parsed = rules::parse(self.leaf)?;
        rules::check(&parsed, self.now)?;
        let leaf = EndEntityCert::try_from(self.leaf)?;
        leaf.verify_is_valid_for_subject_name(name)
            .map_err(|_| Refusal::WrongName(name.to_str().into()))?;
        // This is how a self-signed certificate is trusted: these very bytes are among the roots.
        if roots.contains(self.leaf) {
            return Ok(());
        }
        let mut refusal = Refusal::UnknownAuthority;
        for root in roots {
            let Ok(issuer) = rules::parse(root) else {
                continue;
            };
            if rules::is_same_holder(&parsed, &issuer) {
                continue;
            }
            let verified = match parsed.is_ca() {
                true => self.is_signed_by(&parsed, &issuer),
                false => self.leads_to(&leaf, root),
            };
            match verified {
                Ok(()) => return Ok(()),
                Err(Refusal::UnknownAuthority) => {}
                Err(other) => refusal = other,
            }
        }
        Err(refusal)
    }

    /// webpki finds the paths, and checks their signatures and name constraints.
    fn leads_to(&self, leaf: &EndEntityCert, root: &CertificateDer) -> Result<(), Refusal> {
        let anchor = webpki::anchor_from_trusted_cert(root);
        let anchors = [anchor.map_err(|_| Refusal::UnknownAuthority)?];
        // webpki's callback can return only webpki's errors.
        let refusal = Cell::new(None);
        let check = |path: &VerifiedPath<'_>| {
            let issuers = path.intermediate_certificates().map(|it| it.der());
            (issuers.chain([root.as_ref().into()]).enumerate())
                .try_for_each(|(below, der)| {
                    rules::check_issuer(&rules::parse(&der)?, below, self.now)
                })
                .map_err(|cause| {
                    refusal.set(Some(cause));
                    webpki::Error::UnknownIssuer
                })
        };
        let path = leaf.verify_for_usage(
            self.algorithms,
            &anchors,
            self.intermediates,
            self.now,
            LeftToRules,
            None,
            Some(&check),
        );
        path.map(drop).map_err(|error| match error {
            webpki::Error::UnknownIssuer => refusal.take().unwrap_or(Refusal::UnknownAuthority),
            error => error.into(),
        })
    }

    /// For a server's certificate that is marked as a CA, as `openssl req -x509` marks them all.
    /// Go allows that, but webpki builds no path for one. We take the path of one step, and leave
    /// out a root with name constraints, which only webpki can check.
    fn is_signed_by(&self, leaf: &X509Certificate, root: &X509Certificate) -> Result<(), Refusal> {
        if root.subject().as_raw() != leaf.issuer().as_raw() {
            return Err(Refusal::UnknownAuthority);
        }
        rules::check_issuer(root, 0, self.now)?;
        if !matches!(root.name_constraints(), Ok(None)) {
            return Err(webpki::Error::CaUsedAsEndEntity.into());
        }
        let key = SubjectPublicKeyInfoDer::from(root.public_key().raw);
        let key = RawPublicKeyEntity::try_from(&key)?;
        let (signed, signature) = (leaf.tbs_certificate.as_ref(), &leaf.signature_value.data);
        let mut algorithms = self.algorithms.iter();
        match algorithms.any(|it| key.verify_signature(*it, signed, signature).is_ok()) {
            true => Ok(()),
            false => Err(Refusal::UnknownAuthority),
        }
    }
}

/// `rules::check` judges the extended key usage, since webpki does not know the usage "any".
struct LeftToRules;

impl ExtendedKeyUsageValidator for LeftToRules {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        Ok(())
    }
}
