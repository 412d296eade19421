use std::{io::Write, process::ExitCode};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use http::{Request, Uri};

use crate::{
    cluster::{self, ClusterArgs},
    report::Report,
    telemetry::page::Page,
};

const EXAMPLES: &str = "\
Examples:
  restatus report my-operator-6d5f7c9b8-x2x4k -n operators
  restatus report --url http://127.0.0.1:17080 -o json";

const PAGE: &str = "/conflicts";

/// Show what conflicted, with whom, and which rule would help
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A pod with the sidecar, read by port-forward
    #[arg(required_unless_present = "url")]
    pod: Option<String>,

    /// The admin port of a proxy on this machine, instead of a pod
    #[arg(long, env = "RESTATUS_URL", conflicts_with = "pod")]
    url: Option<Uri>,

    /// The pod's namespace [default: the context's]
    #[arg(short, long, env = "RESTATUS_NAMESPACE")]
    namespace: Option<String>,

    /// The form of the report
    #[arg(
        short,
        long,
        env = "RESTATUS_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    output: Output,

    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let page = match &args.url {
        Some(url) => from_url(url)
            .await
            .with_context(|| format!("cannot read {url}"))?,
        None => from_pod(&args).await?,
    };
    let page: Page =
        serde_json::from_slice(&page).context("the answer is not restatus's list of conflicts")?;
    let report = Report::new(&page);
    let text = match args.output {
        Output::Text if args.url.is_some() => report.for_terminal(),
        Output::Text => report.for_pod(),
        Output::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    std::io::stdout()
        .write_all(text.as_bytes())
        .context("cannot write the report")?;
    Ok(ExitCode::SUCCESS)
}

async fn from_pod(args: &Args) -> anyhow::Result<Bytes> {
    let client = args.cluster.client().await?;
    let name = args.pod.as_deref().unwrap_or_default();
    // As `kubectl get -o name` prints it.
    let name = name
        .strip_prefix("pod/")
        .or(name.strip_prefix("pods/"))
        .unwrap_or(name);
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let is_name = |text: &str| {
        !text.is_empty()
            && text
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
    };
    ensure!(is_name(name), "{name:?} is not the name of a pod");
    ensure!(
        is_name(namespace),
        "{namespace:?} is not the name of a namespace"
    );
    let request =
        Request::get(format!("/api/v1/namespaces/{namespace}/pods/{name}")).body(Vec::new())?;
    let pod = match client.request(request).await {
        Err(kube_client::Error::Api(status)) if status.code == 404 => {
            bail!("there is no pod {namespace}/{name}")
        }
        pod => pod.with_context(|| format!("cannot get pod {namespace}/{name}"))?,
    };
    cluster::admin_page(&client, &pod, PAGE).await
}

async fn from_url(url: &Uri) -> anyhow::Result<Bytes> {
    ensure!(
        matches!(url.scheme_str(), None | Some("http")),
        "the admin port speaks plain http"
    );
    let host = url
        .host()
        .context("it has no host")?
        .trim_matches(['[', ']']);
    let stream = tokio::net::TcpStream::connect((host, url.port_u16().unwrap_or(80))).await?;
    let base = url.path().trim_end_matches('/').trim_end_matches(PAGE);
    cluster::get(stream, &format!("{base}{PAGE}")).await
}
