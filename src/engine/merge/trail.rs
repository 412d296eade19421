//! What the caller's own writes since base mean for a conflict, worked out one version at a time.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    case::Case,
    diff::writers,
    managers::{last_written, status_was_written},
    parts::{Endpoint, same_content, same_status},
    places::Places,
    verdict::OwnWrite,
};

/// Who made one write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Caller,
    Other,
    /// It is not known, so the write counts as the caller's and as someone else's.
    Either,
}

/// What one stored write between base and theirs did.
pub struct Step {
    /// It changed what the request writes: the status, or for an update anything.
    in_scope: bool,
    places: Places,
    metadata: Places,
    /// It went through the status subresource, which on built-in types stores metadata too.
    pub through_status: bool,
    /// The field managers that may have made it.
    pub writers: BTreeSet<String>,
    /// `writers` come from a new entry or time in `managedFields`, which leaves no doubt.
    pub is_stamped: bool,
    /// It was made in this second or later.
    pub time: Option<Timestamp>,
}

impl Step {
    /// The write that made `after` from `before`, as a request to this endpoint sees it.
    pub fn new(before: &Value, after: &Value, endpoint: Endpoint) -> Self {
        let writers = writers(before, after);
        Self {
            in_scope: match endpoint {
                Endpoint::Status => !same_status(before, after),
                Endpoint::Object => !same_content(before, after),
            },
            places: Places::between(before, after, endpoint == Endpoint::Object, true),
            metadata: Places::between(before, after, false, false),
            through_status: !same_status(before, after) || status_was_written(before, after),
            writers: writers.names.into_iter().map(String::from).collect(),
            is_stamped: writers.are_stamped,
            time: last_written(after, None),
        }
    }
}

/// The sum of the steps between base and theirs.
#[derive(Default)]
pub struct Trail {
    ours: Places,
    /// What the caller's earlier writes changed, as far as they bear on this one.
    own: Places,
    others: Places,
    own_write: Option<OwnWrite>,
    /// Ours lacks metadata that the caller itself stored with a status, and so may mean to take it back.
    lacks_own_metadata: bool,
}

impl Trail {
    /// A trail with no steps yet.
    pub fn new(case: &Case) -> Self {
        let (base, ours) = (case.objects().base, case.objects().ours);
        let is_update = case.facts.endpoint == Endpoint::Object;
        // A placeholder for a status covers all of it. One for a spec is only one of its members.
        let ours = if case.facts.ours_is_opaque && is_update {
            Places::all()
        } else {
            Places::between(base, ours, is_update, case.changes_status())
        };
        Self {
            ours,
            ..Self::default()
        }
    }

    /// Takes in one more step, in any order.
    pub fn add(&mut self, step: &Step, author: Author) {
        // One loop of a controller can take back what another loop wrote, just as someone else can.
        if author != Author::Caller || step.places.overlaps(&self.own) {
            self.others.extend(&step.places);
        }
        if author == Author::Other {
            return;
        }
        if step.in_scope || step.places.overlaps(&self.ours) {
            self.own.extend(&step.places);
        }
        self.lacks_own_metadata |= step.through_status && !self.ours.includes(&step.metadata);
        let is_unseen = step.in_scope || self.own_write == Some(OwnWrite::Unseen);
        self.own_write = Some(if is_unseen {
            OwnWrite::Unseen
        } else {
            OwnWrite::Elsewhere
        });
    }

    /// What the steps so far come to.
    pub fn own_write(&self) -> OwnWrite {
        match self.own_write {
            _ if self.lacks_own_metadata => OwnWrite::Contested,
            Some(_) if self.others.overlaps(&self.ours) || self.others.overlaps(&self.own) => {
                OwnWrite::Contested
            }
            own_write => own_write.unwrap_or(OwnWrite::None),
        }
    }
}
