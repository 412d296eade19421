//! Lists the workloads once, for every check that reads their pod templates.

use serde_json::Value;

use crate::fleet::cluster::Cluster;

/// The kinds that have a pod template: kind, API root, resource, and the JSON Pointer to the template.
const TEMPLATES: [[&str; 4]; 5] = [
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

/// Visits each workload in scope with its kind and its pod template. Returns an error for each kind
/// that could not be listed.
pub(super) async fn each(
    cluster: &Cluster,
    mut visit: impl FnMut(&str, &Value, &Value),
) -> Vec<anyhow::Error> {
    let mut unlisted = Vec::new();
    for [kind, root, resource, pointer] in TEMPLATES {
        let visit = |workload: Value| {
            if let Some(template) = workload.pointer(pointer) {
                visit(kind, &workload, template);
            }
        };
        unlisted.extend(cluster.each(root, resource, "", visit).await.err());
    }
    unlisted
}
