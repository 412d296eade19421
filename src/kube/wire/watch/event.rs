//! What is read of one watch event.

/// An event whose last byte has gone by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    /// The object's resourceVersion, if it has one that is a number.
    pub version: Option<u64>,
    pub object: ObjectId,
}

/// Digests of an object's namespace and name. They can be made from a stream with no buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectId {
    pub(super) namespace: Digest,
    pub(super) name: Digest,
}

/// FNV-1a, from zero. The state folder keeps hashes of these, so it must stay as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Digest(u64);

impl ObjectId {
    pub fn new(namespace: &[u8], name: &[u8]) -> Self {
        let mut id = Self::default();
        id.namespace.add(namespace);
        id.name.add(name);
        id
    }
}

impl Digest {
    pub fn add(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.0 = (self.0 ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
}

/// An event's `type`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum EventKind {
    Added,
    Modified,
    Deleted,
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
            b"MODIFIED" => Self::Modified,
            b"DELETED" => Self::Deleted,
            b"BOOKMARK" => Self::Bookmark,
            _ => Self::Other,
        }
    }
}

/// None for a resourceVersion that is not a number.
pub fn parse_version(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}
