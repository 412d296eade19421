//! The status for people, in the style of `kubectl get`.

use std::{collections::BTreeSet, fmt, io::Write, iter::once};

use tabwriter::TabWriter;

use super::{FleetStatus, Row, restart::Restart};
use crate::base::messages::{printable, write_lines};
use crate::fleet::cluster::Unreachable;

const HEADINGS: [&str; 11] = [
    "NAMESPACE",
    "WORKLOAD",
    "READY",
    "VERSION",
    "STRATEGY",
    "RESCUE",
    "WRITES",
    "RESCUED",
    "RETURNED",
    "RESTART",
    "RULES",
];

impl fmt::Display for FleetStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = match (&self.workloads[..], &self.namespace) {
            ([], _) if !self.selector.is_empty() => vec![format!(
                "No pod that matches {:?} has the sidecar.",
                self.selector
            )],
            ([], Some(name)) => vec![format!(
                "No pod in namespace {name} has the sidecar. -A looks in all namespaces."
            )],
            ([], None) => vec!["No pod has the sidecar.".into()],
            (rows, namespace) => table(rows, usize::from(namespace.is_some())),
        };
        lines.extend(Unreachable::lines(&self.unreachable));
        if !self.notes.is_empty() {
            lines.push(String::new());
        }
        lines.extend(self.notes.iter().cloned());
        write_lines(f, &lines)
    }
}

fn table(rows: &[Row], first_column: usize) -> Vec<String> {
    let mut table = TabWriter::new(Vec::new()).minwidth(0).padding(3);
    for row in once(HEADINGS.map(String::from)).chain(rows.iter().map(Row::cells)) {
        let cells = row.map(|cell| printable(&cell));
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", cells[first_column..].join("\t"));
    }
    let text = table.into_inner().unwrap_or_default();
    (String::from_utf8_lossy(&text).lines().map(String::from)).collect()
}

impl Row {
    fn cells(&self) -> [String; HEADINGS.len()] {
        let count = |count: Option<u64>| count.map_or("?".into(), |it| it.to_string());
        [
            self.namespace.clone(),
            self.workload.to_string(),
            format!("{}/{}", self.ready, self.pods),
            either(&self.versions),
            either(&self.strategies),
            either(&self.rescue),
            count(self.status_writes),
            count(self.rescued),
            count(self.returned),
            self.restart.cell(),
            either(&self.rules),
        ]
    }
}

impl Restart {
    fn cell(&self) -> String {
        match (self.needed, self.reason) {
            (_, Some(reason)) => format!("? ({reason})"),
            (Some(true), _) => format!(
                "yes ({})",
                Vec::from_iter(self.changes.iter().cloned()).join(", ")
            ),
            _ => "no".into(),
        }
    }
}

/// The value of each replica, without repeats.
fn either(values: &BTreeSet<String>) -> String {
    let shown: Vec<_> = (values.iter())
        .map(|it| if it.is_empty() { "<none>" } else { it })
        .collect();
    if shown.is_empty() {
        "?".into()
    } else {
        shown.join("|")
    }
}
