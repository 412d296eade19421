//! The environment variables that lead a client to its API server.

use serde_json::{Value, json};

use super::{
    patch::Editor,
    pod::{Container, items, named, text},
};

const HOST: &str = "KUBERNETES_SERVICE_HOST";
const PORT: &str = "KUBERNETES_SERVICE_PORT";
const HTTPS_PORT: &str = "KUBERNETES_SERVICE_PORT_HTTPS";
const LOOPBACK: &str = "127.0.0.1";
const PROXIES: [&str; 6] = [
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    // Some clients fall back to these for TLS.
    "HTTP_PROXY",
    "http_proxy",
];
const NO_PROXIES: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// Whether a container gives a variable a value. Charts and clients both treat an empty one as unset.
pub(super) fn is_set(container: &Value, name: &str) -> bool {
    named(&container["env"], name)
        .is_some_and(|entry| !text(&entry["value"]).is_empty() || entry["valueFrom"].is_object())
}

/// Whether a container's `env` names an HTTP proxy.
pub(super) fn has_proxy(container: &Value) -> bool {
    PROXIES.iter().any(|name| is_set(container, name))
}

/// The entries in which a container sets the API server's host and port itself.
pub(super) fn own_address(container: Container<'_>) -> [Option<&Value>; 2] {
    [HOST, PORT].map(|name| named(&container.value["env"], name))
}

/// The entries by which a container reaches the API server, with those that they refer to.
pub(super) fn route(container: Container, with_proxy: bool) -> Vec<Value> {
    let proxies = PROXIES.into_iter().chain(NO_PROXIES).filter(|_| with_proxy);
    let mut wanted: std::collections::HashSet<_> =
        [HOST, PORT].into_iter().chain(proxies).collect();
    let mut entries = Vec::new();
    // `$(NAME)` refers to earlier entries only, so one pass from the end finds them all.
    for entry in items(&container.value["env"]).iter().rev() {
        if wanted.remove(text(&entry["name"])) {
            let references = text(&entry["value"]).split("$(").skip(1);
            wanted.extend(references.filter_map(|rest| Some(rest.split_once(')')?.0)));
            entries.push(entry.clone());
        }
    }
    entries.reverse();
    entries
}

/// One entry of `env`.
pub(super) fn variable(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

/// Points the in-cluster configuration of the container `at` to the sidecar.
pub(super) fn redirect_address(editor: &mut Editor, at: &str, port: u16) {
    set(editor, at, &address(&port.to_string()));
}

/// The variables that lead to the sidecar. Kubernetes' own docs pair the host with either port.
pub(super) fn address(port: &str) -> [(&str, &str); 3] {
    [(HOST, LOOPBACK), (PORT, port), (HTTPS_PORT, port)]
}

/// Entries that hide a proxy which `envFrom` may bring.
pub(super) fn no_proxy() -> impl Iterator<Item = Value> {
    PROXIES.into_iter().map(|name| variable(name, ""))
}

/// Sets `KUBECONFIG` in the container `at`.
pub(super) fn redirect_kubeconfig(editor: &mut Editor, at: &str, path: &str) {
    set(editor, at, &[("KUBECONFIG", path)]);
}

/// Puts the variables together where the first of them stood, so that an entry that refers to
/// them gets either all old values or all new ones.
fn set(editor: &mut Editor, at: &str, variables: &[(&str, &str)]) {
    let is_replaced = |entry: &Value| variables.iter().any(|(name, _)| entry["name"] == *name);
    let env = editor.list(at, "env");
    let replaced: Vec<_> = (0..env.len()).filter(|&i| is_replaced(&env[i])).collect();
    let position = replaced.first().copied().unwrap_or(env.len());
    for index in replaced.into_iter().rev() {
        editor.remove(at, "env", index);
    }
    for (offset, (name, value)) in variables.iter().enumerate() {
        editor.insert(at, "env", position + offset, variable(name, value));
    }
}

/// Keeps requests to the sidecar away from the container's HTTP proxy.
pub(super) fn exempt_loopback(editor: &mut Editor, at: &str) {
    let container = editor.pod().pointer(at).cloned().unwrap_or_default();
    let may_inherit = !items(&container["envFrom"]).is_empty();
    let listed = NO_PROXIES.map(|name| named(&container["env"], name).is_some());
    if !has_proxy(&container) && !may_inherit {
        return;
    }
    if listed == [false, false] && has_proxy(&container) {
        for name in NO_PROXIES {
            // Kubernetes fills in the reference if `envFrom` has the variable. If not, it stays as
            // a host name that matches nothing. Clients prefer the lower-case name, which would
            // then hide the inherited list, so that one refers to both.
            let value = match (may_inherit, name) {
                (false, _) => LOOPBACK.into(),
                (true, "NO_PROXY") => format!("$(NO_PROXY),{LOOPBACK}"),
                (true, _) => "$(no_proxy),$(NO_PROXY)".into(),
            };
            editor.push(at, "env", variable(name, &value));
        }
        return;
    }
    for name in NO_PROXIES {
        let env = editor.list(at, "env");
        let Some(index) = env.iter().rposition(|entry| entry["name"] == name) else {
            continue;
        };
        let (place, mut entry) = (format!("{at}/env/{index}"), env[index].clone());
        let hosts = text(&entry["value"]);
        if entry["valueFrom"].is_object() {
            // Its value is out of sight, so it moves to another name and is referred to.
            let moved = format!("RESTATUS_ORIGINAL_{name}");
            let joined = variable(name, &format!("$({moved}),{LOOPBACK}"));
            entry["name"] = moved.into();
            editor.replace(&place, entry);
            editor.insert(at, "env", index + 1, joined);
        } else if !hosts
            .split(',')
            .any(|host| matches!(host.trim(), "*" | LOOPBACK))
        {
            let joined = format!("{hosts},{LOOPBACK}");
            editor.replace(&place, variable(name, joined.trim_start_matches(',')));
        }
    }
}
