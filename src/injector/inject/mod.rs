//! The pod mutation that the webhook and `restatus inject` share. It does no I/O.
//!
//! Pods stay raw JSON throughout: a typed struct would drop the fields that it does not know.

mod apply;
mod env;
mod injector;
mod keys;
mod kubeconfigs;
mod layout;
mod limit_range;
pub mod manifests;
mod mistakes;
mod obstacles;
mod original;
mod patch;
mod plan;
pub mod pod;
mod quantity;
mod remove;
mod resources;
mod settings;
mod sidecar;
mod skip;
mod stamp;
mod surroundings;
mod targets;
#[cfg(test)]
mod tests;
mod token;
mod wish;

use serde_json::Value;

pub use injector::Injector;
pub use keys::{ADMIN_PORT_NAME, OPT_IN_LABEL, SKIPPED_ANNOTATION, STRATEGY_ANNOTATION};
pub use mistakes::{has_near_miss, misplaced_on_workload, mistakes};
pub use patch::Editor;
use plan::InjectionPlan;
use pod::text;
pub use settings::DEFAULT_PORT;
pub use skip::{Skip, SkipReason};
pub use stamp::is_from_webhook;
pub use surroundings::{Stage, Surroundings};

/// What became of one pod.
#[derive(Debug, PartialEq)]
pub enum Injection {
    Injected {
        warnings: Vec<String>,
    },
    /// The pod opted out, or has the sidecar already.
    Untouched,
    Skipped(Skip),
}

impl Injector {
    /// Adds the sidecar. The pod is edited only if the outcome is `Injected`.
    pub fn inject(
        &self,
        editor: &mut Editor,
        stage: Stage,
        surroundings: Surroundings,
    ) -> Injection {
        let pod = editor.pod().clone();
        if !pod::awaits_sidecar(&pod) {
            return Injection::Untouched;
        }
        let warnings = match InjectionPlan::new(self, &pod, stage, surroundings) {
            Ok(plan) => plan.apply(editor),
            Err(skip) => return Injection::Skipped(skip),
        };
        if let Stage::Manifest(_) = stage {
            original::note(editor, &pod);
        }
        Injection::Injected { warnings }
    }
}

/// Passes a namespace's `observe` on to a pod that came with its sidecar, which `restatus inject`
/// made without seeing that namespace. The sidecar follows the annotation.
pub fn inherit_observe(editor: &mut Editor, namespace: &Value) {
    let strategy = |object: &Value| object["metadata"]["annotations"][STRATEGY_ANNOTATION].clone();
    let would_rescue = pod::sidecar(editor.pod())
        .is_some_and(|sidecar| sidecar.words().all(|word| word != "--strategy=observe"));
    if would_rescue
        && obstacles::check_shape(editor.pod()).is_ok()
        && strategy(editor.pod()).is_null()
        && text(&strategy(namespace)).trim() == "observe"
    {
        editor.set_metadata("annotations", STRATEGY_ANNOTATION, "observe");
    }
}

/// Whether a pod's sidecar takes its settings from the pod's annotations while it runs.
pub fn follows_annotations(pod: &Value) -> bool {
    pod::sidecar(pod).is_some_and(|sidecar| {
        pod::named(&sidecar.value["env"], "RESTATUS_ANNOTATIONS").is_some()
            || sidecar
                .words()
                .any(|word| word.split('=').next() == Some("--annotations"))
    })
}
