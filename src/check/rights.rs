//! Whether controllers may read what they write. A rescue reads with the controller's own rights.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    Mark, Verdict,
    api::Cluster,
    traffic::{Sidecar, State},
};
use crate::inject::pod::text;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Writer<'a> {
    namespace: &'a str,
    account: &'a str,
    group: &'a str,
    resource: &'a str,
}

pub(super) async fn check(cluster: &Cluster, sidecars: &[Sidecar<'_>]) -> anyhow::Result<Verdict> {
    let mut writers = BTreeSet::new();
    for Sidecar { pod, state } in sidecars {
        if let State::Running(written) = state {
            writers.extend(written.iter().map(|(group, resource)| {
                Writer {
                    namespace: text(&pod["metadata"]["namespace"]),
                    account: pod["spec"]["serviceAccountName"]
                        .as_str()
                        .unwrap_or("default"),
                    group,
                    resource,
                }
            }));
        }
    }
    if writers.is_empty() {
        return Ok(Verdict::new(
            Mark::Unknown,
            "no status write was seen, so it is not known which are needed",
            Vec::new(),
        ));
    }
    let mut problems = Vec::new();
    for writer in &writers {
        problems.extend(writer.problem(cluster).await?);
    }
    Ok(Verdict::of(
        problems,
        "resources that a rescue cannot read",
        "no get or list was found missing",
    ))
}

impl Writer<'_> {
    async fn problem(&self, cluster: &Cluster) -> anyhow::Result<Option<String>> {
        let Self {
            namespace,
            account,
            group,
            resource,
        } = self;
        for (scope, place) in [("", "in all namespaces"), (namespace, "in its namespace")] {
            if !self.may(cluster, "update", "status", scope).await? {
                continue;
            }
            let mut missing = Vec::new();
            for verb in ["get", "list"] {
                if !self.may(cluster, verb, "", scope).await? {
                    missing.push(verb);
                }
            }
            let name = format!("{resource}.{group}");
            return Ok((!missing.is_empty()).then(|| format!(
                "ServiceAccount {namespace}/{account} writes the status of {} {place}. Let it {} them there too.",
                name.trim_end_matches('.'),
                missing.join(" and ")
            )));
        }
        // It wrote as someone else, in another cluster, or in a namespace that we cannot guess.
        Ok(None)
    }

    async fn may(
        &self,
        cluster: &Cluster,
        verb: &str,
        subresource: &str,
        scope: &str,
    ) -> anyhow::Result<bool> {
        let Self {
            namespace,
            account,
            group,
            resource,
        } = self;
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {
                "user": format!("system:serviceaccount:{namespace}:{account}"),
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": scope},
            },
        });
        let answer = cluster
            .post(
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                &review,
            )
            .await?;
        Ok(answer["status"]["allowed"] == true)
    }
}
