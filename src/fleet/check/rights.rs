//! Whether controllers may read what they write. A rescue reads with the controller's own rights.

use std::collections::BTreeSet;

use serde_json::json;

use super::finding::{Grade, Mark};
use crate::fleet::cluster::{Cluster, Sidecar, SidecarState};
use crate::injector::inject::pod::text;
use crate::shared::policy::full_name;

/// A ServiceAccount, and a resource whose status it wrote.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StatusWriter<'a> {
    namespace: &'a str,
    account: &'a str,
    group: &'a str,
    resource: &'a str,
}

/// Asks the API server about each ServiceAccount that has written a status.
pub(super) async fn check(cluster: &Cluster, sidecars: &[Sidecar<'_>]) -> anyhow::Result<Grade> {
    let mut writers = BTreeSet::new();
    for sidecar in sidecars {
        let written = sidecar
            .page()
            .into_iter()
            .flat_map(|page| &page.traffic.written);
        let account = text(&sidecar.pod["spec"]["serviceAccountName"]);
        writers.extend(
            written
                .filter(|it| it.status_writes > 0)
                .map(|it| StatusWriter {
                    namespace: sidecar.namespace(),
                    account: if account.is_empty() {
                        "default"
                    } else {
                        account
                    },
                    group: &it.group,
                    resource: &it.resource,
                }),
        );
    }
    if writers.is_empty() {
        let is_unread = |it: &Sidecar| matches!(it.state, SidecarState::Unreadable(_));
        return Ok(Grade::new(
            if sidecars.iter().any(is_unread) {
                Mark::Unknown
            } else {
                Mark::Neutral
            },
            "no status write was seen, so it is not known which are needed",
            Vec::new(),
        ));
    }
    let mut problems = Vec::new();
    for writer in &writers {
        problems.extend(writer.problem(cluster).await?);
    }
    Ok(Grade::of(
        problems,
        "resources that a rescue cannot read",
        "no get or list was found missing",
    ))
}

impl StatusWriter<'_> {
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
            return Ok((!missing.is_empty()).then(|| format!(
                "ServiceAccount {namespace}/{account} writes the status of {} {place}. Let it {} them there too.",
                full_name(group, resource),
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
