//! Whether a new pod of a workload would get another sidecar than its running pods have.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::Value;

use crate::fleet::cluster::{Cluster, Namespaces, Sidecar, title};
use crate::injector::{
    inject::{
        Injector, OPT_IN_LABEL, is_from_webhook,
        pod::{self, named},
    },
    webhook::deployed_settings,
};

/// What the webhook injects now.
pub(super) struct Installation {
    injector: Injector,
    reads_namespaces: bool,
}

/// The answer for one workload.
#[derive(Serialize)]
pub(super) struct Restart {
    /// Null if that cannot be said.
    pub needed: Option<bool>,
    /// The settings that a restart would change.
    pub changes: BTreeSet<String>,
    /// Why it cannot be said.
    pub reason: Option<Doubt>,
}

/// Why a pod cannot be compared with the webhook's settings.
#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub(super) enum Doubt {
    /// The namespace has lost its label, or has an annotation with a bad value.
    #[strum(to_string = "would lose the sidecar")]
    WouldLoseSidecar,
    #[strum(to_string = "no sidecar")]
    NoSidecar,
    /// A restart would not change a sidecar that is written into the pod template.
    #[strum(to_string = "from a manifest")]
    Manifest,
    #[strum(to_string = "webhook unknown")]
    WebhookUnknown,
    #[strum(to_string = "namespace unknown")]
    NamespaceUnknown,
    /// The webhook that injected it left no note of its settings.
    #[strum(to_string = "older webhook")]
    OlderWebhook,
}

impl Installation {
    /// Reads the settings from the webhook's Deployment, in whichever namespace that is.
    pub async fn find(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut found = None;
        let visit = |deployment: Value| {
            if pod::webhook(&deployment).is_some() {
                found.get_or_insert(deployment);
            }
        };
        let everywhere = cluster.within(None);
        (everywhere.each(
            "/apis/apps/v1",
            "deployments",
            "app.kubernetes.io/name=restatus",
            visit,
        ))
        .await?;
        let deployment =
            found.context("it is not installed, so a pod that restarts loses its sidecar")?;
        let name = title(&deployment);
        let injector = deployed_settings(&deployment, false)
            .map_err(|_| anyhow!("Deployment {name} has a setting that only a newer restatus knows"))?
            .with_context(|| format!("Deployment {name} has no available pod of its current template, or does not spell out its flags"))?;
        let ignores_namespaces = pod::webhook(&deployment).is_some_and(|it| {
            it.words().any(|word| word == "--no-lookups")
                || named(&it.value["env"], "RESTATUS_NO_LOOKUPS")
                    .is_some_and(|it| it["value"] == "true")
        });
        Ok(Self {
            injector,
            reads_namespaces: !ignores_namespaces,
        })
    }
}

impl Restart {
    /// `lacking` counts the workload's labelled pods that have no sidecar.
    pub fn new(
        replicas: &[&Sidecar],
        lacking: usize,
        webhook: Option<&Installation>,
        namespaces: &Namespaces,
    ) -> Self {
        let (mut changes, mut doubt) = (BTreeSet::new(), (lacking > 0).then_some(Doubt::NoSidecar));
        for sidecar in replicas {
            match changes_of(sidecar.pod, webhook, namespaces) {
                Ok(more) => changes.extend(more),
                Err(why) => doubt = doubt.or(Some(why)),
            }
        }
        let reason = doubt.filter(|_| changes.is_empty());
        Self {
            needed: reason.is_none().then_some(!changes.is_empty()),
            changes,
            reason,
        }
    }

    /// Whether the webhook's settings would have given an answer.
    pub fn waits_for_webhook(&self) -> bool {
        self.reason == Some(Doubt::WebhookUnknown)
    }
}

fn changes_of(
    pod: &Value,
    webhook: Option<&Installation>,
    namespaces: &Namespaces,
) -> Result<BTreeSet<String>, Doubt> {
    if !is_from_webhook(pod) {
        return Err(Doubt::Manifest);
    }
    let is_labelled = pod["metadata"]["labels"][OPT_IN_LABEL] == "true" || namespaces.opts_in(pod);
    if !is_labelled && !namespaces.of(pod).is_null() {
        return Err(Doubt::WouldLoseSidecar);
    }
    let webhook = webhook.ok_or(Doubt::WebhookUnknown)?;
    let namespace = match namespaces.of(pod) {
        _ if !webhook.reads_namespaces => &Value::Null,
        Value::Null => return Err(Doubt::NamespaceUnknown),
        namespace => namespace,
    };
    if webhook.injector.skips_pods_in(namespace) {
        return Err(Doubt::WouldLoseSidecar);
    }
    (webhook.injector.changes_since(pod, namespace)).ok_or(Doubt::OlderWebhook)
}
