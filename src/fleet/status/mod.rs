//! `restatus status`: one line for each workload that has the sidecar or asked for it.

mod restart;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use serde::Serialize;

use crate::base::messages::describe;
use crate::fleet::cluster::{
    Cluster, Namespaces, Pods, Sidecar, Unreachable, Workload, by_workload, read_sidecars,
};
use crate::injector::inject::pod::text;
use crate::shared::page::{Page, total};
use restart::{Installation, Restart};

/// The command's result, which is also its JSON form.
#[derive(Serialize)]
pub struct FleetStatus {
    workloads: Vec<Row>,
    pub unreachable: Vec<Unreachable>,
    /// Sentences on what could not be found out.
    notes: Vec<String>,
    #[serde(skip)]
    namespace: Option<String>,
    #[serde(skip)]
    selector: String,
}

/// One workload. A set has more than one member where its replicas differ.
#[derive(Serialize)]
struct Row {
    namespace: String,
    workload: Workload,
    ready: usize,
    pods: usize,
    versions: BTreeSet<String>,
    strategies: BTreeSet<String>,
    rules: BTreeSet<String>,
    rescue: BTreeSet<String>,
    /// The counts are null if no replica could be read.
    status_writes: Option<u64>,
    rescued: Option<u64>,
    returned: Option<u64>,
    restart: Restart,
}

impl FleetStatus {
    /// Asks the sidecars of the pods in scope that match a label selector.
    pub async fn read(cluster: &Cluster, selector: &str) -> anyhow::Result<Self> {
        let mut notes = Vec::new();
        // Someone who may only read one namespace's pods still gets the other columns.
        let namespaces = match Namespaces::list(cluster).await {
            Ok(Some(namespaces)) => namespaces,
            Ok(None) => bail!(
                "there is no namespace {}",
                cluster.namespace.as_deref().unwrap_or_default()
            ),
            Err(error) => {
                notes.push(format!(
                    "The labels and annotations of namespaces are not known: {}.",
                    describe(&*error)
                ));
                Namespaces::default()
            }
        };
        let pods = Pods::list(cluster, &namespaces, selector, |_| {}).await?;
        let (sidecars, webhook) = tokio::join!(
            read_sidecars(cluster, &pods.injected),
            Installation::find(cluster)
        );

        let mut groups = by_workload(&sidecars);
        let mut lacking: BTreeMap<_, usize> = BTreeMap::new();
        for pod in &pods.lacking {
            let key = (text(&pod["metadata"]["namespace"]), Workload::of(pod));
            groups.entry(key.clone()).or_default();
            *lacking.entry(key).or_default() += 1;
        }
        let row = |(key, replicas): ((&str, Workload), Vec<&Sidecar>)| {
            let lacking = lacking.get(&key).copied().unwrap_or(0);
            let restart = Restart::new(&replicas, lacking, webhook.as_ref().ok(), &namespaces);
            Row::new(key, &replicas, lacking, restart)
        };
        let workloads: Vec<_> = groups.into_iter().map(row).collect();

        if let Err(error) = &webhook
            && workloads.iter().any(|it| it.restart.waits_for_webhook())
        {
            notes.push(format!(
                "The webhook's settings are not known: {}.",
                describe(&**error)
            ));
        }
        if !lacking.is_empty() {
            notes.push("Some labelled pods have no sidecar. `restatus check` says why.".into());
        }
        Ok(Self {
            workloads,
            unreachable: sidecars.iter().filter_map(Sidecar::unreachable).collect(),
            notes,
            namespace: cluster.namespace.clone(),
            selector: selector.into(),
        })
    }
}

impl Row {
    fn new(
        (namespace, workload): (&str, Workload),
        replicas: &[&Sidecar],
        lacking: usize,
        restart: Restart,
    ) -> Self {
        let pages = || replicas.iter().filter_map(|it| it.page());
        let each = |value: fn(&Page) -> String| pages().map(value).collect();
        let sum = |count: fn(&Page) -> u64| pages().next().map(|_| total(pages().map(count)));
        Self {
            namespace: namespace.into(),
            workload,
            ready: replicas.iter().filter(|it| it.is_ready()).count(),
            pods: replicas.len() + lacking,
            versions: each(|page| page.version.clone()),
            strategies: each(|page| page.policy.strategy.to_string()),
            rules: each(|page| page.policy.rules_text()),
            rescue: each(|page| page.policy.rescue.to_string()),
            status_writes: sum(|page| page.traffic.status_writes()),
            rescued: sum(Page::rescued),
            returned: sum(Page::returned),
            restart,
        }
    }
}
