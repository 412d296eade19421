//! The record of conflicts behind `/conflicts`, the report and the periodic summary.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use metrics::Label;
use parking_lot::Mutex;

use super::{
    labels::ResourceLabels,
    page::{Count, Entry, Outcome, Page, Totals, Verdict},
};
use crate::policy::{InForce, Scope};

const MAX_RECENT: usize = 256;
const MAX_WRITERS: usize = 32;
const SUMMARY_PERIOD: Duration = Duration::from_secs(180);

/// The conflicts of all ports.
pub struct Journal {
    since: Timestamp,
    policy: InForce,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    totals: BTreeMap<ResourceLabels, Totals>,
    recent: VecDeque<Entry>,
    unsummarised: Summary,
}

#[derive(Default, PartialEq)]
struct Summary {
    rescued: u64,
    returned: u64,
    other: u64,
}

impl Journal {
    /// Also starts the periodic summary.
    pub fn start(policy: InForce) -> Arc<Self> {
        let journal = Arc::new(Self {
            since: Timestamp::now(),
            policy,
            entries: Mutex::default(),
        });
        let periodic = journal.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SUMMARY_PERIOD).await;
                periodic.summarise();
            }
        });
        journal
    }

    /// Enters a conflict that was rescued, explained or given up on.
    pub fn add(&self, labels: ResourceLabels, conflict: Entry) {
        count(labels, conflict.scope, &conflict.verdict);
        let mut entries = self.entries.lock();
        let totals = entries.totals(labels);
        let totals = match conflict.scope {
            Scope::Status => &mut totals.status,
            Scope::Updates => &mut totals.updates,
            Scope::Patches => &mut totals.patches,
        };
        match totals
            .counts
            .iter_mut()
            .find(|count| count.verdict == conflict.verdict)
        {
            Some(count) => count.count += 1,
            None => totals.counts.push(Count {
                verdict: conflict.verdict.clone(),
                count: 1,
            }),
        }
        for writer in &conflict.writers {
            let has_room =
                totals.writers.len() < MAX_WRITERS || totals.writers.contains_key(writer);
            *totals
                .writers
                .entry(if has_room {
                    writer.clone()
                } else {
                    "(others)".into()
                })
                .or_default() += 1;
        }
        match (conflict.verdict.outcome, conflict.scope) {
            (Outcome::Rescued, _) => entries.unsummarised.rescued += 1,
            (Outcome::Returned, Scope::Status) => entries.unsummarised.returned += 1,
            // It is among the other conflicts.
            (Outcome::Returned, _) => {}
        }
        if entries.recent.len() == MAX_RECENT {
            entries.recent.pop_front();
        }
        entries.recent.push_back(conflict);
    }

    /// Enters a 409 that reaches the controller for anything but a status PUT.
    pub fn add_other(&self, labels: ResourceLabels, verb: &'static str) {
        let ResourceLabels { group, resource } = labels;
        metrics::counter!("restatus_other_conflicts_total", "group" => group, "resource" => resource, "verb" => verb).increment(1);
        let mut entries = self.entries.lock();
        *entries
            .totals(labels)
            .other_conflicts
            .entry(verb.into())
            .or_default() += 1;
        entries.unsummarised.other += 1;
    }

    /// A copy of everything so far.
    pub fn page(&self) -> Page {
        let entries = self.entries.lock();
        let resources = entries.totals.values().cloned().collect();
        Page {
            since: self.since,
            policy: (*self.policy.get()).clone(),
            resources,
            conflicts: entries.recent.clone(),
        }
    }

    /// Logs one line, if there were conflicts since the last.
    pub fn summarise(&self) {
        let summary = std::mem::take(&mut self.entries.lock().unsummarised);
        if summary != Summary::default() {
            let Summary {
                rescued,
                returned,
                other,
            } = summary;
            tracing::info!(rescued, returned, other, "conflicts since the last summary");
        }
    }
}

fn count(labels: ResourceLabels, scope: Scope, verdict: &Verdict) {
    let (name, verb) = match scope {
        Scope::Status => ("restatus_conflicts_total", None),
        Scope::Updates => ("restatus_update_conflicts_total", Some("update")),
        Scope::Patches => ("restatus_update_conflicts_total", Some("patch")),
    };
    let mut series = vec![
        Label::new("group", labels.group),
        Label::new("resource", labels.resource),
    ];
    series.extend(verb.map(|verb| Label::new("verb", verb)));
    series.extend([
        Label::new("outcome", <&str>::from(verdict.outcome)),
        Label::new("reason", verdict.reason.clone()),
        Label::new("cause", <&str>::from(verdict.cause)),
        Label::new("needs", verdict.needs.map_or("none", <&str>::from)),
    ]);
    metrics::counter!(name, series).increment(1);
}

impl Entries {
    fn totals(&mut self, labels: ResourceLabels) -> &mut Totals {
        let new = || Totals {
            group: labels.group.into(),
            resource: labels.resource.into(),
            ..Totals::default()
        };
        self.totals.entry(labels).or_insert_with(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_summary_comes_by_itself_and_leaves_the_totals() {
        let journal = Journal::start(InForce::new(crate::tuning::Tuning::usual().policy()));
        journal.add_other(ResourceLabels::of("", "pods", true), "update");
        assert_eq!(journal.entries.lock().unsummarised.other, 1);
        tokio::time::sleep(SUMMARY_PERIOD + Duration::from_secs(1)).await;
        assert_eq!(journal.entries.lock().unsummarised.other, 0);
        assert_eq!(journal.page().resources[0].other_conflicts["update"], 1);
    }
}
