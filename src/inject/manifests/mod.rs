//! Injection into a stream of manifests.

mod stream;
#[cfg(test)]
mod tests;
mod yaml;

use serde_json::Value;

use super::{
    Account, Editor, Injector, Outcome, Reason, Stage,
    pod::{self, items, text},
};
use crate::encoding::Encoding;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    line: usize,
    problem: String,
}

pub struct Filtered {
    pub output: Vec<u8>,
    /// The number of workloads that gained the sidecar.
    pub injected: usize,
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

/// Injects each workload of `input`. Documents that need no change are copied byte for byte.
pub fn filter(injector: &Injector, input: &[u8]) -> Result<Filtered, ParseError> {
    let encoding = Encoding::of(input);
    let source = encoding.decode(input).map_err(|error| ParseError {
        line: stream::line_after(&error.before),
        problem: error.to_string(),
    })?;
    let mut documents = stream::split(&source)?;

    let mut accounts = Vec::new();
    for document in &mut documents {
        document.each_object(&mut |group, kind, object| {
            if (group, kind) == ("", "ServiceAccount") {
                accounts.push((object["metadata"].clone(), Account::new(object)));
            }
            Ok(())
        })?;
    }

    let mut run = Run {
        injector,
        accounts,
        injected: 0,
        warnings: Vec::new(),
    };
    let mut output = String::with_capacity(source.len());
    for mut document in documents {
        let before = run.injected;
        document.each_object(&mut |group, kind, object| run.inject(group, kind, object))?;
        match run.injected == before {
            true => output.push_str(document.source),
            false => output.push_str(&document.render()),
        }
    }
    Ok(Filtered {
        output: encoding.encode(&output),
        injected: run.injected,
        warnings: run.warnings,
    })
}

struct Run<'a> {
    injector: &'a Injector,
    /// Each with its metadata.
    accounts: Vec<(Value, Account)>,
    injected: usize,
    warnings: Vec<String>,
}

impl Run<'_> {
    fn inject(&mut self, group: &str, kind: &str, object: &mut Value) -> Result<(), String> {
        let Some(pointer) = pod_pointer(group, kind).filter(|_| !pod::opts_out(object)) else {
            return Ok(());
        };
        let title = format!("{kind} {:?}", text(&object["metadata"]["name"]));
        let namespace = text(&object["metadata"]["namespace"]).to_owned();
        // Such a Rollout borrows a Deployment's template.
        if object["spec"]["workloadRef"].is_object() {
            return Ok(());
        }
        let Some(pod) = object.pointer_mut(pointer).filter(|pod| pod.is_object()) else {
            return Err(format!(
                "{title} has no {}",
                pointer.replace('/', ".").trim_start_matches('.')
            ));
        };

        let stage = Stage::Manifest(self.account(&namespace, pod));
        let mut editor = Editor::new(pod.take());
        let outcome = self.injector.inject(&mut editor, stage);
        *pod = editor.into_pod();
        match outcome {
            Outcome::Untouched => {}
            Outcome::Injected { warnings } => {
                self.injected += 1;
                (self.warnings).extend(warnings.iter().map(|it| format!("{title}: {it}")));
            }
            Outcome::Skipped(skip) if skip.reason == Reason::Malformed => {
                return Err(format!("in the pod of {title}, {}", skip.detail));
            }
            Outcome::Skipped(skip) => self
                .warnings
                .push(format!("{title} is not injected: {skip}")),
        }
        Ok(())
    }

    fn account(&self, namespace: &str, pod: &Value) -> Option<&Account> {
        let names = ["serviceAccountName", "serviceAccount"].map(|key| text(&pod["spec"][key]));
        let name = names
            .into_iter()
            .find(|name| !name.is_empty())
            .unwrap_or("default");
        let distance = |metadata: &Value| match text(&metadata["namespace"]) {
            own if own == namespace => Some(0),
            // Charts often leave the namespace off some objects, for `kubectl -n` to fill in.
            own if own.is_empty() || namespace.is_empty() => Some(1),
            _ => None,
        };
        (self.accounts.iter())
            .filter(|(metadata, _)| metadata["name"] == name)
            .filter_map(|(metadata, account)| Some((distance(metadata)?, account)))
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, account)| account)
    }
}

/// Called with an object's group and kind.
type Visitor<'a> = dyn FnMut(&str, &str, &mut Value) -> Result<(), String> + 'a;

impl stream::Document<'_> {
    fn each_object(&mut self, visit: &mut Visitor) -> Result<(), ParseError> {
        if self.value.is_null() {
            return Ok(());
        }
        let line = self.line;
        walk(&mut self.value, ("", ""), visit).map_err(|problem| ParseError { line, problem })
    }
}

/// `implied` is the version and kind of a typed list's items, which do not state their own.
fn walk(object: &mut Value, implied: (&str, &str), visit: &mut Visitor) -> Result<(), String> {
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
