//! Certificates of the webhook's own making, for a cluster without cert-manager.
//!
//! Replicas agree through one Secret: whoever first updates it wins, and the others take that.
//! Each certificate has a CA of its own, whose key is dropped once it has signed.

use std::time::Duration;

use anyhow::Context;
use k8s_openapi::{
    ByteString,
    api::{admissionregistration::v1::MutatingWebhookConfiguration, core::v1::Secret},
};
use kube_client::{
    Api, Client,
    api::{Patch, PatchParams},
};
use rustls::pki_types::UnixTime;
use serde_json::json;
use time::OffsetDateTime;

use super::certificate::{Certificate, Served};
use crate::base::pki::{self, Authority, validity};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME: Duration = DAY.saturating_mul(365);
const RENEW_BEFORE: Duration = DAY.saturating_mul(120);
const PEM_END: &str = "-----END CERTIFICATE-----\n";

/// Keeps a certificate in the Secret, and its CA in the MutatingWebhookConfiguration.
pub struct Issuer {
    secrets: Api<Secret>,
    configurations: Api<MutatingWebhookConfiguration>,
    /// The name of both the Secret and the MutatingWebhookConfiguration.
    name: String,
    /// A certificate that the last round found, and did not serve yet.
    pending: Option<Certificate>,
}

impl Issuer {
    pub fn new(client: Client, name: String) -> Self {
        Self {
            secrets: Api::default_namespaced(client.clone()),
            configurations: Api::all(client),
            name,
            pending: None,
        }
    }

    /// Brings the Secret, the `caBundle` and what is served into line, in that order.
    pub(super) async fn reconcile(&mut self, served: &Served) -> anyhow::Result<()> {
        match self.try_reconcile(served).await {
            // Another replica was first, and its result is as good as ours.
            Err(error) if is_conflict(&error) => self.try_reconcile(served).await,
            result => result,
        }
    }

    async fn try_reconcile(&mut self, served: &Served) -> anyhow::Result<()> {
        let name = &self.name;
        // The configuration is read before the Secret and patched under its lock, so it never gets
        // an outdated CA.
        let configuration = (self.configurations.get(name).await)
            .with_context(|| format!("cannot read MutatingWebhookConfiguration {name}"))?;
        let secret =
            (self.secrets.get(name).await).with_context(|| format!("cannot read Secret {name}"))?;
        let host = host(&configuration)
            .with_context(|| format!("MutatingWebhookConfiguration {name} has no address"))?;

        let mut material = Material::from(&secret);
        let serves_for = |material: &Material, margin| {
            let certificate =
                Certificate::from_pem(material.chain.as_bytes(), material.key.as_bytes());
            certificate
                .ok()
                .filter(|it| is_trusted(it, &material.bundle, &host, margin))
        };
        if serves_for(&material, RENEW_BEFORE).is_none() {
            material = material.renewed(&host, OffsetDateTime::now_utc())?;
            self.store(&secret, &material).await?;
            tracing::info!(host, "issued a certificate");
        }
        let next =
            serves_for(&material, Duration::ZERO).context("the new certificate is not valid")?;
        self.publish(&configuration, &material.bundle).await?;

        // API servers learn of a new CA a moment later, so the old certificate serves one more round.
        let old_still_serves = served
            .get()
            .is_some_and(|old| is_trusted(&old, &material.bundle, &host, Duration::ZERO));
        let has_waited =
            (self.pending.replace(next.clone())).is_some_and(|it| it.key.cert == next.key.cert);
        if has_waited || !old_still_serves {
            served.set(next);
        }
        Ok(())
    }

    async fn store(&self, secret: &Secret, material: &Material) -> anyhow::Result<()> {
        let [chain, key, bundle] = [&material.chain, &material.key, &material.bundle]
            .map(|pem| ByteString(pem.clone().into()));
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": secret.metadata.resource_version},
            "data": {"tls.crt": chain, "tls.key": key, "ca.crt": bundle},
        }));
        (self
            .secrets
            .patch(&self.name, &patch_params(), &patch)
            .await)
            .with_context(|| format!("cannot update Secret {}", self.name))?;
        Ok(())
    }

    async fn publish(
        &self,
        configuration: &MutatingWebhookConfiguration,
        bundle: &str,
    ) -> anyhow::Result<()> {
        let bundle = ByteString(bundle.into());
        let webhooks = || configuration.webhooks.iter().flatten();
        if webhooks().all(|it| it.client_config.ca_bundle.as_ref() == Some(&bundle)) {
            return Ok(());
        }
        let entries: Vec<_> = webhooks()
            .map(|it| json!({"name": it.name, "clientConfig": {"caBundle": bundle}}))
            .collect();
        let patch = Patch::Strategic(json!({
            "metadata": {"resourceVersion": configuration.metadata.resource_version},
            "webhooks": entries,
        }));
        (self
            .configurations
            .patch(&self.name, &patch_params(), &patch)
            .await)
            .with_context(|| {
                format!(
                    "cannot set the caBundle of MutatingWebhookConfiguration {}",
                    self.name
                )
            })?;
        Ok(())
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some("restatus".into()),
        ..Default::default()
    }
}

fn is_conflict(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube_client::Error::Api(status)) if status.code == 409)
}

/// The name that the API server expects in the certificate.
fn host(configuration: &MutatingWebhookConfiguration) -> Option<String> {
    let target = &configuration.webhooks.as_ref()?.first()?.client_config;
    match (&target.service, &target.url) {
        (Some(service), _) => Some(format!("{}.{}.svc", service.name, service.namespace)),
        (_, url) => Some(
            url.as_ref()?
                .parse::<http::Uri>()
                .ok()?
                .host()?
                .trim_matches(['[', ']'])
                .into(),
        ),
    }
}

/// Whether an API server with `bundle` will still accept the certificate `margin` from now.
fn is_trusted(certificate: &Certificate, bundle: &str, host: &str, margin: Duration) -> bool {
    let then = UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs()) + margin);
    pki::verify(&certificate.key.cert, bundle, host, then).is_ok()
}

/// The Secret's content, as PEM.
#[derive(Default)]
struct Material {
    chain: String,
    key: String,
    /// The certificate's CA, then the one before it.
    bundle: String,
}

impl From<&Secret> for Material {
    fn from(secret: &Secret) -> Self {
        let entry = |key| {
            let bytes = secret.data.as_ref().and_then(|data| data.get(key));
            bytes.map_or_else(String::new, |it| String::from_utf8_lossy(&it.0).into())
        };
        Self {
            chain: entry("tls.crt"),
            key: entry("tls.key"),
            bundle: entry("ca.crt"),
        }
    }
}

impl Material {
    /// The old CA stays trusted, for the replicas that have not switched yet.
    fn renewed(&self, host: &str, now: OffsetDateTime) -> Result<Self, rcgen::Error> {
        let ca = Authority::generate("restatus webhook CA")?;
        let server = ca.issue(&[host], validity(now, LIFETIME))?;
        let previous =
            (self.bundle.split_inclusive(PEM_END).next()).filter(|pem| pem.ends_with(PEM_END));
        Ok(Self {
            chain: server.certificate,
            key: server.key,
            bundle: ca.self_signed(validity(now, LIFETIME))?.certificate
                + previous.unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: &str = "restatus-webhook.restatus-system.svc";

    fn trusted(served: &Material, by: &Material, host: &str, margin: Duration) -> bool {
        let certificate = Certificate::from_pem(served.chain.as_bytes(), served.key.as_bytes());
        is_trusted(&certificate.unwrap(), &by.bundle, host, margin)
    }

    #[test]
    fn a_certificate_is_due_when_it_is_old_or_for_another_name() {
        let aged = |days| {
            Material::default()
                .renewed(HOST, OffsetDateTime::now_utc() - DAY * days)
                .unwrap()
        };
        let (young, old) = (aged(240), aged(250));
        assert!(trusted(&young, &young, HOST, RENEW_BEFORE));
        assert!(!trusted(
            &young,
            &young,
            "other.restatus-system.svc",
            Duration::ZERO
        ));
        assert!(!trusted(&old, &old, HOST, RENEW_BEFORE));
        assert!(trusted(&old, &old, HOST, Duration::ZERO));
    }

    #[test]
    fn a_renewal_keeps_trusting_the_last_certificate_and_no_earlier_one() {
        let renew =
            |material: &Material| material.renewed(HOST, OffsetDateTime::now_utc()).unwrap();
        let first = renew(&Material::default());
        let second = renew(&first);
        let third = renew(&second);
        let verdicts =
            [&first, &second, &third].map(|it| trusted(it, &third, HOST, Duration::ZERO));
        assert_eq!(verdicts, [false, true, true]);
    }
}
