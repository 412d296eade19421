//! Pods that asked for the sidecar, and whether they have it.

use serde_json::Value;

use super::{admission, finding::Grade};
use crate::fleet::cluster::{Pods, title};
use crate::injector::inject::{OPT_IN_LABEL, SKIPPED_ANNOTATION, pod::text};
use crate::shared::tuning::PREFIX;

/// Gives a cross for each labelled pod that has no sidecar.
pub(super) fn check(pods: &Pods, installed: &[Value]) -> Grade {
    if pods.injected.is_empty() && pods.lacking.is_empty() {
        return Grade::cross(
            "no pod is labelled, and none has the sidecar",
            format!(
                "Put the label {OPT_IN_LABEL}=true on a controller's pod template, not on the Deployment itself. To start by observing, add the annotation {PREFIX}strategy=observe there."
            ),
        );
    }
    let problems =
        (pods.lacking.iter()).map(|pod| format!("{}: {}", title(pod), why(pod, installed)));
    Grade::of(
        problems.collect(),
        "without the sidecar",
        format!("with the sidecar: {}", pods.injected.len()),
    )
}

/// Why a labelled pod has no sidecar, and the remedy.
pub(super) fn why(pod: &Value, installed: &[Value]) -> String {
    let metadata = &pod["metadata"];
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
