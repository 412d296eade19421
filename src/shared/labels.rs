//! The `group` and `resource` labels. Their values come from request paths, so they are bounded here.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde::Serialize;

use crate::kube::wire::path::Resource;

const MAX_RESOURCES: usize = 1024;
const MAX_LENGTH: usize = 253;

/// A resource as the metrics and the journal name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ResourceLabels {
    pub group: &'static str,
    pub resource: &'static str,
}

/// Gives out the labels of one proxy.
#[derive(Default)]
pub struct Labeller(Mutex<Known>);

/// The resources that have labels of their own.
#[derive(Default)]
struct Known {
    by_group: BTreeMap<&'static str, BTreeSet<&'static str>>,
    count: usize,
}

impl ResourceLabels {
    const OTHER: Self = Self {
        group: "other",
        resource: "other",
    };

    /// Whether these are the labels that stand for any resource which has none of its own.
    pub fn is_other(group: &str, resource: &str) -> bool {
        (group, resource) == (Self::OTHER.group, Self::OTHER.resource)
    }

    /// Adds one to a counter that has just these labels.
    pub fn count(self, counter: &'static str) {
        metrics::counter!(counter, "group" => self.group, "resource" => self.resource).increment(1);
    }
}

impl Labeller {
    /// Only a resource that the server has shown to exist takes up a place, so typos crowd out nothing.
    pub fn of(&self, resource: &Resource, exists: bool) -> ResourceLabels {
        (self.0.lock()).labels(&resource.group, &resource.plural, exists)
    }
}

impl Known {
    fn labels(&mut self, group: &str, resource: &str, exists: bool) -> ResourceLabels {
        let known_group = self.by_group.get_key_value(group);
        if let Some((group, resource)) =
            known_group.and_then(|(group, resources)| Some((*group, *resources.get(resource)?)))
        {
            return ResourceLabels { group, resource };
        }
        let is_name = |text: &str| {
            text.len() <= MAX_LENGTH
                && text
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
        };
        if !exists || self.count == MAX_RESOURCES || !is_name(group) || !is_name(resource) {
            return ResourceLabels::OTHER;
        }
        // Leaking the names costs nothing more, since the recorder keeps each series for ever.
        let group = known_group.map_or_else(|| &*group.to_owned().leak(), |(group, _)| *group);
        let resource = resource.to_owned().leak();
        self.by_group.entry(group).or_default().insert(resource);
        self.count += 1;
        ResourceLabels { group, resource }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strange_and_surplus_resources_share_one_series() {
        let mut known = Known::default();
        assert_eq!(known.labels("", "a\"b\n", true), ResourceLabels::OTHER);
        assert_eq!(known.labels("", "typo", false), ResourceLabels::OTHER);
        let distinct: BTreeSet<_> = (0..2000)
            .map(|n| known.labels("g", &format!("r{n}"), true))
            .collect();
        assert_eq!(distinct.len(), MAX_RESOURCES + 1);
        assert_eq!(known.labels("g", "r0", false).resource, "r0");
    }
}
