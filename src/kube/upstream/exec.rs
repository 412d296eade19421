//! Runs a credential plugin's program once, and reads what it prints.

use std::{io::IsTerminal, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, process::Command, time::Instant};

use super::{
    dial::{Dialer, Remote},
    login::{Login, bearer},
    pool::Pool,
    tls,
};
use crate::kube::kubeconfig::{ClusterEntry, Exec, documents};

/// Long enough for a login in a browser.
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT: u64 = 1 << 20;

/// A credential plugin, and what is needed to turn its output into a login.
pub struct Program {
    config: Exec,
    cluster: Option<Value>,
    endpoint: Arc<Remote>,
    /// The connections to use if the plugin gives a token and no certificate.
    pool: Arc<Pool>,
}

/// The result of a run that succeeded.
#[derive(Clone)]
pub struct Issued {
    pub login: Login,
    pub at: Instant,
    pub expires: Option<Timestamp>,
}

/// The `status` of an ExecCredential.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Program {
    pub fn new(
        config: &Exec,
        cluster: &ClusterEntry,
        endpoint: Arc<Remote>,
        pool: Arc<Pool>,
    ) -> Self {
        Self {
            cluster: config.provide_cluster_info.then(|| cluster_info(cluster)),
            config: config.clone(),
            endpoint,
            pool,
        }
    }

    /// The program is killed when its time is up, or when this future is dropped.
    pub async fn run(&self) -> anyhow::Result<Issued> {
        let run = async {
            let output = tokio::time::timeout(TIMEOUT, self.output()).await;
            self.read(&output.context("it did not finish")??)
        };
        run.await
            .with_context(|| format!("the exec plugin {:?} failed", self.config.command))
    }

    async fn output(&self) -> anyhow::Result<Vec<u8>> {
        let hint = (self.config.install_hint.as_deref())
            .map(|hint| format!(" ({})", hint.trim()))
            .unwrap_or_default();
        let mut child = self
            .command()
            .spawn()
            .map_err(|error| anyhow!("{error}{hint}"))?;
        let mut output = Vec::new();
        child
            .stdout
            .take()
            .context("it has no output")?
            .take(MAX_OUTPUT)
            .read_to_end(&mut output)
            .await?;
        let status = child.wait().await?;
        ensure!(status.success(), "{status}");
        Ok(output)
    }

    fn read(&self, output: &[u8]) -> anyhow::Result<Issued> {
        // client-go takes YAML as well as JSON. serde's message could quote a token.
        let status = (documents(output).ok())
            .and_then(|documents| Credential::deserialize(&documents.first()?["status"]).ok())
            .context("it printed no valid ExecCredential")?;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let authorization = given(status.token)
            .map(|token| bearer(&token))
            .transpose()
            .context("its token is unusable")?;
        let pool = match given(status.client_certificate_data).zip(given(status.client_key_data)) {
            Some((chain, key)) => {
                let certificate = tls::client_certificate(chain.as_bytes(), key.as_bytes())
                    .context("its certificate is unusable")?;
                Pool::new(Dialer::new(&self.endpoint, Some(certificate))?)
            }
            None if authorization.is_some() => self.pool.clone(),
            None => bail!("it gave neither a token nor a certificate"),
        };
        Ok(Issued {
            login: Login {
                authorization,
                pool,
            },
            at: Instant::now(),
            expires: status.expiration_timestamp,
        })
    }

    fn command(&self) -> Command {
        let interactive = self.config.may_interact && std::io::stdin().is_terminal();
        let mut info = json!({
            "kind": "ExecCredential",
            "apiVersion": self.config.api_version,
            "spec": {"interactive": interactive},
        });
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        let mut command = Command::new(&self.config.command);
        command
            .args(&self.config.args)
            .envs(self.config.env.iter().cloned())
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(if interactive {
                Stdio::inherit()
            } else {
                Stdio::null()
            })
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        command
    }
}

/// As client-go writes it, which leaves out what is unset, except for `config`.
fn cluster_info(cluster: &ClusterEntry) -> Value {
    let ca = cluster.certificate_authority.as_ref();
    let mut info = json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": ca.map(|ca| BASE64_STANDARD.encode(&ca.content)),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    });
    if let Some(members) = info.as_object_mut() {
        members.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
    }
    info["config"] = cluster.exec_config.clone();
    info
}

#[cfg(test)]
mod tests {
    use crate::kube::upstream::{Source, Upstream};

    #[tokio::test(start_paused = true)]
    async fn a_plugin_that_never_ends_is_given_up() {
        let kubeconfig = "
            current-context: a
            contexts: [{name: a, context: {cluster: a, user: a}}]
            clusters: [{name: a, cluster: {server: 'https://127.0.0.1', insecure-skip-tls-verify: true}}]
            users: [{name: a, user: {exec: {command: sleep, args: ['600']}}}]";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig).unwrap();
        let source = Source::kubeconfig(vec![file.path().into()], None);
        let started = tokio::time::Instant::now();
        let error = Upstream::new(source, [].into()).await.err().unwrap();
        assert!(format!("{error:#}").contains("it did not finish"));
        assert_eq!(started.elapsed(), super::TIMEOUT);
    }
}
