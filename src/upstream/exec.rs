//! Credential plugins. kube-client's runner refreshes neither after a 401 nor a certificate, as
//! client-go does, and quotes the plugin's output in its errors.

use std::{
    io::IsTerminal,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use kube_client::config::{AuthInfo, Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use tokio::{io::AsyncReadExt, process::Command, sync::Mutex};

use super::{
    credentials::{Login, bearer},
    dial::{Dialer, Endpoint},
    pool::Pool,
};

/// Long enough for a login in a browser.
const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_OUTPUT: u64 = 1 << 20;

pub struct Plugin {
    config: ExecConfig,
    program: String,
    cluster: Option<ExecAuthCluster>,
    endpoint: Arc<Endpoint>,
    /// For when the plugin gives no certificate.
    pool: Arc<Pool>,
    issued: Mutex<Option<(Login, Option<Timestamp>)>>,
    rejected: AtomicBool,
}

#[derive(Deserialize)]
struct Output {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Plugin {
    pub fn new(
        config: &ExecConfig,
        cluster: &Cluster,
        endpoint: Arc<Endpoint>,
        pool: Arc<Pool>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            program: config
                .command
                .clone()
                .context("its user's exec plugin has no command")?,
            cluster: config
                .provide_cluster_info
                .then(|| cluster.try_into())
                .transpose()?,
            config: config.clone(),
            endpoint,
            pool,
            issued: Mutex::new(None),
            rejected: AtomicBool::new(false),
        })
    }

    pub async fn login(&self) -> anyhow::Result<Login> {
        // Held through the run, so that concurrent requests share one.
        let mut issued = self.issued.lock().await;
        if self.rejected.swap(false, Ordering::Relaxed) {
            *issued = None;
        }
        if let Some((login, expires)) = &*issued
            && expires.is_none_or(|expires| Timestamp::now() < expires)
        {
            return Ok(login.clone());
        }
        let run = async {
            tokio::time::timeout(TIMEOUT, self.run())
                .await
                .context("it did not finish")?
        };
        let fresh = run
            .await
            .with_context(|| format!("the exec plugin {:?} failed", self.program))?;
        Ok(issued.insert(fresh).0.clone())
    }

    pub fn expire(&self) {
        self.rejected.store(true, Ordering::Relaxed);
    }

    async fn run(&self) -> anyhow::Result<(Login, Option<Timestamp>)> {
        let hint = self
            .config
            .install_hint
            .as_deref()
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

        // The parser's message could quote a token.
        let Output { status } = serde_json::from_slice(&output)
            .ok()
            .context("it printed no valid ExecCredential")?;
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let token = given(status.token)
            .map(|token| bearer(&token))
            .transpose()
            .context("its token is unusable")?;
        let pool = match given(status.client_certificate_data).zip(given(status.client_key_data)) {
            Some((certificate, key)) => {
                let user = AuthInfo {
                    client_certificate_data: Some(BASE64_STANDARD.encode(certificate + "\n")),
                    client_key_data: Some(BASE64_STANDARD.encode(key + "\n").into()),
                    ..AuthInfo::default()
                };
                Pool::new(Dialer::new(&self.endpoint, user)?)
            }
            None if token.is_some() => self.pool.clone(),
            None => anyhow::bail!("it gave neither a token nor a certificate"),
        };
        Ok((
            Login {
                authorization: token,
                pool,
            },
            status.expiration_timestamp,
        ))
    }

    fn command(&self) -> Command {
        let interactive = self.config.interactive_mode != Some(ExecInteractiveMode::Never)
            && std::io::stdin().is_terminal();
        let info = serde_json::json!({
            "apiVersion": self.config.api_version,
            "kind": "ExecCredential",
            "spec": {"interactive": interactive, "cluster": self.cluster},
        });
        let variables = self
            .config
            .env
            .iter()
            .flatten()
            .filter_map(|entry| entry.get("name").zip(entry.get("value")));
        let mut command = Command::new(&self.program);
        command
            .args(self.config.args.iter().flatten())
            .envs(variables)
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
