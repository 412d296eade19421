//! `restatus wait`, which the kubelet runs in the sidecar's container.

use std::{
    fs::OpenOptions, io::Write, net::Ipv4Addr, path::PathBuf, process::ExitCode, time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{net::TcpStream, time};

const PATIENCE: Duration = Duration::from_secs(60);
const INTERVAL: Duration = Duration::from_millis(5);

/// Return once the proxy in this pod is ready; the sidecar's postStart hook and liveness probe
// These flags read no variables: a Service named restatus sets RESTATUS_PORT in every pod near it.
#[derive(clap::Args)]
#[command(hide = true)]
pub struct WaitArgs {
    /// The proxy's admin port
    #[arg(long)]
    port: u16,

    /// Fail unless Kubernetes has mounted the service-account token at FILE
    #[arg(long, value_name = "FILE")]
    automounted: Option<PathBuf>,
}

/// Succeeds once the proxy is ready.
pub async fn run(args: WaitArgs) -> anyhow::Result<ExitCode> {
    wait(args).await.inspect_err(|error| {
        // The kubelet drops a hook's output, but `kubectl describe pod` shows this file.
        let log = OpenOptions::new().append(true).open("/dev/termination-log");
        let _ = log.and_then(|mut log| writeln!(log, "restatus: {error}"));
    })
}

async fn wait(args: WaitArgs) -> anyhow::Result<ExitCode> {
    ensure!(
        args.automounted.is_none_or(|token| token.exists()),
        "this pod's ServiceAccount turns automounting off, so the pod must not get a token from restatus; \
         run `restatus uninject` on its manifest, and label the workload restatus.dev/inject=false"
    );
    let is_ready = async || match TcpStream::connect((Ipv4Addr::LOCALHOST, args.port)).await {
        Ok(stream) => crate::fleet::cluster::get(stream, "/readyz").await.is_ok(),
        Err(_) => false,
    };
    let poll = async {
        while !is_ready().await {
            time::sleep(INTERVAL).await;
        }
    };
    time::timeout(PATIENCE, poll)
        .await
        .with_context(|| format!("the proxy on admin port {} did not get ready", args.port))?;
    Ok(ExitCode::SUCCESS)
}
