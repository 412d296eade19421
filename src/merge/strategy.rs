//! Strategies, and which one a resource gets.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// Kinds that count with their status, as (group, resource).
const COUNTING_KINDS: [(&str, &str); 5] = [
    ("policy", "poddisruptionbudgets"),
    ("", "resourcequotas"),
    ("batch", "jobs"),
    ("resource.k8s.io", "resourceclaims"),
    ("certificates.k8s.io", "certificatesigningrequests"),
];

/// From the mildest to the strongest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_strategy)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Observe,
    Strict,
    Safe,
    Merge,
    Overwrite,
}

fn unknown_strategy(text: &str) -> String {
    format!("unknown strategy {text:?}: expected observe, strict, safe, merge or overwrite")
}

/// `RESOURCE[.GROUP]=STRATEGY`. Without a group it matches the resource in every group, as kubectl does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Rule {
    pub resource: String,
    pub group: Option<String>,
    pub strategy: Strategy,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub strategy: Strategy,
    pub rules: Vec<Rule>,
}

impl Rules {
    /// A rule with a group beats one without, and a later rule an earlier one.
    pub fn strategy_for(&self, group: &str, resource: &str) -> Strategy {
        let named = (self.rules.iter())
            .filter(|rule| {
                rule.resource == resource && rule.group.as_ref().is_none_or(|named| named == group)
            })
            .max_by_key(|rule| rule.group.is_some());
        match named {
            Some(rule) => rule.strategy,
            None if counts_with_status(group, resource) => self.strategy.min(Strategy::Strict),
            None => self.strategy,
        }
    }
}

pub fn counts_with_status(group: &str, resource: &str) -> bool {
    COUNTING_KINDS.contains(&(group, resource))
}

#[cfg(test)]
mod tests {
    use super::{Strategy::*, *};

    fn rules(strategy: Strategy, rules: &[&str]) -> Rules {
        Rules {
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
