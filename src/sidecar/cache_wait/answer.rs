//! What the cache wait is told about an answer.

use tokio::time::Instant;

use crate::kube::wire::object::Meta;

/// An answer that is about to go out.
pub struct Outgoing<'a> {
    /// When the write reached us.
    pub arrived: Instant,
    /// The resourceVersion that the write named, if it did.
    pub made_from: Option<u64>,
    /// The version that the caller should find in its cache next.
    pub shows: &'a Meta,
    pub after: After,
}

/// What happened to the write that an answer is for.
#[derive(Clone, Copy, PartialEq)]
pub enum After {
    Write,
    StatusWrite,
    /// Whether it was rescued or not, the edit that it met has queued another reconcile.
    Conflict,
    /// A returned conflict that shows the caller's copy to have lacked its own last write.
    StaleRead,
}
