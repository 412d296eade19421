//! Puts advice into the form in which it is applied, with its effect and its risk.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;

use super::{
    advice::rule,
    evidence::{cases, count, strategy_of, sum},
};
use crate::engine::merge::Strategy;
use crate::fleet::cluster::Workload;
use crate::injector::inject::STRATEGY_ANNOTATION;
use crate::shared::{
    page::{Page, Totals},
    policy::{Policy, Rule, Scope, Scopes, full_name},
};

/// The one change of settings that a report recommends.
#[derive(Serialize)]
pub(super) struct Recommendation {
    /// The annotations to set. They include the rules and scopes that are in force and stay.
    pub annotations: BTreeMap<&'static str, String>,
    /// The same, for a proxy that takes flags.
    pub flags: String,
    /// Sets the annotations, if the proxy is a sidecar that follows them.
    pub command: Option<String>,
    /// A strategy in force that can lose writes, which it replaces.
    pub ends: Option<Strategy>,
    /// How many of the returned conflicts it would have rescued.
    pub rescues: u64,
    /// How many more came from a stale cache. It turns on the cache wait, which prevents most of those.
    pub prevents: u64,
    /// How many of the rescued conflicts it would have returned, because it is milder.
    pub returns: u64,
    pub risks: Vec<String>,
}

/// A recommendation's part in one scope of one resource.
#[derive(Serialize)]
pub(super) struct Suggestion {
    strategy: Strategy,
    rescues: u64,
    /// Present if the strategy must change.
    rule: Option<Rule>,
    /// Present if `--rescue` must change.
    rescue: Option<Scopes>,
    /// One line for each annotation of the whole recommendation.
    annotation: String,
    risk: &'static str,
}

/// Where annotations are set.
pub(super) struct Destination<'a> {
    /// The flags that lead kubectl to the cluster.
    pub kubectl_flags: &'a [String],
    pub namespace: &'a str,
    pub workload: &'a Workload,
    pub pods: Vec<&'a str>,
}

impl Recommendation {
    /// None if the advice is the settings in force.
    pub fn new(page: &Page, advice: &Policy, destination: Option<&Destination>) -> Option<Self> {
        let annotations = annotations(&page.policy, advice);
        let flag = |(key, value): (&&str, &String)| match *key {
            STRATEGY_ANNOTATION => format!("--strategy {value}"),
            RULES => format!("--rule {value}"),
            _ => format!("--rescue {value}"),
        };
        let strategies = page.policy.rules.iter().map(|rule| rule.strategy);
        (!annotations.is_empty()).then(|| Self {
            flags: annotations.iter().map(flag).collect::<Vec<_>>().join(" "),
            command: destination.and_then(|it| it.command(&annotations)),
            annotations,
            ends: (strategies.chain([page.policy.strategy]).max()).filter(|it| !it.is_lossless()),
            rescues: count(page, |it| it.is_rescued_by(advice)),
            prevents: count(page, |it| {
                it.is_prevented_by(strategy_of(it.totals, advice))
            }),
            returns: count(page, |it| it.is_returned_by(advice)),
            risks: risks(page, advice),
        })
    }

    /// The annotations as lines of YAML.
    pub fn yaml(&self) -> Vec<String> {
        yaml(&self.annotations)
    }
}

impl Suggestion {
    /// None if the recommendation rescues nothing here.
    pub fn new(page: &Page, advice: &Policy, totals: &Totals, scope: Scope) -> Option<Self> {
        let rescues =
            sum(cases(page, totals).filter(|it| it.scope == scope && it.is_rescued_by(advice)));
        let (now, strategy) = (
            strategy_of(totals, &page.policy),
            strategy_of(totals, advice),
        );
        (rescues > 0).then(|| Self {
            strategy,
            rescues,
            rule: rule(&totals.group, &totals.resource, strategy).filter(|_| strategy != now),
            rescue: (!page.policy.rescue.0.contains(&scope)).then(|| advice.rescue.clone()),
            annotation: yaml(&annotations(&page.policy, advice)).join("\n"),
            risk: risk(strategy),
        })
    }
}

impl Destination<'_> {
    fn command(&self, annotations: &BTreeMap<&str, String>) -> Option<String> {
        let mut words = vec!["kubectl".to_owned()];
        words.extend(self.kubectl_flags.iter().cloned());
        words.extend(["-n", self.namespace].map(String::from));
        if self.workload.rolls_out() {
            let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
            words.extend([
                "patch".into(),
                self.workload.to_string(),
                "-p".into(),
                patch.to_string(),
            ]);
        } else {
            let command = ["annotate", "--overwrite", "pod"].iter().chain(&self.pods);
            words.extend(command.map(|word| word.to_string()));
            words.extend(
                annotations
                    .iter()
                    .map(|(key, value)| format!("{key}={value}")),
            );
        }
        // An owner reference can hold any name, and the reader pastes this into a shell.
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }
}

const RULES: &str = "restatus.dev/rules";

/// The annotations whose values differ.
fn annotations(now: &Policy, advice: &Policy) -> BTreeMap<&'static str, String> {
    let all = |policy: &Policy| {
        [
            (STRATEGY_ANNOTATION, policy.strategy.to_string()),
            (RULES, policy.rules_text()),
            ("restatus.dev/rescue", policy.rescue.to_string()),
        ]
    };
    let now = all(now);
    all(advice)
        .into_iter()
        .filter(|it| !now.contains(it))
        .collect()
}

fn yaml(annotations: &BTreeMap<&str, String>) -> Vec<String> {
    (annotations
        .iter()
        .map(|(key, value)| format!("{key}: {value:?}")))
    .collect()
}

/// One sentence for each strategy that some resource moves up to, and one for each new scope.
fn risks(page: &Page, advice: &Policy) -> Vec<String> {
    let mut raised: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for totals in &page.resources {
        let then = strategy_of(totals, advice);
        if then > strategy_of(totals, &page.policy) {
            (raised.entry(then).or_default()).push(full_name(&totals.group, &totals.resource));
        }
    }
    let of_strategy = |(then, names): (Strategy, Vec<String>)| {
        format!("With {} on {then}, {}.", names.join(" and "), risk(then))
    };
    let of_scope = |scope: &Scope| {
        let request = match scope {
            Scope::Status => "A status write",
            Scope::Updates => "A whole-object update",
            Scope::Patches => "A locked patch",
        };
        format!(
            "{request} can land although another part of the object has changed. That is wrong if the controller means its resourceVersion as a lock on the whole object."
        )
    };
    let new_scopes = advice.rescue.0.difference(&page.policy.rescue.0);
    (raised
        .into_iter()
        .map(of_strategy)
        .chain(new_scopes.map(of_scope)))
    .collect()
}

fn risk(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Observe | Strategy::Strict => {
            "a write can land although a label, annotation or finalizer has changed, such as one that pauses the controller"
        }
        Strategy::Safe => {
            "a write can land although the spec or another condition has changed, which is wrong if either serves as a lock"
        }
        Strategy::Disjoint => {
            "fields from different writers can end up side by side, which is wrong if they must agree"
        }
        Strategy::Merge | Strategy::Overwrite => "another writer's change can be lost",
    }
}
