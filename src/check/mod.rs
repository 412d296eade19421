//! `restatus check`: is it installed, injected, and carrying status writes? It changes nothing.

mod admission;
mod api;
mod coverage;
mod leaks;
mod rights;
mod traffic;

use std::fmt;

use anyhow::Context;
use kube_client::Client;
use serde_json::Value;

use crate::{inject::pod::text, telemetry::describe};
use api::Cluster;

/// The first version that runs native sidecar containers by default.
const OLDEST_MINOR: u32 = 29;
const MAX_LISTED: usize = 20;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Tick,
    Unknown,
    Cross,
}

pub struct Finding {
    topic: &'static str,
    verdict: Verdict,
}

struct Verdict {
    mark: Mark,
    summary: String,
    /// Each names an object, what is wrong with it, and the remedy.
    details: Vec<String>,
}

impl Verdict {
    fn new(mark: Mark, summary: impl Into<String>, details: Vec<String>) -> Self {
        let summary = summary.into();
        Self {
            mark,
            summary,
            details,
        }
    }

    fn tick(summary: impl Into<String>) -> Self {
        Self::new(Mark::Tick, summary, Vec::new())
    }

    fn cross(summary: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Mark::Cross, summary, vec![remedy.into()])
    }

    fn unknown(error: &anyhow::Error) -> Self {
        Self::new(
            Mark::Unknown,
            "could not be checked",
            vec![describe(&**error)],
        )
    }

    /// A cross if there are problems.
    fn of(problems: Vec<String>, bad: &str, good: impl Into<String>) -> Self {
        match problems.len() {
            0 => Self::tick(good),
            count => Self::new(Mark::Cross, format!("{bad}: {count}"), problems),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verdict {
            mark,
            summary,
            details,
        } = &self.verdict;
        let mark = match mark {
            Mark::Tick => '✓',
            Mark::Unknown => '?',
            Mark::Cross => '✗',
        };
        // Annotations are anyone's text, and must not steer the terminal.
        let plain = |text: &str| text.replace(char::is_control, " ");
        writeln!(f, "{mark} {}: {}", self.topic, plain(summary))?;
        for detail in details.iter().take(MAX_LISTED) {
            writeln!(f, "    {}", plain(detail))?;
        }
        match details.len().saturating_sub(MAX_LISTED) {
            0 => Ok(()),
            more => writeln!(f, "    and {more} more"),
        }
    }
}

/// Hands each finding to `show` as it is made, and returns the worst mark.
pub async fn run(
    client: Client,
    namespace: Option<String>,
    mut show: impl FnMut(&Finding),
) -> anyhow::Result<Mark> {
    let cluster = Cluster::new(client, namespace);
    let mut worst = Mark::Tick;
    let mut report = |topic, verdict: anyhow::Result<Verdict>| {
        let verdict = verdict.unwrap_or_else(|error| Verdict::unknown(&error));
        worst = worst.max(verdict.mark);
        show(&Finding { topic, verdict });
    };

    let version = cluster
        .get("/version")
        .await
        .context("cannot reach the cluster")?;
    let labelled = coverage::labelled_namespaces(&cluster).await?;
    let pods = coverage::Pods::list(&cluster, labelled).await?;
    report(
        "Kubernetes version",
        check_version(text(&version["gitVersion"])),
    );

    let installed = admission::installed(&cluster).await;
    match &installed {
        Ok(installed) => {
            let (webhook, certificate) = admission::check(&cluster, installed, &pods).await;
            report("Webhook", webhook);
            if let Some(certificate) = certificate {
                report("Webhook certificate", Ok(certificate));
            }
        }
        Err(error) => report("Webhook", Ok(Verdict::unknown(error))),
    }
    report(
        "Labelled pods",
        Ok(pods.check(installed.as_deref().unwrap_or_default())),
    );

    let sidecars = traffic::read(&cluster, &pods.injected).await;
    report("Status writes", Ok(traffic::check(&sidecars)));
    report("Rights", rights::check(&cluster, &sidecars).await);
    report(
        "Loopback address",
        leaks::check(&cluster, &pods.injected).await,
    );
    Ok(worst)
}

fn check_version(version: &str) -> anyhow::Result<Verdict> {
    let mut numbers = version
        .trim_start_matches('v')
        .split('.')
        .map(|it| it.parse::<u32>().ok());
    let found = numbers.next().flatten().zip(numbers.next().flatten());
    Ok(
        match found.with_context(|| format!("the server gives its version as {version:?}"))?
            >= (1, OLDEST_MINOR)
        {
            true => Verdict::tick(version),
            false => Verdict::cross(
                format!("{version} has no native sidecar containers"),
                format!("Upgrade the cluster to 1.{OLDEST_MINOR} or later."),
            ),
        },
    )
}

/// `NAMESPACE/NAME`
fn title(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!(
        "{}/{}",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    )
}

/// The reference to the object's controller, or null.
fn owner(object: &Value) -> &Value {
    let mut owners = crate::inject::pod::items(&object["metadata"]["ownerReferences"]).iter();
    owners
        .find(|it| it["controller"] == true)
        .unwrap_or(&Value::Null)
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
