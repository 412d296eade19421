//! The places at which two versions differ, kept as hashes so that they outlive the versions.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    compare::{members, same},
    keyed::Keyed,
    metadata::WRITABLE,
    observations::{conventional_key, same_gateway_entry},
    parts::is_spec,
};
use crate::base::hash::hash;

const MAX_PLACES: usize = 4096;

/// A set of places in an object. Past a limit it stands for all of them.
#[derive(Clone, Default)]
pub struct Places {
    changed: HashSet<u64>,
    /// The maps and lists that hold a changed place.
    above: HashSet<u64>,
    is_all: bool,
}

impl Places {
    /// Every place there is.
    pub fn all() -> Self {
        Self {
            is_all: true,
            ..Self::default()
        }
    }

    /// Where the writable metadata differs, and optionally the spec and the status.
    pub fn between(before: &Value, after: &Value, with_spec: bool, with_status: bool) -> Self {
        let mut places = Self::default();
        for field in WRITABLE {
            places.visit(
                hash(("metadata", field)),
                field,
                &before["metadata"][field],
                &after["metadata"][field],
            );
        }
        for (name, before, after) in members(before, after) {
            if with_spec && is_spec(name) || with_status && name == "status" {
                places.visit(hash(name), name, before, after);
            }
        }
        places
    }

    /// Whether a place in one set is, or lies within, a place in the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| {
            a.is_full() && !b.changed.is_empty()
                || !a.changed.is_disjoint(&b.changed)
                || !a.changed.is_disjoint(&b.above)
        };
        reaches(self, other) || reaches(other, self)
    }

    /// Whether every place in the other set is one of these.
    pub fn includes(&self, other: &Self) -> bool {
        !other.is_full() && other.changed.is_subset(&self.changed)
    }

    /// Adds the places of another set.
    pub fn extend(&mut self, other: &Self) {
        if !self.is_full() {
            self.changed.extend(&other.changed);
            self.above.extend(&other.above);
        }
    }

    fn is_full(&self) -> bool {
        self.is_all || self.changed.len() + self.above.len() >= MAX_PLACES
    }

    /// True if anything differs at or below this place.
    fn visit(&mut self, place: u64, name: &str, before: &Value, after: &Value) -> bool {
        let (sides, mut below) = ([before, after], false);
        if sides.iter().all(|side| side.is_object() || side.is_null()) {
            for (name, before, after) in members(before, after) {
                below |= self.visit(hash((place, name)), name, before, after);
            }
        } else if let [Some(before), Some(after)] =
            sides.map(|list| Keyed::new(list, |entry| conventional_key(name, entry)))
        {
            for (key, before, after) in before.pairs(&after) {
                let is_same =
                    same(before, after) || before.is_object() && same_gateway_entry(before, after);
                below |= !is_same && self.add(hash((place, key)), false);
            }
        } else {
            return !same(before, after) && self.add(place, false);
        }
        // An empty map or list that is added or removed has no changed entries, so it counts itself.
        (below || before.is_null() != after.is_null()) && self.add(place, below)
    }

    fn add(&mut self, place: u64, is_above: bool) -> bool {
        if !self.is_full() {
            if is_above {
                &mut self.above
            } else {
                &mut self.changed
            }
            .insert(place);
        }
        true
    }
}
