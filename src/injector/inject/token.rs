//! Finding a container's service-account token.

use serde_json::{Value, json};

use super::{
    layout::{Layout, read_only},
    pod::{self, Container, items, text},
    surroundings::Stage,
};

pub(super) const STANDARD_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The folder in which the sidecar publishes its stand-in for that one.
pub(super) const PUBLISHED: &str = "serviceaccount";

/// Where a container's service-account token comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenMount<'a> {
    Mounted {
        volume: &'a str,
        sub_path: &'a str,
    },
    /// Kubernetes will mount one at admission, under a name that cannot be known yet.
    Promised,
}

impl<'a> TokenMount<'a> {
    /// Goes by the mount path, since hardened charts project the token by hand.
    /// The error completes a sentence about the container.
    pub fn find(pod: &Value, container: Container<'a>, stage: Stage) -> Result<Self, &'static str> {
        const NONE: &str = "has no service-account token";
        let standard = pod::canonical(STANDARD_DIR);
        let mounts: Vec<_> = (items(&container.value["volumeMounts"]).iter())
            .filter(|mount| pod::canonical(text(&mount["mountPath"])).starts_with(standard))
            .collect();
        match mounts[..] {
            [] if will_automount(pod, stage) => Ok(Self::Promised),
            [] => Err(NONE),
            [mount]
                if pod::same_path(text(&mount["mountPath"]), STANDARD_DIR)
                    && mount["subPathExpr"].is_null() =>
            {
                let name = text(&mount["name"]);
                let volume = pod::named(&pod["spec"]["volumes"], name).ok_or(NONE)?;
                if !may_hold(volume, "token") {
                    Err(NONE)
                } else if !may_hold(volume, "ca.crt") {
                    Err("has a token without the cluster's ca.crt")
                } else if !pod::is_readable(pod, volume) || owner(pod, volume) == Some(0) {
                    Err("has a token that the sidecar's user may not read; set an fsGroup")
                } else {
                    Ok(Self::Mounted {
                        volume: name,
                        sub_path: text(&mount["subPath"]),
                    })
                }
            }
            _ => Err("pieces its service-account folder together from several mounts"),
        }
    }

    /// The user as which the sidecar must run to read this token, if only one will do.
    pub fn reader(self, pod: &Value) -> Option<u64> {
        let Self::Mounted { volume, .. } = self else {
            return None;
        };
        owner(pod, pod::named(&pod["spec"]["volumes"], volume)?)
    }

    /// A read-only mount of this token's folder at `path`.
    pub fn mount(self, layout: &Layout, path: &str) -> Value {
        match self {
            Self::Mounted { volume, sub_path } => read_only(volume, sub_path, path),
            Self::Promised => read_only(&layout.token_volume(), "", path),
        }
    }
}

/// The kubelet gives a token with a `user` or a `defaultUser` the mode 0600, unless an `fsGroup`
/// widens it. Even root cannot read that without capabilities.
fn owner(pod: &Value, volume: &Value) -> Option<u64> {
    let (projected, context) = (&volume["projected"], &pod["spec"]["securityContext"]);
    let mut tokens = items(&projected["sources"])
        .iter()
        .map(|it| &it["serviceAccountToken"]);
    let token = tokens.find(|it| text(&it["path"]).rsplit('/').next() == Some("token"))?;
    let owner = token["user"]
        .as_u64()
        .or(projected["defaultUser"].as_u64())?;
    (context["fsGroup"].is_null() && context["runAsUser"] != owner).then_some(owner)
}

fn will_automount(pod: &Value, stage: Stage) -> bool {
    let Stage::Manifest(account) = stage else {
        return false;
    };
    let stated = pod["spec"]["automountServiceAccountToken"].as_bool();
    stated.unwrap_or(account.is_none_or(|account| account.automount))
}

/// An `emptyDir` at the standard path is the usual way to deny one container the token.
fn may_hold(volume: &Value, file: &str) -> bool {
    let is_file = |entry: &Value| text(&entry["path"]).rsplit('/').next() == Some(file);
    let offers = |source: &Value| {
        let listed = items(&source["items"]);
        source.is_object() && (listed.is_empty() || listed.iter().any(is_file))
    };
    volume["csi"].is_object()
        || offers(&volume["secret"])
        || items(&volume["projected"]["sources"]).iter().any(|source| {
            is_file(&source["serviceAccountToken"])
                || is_file(&source["clusterTrustBundle"])
                || offers(&source["secret"])
                || (file != "token" && offers(&source["configMap"]))
        })
}

/// The volume that Kubernetes would add at admission.
pub(super) fn projected_volume(name: &str) -> Value {
    let item = |file| json!([{"key": file, "path": file}]);
    let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
    json!({"name": name, "projected": {"sources": [
        // This exact lifetime makes the API server extend the token for clients that never reread it.
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": item("ca.crt")}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
        {"configMap": {"name": "openshift-service-ca.crt", "items": item("service-ca.crt"), "optional": true}},
    ]}})
}
