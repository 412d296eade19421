//! Operators that copy their API address into other workloads hand out a port that only their own
//! pod has.

use std::collections::BTreeSet;

use serde_json::Value;

use super::finding::Grade;
use crate::fleet::cluster::{Cluster, owner, title};
use crate::injector::inject::{
    DEFAULT_PORT,
    pod::{self, text},
};

const LOOPBACK: &str = "127.0.0.1";

/// The search for the proxy's address, and what it has found.
pub(super) struct Leaks {
    ports: BTreeSet<u16>,
    problems: Vec<String>,
}

impl Leaks {
    /// A search for the ports of these pods' sidecars.
    pub fn new(injected: &[Value]) -> Self {
        Self {
            ports: proxy_ports(injected),
            problems: Vec::new(),
        }
    }

    /// Searches `part`, which is the object's pod template or else the whole object.
    pub fn search(&mut self, kind: &str, object: &Value, part: &Value) {
        // A pod or a Job that was made from a template is left out, since its template is reported.
        let is_copy = kind != "ConfigMap"
            && matches!(
                text(&owner(object)["kind"]),
                "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob"
            );
        if is_copy || pod::sidecar(part).is_some() {
            return;
        }
        if let Some(port) = mentioned(&[&part["spec"], &part["data"]], &self.ports) {
            self.problems.push(format!(
                "{kind} {} holds {LOOPBACK}:{port}. Annotate the operator that made it with \
                 restatus.dev/redirect=kubeconfig. If the address still comes back, opt the operator out.",
                title(object)
            ));
        }
    }

    /// Searches the pods and ConfigMaps in scope too, and gives the verdict on all that was searched.
    pub async fn check(mut self, cluster: &Cluster) -> anyhow::Result<Grade> {
        for (kind, resource) in [("Pod", "pods"), ("ConfigMap", "configmaps")] {
            let search = |object: Value| self.search(kind, &object, &object);
            cluster.each("/api/v1", resource, "", search).await?;
        }
        Ok(Grade::of(
            self.problems,
            "objects that it leaked into",
            "in no other workload or ConfigMap",
        ))
    }
}

fn proxy_ports(injected: &[Value]) -> BTreeSet<u16> {
    let words = injected
        .iter()
        .filter_map(pod::sidecar)
        .flat_map(|it| it.words());
    let ports = words.filter_map(|word| {
        let address = word
            .strip_prefix("--listen=")
            .or(word.strip_prefix("--extra-kubeconfig="))?;
        address.split('=').next()?.rsplit_once(':')?.1.parse().ok()
    });
    ports.chain([DEFAULT_PORT]).collect()
}

/// Finds the address written as one, or its host and its port as two values.
fn mentioned(parts: &[&Value], ports: &BTreeSet<u16>) -> Option<u16> {
    let (mut stack, mut strings) = (parts.to_vec(), Vec::new());
    while let Some(value) = stack.pop() {
        match value {
            Value::Array(entries) => stack.extend(entries),
            Value::Object(map) => stack.extend(map.values()),
            Value::String(string) => strings.push(string.as_str()),
            _ => {}
        }
    }
    // Of `--host=127.0.0.1`, only the part after the equals sign is compared.
    let values = || strings.iter().filter_map(|it| it.rsplit('=').next());
    let has_host = values().any(|value| value == LOOPBACK);
    let joined = (strings.iter().flat_map(|it| it.split(LOOPBACK).skip(1))).filter_map(|rest| {
        rest.strip_prefix(':')?
            .split(|c: char| !c.is_ascii_digit())
            .next()
    });
    (joined.chain(values().filter(|_| has_host)))
        .filter_map(|digits| digits.parse().ok())
        .find(|port| ports.contains(port))
}
