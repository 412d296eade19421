//! The reports of workloads, each made from the sidecars of its replicas.

use std::{cmp::Reverse, collections::BTreeSet, fmt};

use serde::Serialize;

use super::{
    replicas::add_up,
    setting::Destination,
    summary::{Coverage, Replica, Report},
};
use crate::base::messages::write_lines;
use crate::fleet::cluster::{Sidecar, Unreachable, Workload, by_workload};
use crate::injector::inject::{follows_annotations, has_near_miss, is_from_webhook, mistakes};
use crate::shared::page::{Role, total};

/// The reports of any number of workloads.
#[derive(Serialize)]
pub struct Fleet {
    /// The most returned conflicts first.
    pub workloads: Vec<Report>,
    pub unreachable: Vec<Unreachable>,
}

impl Fleet {
    /// `kubectl_flags` go into each recommended command.
    pub fn new(sidecars: &[Sidecar], kubectl_flags: &[String]) -> Self {
        let mut workloads: Vec<_> = (by_workload(sidecars).into_iter())
            .filter_map(|((namespace, workload), replicas)| {
                report(namespace, workload, &replicas, kubectl_flags)
            })
            .collect();
        workloads.sort_by_key(|it| Reverse((it.returned, it.rescued)));
        Self {
            workloads,
            unreachable: sidecars.iter().filter_map(Sidecar::unreachable).collect(),
        }
    }
}

impl Report {
    /// Points the reader of one pod's report to the report of all its replicas.
    pub fn mention_replicas(&mut self) {
        if let Some(Coverage {
            workload,
            namespace,
            ..
        }) = &self.subject
            && workload.rolls_out()
        {
            self.notes.push(format!(
                "This is one pod. `restatus report {workload} -n {namespace}` adds up all replicas."
            ));
        }
    }

    fn withdraw_advice(&mut self) {
        self.recommendation = None;
        for it in &mut self.resources {
            for section in [&mut it.status, &mut it.updates, &mut it.patches] {
                section.suggestions.clear();
            }
        }
    }
}

/// None if no replica could be read.
fn report(
    namespace: &str,
    workload: Workload,
    replicas: &[&Sidecar],
    kubectl_flags: &[String],
) -> Option<Report> {
    let pages: Vec<_> = replicas.iter().filter_map(|it| it.page()).collect();
    let page = add_up(&pages)?;
    let destination = Destination {
        kubectl_flags,
        namespace,
        workload: &workload,
        pods: replicas.iter().map(|it| it.name()).collect(),
    };
    // The webhook applies an annotation to a new pod, whatever the age of the present sidecar.
    let takes_annotations = |it: &&Sidecar| {
        follows_annotations(it.pod) || workload.rolls_out() && is_from_webhook(it.pod)
    };
    let mut report = Report::new(
        &page,
        Some(&destination).filter(|_| replicas.iter().all(takes_annotations)),
    );

    if pages
        .iter()
        .all(|it| it.traffic.role == Some(Role::Standby))
        && page.traffic.written.is_empty()
    {
        report.notes.push(
            "Each pod that was read is on standby. Another holds the Lease and does the work."
                .into(),
        );
    } else if page.traffic.requests == 0 {
        report.notes.push(format!("The controller reaches the API server in another way, or not at all. Run `restatus check -n {namespace}`."));
    }
    if pages.iter().any(|it| it.policy != page.policy) {
        report.notes.push("The replicas have different settings. This report goes by those of the one that wrote most.".into());
    }
    let found: BTreeSet<_> = replicas.iter().flat_map(|it| mistakes(it.pod)).collect();
    report.mistakes = found.into_iter().collect();
    if replicas.iter().any(|it| has_near_miss(it.pod)) {
        // Its sidecar observes whatever it is told, and does not show the rules that it was given.
        report.withdraw_advice();
    }
    let replica = |it: &&Sidecar| {
        Some(Replica {
            name: it.name().into(),
            role: it.page()?.traffic.role,
        })
    };
    report.subject = Some(Coverage {
        namespace: namespace.into(),
        pods: replicas.iter().filter_map(replica).collect(),
        unreachable: replicas.iter().filter_map(|it| it.unreachable()).collect(),
        workload,
    });
    Some(report)
}

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        for report in &self.workloads {
            // The tables of many healthy workloads would bury the few that need a look.
            let is_healthy = report.returned == 0 && report.recommendation.is_none();
            lines.extend(report.lines(!is_healthy || self.workloads.len() == 1));
            lines.push(String::new());
        }
        let sum = |count: fn(&Report) -> u64| total(self.workloads.iter().map(count));
        lines.push(format!(
            "Workloads: {}. In all, {} rescued and {} returned. Recommendations: {}.",
            self.workloads.len(),
            sum(|it| it.rescued),
            sum(|it| it.returned),
            sum(|it| it.recommendation.is_some().into()),
        ));
        lines.extend(Unreachable::lines(&self.unreachable));
        write_lines(f, &lines)
    }
}
