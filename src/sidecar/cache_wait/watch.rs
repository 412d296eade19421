//! One open watch, and which objects it covers.

use super::progress::Progress;
use crate::kube::wire::{
    object::Meta,
    path::{Query, Resource, Target},
    selector::Selector,
};

/// A watch whose coverage is known.
pub struct Watch {
    pub(super) resource: Resource,
    /// Empty for all namespaces.
    namespace: String,
    labels: Selector,
    fields: Selector,
    pub(super) progress: Progress,
}

impl Watch {
    /// None unless it can be known which objects this request covers.
    pub fn of(target: &Target, query: Query) -> Option<Self> {
        if !applies_to(&target.resource)
            || !target.name.is_empty()
            || query.get("shardSelector").is_some()
        {
            return None;
        }
        Some(Self {
            resource: target.resource.clone(),
            namespace: target.namespace.clone(),
            labels: Selector::labels(&query.get("labelSelector").unwrap_or_default())?,
            fields: Selector::fields(&query.get("fieldSelector").unwrap_or_default())?,
            progress: Progress::starting_with(query)?,
        })
    }

    /// The version from which its client would resume it. None until its initial events have ended.
    pub fn reached(&self) -> Option<u64> {
        self.progress.reached()
    }

    /// Whether this watch is certain to show a change of the object.
    pub fn covers(&self, object: &Meta) -> bool {
        (self.namespace.is_empty() || self.namespace == object.namespace)
            && self.fields.matches_fields(&object.namespace, &object.name)
            && object
                .labels
                .all()
                .map_or(self.labels == Selector::default(), |labels| {
                    self.labels.matches_labels(labels)
                })
    }
}

/// A Lease renewal must never wait, and nobody reads Events back.
fn applies_to(resource: &Resource) -> bool {
    let is_event =
        matches!(resource.group.as_str(), "" | "events.k8s.io") && resource.plural == "events";
    !resource.is_lease() && !is_event
}
