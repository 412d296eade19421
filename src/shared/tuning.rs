//! The annotations that a running sidecar follows. Injection and the sidecar read them alike.

use strsim::damerau_levenshtein;
use tracing::Level;

use crate::engine::merge::Strategy;
use crate::shared::policy::{Policy, Rule, Scopes, Waiting, words};

/// What each of our annotations starts with.
pub const PREFIX: &str = "restatus.dev/";
/// A mistake in one of these could rescue a write that the user wanted left alone.
pub const DECISIVE: [&str; 3] = ["strategy", "rules", "rescue"];
/// The annotations whose value may be any word, `observe` included.
const FREE_TEXT: [&str; 5] = ["containers", "name", "image", "skipped", "original"];

/// What one place says, such as a pod or its namespace. `None` leaves a setting to the place below.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub strategy: Option<Strategy>,
    pub rules: Option<Vec<Rule>>,
    pub rescue: Option<Scopes>,
    pub cache_wait: Option<Waiting>,
    pub log_level: Option<Level>,
}

impl Tuning {
    /// What a sidecar does if nobody says otherwise.
    pub fn usual() -> Self {
        Self {
            strategy: Some(Strategy::Safe),
            rules: Some(Vec::new()),
            rescue: Some(Scopes::default()),
            cache_wait: Some(Waiting::Earned),
            log_level: Some(Level::INFO),
        }
    }

    /// Sets the annotation with this name, after the prefix. `None` if it is not one of these.
    pub fn set(&mut self, name: &str, value: &str) -> Option<Result<(), String>> {
        let value = value.trim();
        Some(match name {
            "strategy" => value.parse().map(|it| self.strategy = Some(it)),
            "rules" => (words(value).map(str::parse).collect::<Result<_, _>>())
                .map(|it| self.rules = Some(it)),
            "rescue" => value.parse().map(|it| self.rescue = Some(it)),
            "cache-wait" => (value.parse().map(|it| self.cache_wait = Some(it)))
                .or(Err(r#"expected "true", "false" or "always""#.into())),
            "log-level" => (value.parse().map(|it| self.log_level = Some(it)))
                .or(Err("expected error, warn, info, debug or trace".into())),
            _ => return None,
        })
    }

    /// Each setting that it has, as [`Self::set`] reads it. No value has a comma.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let rules = |rules: &Vec<Rule>| {
            let rules: Vec<_> = rules.iter().map(Rule::to_string).collect();
            rules.join(" ")
        };
        let rescue = |scopes: &Scopes| scopes.to_string().replace(',', " ");
        [
            ("strategy", self.strategy.map(|it| it.to_string())),
            ("rules", self.rules.as_ref().map(rules)),
            ("rescue", self.rescue.as_ref().map(rescue)),
            ("cache-wait", self.cache_wait.map(|it| it.to_string())),
            (
                "log-level",
                self.log_level.map(|it| it.as_str().to_lowercase()),
            ),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }

    /// These settings, and the other's where these say nothing.
    pub fn or(self, other: Self) -> Self {
        Self {
            strategy: self.strategy.or(other.strategy),
            rules: self.rules.or(other.rules),
            rescue: self.rescue.or(other.rescue),
            cache_wait: self.cache_wait.or(other.cache_wait),
            log_level: self.log_level.or(other.log_level),
        }
    }

    /// As [`Self::or`], but a place that asks for `observe` inherits no rule that would rescue.
    pub fn over(mut self, below: Self) -> Self {
        if self.strategy == Some(Strategy::Observe) {
            self.rules.get_or_insert_default();
        }
        self.or(below)
    }

    /// The same settings, with nothing rescued.
    pub fn observing(self) -> Self {
        Self {
            strategy: Some(Strategy::Observe),
            rules: Some(Vec::new()),
            ..self
        }
    }

    /// What the proxy does under these settings.
    pub fn policy(&self) -> Policy {
        Policy {
            strategy: self.strategy.unwrap_or(Strategy::Safe),
            rules: self.rules.clone().unwrap_or_default(),
            rescue: self.rescue.clone().unwrap_or_default(),
            cache_wait: self.cache_wait != Some(Waiting::Never),
            cache_wait_always: self.cache_wait == Some(Waiting::Always),
        }
    }
}

/// Which of [`DECISIVE`] a key was probably meant to be. An exact key gives its own name.
pub fn resembles(key: &str, value: &str) -> Option<&'static str> {
    const LONGEST_KEY: usize = 317;
    if key.len() > LONGEST_KEY
        || (key.strip_prefix(PREFIX)).is_some_and(|it| FREE_TEXT.contains(&it))
    {
        return None;
    }
    let key = key.to_lowercase();
    let (domain, name) = (key.rsplit_once('/')).or_else(|| key.rsplit_once(['.', '-', '_']))?;
    let mut parts = domain.split(['.', '-', '_']);
    if !parts.any(|part| part.starts_with("restatus") || damerau_levenshtein(part, "restatus") <= 1)
    {
        return None;
    }
    let is_near =
        |right: &&str| name.contains(&right[..4]) || damerau_levenshtein(name, right) <= 2;
    let asks_to_observe = value.trim().eq_ignore_ascii_case("observe");
    (DECISIVE.into_iter().find(is_near)).or(asks_to_observe.then_some("strategy"))
}

/// As [`resembles`], but not for a key that is spelled right.
pub fn near_miss(key: &str, value: &str) -> Option<&'static str> {
    resembles(key, value).filter(|right| key.strip_prefix(PREFIX) != Some(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_in_any_part_of_a_key_is_a_near_miss() {
        for (right, keys) in [
            (
                "strategy",
                "restatus.dev/stratgey restatus.dev/Strategy restatus.io/strategy restatus/strategy",
            ),
            (
                "strategy",
                "restaus.dev/strategy restatus.dev.strategy config.restatus.dev/default-strategy",
            ),
            (
                "rules",
                "restatus.dev/rule restatus.dev/ruels restatus-rules",
            ),
            ("rescue", "restatus.dev/rescues restatus.dev/resuce"),
        ] {
            for key in keys.split(' ') {
                assert_eq!(near_miss(key, "x"), Some(right), "{key}");
            }
        }
        assert_eq!(near_miss("restatus.dev/mode", "Observe"), Some("strategy"));
    }

    #[test]
    fn our_other_keys_and_those_of_strangers_are_not() {
        let ours = "strategy rules rescue redirect port cache-wait cpu-request inject injected";
        for name in ours.split(' ') {
            assert_eq!(near_miss(&format!("{PREFIX}{name}"), "x"), None, "{name}");
        }
        for key in [
            "restatus.dev/name",
            "status.example/strategy",
            "argoproj.io/strategy",
            "strategy",
        ] {
            assert_eq!(near_miss(key, "observe"), None, "{key}");
        }
    }
}
