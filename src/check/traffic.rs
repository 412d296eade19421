//! Whether status writes really pass through the sidecars.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{Mark, Verdict, api::Cluster, owner, title};
use crate::{
    cluster::admin_page,
    inject::pod::{self, items, text},
    telemetry::describe,
};

const PARALLEL_READS: usize = 8;

/// (group, resource)
pub(super) type Resources = BTreeSet<(String, String)>;

pub(super) struct Sidecar<'a> {
    pub pod: &'a Value,
    pub state: State,
}

pub(super) enum State {
    NotRunning(String),
    Unreadable(String),
    /// With the resources whose status it has seen written.
    Running(Resources),
}

pub(super) async fn read<'a>(cluster: &Cluster, pods: &'a [Value]) -> Vec<Sidecar<'a>> {
    let read = async |pod: &'a Value| {
        let state = state(cluster, pod)
            .await
            .unwrap_or_else(|error| State::Unreadable(describe(&*error)));
        Sidecar { pod, state }
    };
    stream::iter(pods)
        .map(read)
        .buffered(PARALLEL_READS)
        .collect()
        .await
}

async fn state(cluster: &Cluster, pod: &Value) -> anyhow::Result<State> {
    let name = pod::sidecar(pod).map_or("", |it| it.name());
    let status = ["initContainerStatuses", "containerStatuses"]
        .iter()
        .find_map(|list| pod::named(&pod["status"][list], name));
    let state = status.map_or(&Value::Null, |it| &it["state"]);
    if !state["running"].is_object() {
        let reason = state["waiting"]["reason"]
            .as_str()
            .or(state["terminated"]["reason"].as_str());
        return Ok(State::NotRunning(reason.unwrap_or("Pending").into()));
    }
    let page = admin_page(&cluster.client, pod, "/metrics").await?;
    Ok(State::Running(written(&String::from_utf8_lossy(&page))))
}

/// Groups and resources are DNS names, so their labels hold no escapes.
fn written(metrics: &str) -> Resources {
    let series = |line: &str| {
        let (labels, count) = line
            .strip_prefix("restatus_status_writes_total{")?
            .rsplit_once('}')?;
        let label = |name| {
            let mut pairs = labels.split(',').filter_map(|pair| pair.split_once('='));
            pairs
                .find(|(key, _)| *key == name)
                .map(|(_, value)| value.trim_matches('"').to_owned())
        };
        (count.trim() != "0")
            .then(|| Some((label("group").unwrap_or_default(), label("resource")?)))?
    };
    metrics.lines().filter_map(series).collect()
}

pub(super) fn check(sidecars: &[Sidecar]) -> Verdict {
    // Of a workload's replicas only the leader writes.
    let mut workloads: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for sidecar in sidecars {
        let uid = owner(sidecar.pod)["uid"].as_str().map(String::from);
        workloads
            .entry(uid.unwrap_or_else(|| title(sidecar.pod)))
            .or_default()
            .push(sidecar);
    }

    let (mut problems, mut unreadable) = (Vec::new(), Vec::new());
    for replicas in workloads.values() {
        let is_silent =
            |it: &&Sidecar| matches!(&it.state, State::Running(written) if written.is_empty());
        if let [first, ..] = replicas[..]
            && replicas.iter().all(is_silent)
        {
            problems.push(format!("{}: {}", title(first.pod), bypass(first.pod)));
        }
        for Sidecar { pod, state } in replicas {
            match state {
                State::NotRunning(reason) => problems.push(format!(
                    "{}: the sidecar is not running ({reason}). `kubectl describe pod` says why.",
                    title(pod)
                )),
                State::Unreadable(error) => unreadable.push(format!("{}: {error}", title(pod))),
                State::Running(_) => {}
            }
        }
    }
    if problems.is_empty() && !unreadable.is_empty() {
        return Verdict::new(Mark::Unknown, "could not be checked", unreadable);
    }
    let good = format!("workloads that write through restatus: {}", workloads.len());
    let mut verdict = Verdict::of(problems, "pods that carry none", good);
    verdict.details.extend(unreadable);
    verdict
}

fn bypass(pod: &Value) -> String {
    let files = kubeconfig_lookalikes(pod);
    match files.is_empty() {
        true => "no status write since it started. It is idle, or sends only patches, or has a fixed address such as \
            kubernetes.default.svc. Change one of its objects and check again."
            .into(),
        false => format!(
            "no status write since it started. If it writes through a kubeconfig at {}, name the file in the annotation restatus.dev/kubeconfigs.",
            Vec::from_iter(files).join(" or ")
        ),
    }
}

/// Paths that may hold a kubeconfig, by their name or their volume's, and that are not ours.
fn kubeconfig_lookalikes(pod: &Value) -> BTreeSet<&str> {
    let looks_so = |text: &str| {
        let text = text.to_lowercase().replace(['-', '_'], "");
        text.contains("kubeconfig") || text.contains("/.kube")
    };
    let Some(sidecar) = pod::sidecar(pod) else {
        return BTreeSet::new();
    };
    let is_ours = |mount: &Value| {
        pod::named(&sidecar.value["volumeMounts"], text(&mount["name"])).is_some_and(|it| {
            it["readOnly"] != true || text(&it["mountPath"]).contains("/originals/")
        })
    };

    let mut paths = BTreeSet::new();
    for container in pod::containers(pod).filter(|it| it.name() != sidecar.name()) {
        let variable =
            pod::named(&container.value["env"], "KUBECONFIG").map(|it| text(&it["value"]));
        let words: Vec<_> = container
            .words()
            .flat_map(|word| word.split([' ', '=']))
            .collect();
        let flagged = words
            .windows(2)
            .filter(|pair| looks_so(pair[0]))
            .map(|pair| pair[1]);
        let named: Vec<_> = flagged.chain(variable).collect();
        for mount in items(&container.value["volumeMounts"])
            .iter()
            .filter(|it| !is_ours(it))
        {
            let path = text(&mount["mountPath"]);
            let volume = pod::named(&pod["spec"]["volumes"], text(&mount["name"]));
            match named
                .iter()
                .find(|file| std::path::Path::new(file).starts_with(path))
            {
                Some(file) => paths.insert(*file),
                None => {
                    (looks_so(path) || volume.is_some_and(|it| looks_so(&it.to_string())))
                        && paths.insert(path)
                }
            };
        }
    }
    paths
}
