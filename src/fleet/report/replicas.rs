//! Adds up the records of a workload's replicas.

use std::collections::BTreeMap;

use crate::shared::page::{Page, Tally, Totals, Traffic};

/// One page for all of them, or None if there is none. Its settings are those of the replica that
/// wrote most, since a standby's decide nothing.
pub(super) fn add_up(pages: &[&Page]) -> Option<Page> {
    let busiest = pages
        .iter()
        .max_by_key(|page| (page.traffic.status_writes(), page.traffic.written.len()))?;
    let mut sum = Page {
        version: busiest.version.clone(),
        since: pages.iter().map(|page| page.since).min()?,
        policy: busiest.policy.clone(),
        traffic: Traffic::default(),
        resources: Vec::new(),
        patterns: Vec::new(),
        conflicts: Default::default(),
    };
    for page in pages {
        add_traffic(&mut sum.traffic, &page.traffic);
        for totals in &page.resources {
            let is_same =
                |it: &&mut Totals| (&it.group, &it.resource) == (&totals.group, &totals.resource);
            match sum.resources.iter_mut().find(is_same) {
                Some(known) => add_totals(known, totals),
                None => sum.resources.push(totals.clone()),
            }
        }
        for pattern in &page.patterns {
            match sum.patterns.iter_mut().find(|it| it.shape == pattern.shape) {
                Some(known) => {
                    add(&mut known.count, pattern.count);
                    add(&mut known.rescued, pattern.rescued);
                }
                None => sum.patterns.push(pattern.clone()),
            }
        }
    }
    Some(sum)
}

fn add_traffic(sum: &mut Traffic, more: &Traffic) {
    add(&mut sum.requests, more.requests);
    add(&mut sum.object_requests, more.object_requests);
    sum.written.extend(more.written.iter().cloned());
    sum.lacks_updates |= more.lacks_updates;
}

fn add_totals(sum: &mut Totals, more: &Totals) {
    for (scope, tally) in more.tallies() {
        add_tally(sum.tally_mut(scope), tally);
    }
    add_each(&mut sum.other_conflicts, &more.other_conflicts);
    add(&mut sum.total_returned, more.total_returned);
}

fn add_tally(sum: &mut Tally, more: &Tally) {
    for count in &more.counts {
        sum.count(&count.verdict, count.count);
    }
    add_each(&mut sum.writers, &more.writers);
    add_each(&mut sum.own_writers, &more.own_writers);
}

fn add_each(sum: &mut BTreeMap<String, u64>, more: &BTreeMap<String, u64>) {
    for (key, count) in more {
        add(sum.entry(key.clone()).or_default(), *count);
    }
}

fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
