//! The record of conflicts behind `/conflicts`, the report and the periodic summary.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::labels::ResourceLabels;
use crate::merge::{Cause, Rules, Strategy};

const MAX_RECENT: usize = 256;
const MAX_WRITERS: usize = 32;
const SUMMARY_PERIOD: Duration = Duration::from_secs(180);

/// What `/conflicts` serves. Reasons are text, so that an older `report` reads a newer proxy's.
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub since: Timestamp,
    #[serde(flatten)]
    pub rules: Rules,
    /// Totals since the start.
    pub resources: Vec<Totals>,
    /// The latest, oldest first.
    pub conflicts: VecDeque<Conflict>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Totals {
    pub group: String,
    pub resource: String,
    pub counts: Vec<Count>,
    /// Conflicts by the other writer's field manager.
    pub writers: BTreeMap<String, u64>,
    /// The 409s of requests that are never retried, by verb.
    pub other_conflicts: BTreeMap<String, u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Count {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub count: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: String,
    pub cause: Cause,
    /// The mildest strategy that rescues it, if any does.
    pub needs: Option<Strategy>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Rescued,
    Returned,
}

/// Paths only, never values.
#[derive(Clone, Serialize, Deserialize)]
pub struct Conflict {
    pub time: Timestamp,
    pub prefix: String,
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub writers: Vec<String>,
    pub our_paths: Vec<String>,
    pub their_paths: Vec<String>,
}

pub struct Journal {
    since: Timestamp,
    rules: Rules,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    totals: BTreeMap<ResourceLabels, Totals>,
    recent: VecDeque<Conflict>,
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
    pub fn start(rules: Rules) -> Arc<Self> {
        let journal = Arc::new(Self {
            since: Timestamp::now(),
            rules,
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

    pub fn add(&self, labels: ResourceLabels, conflict: Conflict) {
        let Verdict {
            outcome,
            reason,
            cause,
            needs,
        } = conflict.verdict.clone();
        metrics::counter!(
            "restatus_conflicts_total",
            "group" => labels.group,
            "resource" => labels.resource,
            "outcome" => <&str>::from(outcome),
            "reason" => reason,
            "cause" => <&str>::from(cause),
            "needs" => needs.map_or("none", <&str>::from),
        )
        .increment(1);

        let mut entries = self.entries.lock();
        let totals = entries.totals(labels);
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
        match outcome {
            Outcome::Rescued => entries.unsummarised.rescued += 1,
            Outcome::Returned => entries.unsummarised.returned += 1,
        }
        if entries.recent.len() == MAX_RECENT {
            entries.recent.pop_front();
        }
        entries.recent.push_back(conflict);
    }

    /// A 409 that restatus does not try to fix.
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

    pub fn page(&self) -> Page {
        let entries = self.entries.lock();
        let resources = entries.totals.values().cloned().collect();
        Page {
            since: self.since,
            rules: self.rules.clone(),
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
        let journal = Journal::start(Rules {
            strategy: Strategy::Safe,
            rules: Vec::new(),
        });
        journal.add_other(ResourceLabels::of("", "pods", true), "update");
        assert_eq!(journal.entries.lock().unsummarised.other, 1);
        tokio::time::sleep(SUMMARY_PERIOD + Duration::from_secs(1)).await;
        assert_eq!(journal.entries.lock().unsummarised.other, 0);
        assert_eq!(journal.page().resources[0].other_conflicts["update"], 1);
    }
}
