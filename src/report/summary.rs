//! The report's content, which is also its JSON form.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;

use super::suggestions::{Suggestion, suggest, sum};
use crate::{
    merge::Strategy,
    policy::{Policy, Scope},
    telemetry::page::{Count, Outcome, Page, Tally, Totals},
};

const TOP_WRITERS: usize = 5;

/// What conflicted, with whom, and which setting would help.
#[derive(Serialize)]
pub struct Report {
    pub(super) since: Timestamp,
    /// The most conflicts first.
    pub(super) resources: Vec<Resource>,
}

/// The conflicts of one resource.
#[derive(Serialize)]
pub(super) struct Resource {
    pub group: String,
    pub resource: String,
    pub strategy: Strategy,
    #[serde(flatten)]
    pub status: Section,
    pub updates: Section,
    pub patches: Section,
    pub other_conflicts: BTreeMap<String, u64>,
}

/// The conflicts of one resource in one scope.
#[derive(Serialize)]
pub(super) struct Section {
    pub rescued: u64,
    pub returned: u64,
    pub counts: Vec<Count>,
    pub top_writers: Vec<Writer>,
    /// From the mildest setting to the one that rescues all that can be.
    pub suggestions: Vec<Suggestion>,
}

/// A field manager whose writes the controller met.
#[derive(Serialize)]
pub(super) struct Writer {
    pub manager: String,
    pub conflicts: u64,
}

impl Report {
    pub fn new(page: &Page) -> Self {
        let mut resources: Vec<_> = page
            .resources
            .iter()
            .map(|totals| Resource::new(totals, &page.policy))
            .collect();
        resources.sort_by_key(|resource| {
            Reverse(
                [&resource.status, &resource.updates, &resource.patches]
                    .map(Section::total)
                    .into_iter()
                    .fold(0, u64::saturating_add),
            )
        });
        Self {
            since: page.since,
            resources,
        }
    }
}

impl Resource {
    fn new(totals: &Totals, policy: &Policy) -> Self {
        let [status, updates, patches] = totals
            .tallies()
            .map(|(scope, tally)| Section::new(totals, scope, tally, policy));
        Self {
            group: totals.group.clone(),
            resource: totals.resource.clone(),
            strategy: policy.strategy_for(&totals.group, &totals.resource),
            status,
            updates,
            patches,
            other_conflicts: totals.other_conflicts.clone(),
        }
    }
}

impl Section {
    fn new(totals: &Totals, scope: Scope, tally: &Tally, policy: &Policy) -> Self {
        let Tally {
            mut counts,
            writers,
        } = tally.clone();
        counts.sort_by_key(|count| Reverse(count.count));
        let mut top_writers: Vec<_> = writers
            .into_iter()
            .map(|(manager, conflicts)| Writer { manager, conflicts })
            .collect();
        top_writers.sort_by_key(|writer| Reverse(writer.conflicts));
        top_writers.truncate(TOP_WRITERS);
        Self {
            rescued: sum(&counts, |verdict| verdict.outcome == Outcome::Rescued),
            returned: sum(&counts, |verdict| verdict.outcome == Outcome::Returned),
            suggestions: suggest(totals, scope, &counts, policy),
            counts,
            top_writers,
        }
    }

    fn total(&self) -> u64 {
        self.rescued.saturating_add(self.returned)
    }
}
