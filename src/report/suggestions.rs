//! The settings that would have rescued returned conflicts, each with its risk.

use serde::Serialize;

use crate::{
    merge::Strategy,
    policy::{Policy, Rule, Scope, Scopes, why_strict},
    telemetry::page::{Count, Outcome, Totals, Verdict},
};

/// One change of settings.
#[derive(Serialize)]
pub struct Suggestion {
    pub strategy: Strategy,
    /// How many of the returned conflicts it would have rescued.
    pub rescues: u64,
    /// Present if the strategy must change.
    pub rule: Option<Rule>,
    /// Present if `--rescue` must change.
    pub rescue: Option<Scopes>,
    /// One line for each annotation, with what the proxy has already, so that it can be pasted.
    pub annotation: String,
    pub risk: String,
}

/// Each setting that rescues more than the one before it, mildest first.
pub fn suggest(
    totals: &Totals,
    scope: Scope,
    counts: &[Count],
    policy: &Policy,
) -> Vec<Suggestion> {
    let current = policy.strategy_for(&totals.group, &totals.resource);
    let is_enabled = policy.rescue.0.contains(&scope);
    let (mut suggestions, mut most) = (Vec::new(), 0);
    for strategy in Strategy::RESCUING
        .into_iter()
        .filter(|&strategy| strategy >= current)
    {
        let rescues = sum(counts, |verdict| {
            // What was returned although the settings allowed it had another reason, such as missing rights.
            let would_help = |needs| needs <= strategy && (needs > current || !is_enabled);
            verdict.outcome == Outcome::Returned && verdict.needs.is_some_and(would_help)
        });
        if rescues > most {
            most = rescues;
            let rule = (strategy > current).then(|| Rule {
                resource: totals.resource.clone(),
                group: Some(totals.group.clone()).filter(|group| !group.is_empty()),
                strategy,
            });
            let rescue = (!is_enabled)
                .then(|| Scopes(policy.rescue.0.iter().copied().chain([scope]).collect()));
            suggestions.push(Suggestion {
                strategy,
                rescues,
                annotation: annotations(policy, rule.as_ref(), rescue.as_ref()),
                rule,
                rescue,
                risk: risk(totals, scope, strategy),
            });
        }
    }
    suggestions
}

/// How many conflicts ended in a wanted way.
pub fn sum(counts: &[Count], wanted: impl Fn(&Verdict) -> bool) -> u64 {
    let wanted = counts.iter().filter(|count| wanted(&count.verdict));
    wanted.fold(0, |sum, count| sum.saturating_add(count.count))
}

fn annotations(policy: &Policy, rule: Option<&Rule>, rescue: Option<&Scopes>) -> String {
    let rules = rule.map(|rule| {
        let kept = policy
            .rules
            .iter()
            .filter(|old| (&old.resource, &old.group) != (&rule.resource, &rule.group));
        let all: Vec<_> = kept.chain([rule]).map(Rule::to_string).collect();
        format!("restatus.dev/rules: {:?}", all.join(","))
    });
    let rescue = rescue.map(|scopes| format!("restatus.dev/rescue: \"{scopes}\""));
    rescue
        .into_iter()
        .chain(rules)
        .collect::<Vec<_>>()
        .join("\n")
}

fn risk(totals: &Totals, scope: Scope, strategy: Strategy) -> String {
    let risk = match (strategy, scope) {
        (Strategy::Observe | Strategy::Strict, Scope::Updates) => {
            "the update lands although the object was changed and changed back meanwhile"
        }
        (Strategy::Observe | Strategy::Strict, _) => {
            "the write lands although a label, annotation or finalizer changed meanwhile"
        }
        (Strategy::Safe, Scope::Status) => {
            "the write lands although the spec or another condition changed; wrong if either is used as a lock"
        }
        (Strategy::Safe, _) => {
            "the write lands although another part of the object changed; wrong if the controller means its resourceVersion as a lock on all of it"
        }
        (Strategy::Disjoint, _) => {
            "fields from different writers end up side by side; wrong if those fields must agree"
        }
        (Strategy::Merge, _) => {
            "two equal claims or increments become one; right only if the writers own separate fields"
        }
        (Strategy::Overwrite, _) => {
            "whatever others wrote to the status is lost; right only for a sole writer that recomputes all of it"
        }
    };
    match why_strict(&totals.group, &totals.resource).filter(|_| strategy > Strategy::Strict) {
        Some(why) => format!("{risk} ({why}, so stay on strict)"),
        None => risk.into(),
    }
}
