//! The status for people, in the style of `kubectl get`.

use std::{collections::BTreeSet, fmt};

use super::{FleetStatus, Row, restart::Restart};
use crate::{base::messages::write_lines, fleet::cluster::Unreachable};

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
    let rows: Vec<_> = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(rows.iter().map(Row::cells))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..HEADINGS.len()).map(width).collect();
    let line = |row: &[String; HEADINGS.len()]| {
        let pad = |(cell, width): (&String, &usize)| {
            cell.clone() + &" ".repeat(width + 3 - cell.chars().count())
        };
        let line: String = row
            .iter()
            .zip(&widths)
            .skip(first_column)
            .map(pad)
            .collect();
        line.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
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
