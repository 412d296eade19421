//! Finds the rules that have matched no write.

use std::fmt;

use serde::Serialize;
use strsim::damerau_levenshtein;

use crate::shared::{
    labels::ResourceLabels,
    page::{Traffic, Written},
    policy::{Rule, full_name},
};

/// A rule that has had no effect so far.
#[derive(Serialize)]
pub struct Unmatched {
    pub rule: Rule,
    /// A resource that was written, and whose name is nearly the rule's.
    pub meant: Option<String>,
}

impl fmt::Display for Unmatched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The rule {} has matched no write.", self.rule)?;
        match &self.meant {
            Some(name) => write!(f, " Did you mean {name}?"),
            None => Ok(()),
        }
    }
}

/// Empty if it is not known in full what was written.
pub fn unmatched(rules: &[Rule], traffic: &Traffic) -> Vec<Unmatched> {
    let written = || traffic.written.iter();
    if traffic.lacks_updates
        || written().any(|it| ResourceLabels::is_other(&it.group, &it.resource))
    {
        return Vec::new();
    }
    (rules.iter())
        .filter(|rule| !written().any(|it| rule.matches(&it.group, &it.resource)))
        .map(|rule| Unmatched {
            rule: rule.clone(),
            meant: (written().find(|it| is_near(rule, it)))
                .map(|it| full_name(&it.group, &it.resource)),
        })
        .collect()
}

fn is_near(rule: &Rule, written: &Written) -> bool {
    let (name, plural) = (rule.resource.as_str(), written.resource.as_str());
    let is_singular = plural.strip_suffix("es") == Some(name)
        || (plural.strip_suffix("ies")).is_some_and(|stem| name.strip_suffix('y') == Some(stem));
    // A group may be cut short, or come after a version, as kubectl allows.
    let is_near_group = |group: &String| {
        written.group.starts_with(group)
            || group
                .split_once('.')
                .is_some_and(|(_, rest)| rest == written.group)
            || written.group.is_empty() && matches!(&**group, "core" | "v1")
            || damerau_levenshtein(group, &written.group) <= 2
    };
    (is_singular || damerau_levenshtein(name, plural) <= 1)
        && rule.group.as_ref().is_none_or(is_near_group)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(rule: &str, written: &str) -> Option<Option<String>> {
        let (resource, group) = written.split_once('.').unwrap_or((written, ""));
        let traffic = Traffic {
            written: vec![Written {
                group: group.into(),
                resource: resource.into(),
                status_writes: 0,
            }],
            ..Traffic::default()
        };
        let rule = format!("{rule}=safe").parse().unwrap();
        unmatched(&[rule], &traffic).pop().map(|it| it.meant)
    }

    #[test]
    fn the_usual_slips_are_led_to_the_right_name() {
        for (rule, written) in [
            (
                "certificate.cert-manager.io",
                "certificates.cert-manager.io",
            ),
            (
                "certificates.certmanager.io",
                "certificates.cert-manager.io",
            ),
            ("certificates.cert-manager", "certificates.cert-manager.io"),
            ("deployments.v1.apps", "deployments.apps"),
            ("policy", "policies.x.io"),
            ("ingress", "ingresses.networking.k8s.io"),
            ("pods.core", "pods"),
        ] {
            assert_eq!(meant(rule, written), Some(Some(written.into())), "{rule}");
        }
    }

    #[test]
    fn nothing_is_claimed_that_the_writes_do_not_show() {
        assert_eq!(meant("widgets.x.io", "gadgets.x.io"), Some(None));
        assert_eq!(
            meant("services.serving.knative.dev", "services"),
            Some(None)
        );
        assert_eq!(meant("widgets", "widgets.x.io"), None);
        assert_eq!(meant("widgets", "other.other"), None);
    }
}
