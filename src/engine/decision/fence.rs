//! The fence: what guards an unseen change after a true answer.
//!
//! That answer's version is live, so the API server would accept it on a copy that lacks the change.

use std::ops::BitOr;

use serde::{Deserialize, Serialize};

use super::{
    meaning::meaning,
    parse::Unreadable,
    unseen::{Parts, Reading, Unseen},
};
use crate::engine::merge::Endpoint;
use crate::kube::wire::json::{members, text};

/// How many old copies a fence knows. One that holds several changes forgets those in the middle.
const MAX_OLD: usize = 6;

/// An unseen change, and what tells the copies that lack it from those that have it.
///
/// The state folder keeps it in this form, so a change of its fields needs a new format there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fence {
    unseen: Unseen,
    deleting: bool,
    /// The parts in which the caller's old copy lacks some of the change.
    lacks: Parts,
    /// The traits of base, and of the body that was rescued, which may be older still.
    old: Vec<Traits>,
    stored: Traits,
    /// Whether theirs changed the generation, and whether it changed the `managedFields`.
    changed: (bool, bool),
    /// How many writes from the answer, and from unknown copies, have been refused in a row.
    refused: [u8; 2],
}

/// The generation and the hash of the `managedFields`, which a client carries along in its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traits(Option<i64>, Option<u64>);

/// Where the copy behind a write came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    Answer,
    /// It is older than the rescue, and has been given the new version.
    Old,
    /// It was read after the rescue.
    Fresh,
    Unknown,
}

/// An update or a patch, as JSON.
pub struct Edit<'a> {
    pub body: &'a str,
    pub is_patch: bool,
    pub parts: Parts,
    pub copy: Provenance,
}

impl Fence {
    /// The fence for a retry that asks the server to store `merged`. `copy` is the caller's whole
    /// object: its body, or for a patch its base. `endpoint` is where it was sent.
    pub fn new(
        base: Option<&[u8]>,
        copy: &[u8],
        theirs: &[u8],
        merged: &[u8],
        endpoint: Endpoint,
    ) -> Result<Self, Unreadable> {
        let utf8 = |json| str::from_utf8(json).map_err(|_| Unreadable::Malformed);
        let unseen = Unseen::between(base.map(utf8).transpose()?, utf8(theirs)?, utf8(merged)?);
        let mut unseen = unseen.ok_or(Unreadable::Malformed)?;
        // The deployment controller repeats its own condition in every first sync, and then changes
        // it. Only these parts are certain to be the caller's own in a translated protobuf body.
        let sent = Parts {
            metadata: true,
            spec: false,
            status: endpoint == Endpoint::Status,
        };
        unseen.forget_what_was_sent(utf8(copy)?, sent);
        unseen
            .guard_finalizers(utf8(merged)?)
            .ok_or(Unreadable::Malformed)?;
        let (read, current) = (Traits::of(base.unwrap_or(copy)), Traits::of(theirs));
        let mut old = vec![read, Traits::of(copy)];
        old.dedup();
        Ok(Self {
            lacks: unseen.lacking_in(utf8(copy)?),
            unseen,
            deleting: is_deleting(theirs) && !base.is_some_and(is_deleting),
            old,
            stored: Traits::default(),
            changed: (read.0 != current.0, read.1 != current.1),
            refused: [0; 2],
        })
    }

    /// Takes in the change that an earlier fence holds.
    pub fn add(&mut self, earlier: &Self) {
        self.unseen.add(&earlier.unseen);
        self.deleting |= earlier.deleting;
        self.lacks = self.lacks.with(earlier.lacks, BitOr::bitor);
        let room = MAX_OLD.saturating_sub(self.old.len());
        self.old
            .extend(&earlier.old[earlier.old.len().saturating_sub(room)..]);
    }

    /// Notes the object that the server has stored, and that the caller is about to be shown.
    pub fn follow(&mut self, stored: Traits) {
        (self.stored, self.refused) = (stored, [0; 2]);
    }

    /// The first evidence that fits decides. A patch has no traits.
    pub fn provenance(&self, has_marker: bool, copy: Traits) -> Provenance {
        let stored = copy.shared_with(self.stored);
        let old = (self.old.iter().map(|old| copy.shared_with(*old)))
            .fold((false, false), |any, old| (any.0 || old.0, any.1 || old.1));
        // An answer in another form, such as a Scale, does not show the stored traits.
        let known = self.stored.shared_with(self.stored);
        if has_marker {
            Provenance::Answer
        } else if old.0 && known.0 && !stored.0 || old.1 && known.1 && !stored.1 {
            Provenance::Old
        } else if stored.0 && self.changed.0 && !old.0 || stored.1 && self.changed.1 && !old.1 {
            Provenance::Fresh
        } else {
            Provenance::Unknown
        }
    }

    /// Whether there is nothing left that the caller has not seen.
    pub fn is_empty(&self) -> bool {
        self.unseen == Unseen::default() && !self.deleting
    }

    /// Whether the unseen change has a place in one of these parts.
    pub fn guards(&self, parts: Parts) -> bool {
        self.unseen.touches(parts)
    }

    /// What would be left to guard after an edit. It differs from this fence if the edit crosses it.
    pub fn after(&self, edit: &Edit) -> Self {
        // As in the merge, it is a collision to make the same change without knowing of it: two
        // increments would become one. An old copy does that wherever it agrees with the change,
        // and so may a patch that was not made from the answer.
        let reading = match edit.copy {
            _ if !edit.is_patch => Reading::Whole,
            Provenance::Answer => Reading::Patch,
            _ => Reading::BlindPatch,
        };
        let is_old = edit.copy == Provenance::Old;
        Self {
            unseen: self.unseen.after(edit.body, reading, edit.parts),
            deleting: self.deleting && !edit.parts.spec,
            lacks: self
                .lacks
                .with(edit.parts, |lacks, writes| lacks && !(writes && is_old)),
            ..self.clone()
        }
    }

    /// Whether a write that crosses the fence is refused. A refusal is counted.
    pub fn refuses(&mut self, copy: Provenance) -> bool {
        let (count, limit) = match copy {
            Provenance::Old => return true,
            Provenance::Fresh => return false,
            // The answer may be in the controller's cache, and so come a second time.
            Provenance::Answer => (&mut self.refused[0], 2),
            Provenance::Unknown => (&mut self.refused[1], 1),
        };
        let is_refused = *count < limit;
        *count = if is_refused { *count + 1 } else { 0 };
        is_refused
    }
}

impl Traits {
    /// The traits of an object in JSON.
    pub fn of(object: &[u8]) -> Self {
        let none = [meaning("null"), meaning("[]")].map(|it| it.map(|it| it.hash));
        let generation = metadata(object, "generation").and_then(|text| text.parse().ok());
        Self(
            generation.filter(|generation| *generation > 0),
            managed_fields(object).filter(|hash| !none.contains(&Some(*hash))),
        )
    }

    /// Whether these have the other's generation, and whether they have its `managedFields`.
    fn shared_with(self, other: Self) -> (bool, bool) {
        (
            self.0.is_some() && self.0 == other.0,
            self.1.is_some() && self.1 == other.1,
        )
    }
}

/// The hash of what an object's `managedFields` mean. None if it sets none.
pub(super) fn managed_fields(object: &[u8]) -> Option<u64> {
    let entries = metadata(object, "managedFields").filter(|text| *text != "null");
    Some(meaning(entries?)?.hash)
}

fn is_deleting(object: &[u8]) -> bool {
    metadata(object, "deletionTimestamp").is_some_and(|text| text != "null")
}

fn metadata<'a>(object: &'a [u8], name: &str) -> Option<&'a str> {
    text(
        &members(text(&members(object)?, "metadata")?.as_bytes())?,
        name,
    )
}
