//! Sorts recorded conflicts by what other settings would have made of them.

use crate::engine::merge::{Cause, Strategy};
use crate::shared::{
    page::{Page, Totals, Verdict, total},
    policy::{Policy, Scope, why_strict},
};

/// The conflicts of one resource and scope that ended in one way.
#[derive(Clone, Copy)]
pub(super) struct Bucket<'a> {
    page: &'a Page,
    pub totals: &'a Totals,
    pub scope: Scope,
    pub verdict: &'a Verdict,
    count: u64,
}

/// The cases of one of a page's resources.
pub(super) fn cases<'a>(page: &'a Page, totals: &'a Totals) -> impl Iterator<Item = Bucket<'a>> {
    totals
        .tallies()
        .into_iter()
        .flat_map(move |(scope, tally)| {
            tally.counts.iter().map(move |it| Bucket {
                page,
                totals,
                scope,
                verdict: &it.verdict,
                count: it.count,
            })
        })
}

/// How many conflicts these cases stand for.
pub(super) fn sum<'a>(cases: impl Iterator<Item = Bucket<'a>>) -> u64 {
    total(cases.map(|it| it.count))
}

/// How many of a page's conflicts are wanted.
pub(super) fn count(page: &Page, wanted: impl Fn(&Bucket) -> bool) -> u64 {
    sum((page.resources.iter().flat_map(|totals| cases(page, totals))).filter(wanted))
}

/// A resource's strategy under some settings.
pub(super) fn strategy_of(totals: &Totals, policy: &Policy) -> Strategy {
    policy.strategy_for(&totals.group, &totals.resource)
}

/// The strongest strategy that may be recommended for a resource, given the settings in force.
///
/// It is never `merge` or `overwrite`. Whether those lose a write depends on the controller's source,
/// which neither we nor our users can judge.
pub(super) fn strongest(totals: &Totals, policy: &Policy) -> Strategy {
    match why_strict(&totals.group, &totals.resource) {
        None => Strategy::Disjoint,
        Some(_) => Some(strategy_of(totals, policy))
            .filter(|it| it.is_lossless())
            .unwrap_or(Strategy::Strict)
            .max(Strategy::Strict),
    }
}

impl Bucket<'_> {
    /// Whether it came from a stale cache while there was no cache wait.
    pub fn is_preventable(&self) -> bool {
        let had_no_wait = self.verdict.reason == "observe" || !self.page.policy.cache_wait;
        self.verdict.is_returned() && self.verdict.cause == Cause::OwnWrite && had_no_wait
    }

    /// Whether it was returned, would be returned again, and waits only for a strategy or a scope.
    /// The settings may have changed since, by an annotation.
    pub fn is_open(&self) -> bool {
        self.verdict.is_returned()
            && !self.is_preventable()
            && self.verdict.reason != "forbidden"
            && !self.is_covered_by(&self.page.policy)
    }

    /// Whether it is open, and some settings that we would recommend rescue it.
    pub fn is_rescuable(&self) -> bool {
        self.is_open() && self.needs_at_most(strongest(self.totals, &self.page.policy))
    }

    /// Whether it is open, and these settings would have rescued it.
    pub fn is_rescued_by(&self, policy: &Policy) -> bool {
        self.is_open() && self.is_covered_by(policy)
    }

    /// Whether leaving `observe` for this strategy would probably have prevented it.
    pub fn is_prevented_by(&self, strategy: Strategy) -> bool {
        let now = strategy_of(self.totals, &self.page.policy);
        self.is_preventable()
            && self.page.policy.cache_wait
            && now == Strategy::Observe
            && strategy != now
    }

    /// Whether it was rescued, and these milder settings would have returned it.
    pub fn is_returned_by(&self, policy: &Policy) -> bool {
        let then = strategy_of(self.totals, policy);
        self.verdict.is_rescued()
            && then < strategy_of(self.totals, &self.page.policy)
            && !self.needs_at_most(then)
    }

    /// Whether this strategy is strong enough to rescue it.
    pub fn needs_at_most(&self, strategy: Strategy) -> bool {
        self.verdict.needs.is_some_and(|needs| needs <= strategy)
    }

    fn is_covered_by(&self, policy: &Policy) -> bool {
        policy.rescue.0.contains(&self.scope)
            && self.needs_at_most(strategy_of(self.totals, policy))
    }
}
