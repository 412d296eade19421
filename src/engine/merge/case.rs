//! A conflict as the merge takes it: three parsed versions, and what is known around them.

use serde_json::Value;

use super::{parts::Endpoint, sides::Sides, verdict::OwnWrite};

/// What a request's body is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Object,
    MergePatch,
}

/// What is known of a conflict beside its three versions.
#[derive(Clone)]
pub struct Facts {
    /// Whether ours is a whole object or a merge patch.
    pub form: Form,
    pub endpoint: Endpoint,
    /// False for an update of a kind that is known to have a status subresource.
    pub writes_status: bool,
    /// Ours is protobuf, so a placeholder stands for the status or the spec that it writes.
    pub ours_is_opaque: bool,
    pub api_version: String,
    /// The caller's field manager.
    pub manager: String,
    pub own_write: OwnWrite,
    /// Base is an answer that itself stepped over a write of the caller's own.
    pub base_skipped_own_write: bool,
    /// The caller gets an answer as a separate object, so a new spec in it changes nothing in its copy.
    pub keeps_its_copy: bool,
    /// The annotations by which an update takes a deliberate lock.
    pub locks: Vec<&'static str>,
}

/// A conflict, parsed.
pub struct Case<'a> {
    /// Whole objects. A member of the spec may be left out of all three if nobody changed it.
    pub parsed: Sides<Value>,
    /// The merge patch that made ours from base, or null.
    pub patch: Value,
    /// Ours sets other `managedFields` than base has.
    pub rewrites_managed_fields: bool,
    pub facts: &'a Facts,
}

impl Facts {
    /// Whether the caller may hold a copy with more of its own writes than base has.
    pub fn skips_own_write(&self) -> bool {
        self.own_write != OwnWrite::None || self.base_skipped_own_write
    }
}

impl Case<'_> {
    /// The three objects.
    pub fn objects(&self) -> Sides<&Value> {
        let Sides { base, ours, theirs } = &self.parsed;
        Sides { base, ours, theirs }
    }

    /// Whether the request changes the status, or names it in a patch.
    pub fn changes_status(&self) -> bool {
        self.facts.endpoint == Endpoint::Status
            || self.facts.writes_status
                && (self.objects().ours_changed_status() || self.patch.get("status").is_some())
    }

    /// Whether theirs has begun to delete the object.
    pub fn deletion_began(&self) -> bool {
        let began = self
            .objects()
            .member("metadata")
            .member("deletionTimestamp");
        began.base.is_null() && !began.theirs.is_null()
    }

    pub(super) fn takes_a_lock(&self) -> bool {
        let annotations = self.objects().member("metadata").member("annotations");
        let mut locks = self.facts.locks.iter().map(|name| annotations.member(name));
        locks.any(|lock| lock.ours_changed() && !lock.ours.is_null())
    }
}
