//! Injection into a stream of manifests, and its reverse.

mod neighbours;
mod stream;
#[cfg(test)]
mod tests;

use serde_json::Value;

use super::{
    Editor, Injection, Injector, OPT_IN_LABEL, SkipReason, Stage, Surroundings, original,
    pod::{self, items, text},
};
use crate::kube::yaml::{self, YamlError};
use neighbours::Neighbours;

/// The manifests after [`filter`], and what to tell the user about them.
pub struct Filtered {
    pub output: String,
    /// A sentence for each workload that was changed.
    pub changes: Vec<String>,
    pub warnings: Vec<String>,
}

/// Where a kind keeps its pod, as a JSON Pointer. Other groups reuse these kinds' names.
fn pod_pointer(group: &str, kind: &str) -> Option<&'static str> {
    match (group, kind) {
        ("", "Pod") => Some(""),
        ("", "PodTemplate") => Some("/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("apps.openshift.io", "DeploymentConfig")
        | ("argoproj.io", "Rollout") => Some("/spec/template"),
        _ => None,
    }
}

/// Gives each workload of `input` this injector's sidecar, or with no injector takes the sidecar out.
/// Only the text that must change does.
pub fn filter(injector: Option<&Injector>, input: &[u8]) -> Result<Filtered, YamlError> {
    let source = yaml::decode(input)?;
    let mut documents = stream::split(&source)?;

    let mut run = Traversal {
        injector,
        neighbours: Neighbours::default(),
        changes: Vec::new(),
        warnings: Vec::new(),
    };
    for document in &mut documents {
        document.each_object(&mut |group, kind, object| {
            run.neighbours.add(group, kind, object);
            Ok(())
        })?;
    }
    let mut output = String::with_capacity(source.len());
    for mut document in documents {
        let before = run.changes.len();
        document.each_object(&mut |group, kind, object| run.visit(group, kind, object))?;
        match run.changes.len() == before {
            true => output.push_str(document.source),
            false => output.push_str(&document.render()),
        }
    }
    Ok(Filtered {
        output,
        changes: run.changes,
        warnings: run.warnings,
    })
}

/// One pass over the manifests.
struct Traversal<'a> {
    injector: Option<&'a Injector>,
    neighbours: Neighbours,
    changes: Vec<String>,
    warnings: Vec<String>,
}

impl Traversal<'_> {
    fn visit(&mut self, group: &str, kind: &str, object: &mut Value) -> Result<(), String> {
        let is_left_alone = self.injector.is_some() && pod::opts_out(object)
            // Such a Rollout borrows a Deployment's template.
            || object["spec"]["workloadRef"].is_object();
        let Some(pointer) = pod_pointer(group, kind).filter(|_| !is_left_alone) else {
            return Ok(());
        };
        let title = format!("{kind} {:?}", text(&object["metadata"]["name"]));
        let Some(pod) = object.pointer(pointer).filter(|pod| pod.is_object()) else {
            let field = pointer.replace('/', ".");
            return Err(format!("{title} has no {}", field.trim_start_matches('.')));
        };
        let restored = original::restore(pod).map_err(|it| format!("in {title}, {it}"))?;
        let (changed, change) = match (self.injector, restored) {
            (None, None) if pod::sidecar(pod).is_some() => {
                self.warnings.push(format!(
                    "{title} keeps its sidecar, which was wired by hand"
                ));
                return Ok(());
            }
            (None, restored) => (restored, "removed the sidecar from"),
            (Some(_), None) if is_unwanted_hook(object, pod) => {
                self.warnings.push(format!(
                    "{title} is not injected: it is a Helm hook; label it {OPT_IN_LABEL}=true to inject it"
                ));
                return Ok(());
            }
            (Some(injector), None) => (self.inject(injector, &title, object, pod)?, "injected"),
            (Some(injector), Some(restored)) => (
                self.inject(injector, &title, object, &restored)?,
                "updated the sidecar of",
            ),
        };
        if let Some(changed) = changed.filter(|changed| changed != pod)
            && let Some(pod) = object.pointer_mut(pointer)
        {
            *pod = changed;
            self.changes.push(format!("{change} {title}"));
        }
        Ok(())
    }

    /// The pod with the sidecar, unless it is to stay as it is.
    fn inject(
        &mut self,
        injector: &Injector,
        title: &str,
        object: &Value,
        pod: &Value,
    ) -> Result<Option<Value>, String> {
        let namespace = text(&object["metadata"]["namespace"]);
        let surroundings = Surroundings {
            namespace: self.neighbours.namespace(namespace),
            limit_ranges: &self.neighbours.limit_ranges(namespace),
            workload: object,
        };
        let stage = Stage::Manifest(self.neighbours.account(namespace, pod));
        let mut editor = Editor::new(pod.clone());
        match injector.inject(&mut editor, stage, surroundings) {
            Injection::Untouched => Ok(None),
            Injection::Injected { warnings } => {
                (self.warnings).extend(warnings.iter().map(|it| format!("{title}: {it}")));
                Ok(Some(editor.into_pod()))
            }
            Injection::Skipped(skip) if skip.reason == SkipReason::Malformed => {
                Err(format!("in the pod of {title}, {}", skip.detail))
            }
            Injection::Skipped(skip) => {
                self.warnings
                    .push(format!("{title} is not injected: {skip}"));
                Ok(None)
            }
        }
    }
}

/// A Job's pod cannot be changed, so an injected hook could not be applied over an existing install.
fn is_unwanted_hook(object: &Value, pod: &Value) -> bool {
    let is_labelled = [object, pod].iter().any(|it| {
        let label = &it["metadata"]["labels"][OPT_IN_LABEL];
        label == "true" || label == true
    });
    let is_hook = !object["metadata"]["annotations"]["helm.sh/hook"].is_null();
    is_hook && !is_labelled && pod::awaits_sidecar(pod)
}

/// Called with an object's group and kind.
type ObjectVisitor<'a> = dyn FnMut(&str, &str, &mut Value) -> Result<(), String> + 'a;

impl stream::Document<'_> {
    fn each_object(&mut self, visit: &mut ObjectVisitor) -> Result<(), YamlError> {
        if self.value.is_null() {
            return Ok(());
        }
        let line = self.line;
        walk(&mut self.value, ("", ""), visit).map_err(|problem| YamlError { line, problem })
    }
}

/// `implied` is the version and kind of a typed list's items, which do not state their own.
fn walk(
    object: &mut Value,
    implied: (&str, &str),
    visit: &mut ObjectVisitor,
) -> Result<(), String> {
    let [version, kind] = [("apiVersion", implied.0), ("kind", implied.1)]
        .map(|(key, implied)| object[key].as_str().unwrap_or(implied).to_owned());
    if !object.is_object() || version.is_empty() || kind.is_empty() {
        return Err("expected a Kubernetes object: a map with apiVersion and kind".into());
    }
    match kind.strip_suffix("List") {
        Some(item_kind) if !items(&object["items"]).is_empty() => {
            let entries = object["items"].as_array_mut().into_iter().flatten();
            entries.enumerate().try_for_each(|(index, item)| {
                walk(item, (&version, item_kind), visit)
                    .map_err(|it| format!("items[{index}]: {it}"))
            })
        }
        _ => visit(
            version.rsplit_once('/').unwrap_or_default().0,
            &kind,
            object,
        ),
    }
}
