mod neighbours;
mod redirects;
mod removal;
mod settings;
mod sidecar;
mod skips;

use serde_json::{Value, json};

use super::{
    Editor, Injection, Injector, SkipReason, Stage, Surroundings,
    pod::{items, named, text},
    surroundings::Account,
    token::{STANDARD_DIR, projected_volume},
};

pub fn injector() -> Injector {
    Injector {
        image: "registry.example/restatus:1".into(),
        image_pull_policy: None,
        image_pull_secret: Vec::new(),
        defaults: Vec::new(),
    }
}

fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (key, value) in from {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, from) => *into = from,
    }
}

/// A pod as a manifest has it, with the YAML `extra` merged in.
fn manifest(extra: &str) -> Value {
    let mut pod = json!({"metadata": {"name": "p"}, "spec": {"containers": [{"name": "manager"}]}});
    merge(
        &mut pod,
        crate::kube::yaml::read(&format!("{extra}\n")).unwrap(),
    );
    pod
}

/// The same after Kubernetes has mounted the token in each container that has nothing there.
fn admitted(extra: &str) -> Value {
    let mut editor = Editor::new(manifest(extra));
    editor.push("/spec", "volumes", projected_volume("kube-api-access-x"));
    for container in super::pod::containers(&editor.pod().clone()) {
        if mount_at(container.value, STANDARD_DIR).is_none() {
            let mount = json!({"name": "kube-api-access-x", "mountPath": STANDARD_DIR});
            editor.push(&container.pointer(), "volumeMounts", mount);
        }
    }
    editor.into_pod()
}

fn annotated(annotations: &str) -> Value {
    admitted(&format!("metadata: {{annotations: {{{annotations}}}}}"))
}

fn with_container(fields: &str) -> Value {
    admitted(&format!(
        "spec: {{containers: [{{name: manager, {fields}}}]}}"
    ))
}

fn run(injector: &Injector, pod: &Value, stage: Stage) -> (Value, Injection) {
    run_among(injector, pod, stage, Surroundings::UNKNOWN)
}

fn run_among(
    injector: &Injector,
    pod: &Value,
    stage: Stage,
    surroundings: Surroundings,
) -> (Value, Injection) {
    let mut editor = Editor::new(pod.clone());
    let outcome = injector.inject(&mut editor, stage, surroundings);
    (editor.into_pod(), outcome)
}

fn injected_at(pod: &Value, stage: Stage) -> Value {
    let (pod, outcome) = run(&injector(), pod, stage);
    assert_eq!(outcome, Injection::Injected { warnings: vec![] });
    pod
}

fn injected(pod: &Value) -> Value {
    injected_at(pod, Stage::Admission)
}

fn container<'a>(pod: &'a Value, name: &str) -> &'a Value {
    super::pod::containers(pod)
        .find(|it| it.name() == name)
        .unwrap()
        .value
}

fn env<'a>(pod: &'a Value, container_name: &str, name: &str) -> Option<&'a str> {
    named(&container(pod, container_name)["env"], name).map(|entry| text(&entry["value"]))
}

fn mount_at<'a>(container: &'a Value, path: &str) -> Option<&'a Value> {
    items(&container["volumeMounts"])
        .iter()
        .find(|mount| mount["mountPath"] == path)
}

fn has_arg(pod: &Value, arg: &str) -> bool {
    items(&container(pod, "restatus")["args"])
        .iter()
        .any(|it| it == arg)
}

fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(|it| text(&it["name"])).collect()
}
