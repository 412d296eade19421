//! Labels and annotations that are misspelt, or stand where they have no effect.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::finding::{Grade, Mark};
use crate::base::messages::describe;
use crate::fleet::cluster::{Namespaces, Workload, owner};
use crate::injector::inject::{misplaced_on_workload, mistakes, pod::text};

/// The mistakes of each workload, by its namespace. Its replicas repeat them, and they count once.
#[derive(Default)]
pub(super) struct Mistakes(BTreeMap<(String, Workload), BTreeSet<String>>);

impl Mistakes {
    /// A running pod can be annotated apart from its template.
    pub fn add_pod(&mut self, pod: &Value) {
        self.add(pod, Workload::of(pod), mistakes(pod));
    }

    /// A CronJob's Jobs are left out, since they repeat its mistakes.
    pub fn add_workload(
        &mut self,
        kind: &str,
        object: &Value,
        template: &Value,
        namespaces: &Namespaces,
    ) {
        if owner(object)["kind"] == "CronJob" {
            return;
        }
        let mut found = mistakes(template);
        found.extend(misplaced_on_workload(
            object,
            template,
            namespaces.opts_in(object),
        ));
        let workload = Workload::new(kind, text(&object["metadata"]["name"]));
        self.add(object, workload, found);
    }

    fn add(&mut self, object: &Value, workload: Workload, found: Vec<String>) {
        if !found.is_empty() {
            let namespace = text(&object["metadata"]["namespace"]).into();
            self.0
                .entry((namespace, workload))
                .or_default()
                .extend(found);
        }
    }

    /// Looks at the namespaces too, and gives the verdict on all that was added.
    pub fn check(self, namespaces: &Namespaces, unlisted: &[anyhow::Error]) -> Grade {
        let unread: Vec<_> = unlisted.iter().map(|error| describe(&**error)).collect();
        let mut problems = Vec::new();
        for (name, namespace) in &namespaces.0 {
            problems.extend(
                mistakes(namespace)
                    .iter()
                    .map(|it| format!("namespace {name}: {it}")),
            );
        }
        for ((namespace, Workload { kind, name }), found) in &self.0 {
            problems.extend(
                found
                    .iter()
                    .map(|it| format!("{kind} {namespace}/{name}: {it}")),
            );
        }
        if problems.is_empty() && !unread.is_empty() {
            return Grade::new(Mark::Unknown, "could not be checked", unread);
        }
        let mut verdict = Grade::of(problems, "mistakes", "none is misspelt or misplaced");
        verdict.details.extend(unread);
        verdict
    }
}
