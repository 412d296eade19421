//! What the cache wait is told about an answer.

use tokio::time::Instant;

use crate::kube::wire::object::Meta;

/// An answer that is about to go out.
pub struct Outgoing<'a> {
    /// A hash of the write's `User-Agent`.
    pub caller: u64,
    /// When the write reached us.
    pub arrived: Instant,
    /// The resourceVersion that the write named, if it did.
    pub made_from: Option<u64>,
    /// The version that the caller should find in its cache next. After [`After::Exists`] it is
    /// what the caller sent, which has no version.
    pub shows: &'a Meta,
    pub after: After,
    /// The user has asked for the wait from the first write on.
    pub needs_no_term: bool,
}

/// What happened to the write that an answer is for.
#[derive(Clone, Copy, PartialEq)]
pub enum After {
    Create,
    Write,
    StatusWrite,
    /// Whether it was rescued or not, the edit that it met has queued another reconcile.
    Conflict,
    /// A returned conflict that shows the caller's copy to have lacked its own last write.
    StaleRead,
    /// A create of a name that is taken.
    Exists,
}

impl After {
    /// Whether the API server said 409.
    pub(super) fn is_conflict(self) -> bool {
        matches!(self, Self::Conflict | Self::StaleRead | Self::Exists)
    }
}
