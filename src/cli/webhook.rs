use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, bail};
use kube_client::{Client, Config};
use tokio_util::sync::CancellationToken;

use crate::{
    admin::Admin,
    inject::Injector,
    serve::{Address, stop_on_signal},
    telemetry::{logs::LogArgs, metrics::Metrics},
    webhook::{self, Issuer, Source},
};

/// API servers go on calling a pod for a moment after it has been told to stop.
const LINGER: Duration = Duration::from_secs(3);
const DRAIN: Duration = Duration::from_secs(5);
const EXAMPLES: &str = "\
The chart in helm/ runs this command.

Examples:
  restatus webhook --image registry.example/restatus:0.1.0 --self-signed restatus-webhook
  restatus webhook --image registry.example/restatus:0.1.0 --tls-cert tls.crt --tls-key tls.key";

/// Add the sidecar to pods at admission
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    injector: Injector,

    /// Where to serve admission reviews, at the path /inject
    #[arg(
        long,
        env = "RESTATUS_LISTEN",
        value_name = "ADDR",
        default_value = ":9443"
    )]
    listen: Address,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(
        long,
        env = "RESTATUS_ADMIN_LISTEN",
        value_name = "ADDR",
        default_value = ":17080"
    )]
    admin_listen: Address,

    /// The certificate chain to serve, as PEM; read again when it changes
    #[arg(
        long,
        env = "RESTATUS_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,

    /// The certificate's key, as PEM
    #[arg(
        long,
        env = "RESTATUS_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,

    /// Issue and renew a certificate: keep it in the Secret NAME of this namespace, and its CA in the
    /// MutatingWebhookConfiguration NAME. The cluster is that of $KUBECONFIG, or else the pod's
    #[arg(
        long,
        env = "RESTATUS_SELF_SIGNED",
        value_name = "NAME",
        conflicts_with = "tls_cert"
    )]
    self_signed: Option<String>,

    #[command(flatten)]
    logs: LogArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.logs.init();
    let metrics = Metrics::install("webhook")?;
    let stopping = stop_on_signal()?;
    let source = match (args.tls_cert.zip(args.tls_key), args.self_signed) {
        (Some((chain, key)), _) => Source::Files { chain, key },
        (None, Some(name)) => Source::SelfIssued(Box::new(Issuer::new(client().await?, name))),
        (None, None) => bail!(
            "the webhook needs a certificate: give --self-signed, or --tls-cert and --tls-key"
        ),
    };
    let listener = args.listen.bind("--listen").await?;
    let admin = args.admin_listen.bind("--admin-listen").await?;
    let Some(served) = stopping
        .run_until_cancelled(source.follow())
        .await
        .transpose()?
    else {
        return Ok(ExitCode::SUCCESS);
    };

    tracing::info!(listen = %listener.local_addr()?, admin = %admin.local_addr()?, "listening");
    let stop = CancellationToken::new();
    let server = tokio::spawn(webhook::serve(
        listener,
        args.injector,
        served,
        stop.clone(),
    ));
    Admin {
        metrics,
        stopping: stopping.clone(),
        conflicts: None,
    }
    .spawn(admin);

    stopping.cancelled().await;
    tokio::time::sleep(LINGER).await;
    stop.cancel();
    if tokio::time::timeout(DRAIN, server).await.is_err() {
        tracing::warn!("stopping with requests unanswered");
    }
    Ok(ExitCode::SUCCESS)
}

async fn client() -> anyhow::Result<Client> {
    let config = match std::env::var_os("KUBECONFIG").filter(|path| !path.is_empty()) {
        Some(_) => Config::from_kubeconfig(&Default::default()).await?,
        None => Config::incluster()
            .context("--self-signed needs $KUBECONFIG or a pod's service account")?,
    };
    Ok(config.try_into()?)
}
