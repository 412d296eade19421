//! From an AdmissionReview to its answer.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use metrics::{Counter, counter, describe_counter};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use super::lookups::{Found, Lookups};
use crate::injector::inject::{
    Editor, Injection, Injector, SKIPPED_ANNOTATION, SkipReason, Stage, Surroundings,
    inherit_observe,
    pod::{self, text},
};

/// `restatus check` puts this on a dry-run pod, and the webhook fills it in. One request thus shows
/// that the API server reaches and trusts the webhook, and for how long it will.
pub const PROBE_ANNOTATION: &str = "restatus.dev/certificate-expiry";
const INJECTIONS: &str = "restatus_injections_total";

/// The part of an AdmissionReview that is read.
#[derive(Deserialize)]
struct Review {
    request: Admission,
}

/// The review's `request`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Admission {
    uid: String,
    operation: String,
    namespace: Option<String>,
    dry_run: Option<bool>,
    #[serde(default)]
    object: Value,
}

/// Every series starts at zero, or an alert on its increase would miss the first pod.
pub(super) fn register_metrics() {
    describe_counter!(INJECTIONS, "Pods that the webhook injected or skipped.");
    for reason in SkipReason::VARIANTS.iter().copied().map(Some).chain([None]) {
        injections(reason).absolute(0);
    }
}

fn injections(skipped: Option<SkipReason>) -> Counter {
    match skipped {
        Some(reason) => counter!(INJECTIONS, "outcome" => "skipped", "reason" => reason.label()),
        None => counter!(INJECTIONS, "outcome" => "injected", "reason" => "none"),
    }
}

/// The AdmissionReview to send back. It fails only if the body is not one itself.
pub(super) async fn answer(
    injector: &Injector,
    lookups: Option<&Lookups>,
    body: &[u8],
    expiry: Option<Timestamp>,
) -> serde_json::Result<String> {
    let Review { mut request } = serde_json::from_slice(body)?;
    let mut editor = Editor::new(request.object.take());
    let mut response = json!({"uid": request.uid, "allowed": true});

    let is_probe = editor.pod()["metadata"]["annotations"][PROBE_ANNOTATION].is_string();
    if let Some(expiry) = expiry.filter(|_| is_probe && request.dry_run == Some(true)) {
        editor.set_metadata("annotations", PROBE_ANNOTATION, &expiry.to_string());
    // A running pod's containers cannot change, so a patch to an update would get it refused.
    } else if request.operation == "CREATE" && editor.pod()["kind"] == "Pod" {
        let found = match lookups.zip(request.namespace.as_deref()) {
            Some((lookups, namespace)) => lookups.find(namespace).await,
            None => Ok(Found::default()),
        };
        let warnings = admit(injector, found, &request, &mut editor);
        response["warnings"] = warnings
            .iter()
            .map(|it| format!("restatus: {it}"))
            .collect();
    }

    let operations = editor.into_operations();
    if !operations.is_empty() {
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD
            .encode(Value::from(operations).to_string())
            .into();
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(review.to_string())
}

/// Returns the warnings for whoever creates the pod.
fn admit(
    injector: &Injector,
    found: Result<Found, String>,
    request: &Admission,
    editor: &mut Editor,
) -> Vec<String> {
    let metadata = &editor.pod()["metadata"];
    let pod = text(metadata.get("name").unwrap_or(&metadata["generateName"])).to_owned();
    let marked = text(&metadata["annotations"][SKIPPED_ANNOTATION]).to_owned();
    let namespace = request.namespace.as_deref().unwrap_or_default();
    let is_real = request.dry_run != Some(true);

    match inject(injector, found, editor) {
        Injection::Untouched => Vec::new(),
        Injection::Injected { warnings } => {
            if is_real {
                injections(None).increment(1);
                tracing::info!(namespace, pod, ?warnings, "injected");
            }
            warnings
        }
        Injection::Skipped(skip) => {
            let why = skip.to_string();
            // The API server asks again when another webhook has changed the pod since.
            if is_real && marked != why {
                injections(Some(skip.reason)).increment(1);
                tracing::info!(
                    namespace,
                    pod,
                    reason = skip.reason.label(),
                    detail = skip.detail,
                    "skipped"
                );
            }
            editor.set_metadata("annotations", SKIPPED_ANNOTATION, &why);
            vec![format!("not injected: {why}")]
        }
    }
}

fn inject(injector: &Injector, found: Result<Found, String>, editor: &mut Editor) -> Injection {
    let found = match found {
        Ok(found) => found,
        Err(_) if !pod::awaits_sidecar(editor.pod()) => return Injection::Untouched,
        // The namespace may ask for `observe`, or have a LimitRange that would refuse the pod.
        Err(problem) => return Injection::Skipped(SkipReason::LookupFailed.because(problem)),
    };
    inherit_observe(editor, &found.namespace);
    let surroundings = Surroundings {
        namespace: &found.namespace,
        limit_ranges: &found.limit_ranges,
        ..Surroundings::UNKNOWN
    };
    let injector = found.injector.as_ref().unwrap_or(injector);
    let mut outcome = injector.inject(editor, Stage::Admission, surroundings);
    if let Injection::Injected { warnings } = &mut outcome {
        warnings.extend(found.warning);
    }
    outcome
}
