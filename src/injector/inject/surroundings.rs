//! What an injection knows besides the pod itself.

use serde_json::Value;

use super::pod::{items, text};

/// Whether a pod is being admitted, or is still part of a manifest.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    /// Kubernetes has mounted the service-account token, if the pod is to have one.
    Admission,
    /// Kubernetes has not mounted the token yet. The pod's ServiceAccount is given if it is among
    /// the manifests.
    Manifest(Option<&'a Account>),
}

/// The objects around a pod that bear on its injection. One that is not known is null.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub namespace: &'a Value,
    pub limit_ranges: &'a [Value],
    /// The Deployment or the like whose template the pod is.
    pub workload: &'a Value,
}

impl Surroundings<'_> {
    /// For a pod about which nothing else is known.
    pub const UNKNOWN: Self = Self {
        namespace: &Value::Null,
        limit_ranges: &[],
        workload: &Value::Null,
    };
}

/// What a ServiceAccount adds to its pods at admission.
pub struct Account {
    pub(super) automount: bool,
    pub(super) pull_secrets: Vec<String>,
}

impl Account {
    pub(super) fn new(account: &Value) -> Self {
        let secrets = items(&account["imagePullSecrets"]).iter();
        Self {
            automount: account["automountServiceAccountToken"] != false,
            pull_secrets: secrets.map(|it| text(&it["name"]).into()).collect(),
        }
    }
}
