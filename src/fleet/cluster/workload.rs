//! What a pod is a replica of.

use std::{fmt, str::FromStr};

use serde::Serialize;
use serde_json::Value;

use crate::injector::inject::pod::{items, text};

/// Each kind that can be named on the command line, and kubectl's short name for it.
const KINDS: [(&str, &str); 6] = [
    ("pod", "po"),
    ("deployment", "deploy"),
    ("statefulset", "sts"),
    ("daemonset", "ds"),
    ("replicaset", "rs"),
    ("job", "job"),
];

/// A Deployment or the like within a namespace, or a pod that has no owner. It is written `KIND/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct Workload {
    /// In lower case.
    pub kind: String,
    pub name: String,
}

impl Workload {
    /// Goes by the pod alone, so that no right to read ReplicaSets is needed.
    pub fn of(pod: &Value) -> Self {
        let (kind, name) = (text(&owner(pod)["kind"]), text(&owner(pod)["name"]));
        let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str();
        let deployment = hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
        match (kind, deployment) {
            ("" | "Node", _) => Self::new("pod", text(&pod["metadata"]["name"])),
            ("ReplicaSet", Some(name)) => Self::new("deployment", name),
            _ => Self::new(kind, name),
        }
    }

    pub fn new(kind: &str, name: &str) -> Self {
        Self {
            kind: kind.to_lowercase(),
            name: name.into(),
        }
    }

    /// Whether the pod is one of its replicas.
    pub fn owns(&self, pod: &Value) -> bool {
        let owner = owner(pod);
        *self == Self::of(pod) || *self == Self::new(text(&owner["kind"]), text(&owner["name"]))
    }

    /// Whether a patch of its pod template reaches its pods.
    pub fn rolls_out(&self) -> bool {
        matches!(&*self.kind, "deployment" | "statefulset" | "daemonset")
    }
}

impl FromStr for Workload {
    type Err = String;

    /// Takes the forms that kubectl takes and prints. A bare name is a pod's.
    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').unwrap_or(("pod", text));
        let lower = kind.to_lowercase();
        let word = lower.trim_end_matches(".apps").trim_end_matches(".batch");
        let is_meant = |(kind, short): &(&str, &str)| {
            word == *short || word.strip_suffix('s').unwrap_or(word) == *kind
        };
        let Some((kind, _)) = KINDS.into_iter().find(is_meant) else {
            let kinds = KINDS.map(|(kind, _)| kind).join(", ");
            return Err(format!(
                "{kind:?} is none of {kinds}; select its pods with -l"
            ));
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
        match name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_allowed)
        {
            true => Ok(Self::new(kind, name)),
            false => Err(format!("{name:?} is not the name of a {kind}")),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl From<Workload> for String {
    fn from(workload: Workload) -> Self {
        workload.to_string()
    }
}

/// `NAMESPACE/NAME`
pub fn title(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!(
        "{}/{}",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    )
}

/// The reference to the object's controller, or null.
pub fn owner(object: &Value) -> &Value {
    let mut owners = items(&object["metadata"]["ownerReferences"]).iter();
    (owners.find(|it| it["controller"] == true)).unwrap_or(&Value::Null)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_read_in_each_form_that_kubectl_takes() {
        let read = |text: &str| text.parse::<Workload>().map(String::from);
        for text in [
            "deploy/a",
            "deployments/a",
            "deployment.apps/a",
            "Deployment/a",
        ] {
            assert_eq!(read(text), Ok("deployment/a".into()));
        }
        assert_eq!(read("sts/a"), Ok("statefulset/a".into()));
        assert_eq!(read("a.b"), Ok("pod/a.b".into()));
        for text in ["svc/a", "deploy/", "pod/..", "pod/a/exec", "a?b"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
