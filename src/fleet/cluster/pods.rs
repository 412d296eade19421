//! The pods that have the sidecar or asked for it, and their namespaces.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::Value;

use super::Cluster;
use crate::injector::inject::{
    OPT_IN_LABEL,
    pod::{self, text},
};

/// The Namespaces in scope, by name.
#[derive(Default)]
pub struct Namespaces(pub BTreeMap<String, Value>);

impl Namespaces {
    /// None if the one namespace in scope does not exist.
    pub async fn list(cluster: &Cluster) -> anyhow::Result<Option<Self>> {
        let mut all = BTreeMap::new();
        let mut add = |it: Value| drop(all.insert(text(&it["metadata"]["name"]).to_owned(), it));
        match &cluster.namespace {
            None => cluster.each("/api/v1", "namespaces", "", add).await?,
            Some(name) => {
                let found = cluster.find(&format!("/api/v1/namespaces/{name}")).await;
                match found.context("cannot read the namespace")? {
                    Some(namespace) => add(namespace),
                    None => return Ok(None),
                }
            }
        }
        Ok(Some(Self(all)))
    }

    /// The object's Namespace, or null if that is not known.
    pub fn of(&self, object: &Value) -> &Value {
        (self.0.get(text(&object["metadata"]["namespace"]))).unwrap_or(&Value::Null)
    }

    /// Whether the object's namespace asks for the sidecar.
    pub fn opts_in(&self, object: &Value) -> bool {
        self.of(object)["metadata"]["labels"][OPT_IN_LABEL] == "true"
    }
}

/// The pods that concern restatus.
#[derive(Default)]
pub struct Pods {
    pub injected: Vec<Value>,
    /// Those that are labelled and have no sidecar, without their spec.
    pub lacking: Vec<Value>,
}

impl Pods {
    /// Lists the pods in scope that have not ended. `visit` sees each, whether it is kept or not.
    pub async fn list(
        cluster: &Cluster,
        namespaces: &Namespaces,
        selector: &str,
        mut visit: impl FnMut(&Value),
    ) -> anyhow::Result<Self> {
        let mut pods = Self::default();
        let sort = |mut pod: Value| {
            if has_ended(&pod) {
                return;
            }
            visit(&pod);
            let is_labelled =
                !pod["metadata"]["labels"][OPT_IN_LABEL].is_null() || namespaces.opts_in(&pod);
            if pod::sidecar(&pod).is_some() {
                pods.injected.push(pod);
            } else if is_labelled && !pod::opts_out(&pod) {
                pod["spec"].take();
                pods.lacking.push(pod);
            }
        };
        cluster.each("/api/v1", "pods", selector, sort).await?;
        Ok(pods)
    }
}

fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
        || !pod["metadata"]["deletionTimestamp"].is_null()
}
