//! Reading a pod, or a pod template, as raw JSON. What is absent reads as empty.

use std::path::Path;

use serde_json::Value;

use super::keys::{ADMIN_PORT_NAME, OPT_IN_LABEL};

/// One container or init container, and its place in the pod.
#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub value: &'a Value,
    list: &'static str,
    index: usize,
}

impl<'a> Container<'a> {
    /// The container's name.
    pub fn name(&self) -> &'a str {
        text(&self.value["name"])
    }

    /// Whether it runs `restatus webhook`, as the chart's container does.
    fn is_webhook(&self) -> bool {
        self.value["args"][0] == "webhook"
    }

    /// The words of its command line.
    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let words = items(&self.value["command"]).iter();
        words.chain(items(&self.value["args"])).map(text)
    }

    /// Its place among the init containers, if it is one.
    pub(super) fn init_index(&self) -> Option<usize> {
        (self.list == "initContainers").then_some(self.index)
    }

    /// Its JSON Pointer within the pod.
    pub(super) fn pointer(&self) -> String {
        format!("/spec/{}/{}", self.list, self.index)
    }
}

/// All containers, in the order in which they start.
pub fn containers(pod: &Value) -> impl Iterator<Item = Container<'_>> {
    ["initContainers", "containers"]
        .into_iter()
        .flat_map(move |list| {
            let entries = items(&pod["spec"][list]).iter().enumerate();
            entries.map(move |(index, value)| Container { value, list, index })
        })
}

/// The pod's sidecar. It is found by the name of its admin port, so a hand-wired one is found too.
pub fn sidecar(pod: &Value) -> Option<Container<'_>> {
    containers(pod).find(|container| {
        named(&container.value["ports"], ADMIN_PORT_NAME).is_some() && !container.is_webhook()
    })
}

/// The webhook's container in a Deployment's pod template.
pub fn webhook(deployment: &Value) -> Option<Container<'_>> {
    containers(&deployment["spec"]["template"]).find(Container::is_webhook)
}

/// Whether an object has the label `restatus.dev/inject: "false"`.
pub fn opts_out(object: &Value) -> bool {
    let label = &object["metadata"]["labels"][OPT_IN_LABEL];
    label == "false" || label == false
}

/// Whether a pod neither has the sidecar nor opts out of it.
pub fn awaits_sidecar(pod: &Value) -> bool {
    !opts_out(pod) && sidecar(pod).is_none()
}

/// The entries of a list. Anything else has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The content of a string. Anything else is empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The entry of a list with this `name`. Of several the last counts, as it does in `env`.
pub fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    items(list).iter().rfind(|entry| entry["name"] == name)
}

/// A path in the form in which paths are compared. Images link `/var/run` to `/run`.
pub(super) fn canonical(path: &str) -> &Path {
    let is_linked = Path::new(path).starts_with("/var/run");
    Path::new(
        path.strip_prefix("/var")
            .filter(|_| is_linked)
            .unwrap_or(path),
    )
}

/// Whether two mount paths lead to the same place.
pub(super) fn same_path(a: &str, b: &str) -> bool {
    canonical(a) == canonical(b)
}

/// Whether the sidecar, whose UID is not the controller's, may read all files of a volume.
pub(super) fn is_readable(pod: &Value, volume: &Value) -> bool {
    fn has(value: &Value, holds: &impl Fn(&str, u64) -> bool) -> bool {
        match value {
            Value::Array(entries) => entries.iter().any(|entry| has(entry, holds)),
            Value::Object(map) => (map.iter()).any(|(key, it)| {
                it.as_u64()
                    .map_or_else(|| has(it, holds), |it| holds(key, it))
            }),
            _ => false,
        }
    }
    let hides_a_file = has(volume, &|key, mode| {
        matches!(key, "mode" | "defaultMode") && mode & 0o004 == 0
    });
    let has_owner = has(volume, &|key, _| matches!(key, "user" | "defaultUser"));
    let context = &pod["spec"]["securityContext"];
    !context["fsGroup"].is_null() || context["runAsUser"] == 0 && !has_owner || !hides_a_file
}
