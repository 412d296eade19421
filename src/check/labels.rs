//! Labels and annotations that are misspelt, or stand where they have no effect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::finding::{Mark, Verdict};
use crate::{
    cluster::{Cluster, Namespaces, Workload, owner},
    inject::{misplaced_on_workload, mistakes, pod::text},
    telemetry::describe,
};

/// The kinds that have a pod template: kind, API root, resource, and the JSON Pointer to the template.
pub(super) const TEMPLATES: [[&str; 4]; 5] = [
    [
        "Deployment",
        "/apis/apps/v1",
        "deployments",
        "/spec/template",
    ],
    [
        "StatefulSet",
        "/apis/apps/v1",
        "statefulsets",
        "/spec/template",
    ],
    ["DaemonSet", "/apis/apps/v1", "daemonsets", "/spec/template"],
    [
        "CronJob",
        "/apis/batch/v1",
        "cronjobs",
        "/spec/jobTemplate/spec/template",
    ],
    ["Job", "/apis/batch/v1", "jobs", "/spec/template"],
];

/// The mistakes of each workload, by its namespace. Its replicas repeat them, and they count once.
#[derive(Default)]
pub(super) struct Mistakes(BTreeMap<(String, Workload), BTreeSet<String>>);

impl Mistakes {
    /// A running pod can be annotated apart from its template.
    pub fn add_pod(&mut self, pod: &Value) {
        self.add(pod, Workload::of(pod), mistakes(pod));
    }

    fn add(&mut self, object: &Value, workload: Workload, found: Vec<String>) {
        if !found.is_empty() {
            let namespace = text(&object["metadata"]["namespace"]).into();
            self.0
                .entry((namespace, workload))
                .or_default()
                .extend(found);
        }
    }

    /// Looks at the workloads and the namespaces too, and gives the verdict on all of them.
    pub async fn check(mut self, cluster: &Cluster, namespaces: &Namespaces) -> Verdict {
        let mut unread = Vec::new();
        for [kind, root, resource, pointer] in TEMPLATES {
            let visit = |object: Value| {
                if let Some(template) = object
                    .pointer(pointer)
                    .filter(|_| owner(&object)["kind"] != "CronJob")
                {
                    let mut found = mistakes(template);
                    found.extend(misplaced_on_workload(
                        &object,
                        template,
                        namespaces.opts_in(&object),
                    ));
                    self.add(
                        &object,
                        Workload::new(kind, text(&object["metadata"]["name"])),
                        found,
                    );
                }
            };
            unread.extend(
                (cluster.each(root, resource, "", visit).await.err())
                    .map(|error| describe(&*error)),
            );
        }
        let mut problems = Vec::new();
        for (name, namespace) in &namespaces.0 {
            problems.extend(
                mistakes(namespace)
                    .iter()
                    .map(|it| format!("namespace {name}: {it}")),
            );
        }
        for ((namespace, Workload { kind, name }), found) in &self.0 {
            problems.extend(
                found
                    .iter()
                    .map(|it| format!("{kind} {namespace}/{name}: {it}")),
            );
        }
        if problems.is_empty() && !unread.is_empty() {
            return Verdict::new(Mark::Unknown, "could not be checked", unread);
        }
        let mut verdict = Verdict::of(problems, "mistakes", "none is misspelt or misplaced");
        verdict.details.extend(unread);
        verdict
    }
}
