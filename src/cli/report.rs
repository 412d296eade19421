//! `restatus report`.

use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use http::Uri;
use serde_json::Value;

use super::fleet::{OutputArgs, PodArgs, exit_code};
use crate::fleet::{
    cluster::{Cluster, Namespaces, Pods, Workload, read_sidecars, read_url},
    report::{Fleet, Report},
};
use crate::injector::inject::{ADMIN_PORT_NAME, pod};

const EXAMPLES: &str = "\
The exit code is 3 if only some of the pods could be read.

Examples:
  restatus report deploy/my-operator -n operators
  restatus report -A -l team=storage
  restatus report --url http://127.0.0.1:17080 -o json";

/// Show what conflicted, with whom, and which setting would help
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArgs {
    /// A pod, or a workload such as deploy/NAME [default: every workload with the sidecar]
    #[arg(value_name = "POD|KIND/NAME")]
    target: Option<Workload>,

    /// The admin port of a proxy on this machine, instead of pods
    #[arg(long, env = "RESTATUS_URL", conflicts_with = "target")]
    url: Option<Uri>,

    #[command(flatten)]
    pods: PodArgs,

    #[command(flatten)]
    output: OutputArgs,
}

/// Reads the chosen sidecars, and prints their report.
pub async fn run(args: ReportArgs) -> anyhow::Result<ExitCode> {
    if let Some(url) = &args.url {
        let page = (read_url(url).await).with_context(|| format!("cannot read {url}"))?;
        args.output.print(&Report::of_proxy(&page))?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        args.target.is_none() || !args.pods.all_namespaces,
        "a name cannot be looked up in all namespaces; use -n instead of -A"
    );
    let cluster = args.pods.connect().await?;
    let pods = match &args.target {
        Some(target) if target.kind == "pod" => vec![find_pod(&cluster, &target.name).await?],
        target => find_pods(&cluster, target.as_ref(), args.pods.selector()).await?,
    };
    let sidecars = read_sidecars(&cluster, &pods).await;
    let mut fleet = Fleet::new(&sidecars, &args.pods.cluster.kubectl_flags());
    if args.target.as_ref().is_some_and(|it| it.kind == "pod") {
        fleet
            .workloads
            .iter_mut()
            .for_each(Report::mention_replicas);
    }
    match (&args.target, &fleet.workloads[..], &fleet.unreachable[..]) {
        (Some(_), [], [only]) => bail!("{only}"),
        (Some(_), [report], _) => args.output.print(report)?,
        _ => args.output.print(&fleet)?,
    }
    ensure!(!fleet.workloads.is_empty(), "no sidecar could be read");
    Ok(exit_code(fleet.unreachable.is_empty()))
}

async fn find_pod(cluster: &Cluster, name: &str) -> anyhow::Result<Value> {
    let namespace = cluster.namespace.as_deref().unwrap_or_default();
    let pod = (cluster
        .find(&format!("/api/v1/namespaces/{namespace}/pods/{name}"))
        .await)
        .with_context(|| format!("cannot get pod {namespace}/{name}"))?
        .with_context(|| format!("there is no pod {namespace}/{name}"))?;
    ensure!(
        pod::sidecar(&pod).is_some(),
        "pod {namespace}/{name} has no restatus sidecar (no container port is named {ADMIN_PORT_NAME})"
    );
    Ok(pod)
}

async fn find_pods(
    cluster: &Cluster,
    target: Option<&Workload>,
    selector: &str,
) -> anyhow::Result<Vec<Value>> {
    let is_wanted = |pod: &Value| target.is_none_or(|it| it.owns(pod));
    let mut has_pods = false;
    let visit = |pod: &Value| has_pods |= is_wanted(pod);
    let mut pods = Pods::list(cluster, &Namespaces::default(), selector, visit)
        .await?
        .injected;
    pods.retain(is_wanted);

    let mut which = target.map_or_else(String::new, |it| format!(" of {it}"));
    which.extend(
        cluster
            .namespace
            .iter()
            .map(|it| format!(" in namespace {it}")),
    );
    if !selector.is_empty() {
        which += &format!(" that matches {selector:?}");
    }
    ensure!(has_pods, "there is no pod{which}");
    ensure!(
        !pods.is_empty(),
        "no pod{which} has the sidecar; `restatus check` says why"
    );
    Ok(pods)
}
