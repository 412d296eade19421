//! From a proxy's record of conflicts to advice. Pure.

#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    merge::{Rule, Rules, Strategy, counts_with_status},
    telemetry::journal::{Count, Outcome, Page, Totals},
};

const TOP_WRITERS: usize = 5;

#[derive(Serialize)]
pub struct Report {
    since: Timestamp,
    /// The most conflicts first.
    resources: Vec<Resource>,
}

#[derive(Serialize)]
struct Resource {
    group: String,
    resource: String,
    strategy: Strategy,
    rescued: u64,
    returned: u64,
    counts: Vec<Count>,
    top_writers: Vec<Writer>,
    other_conflicts: BTreeMap<String, u64>,
    /// From the mildest strategy to the one that rescues all that can be.
    suggestions: Vec<Suggestion>,
}

#[derive(Serialize)]
struct Writer {
    manager: String,
    conflicts: u64,
}

#[derive(Serialize)]
struct Suggestion {
    strategy: Strategy,
    /// How many of the returned conflicts it would have rescued.
    rescues: u64,
    rule: Rule,
    /// With the rules that the proxy has already, so that it can be pasted.
    annotation: String,
    risk: String,
}

impl Report {
    pub fn new(page: &Page) -> Self {
        let mut resources: Vec<_> = page
            .resources
            .iter()
            .map(|totals| Resource::new(totals, &page.rules))
            .collect();
        resources.sort_by_key(|resource| {
            std::cmp::Reverse(resource.rescued.saturating_add(resource.returned))
        });
        Self {
            since: page.since,
            resources,
        }
    }
}

impl Resource {
    fn new(totals: &Totals, rules: &Rules) -> Self {
        let Totals {
            group,
            resource,
            mut counts,
            writers,
            other_conflicts,
        } = totals.clone();
        counts.sort_by_key(|count| std::cmp::Reverse(count.count));
        let mut top_writers: Vec<_> = writers
            .into_iter()
            .map(|(manager, conflicts)| Writer { manager, conflicts })
            .collect();
        top_writers.sort_by_key(|writer| std::cmp::Reverse(writer.conflicts));
        top_writers.truncate(TOP_WRITERS);

        let strategy = rules.strategy_for(&group, &resource);
        let returned = |count: &Count| count.verdict.outcome == Outcome::Returned;
        let suggestions = [
            Strategy::Strict,
            Strategy::Safe,
            Strategy::Merge,
            Strategy::Overwrite,
        ]
        .into_iter()
        .filter(|&stronger| {
            stronger > strategy
                && sum(&counts, |count| {
                    returned(count) && count.verdict.needs == Some(stronger)
                }) > 0
        })
        .map(|stronger| {
            let rescues = sum(&counts, |count| {
                returned(count) && count.verdict.needs.is_some_and(|needs| needs <= stronger)
            });
            Suggestion::new(totals, rules, stronger, rescues)
        })
        .collect();
        Self {
            rescued: sum(&counts, |count| !returned(count)),
            returned: sum(&counts, returned),
            group,
            resource,
            strategy,
            counts,
            top_writers,
            other_conflicts,
            suggestions,
        }
    }
}

fn sum(counts: &[Count], wanted: impl Fn(&Count) -> bool) -> u64 {
    counts
        .iter()
        .filter(|count| wanted(count))
        .fold(0, |sum, count| sum.saturating_add(count.count))
}

impl Suggestion {
    fn new(totals: &Totals, rules: &Rules, strategy: Strategy, rescues: u64) -> Self {
        let group = Some(totals.group.clone()).filter(|group| !group.is_empty());
        let rule = Rule {
            resource: totals.resource.clone(),
            group,
            strategy,
        };
        let kept = rules
            .rules
            .iter()
            .filter(|old| (&old.resource, &old.group) != (&rule.resource, &rule.group));
        let all: Vec<_> = kept.chain([&rule]).map(Rule::to_string).collect();
        let mut risk = match strategy {
            Strategy::Observe | Strategy::Strict => "the write lands although a label, annotation or finalizer changed meanwhile",
            Strategy::Safe => "the write lands although the spec or another condition changed; wrong if either is used as a lock",
            Strategy::Merge => "two equal claims or increments become one; right only if the writers own separate fields",
            Strategy::Overwrite => "whatever others wrote to the status is lost; right only for a sole writer that recomputes all of it",
        }
        .to_owned();
        if strategy > Strategy::Strict && counts_with_status(&totals.group, &totals.resource) {
            risk.push_str(" (this kind counts with its status, so stay on strict)");
        }
        Self {
            strategy,
            rescues,
            annotation: format!("restatus.dev/rules: {:?}", all.join(",")),
            rule,
            risk,
        }
    }
}
