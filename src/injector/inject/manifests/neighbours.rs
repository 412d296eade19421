//! The objects among the manifests that bear on a workload's pods.

use serde_json::Value;

use crate::injector::inject::{pod::text, surroundings::Account};

/// The ServiceAccounts, LimitRanges and Namespaces of one input.
#[derive(Default)]
pub(super) struct Neighbours {
    /// Each with its metadata.
    accounts: Vec<(Value, Account)>,
    limit_ranges: Vec<Value>,
    namespaces: Vec<Value>,
}

impl Neighbours {
    /// Keeps an object if it is of one of those kinds.
    pub fn add(&mut self, group: &str, kind: &str, object: &Value) {
        match (group, kind) {
            ("", "ServiceAccount") => {
                (self.accounts).push((object["metadata"].clone(), Account::new(object)));
            }
            ("", "LimitRange") => self.limit_ranges.push(object.clone()),
            ("", "Namespace") => self.namespaces.push(object.clone()),
            _ => {}
        }
    }

    /// A workload that names no namespace is taken to be in the input's only one.
    pub fn namespace(&self, name: &str) -> &Value {
        match &self.namespaces[..] {
            [only] if name.is_empty() => only,
            all => (all.iter().find(|it| it["metadata"]["name"] == name)).unwrap_or(&Value::Null),
        }
    }

    /// The LimitRanges that may apply in this namespace.
    pub fn limit_ranges(&self, namespace: &str) -> Vec<Value> {
        let applies = |range: &&Value| distance(&range["metadata"], namespace).is_some();
        self.limit_ranges.iter().filter(applies).cloned().collect()
    }

    /// The pod's ServiceAccount, if it is in the input.
    pub fn account(&self, namespace: &str, pod: &Value) -> Option<&Account> {
        let names = ["serviceAccountName", "serviceAccount"].map(|key| text(&pod["spec"][key]));
        let name = names.into_iter().find(|name| !name.is_empty());
        (self.accounts.iter())
            .filter(|(metadata, _)| metadata["name"] == name.unwrap_or("default"))
            .filter_map(|(metadata, account)| Some((distance(metadata, namespace)?, account)))
            .min_by_key(|(distance, _)| *distance)
            .map(|(_, account)| account)
    }
}

/// Zero for an object in this namespace, and one for an object that may end up there.
fn distance(metadata: &Value, namespace: &str) -> Option<u8> {
    match text(&metadata["namespace"]) {
        own if own == namespace => Some(0),
        // Charts often leave the namespace off some objects, for `kubectl -n` to fill in.
        own if own.is_empty() || namespace.is_empty() => Some(1),
        _ => None,
    }
}
