//! What the user has asked for: which requests to rescue, and with which strategy for each resource.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::engine::merge::Strategy;

const COUNTS: &str = "It keeps counters in its status.";
const LOCKS: &str = "It often serves as a lock.";

/// What restatus holds back, and why. `report` prints the reasons.
const HELD_BACK: [(Hold, &str); 10] = [
    (Hold::Strict("poddisruptionbudgets", "policy"), COUNTS),
    (Hold::Strict("resourcequotas", ""), COUNTS),
    (Hold::Strict("resourceclaims", "resource.k8s.io"), COUNTS),
    (
        Hold::Strict("certificatesigningrequests", "certificates.k8s.io"),
        COUNTS,
    ),
    (
        Hold::Strict("jobs", "batch"),
        "It keeps counters in its status, and Kueue's locked patches would suspend a Job that has just succeeded.",
    ),
    (
        Hold::Strict("jobs", "batch.volcano.sh"),
        "Volcano takes a hidden answer for an error, although the write has landed.",
    ),
    (Hold::Strict("configmaps", ""), LOCKS),
    (Hold::Strict("secrets", ""), LOCKS),
    (Hold::Strict("endpoints", ""), LOCKS),
    (
        Hold::Lock("crossplane.io/external-create-pending"),
        "It is a deliberate lock against creating the external resource twice.",
    ),
];

/// A way of holding rescues back.
#[derive(PartialEq)]
enum Hold<'a> {
    /// This resource of this group stays on `strict` unless a rule names it.
    Strict(&'a str, &'a str),
    /// An update that sets this annotation is never rescued.
    Lock(&'a str),
}

/// A class of requests that can be rescued.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Default,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// A PUT of a status.
    #[default]
    Status,
    /// A PUT of a whole object.
    Updates,
    /// A JSON merge patch that names a resourceVersion, of an object or its status.
    Patches,
}

/// The value of `--rescue`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scopes(pub BTreeSet<Scope>);

impl Default for Scopes {
    /// Only a user can say that an update's resourceVersion is not a deliberate lock.
    fn default() -> Self {
        Self([Scope::Status].into())
    }
}

impl FromStr for Scopes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str =
            "expected one or more of status, updates and patches, separated by commas";
        let scopes: BTreeSet<_> = words(text)
            .map(|word| {
                word.parse()
                    .map_err(|_| format!("cannot rescue {word:?}: {EXPECTED}"))
            })
            .collect::<Result<_, _>>()?;
        if scopes.is_empty() {
            Err(EXPECTED.into())
        } else {
            Ok(Self(scopes))
        }
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(Scope::to_string)
                .collect::<Vec<_>>()
                .join(","),
        )
    }
}

/// The values of a list, which are separated by commas or spaces.
pub fn words(value: &str) -> impl Iterator<Item = &str> {
    let words = value.split(|c: char| c == ',' || c.is_whitespace());
    words.filter(|word| !word.is_empty())
}

/// `RESOURCE[.GROUP]=STRATEGY`. Without a group it matches the resource in every group, as kubectl does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Rule {
    pub resource: String,
    pub group: Option<String>,
    pub strategy: Strategy,
}

impl Rule {
    /// Whether it names this resource.
    pub fn matches(&self, group: &str, resource: &str) -> bool {
        self.resource == resource && self.group.as_ref().is_none_or(|named| named == group)
    }
}

/// A resource as kubectl names it, such as `deployments.apps` or `pods`.
pub fn full_name(group: &str, resource: &str) -> String {
    match group {
        "" => resource.into(),
        group => format!("{resource}.{group}"),
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, strategy)) = text.split_once('=') else {
            return Err(format!("rule {text:?} is not RESOURCE[.GROUP]=STRATEGY"));
        };
        let name = name.trim();
        let is_label = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if !name.split('.').all(is_label) {
            return Err(format!(
                "{name:?} is not a resource: use its lower-case plural, such as deployments.apps"
            ));
        }
        let (resource, group) = name
            .split_once('.')
            .map_or((name, None), |(resource, group)| (resource, Some(group)));
        Ok(Self {
            resource: resource.into(),
            group: group.map(String::from),
            strategy: strategy.trim().parse()?,
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            Some(group) => write!(f, "{}.{group}={}", self.resource, self.strategy),
            None => write!(f, "{}={}", self.resource, self.strategy),
        }
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// When the cache wait holds an answer.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, Display, EnumString)]
pub enum Waiting {
    /// Once the resource has had a conflict that waiting would have prevented
    #[strum(serialize = "true")]
    #[value(name = "true")]
    Earned,
    /// From the first write
    #[strum(serialize = "always")]
    Always,
    /// Never
    #[strum(serialize = "false")]
    #[value(name = "false")]
    Never,
}

/// All settings that decide a conflict's outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    pub strategy: Strategy,
    pub rules: Vec<Rule>,
    #[serde(default)]
    pub rescue: Scopes,
    #[serde(default = "is_on_by_default")]
    pub cache_wait: bool,
    /// It stands apart, since older readers of the page take `cache_wait` for a boolean.
    #[serde(default)]
    pub cache_wait_always: bool,
}

fn is_on_by_default() -> bool {
    true
}

/// The policy of a running proxy, which its pod's annotations can change.
#[derive(Clone)]
pub struct InForce(Arc<RwLock<Arc<Policy>>>);

impl InForce {
    pub fn new(policy: Policy) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(policy))))
    }

    /// The policy as it is now. One conflict keeps one policy to its end.
    pub fn get(&self) -> Arc<Policy> {
        self.0.read().clone()
    }

    /// Replaces the policy for every later conflict.
    pub fn set(&self, policy: Policy) {
        *self.0.write() = Arc::new(policy);
    }
}

impl Policy {
    /// The cache wait's setting, as the flag and the annotation take it.
    pub fn waiting(&self) -> Waiting {
        match (self.cache_wait, self.cache_wait_always) {
            (false, _) => Waiting::Never,
            (true, false) => Waiting::Earned,
            (true, true) => Waiting::Always,
        }
    }

    /// The rules as `--rule` and the annotation take them.
    pub fn rules_text(&self) -> String {
        let rules: Vec<_> = self.rules.iter().map(Rule::to_string).collect();
        rules.join(",")
    }

    /// A rule with a group beats one without, and a later rule an earlier one.
    pub fn strategy_for(&self, group: &str, resource: &str) -> Strategy {
        let named = (self.rules.iter())
            .filter(|rule| rule.matches(group, resource))
            .max_by_key(|rule| rule.group.is_some());
        match named {
            Some(rule) => rule.strategy,
            None if why_strict(group, resource).is_some() => self.strategy.min(Strategy::Strict),
            None => self.strategy,
        }
    }
}

/// Why a resource stays on `strict` unless a rule names it, if it does.
pub fn why_strict(group: &str, resource: &str) -> Option<&'static str> {
    let row = HELD_BACK
        .iter()
        .find(|(hold, _)| *hold == Hold::Strict(resource, group));
    row.map(|(_, reason)| *reason)
}

/// The annotations by which an update takes a deliberate lock, each with its reason.
pub fn locks() -> impl Iterator<Item = (&'static str, &'static str)> {
    HELD_BACK.iter().filter_map(|(hold, reason)| match hold {
        Hold::Lock(annotation) => Some((*annotation, *reason)),
        Hold::Strict(..) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::{Strategy::*, *};

    fn rules(strategy: Strategy, rules: &[&str]) -> Policy {
        Policy {
            rescue: Scopes::default(),
            cache_wait: true,
            cache_wait_always: false,
            strategy,
            rules: rules.iter().map(|rule| rule.parse().unwrap()).collect(),
        }
    }

    #[test]
    fn kinds_that_count_stay_strict_until_a_rule_names_them() {
        assert_eq!(rules(Overwrite, &[]).strategy_for("batch", "jobs"), Strict);
        assert_eq!(rules(Observe, &[]).strategy_for("batch", "jobs"), Observe);
        assert_eq!(
            rules(Overwrite, &[]).strategy_for("example.com", "jobs"),
            Overwrite
        );
        assert_eq!(
            rules(Safe, &["jobs=merge"]).strategy_for("batch", "jobs"),
            Merge
        );
    }

    #[test]
    fn scopes_are_separated_by_commas_or_spaces_and_a_bad_one_is_named() {
        let parse = |text: &str| text.parse::<Scopes>().map(|scopes| scopes.to_string());
        assert_eq!(
            parse(" patches, status status,"),
            Ok("status,patches".into())
        );
        assert!(parse("status,update").unwrap_err().contains("\"update\""));
        assert!(parse(" ").is_err());
    }

    #[test]
    fn the_most_specific_rule_wins_and_then_the_last() {
        let rules = rules(Safe, &["a.x.io=strict", "a.x.io = merge", "a=overwrite"]);
        assert_eq!(rules.strategy_for("x.io", "a"), Merge);
        assert_eq!(rules.strategy_for("y.io", "a"), Overwrite);
        assert_eq!(rules.strategy_for("x.io", "b"), Safe);
    }

    #[test]
    fn a_bad_rule_says_what_is_wrong() {
        for (rule, complaint) in [
            ("pods", "RESOURCE[.GROUP]=STRATEGY"),
            ("Deployment=safe", "lower-case plural"),
            ("apps/deployments=safe", "not a resource"),
            ("=safe", "not a resource"),
            ("pods=sure", "unknown strategy \"sure\""),
        ] {
            assert!(
                rule.parse::<Rule>().unwrap_err().contains(complaint),
                "{rule}"
            );
        }
    }
}
