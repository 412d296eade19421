//! Chooses the mildest settings that the conflicts so far support.

use std::collections::BTreeMap;

use super::evidence::{Bucket, cases, count, strategy_of, strongest, sum};
use crate::engine::merge::Strategy;
use crate::shared::{
    labels::ResourceLabels,
    page::{Page, Totals},
    policy::{Policy, Rule, Scope, Scopes, full_name},
    unmatched::Unmatched,
};

/// This share of all conflicts is not worth a stronger setting.
pub(super) const NEGLIGIBLE_PERCENT: u64 = 2;

/// The recommended settings, which may be the ones in force.
pub(super) fn advise(page: &Page, unmatched: &[Unmatched]) -> Policy {
    let negligible = count(page, |_| true).saturating_mul(NEGLIGIBLE_PERCENT) / 100;
    let mut scopes = Scopes([Scope::Status, Scope::Updates, Scope::Patches].into());
    // A scope applies to every resource, so each new one has to pay by itself.
    loop {
        let policy = with_scopes(page, unmatched, &scopes, negligible);
        scopes.0.retain(|&scope| {
            page.policy.rescue.0.contains(&scope)
                || count(page, |it| it.scope == scope && it.is_rescued_by(&policy)) > negligible
        });
        if scopes == policy.rescue {
            return policy;
        }
    }
}

/// The rule for one resource, if a rule can name it. Parsing keeps a page's text out of a command.
pub(super) fn rule(group: &str, resource: &str, strategy: Strategy) -> Option<Rule> {
    let text = format!("{}={strategy}", full_name(group, resource));
    (text.parse().ok()).filter(|_| !ResourceLabels::is_other(group, resource))
}

fn with_scopes(page: &Page, unmatched: &[Unmatched], scopes: &Scopes, negligible: u64) -> Policy {
    let mut policy = Policy {
        rescue: scopes.clone(),
        ..lossless(page)
    };
    let written = page.traffic.written.iter();
    // In this order the core group comes first. Its rules have no group, so they match others too,
    // which then get a rule of their own.
    let mut wanted: BTreeMap<_, _> = written
        .map(|it| {
            (
                (&it.group, &it.resource),
                policy.strategy_for(&it.group, &it.resource),
            )
        })
        .collect();
    let conflicted = (page.resources.iter()).filter(|totals| cases(page, totals).next().is_some());
    let mut ladders: Vec<_> = conflicted
        .map(|totals| Ladder::new(page, totals, &policy))
        .collect();
    descend(&mut ladders, negligible);
    wanted.extend(
        ladders
            .iter()
            .map(|it| ((&it.totals.group, &it.totals.resource), it.strategy())),
    );

    for ((group, resource), strategy) in wanted {
        let name = full_name(group, resource);
        let slips = unmatched
            .iter()
            .filter(|it| it.meant.as_ref() == Some(&name));
        let slips: Vec<_> = slips.map(|it| &it.rule).collect();
        // A misspelt rule that asks for less than is in force was meant to protect the resource.
        let asked = slips.iter().map(|it| it.strategy).min();
        let strategy =
            (asked.filter(|&it| it < policy.strategy_for(group, resource))).unwrap_or(strategy);
        let Some(new) = rule(group, resource, strategy)
            .filter(|_| strategy != policy.strategy_for(group, resource))
        else {
            continue;
        };
        // Such a rule stays, in case it is right and protects a resource that is still to be written.
        let default = policy.strategy;
        policy.rules.retain(|old| {
            (&old.resource, &old.group) != (&new.resource, &new.group)
                && !(slips.contains(&old) && old.strategy > default)
        });
        policy.rules.push(new);
    }
    policy
}

/// The settings in force, with `safe` for each strategy that can lose writes.
fn lossless(page: &Page) -> Policy {
    let mut policy = page.policy.clone();
    // A controller that has written nothing, such as a standby, gives no evidence for any change.
    if !page.traffic.written.is_empty() {
        let strategies = policy.rules.iter_mut().map(|rule| &mut rule.strategy);
        for strategy in strategies
            .chain([&mut policy.strategy])
            .filter(|it| !it.is_lossless())
        {
            *strategy = Strategy::Safe;
        }
    }
    policy
}

/// The strategies that are open to one resource, mildest first, each with the conflicts that it removes.
/// The last one that is left is the choice.
struct Ladder<'a> {
    totals: &'a Totals,
    steps: Vec<(Strategy, u64)>,
}

impl<'a> Ladder<'a> {
    fn new(page: &Page, totals: &'a Totals, start: &Policy) -> Self {
        let strongest = strongest(totals, &page.policy);
        let is_lossy = !strategy_of(totals, &page.policy).is_lossless();
        let removes = |it: &Bucket, strategy| {
            let is_at_stake = it.is_open() && start.rescue.0.contains(&it.scope)
                || is_lossy && it.verdict.is_rescued();
            it.is_prevented_by(strategy) || is_at_stake && it.needs_at_most(strategy)
        };
        let steps = ([Strategy::Observe].into_iter().chain(Strategy::RESCUING))
            .filter(|it| (strategy_of(totals, start).min(strongest)..=strongest).contains(it))
            .map(|strategy| {
                (
                    strategy,
                    sum(cases(page, totals).filter(|it| removes(it, strategy))),
                )
            });
        Self {
            totals,
            steps: steps.collect(),
        }
    }

    fn strategy(&self) -> Strategy {
        self.steps.last().map_or(Strategy::Observe, |step| step.0)
    }

    /// The conflicts that one step down would bring back, if there is a step.
    fn cost(&self) -> Option<u64> {
        Some(self.steps.last()?.1 - self.steps.iter().nth_back(1)?.1)
    }
}

/// Gives up the steps that gain least, for as long as they bring back a negligible number in all.
fn descend(ladders: &mut [Ladder], mut allowed: u64) {
    while let Some((cost, ladder)) = (ladders.iter_mut().filter_map(|it| Some((it.cost()?, it))))
        .min_by_key(|(cost, _)| *cost)
        .filter(|(cost, _)| *cost <= allowed)
    {
        allowed -= cost;
        ladder.steps.pop();
    }
}
