//! The report's content, which is also its JSON form.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    advice::{NEGLIGIBLE_PERCENT, advise},
    evidence::{cases, count, strategy_of},
    setting::{Destination, Recommendation, Suggestion},
};
use crate::engine::merge::{Clash, Strategy};
use crate::fleet::cluster::{Unreachable, Workload};
use crate::shared::{
    page::{Count, Page, Pattern, Role, Tally, Totals, Verdict, total},
    policy::{Policy, Scope, locks, why_strict},
    unmatched::{Unmatched, unmatched},
};

const TOP_WRITERS: usize = 5;
const TOP_PATTERNS: usize = 5;

/// What conflicted, with whom, and which setting would help.
#[derive(Serialize)]
pub struct Report {
    /// Absent for a proxy that is no sidecar.
    #[serde(flatten)]
    pub(super) subject: Option<Coverage>,
    pub(super) since: Timestamp,
    pub(super) requests: u64,
    pub(super) status_writes: u64,
    pub(super) rescued: u64,
    /// The 409s that reached the controller, for any request.
    pub(super) returned: u64,
    /// The most conflicts first.
    pub(super) resources: Vec<ResourceSummary>,
    pub(super) unmatched_rules: Vec<Unmatched>,
    /// Labels and annotations of the pods that do not do what was meant.
    pub(super) mistakes: Vec<String>,
    pub(super) recommendation: Option<Recommendation>,
    /// Sentences on what the counts mean, and on the conflicts that the recommendation leaves.
    pub(super) notes: Vec<String>,
}

/// The pods that a report is about.
#[derive(Serialize)]
pub(super) struct Coverage {
    pub namespace: String,
    pub workload: Workload,
    pub pods: Vec<Replica>,
    pub unreachable: Vec<Unreachable>,
}

/// A pod whose conflicts are counted.
#[derive(Serialize)]
pub(super) struct Replica {
    pub name: String,
    pub role: Option<Role>,
}

/// The conflicts of one resource.
#[derive(Serialize)]
pub(super) struct ResourceSummary {
    pub group: String,
    pub resource: String,
    pub strategy: Strategy,
    /// Sentences on why restatus holds back rescues of this resource.
    pub held_back: Vec<String>,
    pub total_rescued: u64,
    pub total_returned: u64,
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
    /// The commonest first.
    pub patterns: Vec<Pattern>,
    /// At most one.
    pub suggestions: Vec<Suggestion>,
}

/// A field manager whose writes the controller met.
#[derive(Serialize)]
pub(super) struct Writer {
    pub manager: String,
    pub conflicts: u64,
    /// Those of the conflicts in which it was one of the controller's own loops.
    pub own: u64,
}

impl Report {
    /// The report of a proxy that was started by hand.
    pub fn of_proxy(page: &Page) -> Self {
        let mut report = Self::new(page, None);
        if report.requests == 0 {
            report.notes.push("The controller did not use the kubeconfig that restatus published. It may ignore KUBECONFIG, or have a --kubeconfig flag or a fixed API address.".into());
        }
        report
    }

    pub(super) fn new(page: &Page, destination: Option<&Destination>) -> Self {
        let unmatched_rules = unmatched(&page.policy.rules, &page.traffic);
        let advice = advise(page, &unmatched_rules);
        let mut resources: Vec<_> = (page.resources.iter())
            .map(|totals| ResourceSummary::new(page, &advice, totals))
            .collect();
        resources.sort_by_key(|it| Reverse(total([it.total_rescued, it.total_returned])));
        Self {
            subject: None,
            since: page.since,
            requests: page.traffic.requests,
            status_writes: page.traffic.status_writes(),
            rescued: page.rescued(),
            returned: page.returned(),
            resources,
            unmatched_rules,
            mistakes: Vec::new(),
            recommendation: Recommendation::new(page, &advice, destination),
            notes: what_is_left(page, &advice),
        }
    }
}

/// Says why the recommendation leaves some of the returned conflicts.
fn what_is_left(page: &Page, advice: &Policy) -> Vec<String> {
    let too_few = count(page, |it| it.is_rescuable() && !it.is_rescued_by(advice));
    let beyond = count(page, |it| it.is_open() && !it.is_rescuable());
    let unwaited = count(page, |it| !page.policy.cache_wait && it.is_preventable());
    let forbidden = count(page, |it| it.verdict.reason == "forbidden");
    [
        (too_few, format!("could be rescued by a stronger setting. None is recommended for {NEGLIGIBLE_PERCENT}% of all conflicts or less.")),
        (beyond, "cannot be shown to be safe to rescue. The controller retries them, as it would without restatus.".into()),
        (unwaited, "came from the controller's own writes. The cache wait prevents most of those, and it is turned off.".into()),
        (forbidden, "have the reason forbidden. Let the controller get and list what it writes.".into()),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(count, why)| format!("Of the returned conflicts, {count} {why}"))
    .collect()
}

impl ResourceSummary {
    fn new(page: &Page, advice: &Policy, totals: &Totals) -> Self {
        let [status, updates, patches] = totals.tallies().map(|(scope, tally)| Section {
            suggestions: Vec::from_iter(Suggestion::new(page, advice, totals, scope)),
            ..Section::new(tally, commonest(page, totals, scope))
        });
        Self {
            group: totals.group.clone(),
            resource: totals.resource.clone(),
            strategy: strategy_of(totals, &page.policy),
            held_back: held_back(page, totals),
            total_rescued: totals.total_rescued(),
            total_returned: totals.total_returned,
            status,
            updates,
            patches,
            other_conflicts: totals.other_conflicts.clone(),
        }
    }
}

fn held_back(page: &Page, totals: &Totals) -> Vec<String> {
    let Totals {
        group, resource, ..
    } = totals;
    let is_named = (page.policy.rules.iter()).any(|rule| rule.matches(group, resource));
    let strict = why_strict(group, resource)
        .filter(|_| !is_named)
        .map(|why| format!("This resource stays on strict unless a rule names it. {why}"));
    let met_a_lock = cases(page, totals).any(|it| it.verdict.reason == <&str>::from(Clash::Lock));
    let locks = locks().filter(|_| met_a_lock).map(|(annotation, why)| {
        format!("An update that sets the annotation {annotation} is never rescued. {why}")
    });
    strict.into_iter().chain(locks).collect()
}

fn commonest(page: &Page, totals: &Totals, scope: Scope) -> Vec<Pattern> {
    let is_here = |Pattern { shape, .. }: &&Pattern| {
        (&shape.group, &shape.resource, shape.scope) == (&totals.group, &totals.resource, scope)
    };
    let mut patterns: Vec<_> = page.patterns.iter().filter(is_here).collect();
    // The advice is about what was returned, so thousands of rescues must not crowd that out.
    patterns.sort_by_key(|it| Reverse((it.count.saturating_sub(it.rescued), it.count)));
    patterns.truncate(TOP_PATTERNS);
    patterns.sort_by_key(|it| Reverse(it.count));
    patterns.into_iter().cloned().collect()
}

impl Section {
    fn new(tally: &Tally, patterns: Vec<Pattern>) -> Self {
        let mut counts = tally.counts.clone();
        counts.sort_by_key(|count| Reverse(count.count));
        let mut top_writers: Vec<_> = (tally.writers.iter())
            .map(|(manager, &conflicts)| Writer {
                manager: manager.clone(),
                conflicts,
                own: tally.own_writers.get(manager).copied().unwrap_or(0),
            })
            .collect();
        top_writers.sort_by_key(|writer| Reverse(writer.conflicts));
        top_writers.truncate(TOP_WRITERS);
        Self {
            rescued: tally.sum(Verdict::is_rescued),
            returned: tally.sum(Verdict::is_returned),
            counts,
            top_writers,
            patterns,
            suggestions: Vec::new(),
        }
    }
}
