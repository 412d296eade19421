//! Follows a watch stream in whatever pieces it comes, in constant memory, without changing it.

mod event;
mod json;
mod protobuf;

pub use event::{Event, EventKind};

use super::object::Encoding;

/// Finds the events of one watch, in either encoding.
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

    /// Whether no event is half read.
    pub fn is_between_events(&self) -> bool {
        match self {
            Self::Json(scanner) => scanner.is_between_events(),
            Self::Protobuf(scanner) => scanner.is_between_events(),
        }
    }
}
