//! Protobuf events: each a four-byte length and a `WatchEvent`.

use super::event::{Event, EventKind, parse_version};
use crate::wire::protobuf::{fields::in_prefix, resource_version_in_prefix};

const LENGTH: usize = 4;
/// Before the resourceVersion come only the type, names and the UID, all of bounded length.
const PREFIX: usize = 2048;

/// How far the current frame has been read.
#[derive(Default)]
pub struct Scanner {
    /// The start of a frame that did not come in one piece.
    head: Vec<u8>,
    /// How much of that frame has gone by.
    seen: usize,
}

impl Scanner {
    /// Calls `on_event` for each frame that ends in `chunk`.
    pub fn feed(&mut self, mut chunk: &[u8], mut on_event: impl FnMut(Event)) {
        while !chunk.is_empty() {
            if self.is_between_events()
                && let Some((frame, rest)) =
                    frame_size(chunk).and_then(|size| chunk.split_at_checked(size))
            {
                on_event(read(&frame[..frame.len().min(PREFIX)]));
                chunk = rest;
                continue;
            }
            let wanted = frame_size(&self.head).unwrap_or(LENGTH) - self.seen;
            let (part, rest) = chunk.split_at(wanted.min(chunk.len()));
            self.head
                .extend_from_slice(&part[..part.len().min(PREFIX - self.head.len())]);
            self.seen += part.len();
            chunk = rest;
            if frame_size(&self.head) == Some(self.seen) {
                on_event(read(&std::mem::take(self).head));
            }
        }
    }

    /// Whether no frame is half read.
    pub fn is_between_events(&self) -> bool {
        self.seen == 0
    }
}

fn frame_size(frame: &[u8]) -> Option<usize> {
    Some((u32::from_be_bytes(*frame.first_chunk()?) as usize).saturating_add(LENGTH))
}

fn read(frame: &[u8]) -> Event {
    let field = |message, number| in_prefix(message, number).map(|(content, _)| content);
    let event = &frame[LENGTH..];
    let object = field(event, 2).and_then(|extension| field(extension, 1));
    Event {
        kind: field(event, 1).map(EventKind::parse).unwrap_or_default(),
        version: object
            .and_then(resource_version_in_prefix)
            .and_then(parse_version),
    }
}
