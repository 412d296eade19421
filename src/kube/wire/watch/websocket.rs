//! JSON events over a WebSocket: one to a message.

use std::io::Cursor;

use tungstenite::protocol::frame::{FrameHeader, coding::OpCode};

use super::{event::Event, json};

const MAX_HEADER: usize = 14;

/// How far the server's current frame has been read.
#[derive(Default)]
pub struct WebSocketScanner {
    events: json::LineScanner,
    /// The start of a frame's header. It stays full for good if the header is invalid.
    header: Vec<u8>,
    /// The frame whose payload is going by, and how many bytes of that are still to come.
    frame: Option<(FrameHeader, u64)>,
}

impl WebSocketScanner {
    /// Calls `on_event` for each message that ends in `chunk`.
    pub fn feed(&mut self, chunk: &[u8], mut on_event: impl FnMut(Event, usize)) {
        let mut rest = chunk;
        while let Some((header, left)) = self.frame.take().or_else(|| self.header(&mut rest)) {
            let payload;
            (payload, rest) = rest.split_at(left.min(rest.len() as u64) as usize);
            let (left, end) = (left - payload.len() as u64, chunk.len() - rest.len());
            // A ping may come between the frames of one message.
            if matches!(header.opcode, OpCode::Data(_)) {
                self.events.feed(payload, |event, _| on_event(event, end));
                if left == 0 && header.is_final {
                    self.events.feed(b"\n", |event, _| on_event(event, end));
                }
            }
            if left > 0 {
                self.frame = Some((header, left));
                return;
            }
        }
    }

    /// Whether no message is half read.
    pub fn is_between_events(&self) -> bool {
        self.header.is_empty() && self.frame.is_none() && self.events.is_between_events()
    }

    /// Takes the next header from the input. None if that ends first.
    fn header(&mut self, input: &mut &[u8]) -> Option<(FrameHeader, u64)> {
        let had = self.header.len();
        self.header.extend(input.iter().take(MAX_HEADER - had));
        let mut cursor = Cursor::new(&self.header);
        let frame = FrameHeader::parse(&mut cursor).ok()??;
        *input = input.get((cursor.position() as usize).checked_sub(had)?..)?;
        self.header.clear();
        Some(frame)
    }
}
