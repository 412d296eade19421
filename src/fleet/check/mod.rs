//! `restatus check`: is it installed, injected, and carrying status writes? It changes nothing.

mod admission;
mod coverage;
mod finding;
mod labels;
mod leaks;
mod lookalikes;
mod rights;
mod templates;
mod traffic;

use anyhow::Context;
use serde::Serialize;
use serde_json::Value;

pub use finding::{Finding, Mark};

use crate::fleet::cluster::{Cluster, Namespaces, Pods, Workload, read_sidecars};
use crate::injector::inject::pod::text;
use finding::Grade;
use labels::Mistakes;
use leaks::Leaks;
use traffic::Activity;

/// The first version that runs native sidecar containers by default.
const OLDEST_MINOR: u32 = 29;

/// The whole result, which is also its JSON form.
#[derive(Serialize)]
pub struct Checked {
    /// The worst of the findings.
    pub result: Mark,
    findings: Vec<Finding>,
    /// Every pod that has the sidecar or asked for it.
    pods: Vec<CheckedPod>,
}

/// What was found of one pod.
#[derive(Serialize)]
struct CheckedPod {
    namespace: String,
    name: String,
    workload: Workload,
    state: Activity,
    detail: Option<String>,
}

impl CheckedPod {
    fn new(pod: &Value, state: Activity, detail: Option<String>) -> Self {
        Self {
            namespace: text(&pod["metadata"]["namespace"]).into(),
            name: text(&pod["metadata"]["name"]).into(),
            workload: Workload::of(pod),
            state,
            detail,
        }
    }
}

/// Hands each finding to `show` as it is made.
pub async fn run(cluster: &Cluster, mut show: impl FnMut(&Finding)) -> anyhow::Result<Checked> {
    let mut findings = Vec::new();
    let mut report = |topic, verdict: anyhow::Result<Grade>| {
        let verdict = verdict.unwrap_or_else(|error| Grade::unknown(&error));
        let finding = Finding { topic, verdict };
        show(&finding);
        findings.push(finding);
    };

    let version = (cluster.get("/version").await).context("cannot reach the cluster")?;
    let namespaces = match (Namespaces::list(cluster).await, &cluster.namespace) {
        (found, Some(name)) => found?.with_context(|| format!("there is no namespace {name}"))?,
        (found, None) => found
            .context("name a namespace with -n")?
            .unwrap_or_default(),
    };
    let mut mistakes = Mistakes::default();
    let pods = Pods::list(cluster, &namespaces, "", |pod| mistakes.add_pod(pod)).await?;
    report(
        "Kubernetes version",
        check_version(text(&version["gitVersion"])),
    );

    let installed = admission::installed(cluster).await;
    match &installed {
        Ok(installed) => {
            let (webhook, certificate) = admission::check(cluster, installed, &pods).await;
            report("Webhook", webhook);
            if let Some(certificate) = certificate {
                report("Webhook certificate", Ok(certificate));
            }
        }
        Err(error) => report("Webhook", Ok(Grade::unknown(error))),
    }
    let installed = installed.unwrap_or_default();
    report("Labelled pods", Ok(coverage::check(&pods, &installed)));

    let mut leaks = Leaks::new(&pods.injected);
    let visit = |kind: &str, workload: &Value, template: &Value| {
        mistakes.add_workload(kind, workload, template, &namespaces);
        leaks.search(kind, workload, template);
    };
    let unlisted = templates::each(cluster, visit).await;
    report(
        "Labels and annotations",
        Ok(mistakes.check(&namespaces, &unlisted)),
    );

    let sidecars = read_sidecars(cluster, &pods.injected).await;
    report("Status writes", Ok(traffic::check(&sidecars)));
    report("Rights", rights::check(cluster, &sidecars).await);
    let leaked = match unlisted.into_iter().next() {
        Some(error) => Err(error),
        None => leaks.check(cluster).await,
    };
    report("Loopback address", leaked);

    let injected =
        (sidecars.iter()).map(|it| CheckedPod::new(it.pod, Activity::of(it), traffic::remark(it)));
    let lacking = (pods.lacking.iter()).map(|pod| {
        CheckedPod::new(
            pod,
            Activity::NoSidecar,
            Some(coverage::why(pod, &installed)),
        )
    });
    Ok(Checked {
        result: (findings.iter().map(|it| it.verdict.mark).max()).unwrap_or(Mark::Tick),
        findings,
        pods: injected.chain(lacking).collect(),
    })
}

fn check_version(version: &str) -> anyhow::Result<Grade> {
    let mut numbers = version
        .trim_start_matches('v')
        .split('.')
        .map(|it| it.parse::<u32>().ok());
    let found = numbers.next().flatten().zip(numbers.next().flatten());
    Ok(
        match found.with_context(|| format!("the server gives its version as {version:?}"))?
            >= (1, OLDEST_MINOR)
        {
            true => Grade::tick(version),
            false => Grade::cross(
                format!("{version} has no native sidecar containers"),
                format!("Upgrade the cluster to 1.{OLDEST_MINOR} or later."),
            ),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_suffix_does_not_hide_the_version() {
        let is_fine = |version| check_version(version).unwrap().mark == Mark::Tick;
        assert!(is_fine("v1.29.0") && is_fine("v1.31.4-eks-2d5f260") && is_fine("v1.34.1+k3s1"));
        assert!(!is_fine("v1.28.15-gke.1020000") && !is_fine("v1.9.0"));
        assert!(check_version("unknown").is_err());
    }
}
