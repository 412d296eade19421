//! Follows a watch stream in whatever pieces it comes, in constant memory, without changing it.

mod json;
mod protobuf;

use super::object::Encoding;

/// An event whose last byte has gone by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Event {
    pub kind: EventKind,
    /// The object's resourceVersion, if it has one that is a number.
    pub version: Option<u64>,
}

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
    fn parse(name: &[u8]) -> Self {
        match name {
            b"ADDED" => Self::Added,
            b"MODIFIED" | b"DELETED" => Self::Changed,
            b"BOOKMARK" => Self::Bookmark,
            _ => Self::Other,
        }
    }
}

fn parse_version(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse().ok()
}

pub enum Scanner {
    Json(json::Scanner),
    Protobuf(protobuf::Scanner),
}

impl Scanner {
    pub fn new(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Json => Self::Json(Default::default()),
            Encoding::Protobuf => Self::Protobuf(Default::default()),
        }
    }

    /// Calls `on_event` for each event that ends in `chunk`.
    pub fn feed(&mut self, chunk: &[u8], on_event: impl FnMut(Event)) {
        match self {
            Self::Json(scanner) => scanner.feed(chunk, on_event),
            Self::Protobuf(scanner) => scanner.feed(chunk, on_event),
        }
    }

    pub fn is_between_events(&self) -> bool {
        match self {
            Self::Json(scanner) => scanner.is_between_events(),
            Self::Protobuf(scanner) => scanner.is_between_events(),
        }
    }
}
