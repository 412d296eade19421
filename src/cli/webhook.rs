//! `restatus webhook`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{bail, ensure};
use clap::builder::BoolishValueParser;
use kube_client::Client;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::base::{
    logs::LogArgs,
    serve::{Address, stop_on_signal},
};
use crate::injector::{
    inject::Injector,
    webhook::{self, CertificateSource, Issuer, Lookups},
};
use crate::kube::upstream;
use crate::shared::{admin::Admin, metrics::Metrics};

/// API servers go on calling a pod for a moment after it has been told to stop.
const LINGER: Duration = Duration::from_secs(3);
const DRAIN: Duration = Duration::from_secs(5);
const EXAMPLES: &str = "\
The chart in helm/ runs this command.

Examples:
  restatus webhook --image registry.example/restatus:TAG --self-signed restatus-webhook
  restatus webhook --image registry.example/restatus:TAG --tls-cert tls.crt --tls-key tls.key";

/// Add the sidecar to pods at admission
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct WebhookArgs {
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

    /// Leave a pod without the sidecar if its namespace or that namespace's LimitRanges cannot be read
    /// [default: read them if there are credentials and rights to]
    #[arg(long, env = "RESTATUS_REQUIRE_LOOKUPS", value_parser = BoolishValueParser::new())]
    require_lookups: bool,

    /// Read nothing from the cluster for a pod, so that its namespace and LimitRanges have no effect
    #[arg(long, env = "RESTATUS_NO_LOOKUPS", value_parser = BoolishValueParser::new())]
    no_lookups: bool,

    /// The Deployment that runs this webhook. While it rolls out, old pods inject what new ones would
    #[arg(long, env = "RESTATUS_DEPLOYMENT", value_name = "NAME")]
    deployment: Option<String>,

    #[command(flatten)]
    logs: LogArgs,
}

/// Serves admission reviews until SIGTERM or SIGINT.
pub async fn run(args: WebhookArgs) -> anyhow::Result<ExitCode> {
    let (logs, _last_lines) = args.logs.init();
    let metrics = Metrics::install("webhook", logs)?;
    let stopping = stop_on_signal()?;
    let client = match client().await {
        Ok(client) => Some(client),
        Err(error) if args.self_signed.is_some() || args.require_lookups => return Err(error),
        Err(error) if !args.no_lookups => {
            let problem = crate::base::messages::describe(&*error);
            tracing::warn!(
                problem,
                "namespace annotations and LimitRanges will have no effect"
            );
            None
        }
        Err(_) => None,
    };
    let lookups = client
        .clone()
        .filter(|_| !args.no_lookups)
        .map(|client| Lookups {
            client,
            is_required: args.require_lookups,
            deployment: args.deployment,
            stopping: stopping.clone(),
            waiting: Semaphore::new(Lookups::MAX_WAITING),
        });
    let source = match (
        args.tls_cert.zip(args.tls_key),
        args.self_signed.zip(client),
    ) {
        (Some((chain, key)), _) => CertificateSource::Files { chain, key },
        (None, Some((name, client))) => {
            CertificateSource::SelfIssued(Box::new(Issuer::new(client, name)))
        }
        (None, None) => bail!(
            "the webhook needs a certificate: give --self-signed, or --tls-cert and --tls-key"
        ),
    };
    let listener = args.listen.bind("--listen")?;
    let admin = args.admin_listen.bind("--admin-listen")?;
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
        lookups,
        served,
        stopping.clone(),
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

/// Logs in to the webhook's cluster. `~/.kube/config` is never used, since it may name another cluster.
async fn client() -> anyhow::Result<Client> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    ensure!(
        is_set("KUBECONFIG") || is_set("KUBERNETES_SERVICE_HOST"),
        "to reach its cluster, the webhook needs $KUBECONFIG or a pod's service account"
    );
    let source = upstream::Source::find(None, None, Path::new(upstream::Source::SERVICE_ACCOUNT))?;
    upstream::client(source).await
}
