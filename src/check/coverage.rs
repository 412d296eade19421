//! Pods that asked for the sidecar, and whether they have it.

use std::collections::HashSet;

use anyhow::{Context, bail};
use serde_json::Value;

use super::{
    Verdict, admission,
    api::{ApiError, Cluster},
    title,
};
use crate::inject::{
    OPT_IN_LABEL, SKIPPED_ANNOTATION,
    pod::{self, items, text},
};

pub(super) async fn labelled_namespaces(cluster: &Cluster) -> anyhow::Result<HashSet<String>> {
    let namespaces = match &cluster.namespace {
        Some(name) => match cluster.get(&format!("/api/v1/namespaces/{name}")).await {
            Ok(namespace) => vec![namespace],
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|it: &ApiError| it.code == 404) =>
            {
                bail!("there is no namespace {name}")
            }
            Err(error) => return Err(error.context("cannot read the namespace")),
        },
        None => {
            let list = cluster
                .get(&format!("/api/v1/namespaces?labelSelector={OPT_IN_LABEL}"))
                .await;
            items(&list.context("cannot list namespaces; name one with -n")?["items"]).into()
        }
    };
    let labelled = namespaces
        .iter()
        .filter(|it| it["metadata"]["labels"][OPT_IN_LABEL] == "true");
    Ok(labelled
        .map(|it| text(&it["metadata"]["name"]).into())
        .collect())
}

/// The pods in scope that have not ended.
#[derive(Default)]
pub(super) struct Pods {
    pub injected: Vec<Value>,
    /// The metadata of those that are labelled and have no sidecar.
    lacking: Vec<Value>,
}

impl Pods {
    pub async fn list(cluster: &Cluster, labelled: HashSet<String>) -> anyhow::Result<Self> {
        let mut pods = Self::default();
        let sort = |mut pod: Value| {
            let metadata = &pod["metadata"];
            if matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
                || !metadata["deletionTimestamp"].is_null()
            {
                return;
            }
            let is_labelled = !metadata["labels"][OPT_IN_LABEL].is_null()
                || labelled.contains(text(&metadata["namespace"]));
            if pod::sidecar(&pod).is_some() {
                pods.injected.push(pod);
            } else if is_labelled && !pod::opts_out(&pod) {
                pod["spec"].take();
                pods.lacking.push(pod);
            }
        };
        cluster
            .each("/api/v1", "pods", sort)
            .await
            .context("cannot list pods")?;
        Ok(pods)
    }

    pub fn check(&self, installed: &[Value]) -> Verdict {
        if self.injected.is_empty() && self.lacking.is_empty() {
            return Verdict::cross(
                "no pod is labelled, and none has the sidecar",
                format!(
                    "Put the label {OPT_IN_LABEL}=true on a controller's pod template, not on the Deployment itself."
                ),
            );
        }
        let problems = (self.lacking.iter())
            .map(|pod| format!("{}: {}", title(pod), why(&pod["metadata"], installed)));
        Verdict::of(
            problems.collect(),
            "without the sidecar",
            format!("with the sidecar: {}", self.injected.len()),
        )
    }
}

fn why(metadata: &Value, installed: &[Value]) -> String {
    if let Some(reason) = metadata["annotations"][SKIPPED_ANNOTATION].as_str() {
        format!("skipped, {reason}. Mend that, or label it {OPT_IN_LABEL}=false.")
    } else if let Some(value) = metadata["labels"][OPT_IN_LABEL]
        .as_str()
        .filter(|it| *it != "true")
    {
        format!("its label {OPT_IN_LABEL} is {value:?}. Make it \"true\".")
    } else if admission::excludes(installed, text(&metadata["namespace"])) {
        "the webhook leaves this namespace out. Use `restatus inject` on its manifest.".into()
    } else {
        "it was created before the label or the webhook, or while the webhook was down. Restart it."
            .into()
    }
}
