//! Labels and annotations that were meant for restatus, and do not do what was meant.

use serde_json::Value;

use super::{
    keys::{INJECTED_LABEL, OPT_IN_LABEL, ORIGINAL_ANNOTATION, SKIPPED_ANNOTATION},
    pod::{opts_out, text},
    settings::{self, Fault, metadata},
    skip::shorten,
};
use crate::shared::tuning::{PREFIX, near_miss};

/// Each mistake on a pod, a pod template or a namespace, with its remedy.
pub fn mistakes(object: &Value) -> Vec<String> {
    let labels = metadata(object, "labels").filter_map(|(key, it)| in_label(key, text(it)));
    let annotations = metadata(object, "annotations")
        .filter(|(key, value)| *key != OPT_IN_LABEL || object["metadata"]["labels"][key] != **value)
        .filter_map(|(key, it)| in_annotation(key, text(it)));
    labels.chain(annotations).map(|it| shorten(&it)).collect()
}

/// Each of our labels and annotations that a Deployment or the like has itself, and its pod template lacks.
pub fn misplaced_on_workload(
    workload: &Value,
    template: &Value,
    namespace_opts_in: bool,
) -> Vec<String> {
    let is_in_template = |key: &str| {
        let map = if key == OPT_IN_LABEL {
            "labels"
        } else {
            "annotations"
        };
        !template["metadata"][map][key].is_null()
    };
    // `restatus inject` does heed an opt-out there, so only the webhook can be misled by one.
    let is_harmless = |key: &str| {
        [INJECTED_LABEL, SKIPPED_ANNOTATION, ORIGINAL_ANNOTATION].contains(&key)
            || key == OPT_IN_LABEL && opts_out(workload) && !namespace_opts_in
    };
    (metadata(workload, "labels").chain(metadata(workload, "annotations")))
        .map(|(key, _)| key)
        .filter(|key| key.starts_with(PREFIX) && !is_in_template(key) && !is_harmless(key))
        .map(|key| {
            let form = if key == OPT_IN_LABEL { "a label" } else { "an annotation" };
            shorten(&format!("{key} is on the workload itself, where it has no effect. Make it {form} of the pod template."))
        })
        .collect()
}

/// Whether a misspelt annotation holds a pod's sidecar on `observe`.
pub fn has_near_miss(pod: &Value) -> bool {
    metadata(pod, "annotations").any(|(key, value)| near_miss(key, text(value)).is_some())
}

fn in_label(key: &str, value: &str) -> Option<String> {
    if key == INJECTED_LABEL || key == OPT_IN_LABEL && matches!(value, "true" | "false") {
        None
    } else if key == OPT_IN_LABEL {
        Some(format!(
            "the label {key} is {value:?}. Make it \"true\" or \"false\"."
        ))
    } else if let Some(right) = near_miss(key, value) {
        Some(format!(
            "the label {key} should be the annotation {PREFIX}{right}."
        ))
    } else if let Err(Fault::UnknownKey) = settings::check(key.strip_prefix(PREFIX)?, value) {
        Some(format!(
            "the label {key} is unknown and has no effect. The one that opts in is {OPT_IN_LABEL}."
        ))
    } else {
        Some(format!("{key} is a label. Make it an annotation."))
    }
}

fn in_annotation(key: &str, value: &str) -> Option<String> {
    if key == OPT_IN_LABEL {
        return Some(format!(
            "{key} is an annotation, where it has no effect. Make it a label."
        ));
    } else if [SKIPPED_ANNOTATION, ORIGINAL_ANNOTATION].contains(&key) {
        return None;
    } else if let Some(right) = near_miss(key, value) {
        return Some(format!(
            "the annotation {key} should be {PREFIX}{right}. Until it is, nothing is rescued."
        ));
    }
    match settings::check(key.strip_prefix(PREFIX)?, value).err()? {
        Fault::UnknownKey => Some(format!(
            "the annotation {key} is unknown and has no effect. Correct or remove it."
        )),
        Fault::BadValue(problem) => Some(format!("the annotation {key} is wrong: {problem}.")),
    }
}
