//! Where the webhook's certificate comes from, and keeping it current.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use tokio::time::{sleep, timeout};

use super::{
    certificate::{Certificate, Served},
    issuer::Issuer,
};
use crate::base::messages::describe;

const PERIOD: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(15);

/// Who provides the webhook's certificate.
pub enum CertificateSource {
    Files { chain: PathBuf, key: PathBuf },
    SelfIssued(Box<Issuer>),
}

impl CertificateSource {
    /// Returns once there is a certificate to serve, and keeps it current in the background.
    pub async fn follow(mut self) -> anyhow::Result<Arc<Served>> {
        let served = Arc::new(Served::default());
        let mut last_problem = None;
        while let Err(error) = self.refresh(&served).await {
            // A wrong path stays wrong, but the cluster's objects may still be on their way.
            if matches!(self, Self::Files { .. }) {
                return Err(error);
            }
            report(&mut last_problem, Some(error));
            sleep(FIRST_RETRY).await;
        }
        let shared = served.clone();
        tokio::spawn(async move {
            loop {
                sleep(PERIOD).await;
                report(&mut last_problem, self.refresh(&shared).await.err());
            }
        });
        Ok(served)
    }

    /// On an error, the last good certificate stays.
    async fn refresh(&mut self, served: &Served) -> anyhow::Result<()> {
        match self {
            Self::Files { chain, key } => {
                let certificate =
                    Certificate::from_pem(&read(chain)?, &read(key)?).with_context(|| {
                        format!("cannot use {} with {}", chain.display(), key.display())
                    })?;
                served.set(certificate);
                Ok(())
            }
            Self::SelfIssued(issuer) => timeout(TIMEOUT, issuer.reconcile(served))
                .await
                .context("the API server did not answer")?,
        }
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Logs a problem once, however long it lasts.
fn report(last: &mut Option<String>, error: Option<anyhow::Error>) {
    let problem = error.map(|error| describe(&*error));
    if let Some(problem) = problem.as_ref().filter(|_| problem != *last) {
        tracing::warn!(problem, "cannot refresh the certificate; still trying");
    }
    *last = problem;
}
