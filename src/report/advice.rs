//! Chooses the mildest settings that the conflicts so far support.
//!
//! It never chooses `merge` or `overwrite`. Whether those lose a write depends on the controller's
//! source, which neither we nor our users can judge.

use std::collections::BTreeSet;

use crate::{
    merge::{Cause, Strategy},
    policy::{Policy, Rule, Scope, Scopes, full_name, why_strict},
    telemetry::{
        labels::ResourceLabels,
        page::{Page, Totals, Verdict, total},
        unmatched::Unmatched,
    },
};

/// A step that removes no more than this share of all conflicts is not worth its risk.
pub(super) const WORTHWHILE_PERCENT: u64 = 2;

/// The settings in force, and the ones that are recommended. They may be the same.
pub(super) struct Advice<'a> {
    page: &'a Page,
    pub policy: Policy,
}

impl<'a> Advice<'a> {
    pub fn new(page: &'a Page, unmatched: &[Unmatched]) -> Self {
        let mut advice = Self {
            page,
            policy: page.policy.clone(),
        };
        let negligible = advice
            .count(|_, _, _| true)
            .saturating_mul(WORTHWHILE_PERCENT)
            / 100;
        let new_scopes: BTreeSet<_> = [Scope::Status, Scope::Updates, Scope::Patches]
            .into_iter()
            .filter(|scope| !page.policy.rescue.0.contains(scope))
            .filter(|&wanted| {
                advice.count(|totals, scope, verdict| {
                    scope == wanted && advice.could_rescue(totals, scope, verdict)
                }) > negligible
            })
            .collect();
        advice.policy.rescue.0.extend(&new_scopes);
        for totals in &page.resources {
            let strategy = advice.mildest(totals, negligible);
            advice.set(totals, strategy, unmatched);
        }
        // The strategies that a scope needed may each have been too little gain.
        for unused in new_scopes {
            if advice.count(|totals, scope, verdict| {
                scope == unused && advice.rescues(totals, scope, verdict)
            }) == 0
            {
                advice.policy.rescue.0.remove(&unused);
            }
        }
        advice
    }

    /// How many conflicts of all resources and scopes are wanted.
    pub fn count(&self, wanted: impl Fn(&Totals, Scope, &Verdict) -> bool) -> u64 {
        let of = |totals| count(totals, |scope, verdict| wanted(totals, scope, verdict));
        total(self.page.resources.iter().map(of))
    }

    /// A resource's strategy in force, and its recommended one.
    pub fn strategies(&self, totals: &Totals) -> (Strategy, Strategy) {
        let of = |policy: &Policy| policy.strategy_for(&totals.group, &totals.resource);
        (of(&self.page.policy), of(&self.policy))
    }

    /// The recommended scopes, if they are not the ones in force.
    pub fn new_scopes(&self) -> Option<Scopes> {
        Some(self.policy.rescue.clone()).filter(|it| *it != self.page.policy.rescue)
    }

    /// Whether the recommended settings would have rescued a conflict that the present ones return.
    pub fn rescues(&self, totals: &Totals, scope: Scope, verdict: &Verdict) -> bool {
        self.is_open(totals, scope, verdict) && covers(&self.policy, totals, scope, verdict)
    }

    /// Whether they turn on a cache wait that would probably have prevented it.
    pub fn prevents(&self, totals: &Totals, verdict: &Verdict) -> bool {
        let (now, then) = self.strategies(totals);
        self.policy.cache_wait
            && now == Strategy::Observe
            && then != now
            && self.is_preventable(verdict)
    }

    /// Whether they would have returned a conflict that a lossy strategy rescued.
    pub fn returns(&self, totals: &Totals, verdict: &Verdict) -> bool {
        let (now, then) = self.strategies(totals);
        then < now && verdict.is_rescued() && !needs_at_most(verdict, then)
    }

    /// Whether any settings that we would ever recommend rescue a conflict that is still returned.
    pub fn could_rescue(&self, totals: &Totals, scope: Scope, verdict: &Verdict) -> bool {
        self.is_open(totals, scope, verdict) && needs_at_most(verdict, self.range(totals).1)
    }

    /// Whether it came from a stale cache while there was no cache wait.
    pub fn is_preventable(&self, verdict: &Verdict) -> bool {
        let had_no_wait = verdict.reason == "observe" || !self.page.policy.cache_wait;
        verdict.is_returned() && verdict.cause == Cause::OwnWrite && had_no_wait
    }

    /// Whether it was returned, would be returned again, and waits only for a strategy or a scope.
    /// The settings may have changed since, by an annotation.
    pub fn is_open(&self, totals: &Totals, scope: Scope, verdict: &Verdict) -> bool {
        verdict.is_returned()
            && !self.is_preventable(verdict)
            && verdict.reason != "forbidden"
            && !covers(&self.page.policy, totals, scope, verdict)
    }

    /// The mildest and the strongest strategy that may be recommended for a resource.
    fn range(&self, totals: &Totals) -> (Strategy, Strategy) {
        let strongest = match why_strict(&totals.group, &totals.resource) {
            Some(_) => Strategy::Strict,
            None => Strategy::Disjoint,
        };
        match self.strategies(totals).0 {
            now if now.is_lossless() => (now, strongest.max(now)),
            _ => (strongest.min(Strategy::Safe), strongest),
        }
    }

    fn mildest(&self, totals: &Totals, negligible: u64) -> Strategy {
        let (mildest, strongest) = self.range(totals);
        let is_lossy = !self.strategies(totals).0.is_lossless();
        let removed_by = |strategy| {
            count(totals, |scope, verdict| {
                if self.is_preventable(verdict) {
                    return self.policy.cache_wait && strategy != Strategy::Observe;
                }
                let is_in_reach =
                    self.is_open(totals, scope, verdict) && self.policy.rescue.0.contains(&scope);
                (is_in_reach || is_lossy && verdict.is_rescued())
                    && needs_at_most(verdict, strategy)
            })
        };
        let enough = removed_by(strongest).saturating_sub(negligible);
        let mut candidates = [Strategy::Observe].into_iter().chain(Strategy::RESCUING);
        (candidates.find(|&it| it >= mildest && removed_by(it) >= enough)).unwrap_or(strongest)
    }

    fn set(&mut self, totals: &Totals, strategy: Strategy, unmatched: &[Unmatched]) {
        if strategy == self.strategies(totals).0 {
            return;
        }
        let Some(rule) = rule(totals, strategy) else {
            return;
        };
        let name = full_name(&totals.group, &totals.resource);
        let is_slip = |old: &Rule| {
            unmatched
                .iter()
                .any(|it| it.rule == *old && it.meant.as_ref() == Some(&name))
        };
        let rules = &mut self.policy.rules;
        rules.retain(|old| {
            (&old.resource, &old.group) != (&rule.resource, &rule.group) && !is_slip(old)
        });
        rules.push(rule);
    }
}

/// The rule for one resource, if a rule can name it. Parsing keeps a page's text out of a command.
pub(super) fn rule(totals: &Totals, strategy: Strategy) -> Option<Rule> {
    let text = format!("{}={strategy}", full_name(&totals.group, &totals.resource));
    (text.parse().ok()).filter(|_| !ResourceLabels::is_other(&totals.group, &totals.resource))
}

/// How many of a resource's conflicts are wanted.
pub(super) fn count(totals: &Totals, wanted: impl Fn(Scope, &Verdict) -> bool) -> u64 {
    total((totals.tallies()).map(|(scope, tally)| tally.sum(|verdict| wanted(scope, verdict))))
}

fn covers(policy: &Policy, totals: &Totals, scope: Scope, verdict: &Verdict) -> bool {
    policy.rescue.0.contains(&scope)
        && needs_at_most(
            verdict,
            policy.strategy_for(&totals.group, &totals.resource),
        )
}

fn needs_at_most(verdict: &Verdict, strategy: Strategy) -> bool {
    verdict.needs.is_some_and(|needs| needs <= strategy)
}
