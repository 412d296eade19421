//! Follows a watch stream in whatever pieces it comes, in constant memory, and makes the events
//! of an echo.

mod event;
mod json;
mod protobuf;
mod repeat;
mod websocket;

pub use event::{Event, EventKind, ObjectId};
pub use repeat::{object_in, repeated};

use super::object::Encoding;

/// Finds the events of one watch, in any form that the API server sends.
pub enum Scanner {
    Json(json::LineScanner),
    Protobuf(protobuf::FrameScanner),
    WebSocket(websocket::WebSocketScanner),
}

impl Scanner {
    pub fn new(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Json => Self::Json(Default::default()),
            Encoding::Protobuf => Self::Protobuf(Default::default()),
        }
    }

    /// For a watch of JSON events over a WebSocket.
    pub fn websocket() -> Self {
        Self::WebSocket(Default::default())
    }

    /// Calls `on_event` for each event that ends in `chunk`, with the position of that end.
    pub fn feed(&mut self, chunk: &[u8], on_event: impl FnMut(Event, usize)) {
        match self {
            Self::WebSocket(scanner) => scanner.feed(chunk, on_event),
            Self::Json(scanner) => scanner.feed(chunk, on_event),
            Self::Protobuf(scanner) => scanner.feed(chunk, on_event),
        }
    }

    /// Whether no event is half read.
    pub fn is_between_events(&self) -> bool {
        match self {
            Self::WebSocket(scanner) => scanner.is_between_events(),
            Self::Json(scanner) => scanner.is_between_events(),
            Self::Protobuf(scanner) => scanner.is_between_events(),
        }
    }
}
