//! What is read of one watch event.

/// An event whose last byte has gone by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    /// The object's resourceVersion, if it has one that is a number.
    pub version: Option<u64>,
}

/// An event's `type`, as far as the cache wait tells types apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EventKind {
    Added,
    Changed,
    Bookmark,
    /// An error, or what could not be read.
    #[default]
    Other,
}

impl EventKind {
    /// Reads a `type` as the API server spells it.
    pub(super) fn parse(name: &[u8]) -> Self {
        match name {
            b"ADDED" => Self::Added,
            b"MODIFIED" | b"DELETED" => Self::Changed,
            b"BOOKMARK" => Self::Bookmark,
            _ => Self::Other,
        }
    }
}

/// None for a resourceVersion that is not a number.
pub fn parse_version(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}
