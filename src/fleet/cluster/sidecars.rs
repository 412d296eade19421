//! Asks many sidecars for their records at once.

use std::{collections::BTreeMap, fmt};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::{Cluster, Workload, admin, progress::ProgressLine};
use crate::base::messages::describe;
use crate::injector::inject::pod::{self, text};
use crate::shared::page::Page;

/// Each read is a connection to the API server, and one from there to a kubelet.
const PARALLEL_READS: usize = 32;

/// A pod's sidecar, and what it had to say.
pub struct Sidecar<'a> {
    pub pod: &'a Value,
    pub state: SidecarState,
}

/// What came of asking a sidecar.
pub enum SidecarState {
    /// Its container is not running, for the reason that the kubelet gives.
    NotRunning(String),
    /// It runs, but reading its admin port failed with this error.
    Unreadable(String),
    Read(Box<Page>),
}

/// A pod whose sidecar could not be asked.
#[derive(Clone, Serialize)]
pub struct Unreachable {
    pub namespace: String,
    pub pod: String,
    pub error: String,
}

/// Reads the sidecars of these pods, in their order.
pub async fn read_sidecars<'a>(cluster: &Cluster, pods: &'a [Value]) -> Vec<Sidecar<'a>> {
    let mut progress = ProgressLine::start(pods.len());
    let read = async |(index, pod)| (index, Sidecar::read(cluster, pod).await);
    // Unordered, so that a node that does not answer holds up no other pod.
    let mut sidecars: Vec<_> = stream::iter(pods.iter().enumerate())
        .map(read)
        .buffer_unordered(PARALLEL_READS)
        .inspect(|_| progress.advance())
        .collect()
        .await;
    sidecars.sort_by_key(|(index, _)| *index);
    sidecars.into_iter().map(|(_, sidecar)| sidecar).collect()
}

/// Groups replicas by their namespace and workload.
pub fn by_workload<'s, 'a>(
    sidecars: &'s [Sidecar<'a>],
) -> BTreeMap<(&'a str, Workload), Vec<&'s Sidecar<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for sidecar in sidecars {
        let key = (sidecar.namespace(), Workload::of(sidecar.pod));
        groups.entry(key).or_default().push(sidecar);
    }
    groups
}

impl<'a> Sidecar<'a> {
    async fn read(cluster: &Cluster, pod: &'a Value) -> Self {
        let now = &container_status(pod)["state"];
        let state = if now["running"].is_object() {
            match admin::read_pod(&cluster.client, pod).await {
                Ok(mut page) => {
                    // Only the totals are used, and hundreds of pages are held at once.
                    page.conflicts = Default::default();
                    SidecarState::Read(page.into())
                }
                Err(error) => SidecarState::Unreadable(describe(&*error)),
            }
        } else {
            let reason =
                (now["waiting"]["reason"].as_str()).or(now["terminated"]["reason"].as_str());
            SidecarState::NotRunning(reason.unwrap_or("Pending").into())
        };
        Self { pod, state }
    }

    /// The pod's namespace.
    pub fn namespace(&self) -> &'a str {
        text(&self.pod["metadata"]["namespace"])
    }

    /// The pod's name.
    pub fn name(&self) -> &'a str {
        text(&self.pod["metadata"]["name"])
    }

    /// Whether the kubelet calls its container ready.
    pub fn is_ready(&self) -> bool {
        let status = container_status(self.pod);
        status["ready"] == true && status["state"]["running"].is_object()
    }

    /// The sidecar's record, if it could be read.
    pub fn page(&self) -> Option<&Page> {
        match &self.state {
            SidecarState::Read(page) => Some(page),
            _ => None,
        }
    }

    /// Why there is no page, if there is none.
    pub fn unreachable(&self) -> Option<Unreachable> {
        let error = match &self.state {
            SidecarState::Read(_) => return None,
            SidecarState::NotRunning(reason) => format!("the sidecar is not running ({reason})"),
            SidecarState::Unreadable(error) => error.clone(),
        };
        Some(Unreachable {
            namespace: self.namespace().into(),
            pod: self.name().into(),
            error,
        })
    }
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod {}/{}: {}", self.namespace, self.pod, self.error)
    }
}

impl Unreachable {
    /// The list that ends a command's output. It is empty if every pod was reached.
    pub fn lines(all: &[Self]) -> Vec<String> {
        let heading = format!(
            "Pods that could not be read, and are not counted: {}",
            all.len()
        );
        let heading = [String::new(), heading]
            .into_iter()
            .filter(|_| !all.is_empty());
        heading
            .chain(all.iter().map(|it| format!("  {it}")))
            .collect()
    }
}

fn container_status(pod: &Value) -> &Value {
    let name = pod::sidecar(pod).map_or("", |it| it.name());
    (["initContainerStatuses", "containerStatuses"].iter())
        .find_map(|list| pod::named(&pod["status"][list], name))
        .unwrap_or(&Value::Null)
}
